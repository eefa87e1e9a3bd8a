// A search along a line for a point that meets the strong Wolfe conditions: the value has fallen by
// enough, and the slope has flattened by enough (Nocedal and Wright, Numerical Optimization, 3.5).
#ifndef FRL_TRAIN_LINE_SEARCH_H
#define FRL_TRAIN_LINE_SEARCH_H

#include "base/common.h"

typedef struct {
    double step, value, slope;
} frl_line_point;

// Finds the value and the slope at `point->step`. A value that is not finite means "too far".
typedef ferrule_status frl_line_function(void *user, frl_line_point *point);

typedef struct {
    frl_line_function *evaluate;
    void *user;
    frl_line_point start; // At step 0, where the slope is negative.
    double first_step;
    double flatness; // The share of the first slope that may be left.
    int64_t trials;
} frl_line;

// Out of trials, it gives the best point that fell by enough, or else the start. Either way, the
// point that it gives is the last one evaluated.
ferrule_status frl_line_search(frl_line_point *out, const frl_line *line);

#endif
