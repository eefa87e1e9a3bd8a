#include "tensor/shape.h"

#include "base/number.h"

#include <assert.h>

int64_t frl_shape_product(const ferrule_shape *shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) {
        if (shape->sizes[axis] == FERRULE_FREE) return FERRULE_FREE;
        product *= shape->sizes[axis];
    }
    return product;
}

bool frl_shape_equal(const ferrule_shape *a, const ferrule_shape *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->sizes[axis] != b->sizes[axis]) return false;
    return true;
}

bool frl_shapes_agree(const ferrule_shape *a, const ferrule_shape *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!frl_sizes_agree(a->sizes[axis], b->sizes[axis])) return false;
    return true;
}

ferrule_status frl_shape_check(const ferrule_shape *shape, bool may_be_free) {
    if (shape->rank < 0 || shape->rank > FERRULE_MAX_RANK)
        return frl_fail(FERRULE_E_SHAPE, "a shape has %d axes, but the most is %d", shape->rank,
                        FERRULE_MAX_RANK);
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->sizes[axis];
        if (size == FERRULE_FREE && may_be_free) continue;
        if (size < 1)
            return frl_fail(FERRULE_E_SHAPE, "every axis of the shape %s must be at least 1",
                            frl_shape_text(shape).chars);
        if (!frl_checked_multiply(&count, count, size) || count > FRL_MOST_ELEMENTS)
            return frl_fail(FERRULE_E_SHAPE, "the shape %s is too large; the most is 2^40 elements",
                            frl_shape_text(shape).chars);
    }
    return FERRULE_OK;
}

ferrule_shape frl_shape_batched(int64_t batch, const ferrule_shape *example) {
    assert(example->rank < FERRULE_MAX_RANK);
    ferrule_shape shape = {example->rank + 1, {batch}};
    for (int axis = 0; axis < example->rank; axis++) shape.sizes[axis + 1] = example->sizes[axis];
    return shape;
}

ferrule_shape frl_shape_example(const ferrule_shape *batched) {
    if (batched->rank == 0) return *batched; // That of a value which could not be built.
    ferrule_shape shape = {.rank = batched->rank - 1};
    for (int axis = 0; axis < shape.rank; axis++) shape.sizes[axis] = batched->sizes[axis + 1];
    return shape;
}

void frl_shape_broadcast_strides(int64_t *strides, const ferrule_shape *shape, int rank) {
    int64_t stride = 1;
    for (int axis = rank - 1, own = shape->rank - 1; axis >= 0; axis--, own--) {
        int64_t size = own >= 0 ? shape->sizes[own] : 1;
        strides[axis] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

frl_shape_string frl_shape_text(const ferrule_shape *shape) {
    frl_shape_string text = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        char size[24] = "?";
        if (shape->sizes[axis] != FERRULE_FREE)
            frl_format(size, sizeof size, "%lld", (long long)shape->sizes[axis]);
        used +=
            frl_format(text.chars + used, sizeof text.chars - used, "%s%s", axis ? ", " : "", size);
    }
    text.chars[used] = ']';
    return text;
}
