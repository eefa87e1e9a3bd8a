#include "data/date.h"

#include "base/unicode.h"

#include <math.h>

const char *const frl_date_part_names[FRL_DATE_PARTS] = {"trend", "year", "week", "day"};

static const double periods[FRL_DATE_PARTS] = {0, 365.2425, 7, 1};

bool frl_days_since_1970(int64_t *out, int year, int month, int day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (is_leap && month == 2))
        return false;
    const int64_t past = year - 1, days_to_1970 = 719162;
    *out = 365 * past + past / 4 - past / 100 + past / 400 + before[month - 1] +
           (is_leap && month > 2) + day - 1 - days_to_1970;
    return true;
}

typedef struct {
    const char *at, *end;
} reader;

static bool take(reader *in, char letter) {
    bool is_there = in->at < in->end && *in->at == letter;
    in->at += is_there;
    return is_there;
}

// Exactly so many digits, or -1.
static int take_digits(reader *in, int count) {
    int value = 0;
    for (; count > 0; count--, in->at++) {
        if (in->at == in->end || !frl_ascii_is_digit(*in->at)) return -1;
        value = 10 * value + (*in->at - '0');
    }
    return value;
}

static bool take_zone(reader *in) {
    if (!take(in, 'Z') && (take(in, '+') || take(in, '-'))) {
        if (take_digits(in, 2) < 0) return false;
        take(in, ':');
        if (in->at < in->end && take_digits(in, 2) < 0) return false;
    }
    return in->at == in->end;
}

static bool add_time(double *days, reader *in) {
    int hour = take_digits(in, 2), minute = take(in, ':') ? take_digits(in, 2) : -1;
    double second = take(in, ':') ? take_digits(in, 2) : 0, unit = 1;
    if (hour < 0 || minute < 0 || minute > 59 || second < 0 || second > 60) return false;
    if (take(in, '.'))
        for (; in->at < in->end && frl_ascii_is_digit(*in->at); in->at++)
            second += (unit /= 10) * (*in->at - '0');
    double share = (3600 * hour + 60 * minute + second) / 86400;
    *days += share;
    return share <= 1 && take_zone(in);
}

bool frl_date_parse(frl_date *out, const frl_cell *cell) {
    if (cell->kind != FRL_CELL_TEXT || cell->length < 5) return false;
    reader in = {cell->text, cell->text + cell->length};
    *out = (frl_date){.has_day = cell->text[2] != ':'};
    if (!out->has_day) return add_time(&out->days, &in);
    int year = take_digits(&in, 4), month = take(&in, '-') ? take_digits(&in, 2) : -1;
    int day = in.at == in.end ? 1 : take(&in, '-') ? take_digits(&in, 2) : -1;
    int64_t days = 0;
    if (!frl_days_since_1970(&days, year, month, day)) return false;
    out->days = (double)days;
    return in.at == in.end || ((take(&in, 'T') || take(&in, ' ')) && add_time(&out->days, &in));
}

unsigned frl_date_differences(double days, double other_days) {
    double distance = days - other_days;
    // Leap years move a day of the year a little, and rounding moves an hour.
    return (fabs(remainder(distance, periods[1])) > 2 ? FRL_DATE_YEAR : 0U) |
           (fabs(remainder(distance, periods[2])) > 0.5 ? FRL_DATE_WEEK : 0U) |
           (fabs(remainder(distance, periods[3])) > 1e-6 ? FRL_DATE_DAY : 0U);
}

// A cycle that has not come round would only repeat the trend.
unsigned frl_date_parts_for(unsigned varying, double span_days, bool has_day) {
    if (!has_day) return FRL_DATE_DAY;
    unsigned parts = FRL_DATE_TREND;
    for (int part = 1; part < FRL_DATE_PARTS; part++)
        if (span_days >= 0.9 * periods[part]) parts |= varying & 1U << part;
    return parts;
}

void frl_date_features(double out[FRL_MOST_DATE_FEATURES], unsigned parts, double days, double mean,
                       double deviation) {
    if (parts & FRL_DATE_TREND) *out++ = (days - mean) / deviation;
    for (int part = 1; part < FRL_DATE_PARTS; part++) {
        if (!(parts & 1U << part)) continue;
        double angle = 2 * M_PI * remainder(days, periods[part]) / periods[part];
        *out++ = sin(angle);
        *out++ = cos(angle);
    }
}
