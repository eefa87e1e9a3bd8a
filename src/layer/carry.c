#include "layer/carry.h"

#include "base/number.h"
#include "layer/mask.h"

#include <string.h>

bool frl_is_in_pieces(const frl_site *site, frl_value x) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    return site->carries && !site->carries->only_stateful && shape.rank > 1 &&
           shape.sizes[1] == FERRULE_FREE;
}

static frl_carried named(const frl_site *site, const char *role) {
    frl_carried state = {0};
    frl_format(state.name, sizeof state.name, "%s.%s%s", site->name, site->prefix, role);
    return state;
}

frl_value frl_state_resume(frl_site *site, const char *role, ferrule_shape shape,
                           frl_value initial) {
    frl_graph *graph = site->graph;
    frl_carries *carries = site->carries;
    if (frl_shape_count(&shape) == FERRULE_FREE)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "it cannot carry a state of shape %s; let only time vary",
                              frl_shape_text(&shape).chars);
    frl_carried state = named(site, role);
    state.fed = frl_fed(graph, site->dtype, frl_shape_batched(FERRULE_FREE, &shape));
    if (initial) state.fresh = frl_fed(graph, site->dtype, FERRULE_SHAPE(FERRULE_FREE));
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &carries->items, &carries->capacity,
                                    carries->count + 1, sizeof state);
    if (graph->status) return FRL_NONE;
    carries->items[carries->count++] = state;
    if (!initial) return state.fed;
    return frl_add(graph, state.fed, frl_select(graph, initial, state.fresh, 0));
}

void frl_state_keep(frl_site *site, const char *role, frl_value next) {
    frl_carried wanted = named(site, role);
    for (int64_t i = 0; i < site->carries->count; i++)
        if (strcmp(site->carries->items[i].name, wanted.name) == 0)
            site->carries->items[i].next = next;
    frl_keep(site->graph, next);
}

void frl_refuse_stepping(frl_site *site, frl_value x, const char *why) {
    if (frl_is_in_pieces(site, x) && site->carries->must_be_exact)
        frl_graph_fail(site->graph, FERRULE_E_USAGE,
                       "it cannot step, because %s; predict whole sequences with this model", why);
}

void frl_trace_pieces(frl_site *site, frl_result *result) {
    uint64_t follows = 0;
    for (int i = 0; i < site->input_count; i++) {
        follows |= site->sources[i].follows;
        result->sums_up |= site->sources[i].sums_up;
    }
    for (int i = 0; i < site->input_count; i++)
        if (site->sources[i].follows & result->sums_up)
            frl_refuse_stepping(site, site->sources[i].value,
                                "its steps depend on the end of their own sequence");
    if (frl_is_in_pieces(site, result->value)) {
        result->follows = follows;
    } else {
        result->sums_up |= follows;
    }
}
