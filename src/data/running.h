// A mean and a deviation in one pass, by Welford's method, which loses no digits to a large mean.
#ifndef FRL_DATA_RUNNING_H
#define FRL_DATA_RUNNING_H

#include "base/common.h"

#include <math.h>

typedef struct {
    int64_t count;
    double mean, squares;
} frl_running;

// Returns false once the figures are no longer finite.
static inline bool frl_running_add(frl_running *running, double value) {
    double distance = value - running->mean;
    running->mean += distance / (double)++running->count;
    running->squares += distance * (value - running->mean);
    return isfinite(running->squares);
}

// Adds values that were seen apart, by the method of Chan, Golub and LeVeque. Returns as that does.
static inline bool frl_running_merge(frl_running *running, const frl_running *other) {
    if (other->count == 0) return true;
    double distance = other->mean - running->mean, before = (double)running->count;
    running->count += other->count;
    double move = distance * ((double)other->count / (double)running->count);
    running->mean += move;
    running->squares += other->squares + before * move * distance;
    return isfinite(running->squares);
}

// 1 for values that are all the same, so that it is safe to divide by.
static inline double frl_running_deviation(const frl_running *running) {
    double deviation = sqrt(running->squares / (double)running->count);
    return deviation > 0 ? deviation : 1;
}

#endif
