#include "support/rig.h"

#include "plan/fuse.h"
#include "plan/reverse.h"

#include <math.h>

void rig_init(test_rig *rig, const ferrule_context *context, ferrule_dtype dtype, uint64_t seed) {
    *rig = (test_rig){.dtype = dtype, .seed = seed, .dice = {seed}, .batch = 3, .length = 5};
    EXPECT_OK(frl_graph_init(&rig->graph, context));
}

void rig_free(test_rig *rig) {
    frl_plan_free(&rig->plan);
    frl_release(rig->graph.context, rig->stored);
    frl_graph_free(&rig->graph);
}

static frl_value add_leaf(test_rig *rig, frl_value value, double lowest, double highest) {
    EXPECT(rig->leaf_count < RIG_MOST_LEAVES, "a rig holds %d leaves", RIG_MOST_LEAVES);
    rig->leaves[rig->leaf_count++] = (rig_leaf){.value = value,
                                                .shape = frl_shape_of(&rig->graph, value),
                                                .lowest = lowest,
                                                .highest = highest};
    return value;
}

frl_value rig_fed(test_rig *rig, ferrule_dtype dtype, ferrule_shape shape, double lowest,
                  double highest) {
    return add_leaf(rig, frl_fed(&rig->graph, dtype, shape), lowest, highest);
}

frl_value rig_stored(test_rig *rig, ferrule_shape shape, double lowest, double highest) {
    frl_value value = frl_stored(&rig->graph, rig->dtype, shape, RIG_REGION, rig->stored_bytes);
    rig->stored_bytes += frl_tensor_bytes(rig_tensor(rig, value));
    return add_leaf(rig, value, lowest, highest);
}

static frl_value make_source(test_rig *rig, frl_value latest) {
    rig->leaves[rig->leaf_count - 1].is_source = true;
    return latest;
}

frl_value rig_input(test_rig *rig, ferrule_shape shape) {
    return make_source(rig, rig_fed(rig, rig->dtype, shape, -2, 2));
}

frl_value rig_weights(test_rig *rig, ferrule_shape shape) {
    return make_source(rig, rig_stored(rig, shape, -1, 1));
}

frl_value rig_differentiate(test_rig *rig, frl_value y) {
    frl_graph *graph = &rig->graph;
    EXPECT_OK(graph->status);
    ferrule_shape shape = frl_shape_of(graph, y);
    frl_value weights = rig_fed(rig, rig->dtype, shape, -1, 1);
    rig->leaves[rig->leaf_count - 1].like = y;
    frl_value total =
        frl_reduce(graph, FRL_SUM, frl_binary(graph, FRL_MULTIPLY, y, weights), 0, shape.rank);
    frl_value sources[RIG_MOST_LEAVES], gradients[RIG_MOST_LEAVES];
    int count = 0;
    for (int i = 0; i < rig->leaf_count; i++)
        if (rig->leaves[i].is_source) sources[count++] = rig->leaves[i].value;
    EXPECT_OK(frl_differentiate(gradients, graph, total, sources, count));
    for (int i = rig->leaf_count - 1; i >= 0; i--) {
        if (!rig->leaves[i].is_source) continue;
        rig->leaves[i].gradient = gradients[--count];
        frl_keep(graph, rig->leaves[i].gradient);
    }
    frl_keep(graph, total);
    return total;
}

void rig_plan(test_rig *rig, bool fuses, frl_value guard) {
    EXPECT_OK(rig->graph.status);
    EXPECT_OK(fuses ? frl_fuse(&rig->graph) : frl_prune(&rig->graph));
    EXPECT_OK(frl_plan_init(&rig->plan, &rig->graph, guard));
    rig->stored = frl_allocate(rig->graph.context, rig->stored_bytes + 1, 1);
    assert_non_null(rig->stored);
}

static ferrule_shape actual_shape(test_rig *rig, const rig_leaf *leaf) {
    frl_graph *graph = &rig->graph;
    if (leaf->like) {
        for (int32_t i = 0; i <= graph->values[leaf->like].producer; i++)
            (void)frl_node_infer(graph, &graph->nodes[i]); // Measuring reports it.
        return frl_shape_of(graph, leaf->like);
    }
    ferrule_shape shape = leaf->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] == FERRULE_FREE) shape.sizes[axis] = axis ? rig->length : rig->batch;
    return shape;
}

ferrule_status rig_resize(test_rig *rig) {
    for (int i = 0; i < rig->leaf_count; i++) {
        ferrule_shape shape = actual_shape(rig, &rig->leaves[i]);
        frl_plan_set_shape(&rig->plan, rig->leaves[i].value, &shape);
    }
    return frl_plan_measure(&rig->plan);
}

static void fill(const test_rig *rig, const rig_leaf *leaf, uint64_t key) {
    const frl_tensor *tensor = rig_tensor(rig, leaf->value);
    bool whole = !frl_dtype_is_real(tensor->dtype) || (rig->has_ties && leaf->is_source);
    double span = leaf->highest - leaf->lowest + whole;
    for (int64_t i = 0, count = frl_tensor_count(tensor); i < count; i++) {
        double value = leaf->lowest + span * frl_random_uniform(key, (uint64_t)i);
        frl_set(tensor, i, whole ? floor(value) : value);
    }
}

void rig_load(test_rig *rig) {
    EXPECT_OK(rig_resize(rig));
    void *regions[FRL_MAX_REGIONS] = {[RIG_REGION] = rig->stored};
    EXPECT_OK(frl_plan_bind(&rig->plan, regions));
    for (int i = 0; i < rig->leaf_count; i++)
        fill(rig, &rig->leaves[i], frl_random_bits(~rig->seed, (uint64_t)i));
}

int64_t find_difference(const frl_tensor *actual, const frl_tensor *expected, double tolerance) {
    if (!frl_shape_equal(&actual->shape, &expected->shape)) return 0;
    int64_t count = frl_tensor_count(expected);
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = frl_get(expected, i);
        if (isfinite(value)) squares += value * value;
    }
    double floor = fmax(1, sqrt(squares / (double)count));
    for (int64_t i = 0; i < count; i++) {
        double got = frl_get(actual, i), wanted = frl_get(expected, i);
        double scale = fabs(wanted) > floor ? fabs(wanted) : floor;
        bool matches = isfinite(wanted) ? fabs(got - wanted) <= tolerance * scale
                                        : got == wanted || (isnan(got) && isnan(wanted));
        if (!matches) return i;
    }
    return -1;
}
