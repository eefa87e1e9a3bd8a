// A schedule is a factor that changes as training goes. It multiplies a learning rate, a momentum,
// a regulariser or a level of noise.
#ifndef FRL_TRAIN_SCHEDULE_H
#define FRL_TRAIN_SCHEDULE_H

#include "base/list.h"
#include "base/variant.h"

typedef enum {
    FRL_STEADY,
    FRL_COSINE,
    FRL_POLYNOMIAL,
    FRL_EXPONENTIAL,
    FRL_STAIRS,
    FRL_INVERSE,
    FRL_LOGISTIC,
    FRL_PIECEWISE,
    FRL_CYCLE,
    FRL_PLATEAU,
} frl_schedule_kind;

// When a figure that is watched has stopped improving.
typedef struct {
    int64_t patience, cooldown;
    double threshold;
} frl_plateau;

typedef struct {
    frl_schedule_kind kind;
    enum { FRL_PER_STEP, FRL_PER_EPOCH } per;
    bool complement;
    int64_t warmup, skip, length, tail;
    double factor, power, floor, start, every;
    frl_plateau plateau;
    FRL_LIST_OF(32) at, values;
} frl_timetable;

extern const frl_variants frl_schedules;

// Where a run is. Steps and epochs count from 0, and an endless run has no `steps_per_epoch`.
typedef struct {
    int64_t step, epoch, steps_per_epoch;
    int64_t epochs;     // The length of a schedule that has none of its own.
    int64_t reductions; // Plateaus so far.
} frl_moment;

// Whether its shape depends on the length of the run.
bool frl_schedule_spans_run(const frl_timetable *schedule);

// Refuses one that cannot be followed, in a run with epochs or in one without.
ferrule_status frl_schedule_check(const frl_timetable *schedule, bool has_epochs);

double frl_schedule_factor(const frl_timetable *schedule, const frl_moment *now);

// The factor times the value or, with `complement`, times its distance from 1.
double frl_scheduled(const frl_timetable *schedule, const frl_moment *now, double value);

#endif
