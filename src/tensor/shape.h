// Shapes. While a graph is built an axis may be FERRULE_FREE; when it runs, all are known.
#ifndef FRL_TENSOR_SHAPE_H
#define FRL_TENSOR_SHAPE_H

#include "base/error.h"

// No tensor holds more, which leaves room to add and scale sizes without checking each time.
#define FRL_MOST_ELEMENTS (INT64_C(1) << 40)

// The product of axes [first, end), or FERRULE_FREE if one of them is.
int64_t frl_shape_product(const ferrule_shape *shape, int first, int end);

static inline int64_t frl_shape_count(const ferrule_shape *shape) {
    return frl_shape_product(shape, 0, shape->rank);
}

// The size of the last axis; 1 for a scalar.
static inline int64_t frl_shape_channels(const ferrule_shape *shape) {
    return shape->rank ? shape->sizes[shape->rank - 1] : 1;
}

// The product of all axes but the last.
static inline int64_t frl_shape_rows(const ferrule_shape *shape) {
    return frl_shape_product(shape, 0, shape->rank - 1);
}

bool frl_shape_equal(const ferrule_shape *a, const ferrule_shape *b);

// Whether two sizes, or shapes, can turn out equal.
static inline bool frl_sizes_agree(int64_t a, int64_t b) {
    return a == b || a == FERRULE_FREE || b == FERRULE_FREE;
}
bool frl_shapes_agree(const ferrule_shape *a, const ferrule_shape *b);

// Refuses a bad rank, an axis below 1 (other than a free one, if allowed), or too many elements.
ferrule_status frl_shape_check(const ferrule_shape *shape, bool may_be_free);

// Put a batch axis before an example's shape, and take it off again.
ferrule_shape frl_shape_batched(int64_t batch, const ferrule_shape *example);
ferrule_shape frl_shape_example(const ferrule_shape *batched);

// The step in elements of each axis of `shape` when it is broadcast to `rank` axes: 0 if it
// repeats.
void frl_shape_broadcast_strides(int64_t *strides, const ferrule_shape *shape, int rank);

typedef struct {
    char chars[FERRULE_MAX_RANK * 24];
} frl_shape_string;

// "[?, 28, 28, 1]".
frl_shape_string frl_shape_text(const ferrule_shape *shape);

#endif
