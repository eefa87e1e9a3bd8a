#include "train/schedule.h"

#include <math.h>

static const frl_choice units[] = {{"step", FRL_PER_STEP}, {"epoch", FRL_PER_EPOCH}, {0}};

// clang-format off
#define OWN(member) FRL_FIELD(frl_timetable, member)
#define AS(name, member) FRL_NAMED_FIELD(name, frl_timetable, member)
#define WHOLE FRL_INTEGER(0, FRL_LARGEST_SIZE)
#define AMOUNT FRL_REAL(0, 1e30)
#define SHARED {OWN(warmup), WHOLE, "0"}, {OWN(complement), FRL_BOOLEAN, "false"}, \
               {OWN(skip), WHOLE, "0"}
#define TIMED SHARED, {OWN(per), FRL_CHOICE(units), "step"}
#define BOUNDED {OWN(length), FRL_POSITIVE, FRL_AUTO}, {OWN(floor), FRL_REAL(0, 1), FRL_AUTO}, TIMED

static const frl_field steady[] = {SHARED, {0}};
static const frl_field cosine[] = {BOUNDED, {0}};
static const frl_field polynomial[] = {{OWN(power), AMOUNT, "1"}, BOUNDED, {0}};
static const frl_field exponential[] = {
    {OWN(factor), AMOUNT, NULL}, {OWN(every), FRL_REAL(1e-9, 1e30), "1"}, TIMED, {0}};
static const frl_field stairs[] = {
    {OWN(factor), AMOUNT, "0.1"}, {OWN(every), FRL_REAL(1e-9, 1e30), NULL}, TIMED, {0}};
static const frl_field inverse[] = {
    {AS("gamma", factor), AMOUNT, NULL}, {OWN(power), AMOUNT, "1"}, TIMED, {0}};
static const frl_field logistic[] = {
    {AS("gamma", factor), FRL_REAL(-1e30, 1e30), NULL}, {AS("middle", start), AMOUNT, NULL},
    TIMED, {0}};
static const frl_field piecewise[] = {
    {OWN(at), FRL_INTEGERS(0, FRL_LARGEST_SIZE), NULL},
    {AS("factors", values), FRL_REALS(0, 1e30), NULL}, TIMED, {0}};
static const frl_field cycle[] = {
    {OWN(length), FRL_POSITIVE, FRL_AUTO}, {OWN(start), AMOUNT, "0.1"},
    {OWN(tail), FRL_INTEGER(-1, FRL_LARGEST_SIZE), "-1"}, {OWN(factor), AMOUNT, "0.1"}, TIMED, {0}};
static const frl_field plateau[] = {
    {OWN(factor), FRL_REAL(0, 1), "0.1"}, {OWN(floor), FRL_REAL(0, 1), "0"},
    {AS("patience", plateau.patience), FRL_POSITIVE, "10"},
    {AS("threshold", plateau.threshold), AMOUNT, "0.0001"},
    {AS("cooldown", plateau.cooldown), WHOLE, "0"}, SHARED, {0}};

static const frl_variant list[] = {
    {"constant", steady}, {"cosine", cosine}, {"polynomial", polynomial},
    {"exponential", exponential}, {"step", stairs}, {"inverse", inverse}, {"sigmoid", logistic},
    {"piecewise", piecewise}, {"cycle", cycle}, {"plateau", plateau}, {0}};
// clang-format on

const frl_variants frl_schedules = {"a schedule", list};

bool frl_schedule_spans_run(const frl_timetable *schedule) {
    frl_schedule_kind kind = schedule->kind;
    return !schedule->length && (kind == FRL_COSINE || kind == FRL_POLYNOMIAL || kind == FRL_CYCLE);
}

ferrule_status frl_schedule_check(const frl_timetable *schedule, bool has_epochs) {
    const char *name = list[schedule->kind].name;
    bool rises = schedule->at.count == schedule->values.count;
    for (int64_t i = 1; i < schedule->at.count; i++)
        rises &= schedule->at.values[i] > schedule->at.values[i - 1];
    if (!rises)
        return frl_fail(FERRULE_E_OPTION,
                        "in a piecewise schedule, 'at' must rise, and have as many numbers as "
                        "'factors'");
    if (has_epochs) return FERRULE_OK;
    if (schedule->per == FRL_PER_EPOCH || schedule->kind == FRL_PLATEAU)
        return frl_fail(FERRULE_E_OPTION,
                        "the schedule %s goes by epochs, and a trainer without data has none; "
                        "choose one that goes by steps, or schedule=constant",
                        name);
    if (frl_schedule_spans_run(schedule))
        return frl_fail(FERRULE_E_OPTION,
                        "a trainer without data has no end; give the steps that the schedule "
                        "spans, as in %s[length=1000], or set schedule=constant",
                        name);
    return FERRULE_OK;
}

static double latest_piece(const frl_timetable *schedule, double time) {
    double factor = 1;
    for (int64_t i = 0; i < schedule->at.count && schedule->at.values[i] <= time; i++)
        factor = schedule->values.values[i];
    return factor;
}

// Up from `start` to 1 and back, and then a tail in which it shrinks by `factor` each time.
static double in_cycle(const frl_timetable *schedule, double time, double length) {
    double tail = schedule->tail < 0 ? round(length / 10) : fmin((double)schedule->tail, length);
    double place = fmod(time, length), half = floor((length - tail) / 2);
    if (place >= 2 * half) return schedule->start * pow(schedule->factor, tail - length + place);
    return schedule->start + (1 - schedule->start) * (1 - fabs(place - half) / half);
}

static double shape_at(const frl_timetable *schedule, const frl_moment *now) {
    bool by_epoch = schedule->per == FRL_PER_EPOCH;
    double time = (double)((by_epoch ? now->epoch : now->step) + schedule->skip);
    double length = schedule->length
                        ? (double)schedule->length
                        : (double)now->epochs * (by_epoch ? 1 : (double)now->steps_per_epoch);
    double done = fmin(time / length, 1), least = isnan(schedule->floor) ? 0 : schedule->floor;
    switch (schedule->kind) {
    case FRL_STEADY: break;
    case FRL_COSINE: return least + (1 - least) * (1 + cos(M_PI * done)) / 2;
    case FRL_POLYNOMIAL: return least + (1 - least) * pow(1 - done, schedule->power);
    case FRL_EXPONENTIAL: return pow(schedule->factor, time / schedule->every);
    case FRL_STAIRS: return pow(schedule->factor, floor(time / schedule->every));
    case FRL_INVERSE: return pow(1 + schedule->factor * time, -schedule->power);
    case FRL_LOGISTIC: return 1 / (1 + exp(-schedule->factor * (time - schedule->start)));
    case FRL_PIECEWISE: return latest_piece(schedule, time);
    case FRL_CYCLE: return in_cycle(schedule, time, length);
    case FRL_PLATEAU: return fmax(pow(schedule->factor, (double)now->reductions), least);
    }
    return 1;
}

double frl_schedule_factor(const frl_timetable *schedule, const frl_moment *now) {
    int64_t steps = now->step + 1 + (schedule->per == FRL_PER_STEP ? schedule->skip : 0);
    double warmth = steps < schedule->warmup ? (double)steps / (double)schedule->warmup : 1;
    return warmth * shape_at(schedule, now);
}

double frl_scheduled(const frl_timetable *schedule, const frl_moment *now, double value) {
    double factor = frl_schedule_factor(schedule, now);
    return schedule->complement ? 1 - factor * (1 - value) : factor * value;
}
