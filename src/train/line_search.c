#include "train/line_search.h"

#include <math.h>

#define SUFFICIENT_SHARE 1e-4

// The minimum of the cubic through two points, or NaN if it has none.
static double interpolate(const frl_line_point *a, const frl_line_point *b) {
    double bend = a->slope + b->slope - 3 * (a->value - b->value) / (a->step - b->step);
    double root = copysign(sqrt(bend * bend - a->slope * b->slope), b->step - a->step);
    return b->step -
           (b->step - a->step) * (b->slope + root - bend) / (b->slope - a->slope + 2 * root);
}

// Kept from both ends, so that the bracket shrinks.
static double step_between(const frl_line_point *best, const frl_line_point *other) {
    double share = (interpolate(best, other) - best->step) / (other->step - best->step);
    share = !isfinite(other->value) ? 0.2 : isnan(share) ? 0.5 : fmin(fmax(share, 0.02), 0.9);
    return best->step + share * (other->step - best->step);
}

static double step_beyond(const frl_line_point *before, const frl_line_point *best) {
    double step = interpolate(before, best), stride = best->step - before->step;
    double farthest = best->step + 8 * stride;
    return step > best->step ? fmin(fmax(step, best->step + 0.5 * stride), farthest) : farthest;
}

ferrule_status frl_line_search(frl_line_point *out, const frl_line *line) {
    const frl_line_point *start = &line->start;
    frl_line_point best = *start, other = *start, point = {line->first_step};
    bool is_bracketed = false; // A point that will do lies between `best` and `other`.
    double last_step = 0;
    for (int64_t trial = 0; trial < line->trials; trial++) {
        ferrule_status status = line->evaluate(line->user, &point);
        if (status) return status;
        last_step = point.step;
        if (!isfinite(point.slope)) point.value = INFINITY;
        if (!(point.value <= start->value + SUFFICIENT_SHARE * point.step * start->slope) ||
            point.value >= best.value) {
            other = point;
            is_bracketed = true;
        } else {
            bool has_turned = point.slope * (is_bracketed ? other.step - best.step : 1) >= 0;
            if (has_turned || !is_bracketed) other = best;
            is_bracketed |= has_turned;
            best = point;
            if (fabs(point.slope) <= -line->flatness * start->slope) break;
        }
        // What is left to gain may be below the rounding of the value.
        if (is_bracketed &&
            fabs((other.step - best.step) * start->slope) <= 1e-16 * fabs(start->value))
            break;
        point.step = is_bracketed ? step_between(&best, &other) : step_beyond(&other, &best);
    }
    *out = best;
    return last_step == best.step ? FERRULE_OK : line->evaluate(line->user, out);
}
