// Dates and times of day in a table's cells, and the features that they become.
#ifndef FRL_DATA_DATE_H
#define FRL_DATA_DATE_H

#include "data/cell.h"

typedef struct {
    double days; // Since 1970 began or, with no day, since midnight.
    bool has_day;
} frl_date;

// False unless there is such a day.
bool frl_days_since_1970(int64_t *out, int year, int month, int day);

// Reads ISO 8601: 2024-03, 2024-03-05, 14:30, or a day and a time with 'T' or a space between.
// Seconds may follow, and a zone, which is passed over: it is the local hour that tells.
bool frl_date_parse(frl_date *out, const frl_cell *cell);

// The time itself is one feature, standardised. A cycle is two, its sine and its cosine.
enum { FRL_DATE_TREND = 1, FRL_DATE_YEAR = 2, FRL_DATE_WEEK = 4, FRL_DATE_DAY = 8 };
enum { FRL_DATE_PARTS = 4, FRL_MOST_DATE_FEATURES = 7 };

extern const char *const frl_date_part_names[FRL_DATE_PARTS];

static inline int64_t frl_date_feature_count(unsigned parts) {
    return 2 * __builtin_popcount(parts) - (int)(parts & FRL_DATE_TREND);
}

// The cycles in which two dates have different places.
unsigned frl_date_differences(double days, double other_days);

// Those of `varying` that mean something over a span of so many days.
unsigned frl_date_parts_for(unsigned varying, double span_days, bool has_day);

// Writes the features, of which the trend is (days - mean) / deviation.
void frl_date_features(double out[FRL_MOST_DATE_FEATURES], unsigned parts, double days, double mean,
                       double deviation);

#endif
