#include "layer/axes.h"

#include "op/math.h"

#include <float.h>
#include <math.h>

int frl_axis_of(frl_site *site, frl_value x, const char *option, int64_t given) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    int64_t axis = given < 0 ? given + shape.rank : given;
    if (axis >= 1 && axis < shape.rank) return (int)axis;
    frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                   "'%s' is %lld, which is not an axis of %s after the batch", option,
                   (long long)given, frl_shape_text(&shape).chars);
    return 0;
}

unsigned frl_axes_of(frl_site *site, frl_value x, const char *option, const frl_axis_list *given,
                     int first, int end) {
    unsigned axes = given->count || end < first ? 0 : (1U << end) - (1U << first);
    for (int64_t i = 0; i < given->count; i++) {
        unsigned bit = 1U << frl_axis_of(site, x, option, (int64_t)given->values[i]);
        if (axes & bit)
            frl_graph_fail(site->graph, FERRULE_E_OPTION, "'%s' names an axis twice", option);
        axes |= bit;
    }
    return axes;
}

frl_value frl_reduce_axes(frl_graph *graph, frl_reduction reduction, frl_value x, unsigned axes) {
    for (int first = 0, end = 0; first < FERRULE_MAX_RANK; first = end + 1) {
        for (end = first; axes >> end & 1;) end++;
        x = frl_reduce_keeping(graph, reduction, x, first, end);
    }
    return x;
}

frl_value frl_pth_powers(frl_graph *graph, frl_value x, double p) {
    return frl_power(graph, p == 2 ? x : frl_unary(graph, FRL_ABSOLUTE, x), p);
}

frl_value frl_pth_root(frl_site *site, frl_value powers, double p, double least) {
    double smallest = site->dtype == FERRULE_FLOAT32 ? FLT_MIN : DBL_MIN;
    return frl_power(site->graph,
                     frl_clip(site->graph, powers, fmax(pow(least, p), smallest), INFINITY), 1 / p);
}
