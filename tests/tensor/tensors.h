// Shorthand for the tests of public tensors. A step that goes wrong fails the test.
#ifndef TESTS_TENSOR_TENSORS_H
#define TESTS_TENSOR_TENSORS_H

#include "support/witness.h"

// A memory in which the workspace "ws" is open.
static inline ferrule_memory *open_memory(ferrule_context *context, const char *options) {
    ferrule_memory *memory = NULL;
    EXPECT_OK(ferrule_memory_new(&memory, context, NULL));
    EXPECT_OK(ferrule_workspace_define(memory, "ws", "%s", options));
    EXPECT_OK(ferrule_workspace_open(memory, "ws"));
    return memory;
}

static inline size_t count_of(ferrule_tensor tensor) {
    size_t count = 1;
    for (int axis = 0; axis < tensor.shape.rank; axis++) count *= (size_t)tensor.shape.sizes[axis];
    return count;
}

enum { MOST_ELEMENTS = 256 };

// A tensor that holds 1, 2, 3 and so on.
static inline ferrule_tensor counting(ferrule_memory *memory, ferrule_dtype dtype,
                                      ferrule_shape shape) {
    ferrule_tensor tensor;
    int32_t values[MOST_ELEMENTS];
    for (int32_t i = 0; i < MOST_ELEMENTS; i++) values[i] = i + 1;
    EXPECT_OK(ferrule_tensor_new(&tensor, memory, dtype, shape));
    assert_in_range(count_of(tensor), 1, MOST_ELEMENTS);
    EXPECT_OK(ferrule_tensor_write(tensor, FERRULE_INT32, count_of(tensor), values));
    return tensor;
}

// Such as "ws [2, 1] 5 6": where the tensor is, its shape, and its elements.
static inline path_text described(ferrule_tensor tensor) {
    double values[MOST_ELEMENTS];
    assert_in_range(count_of(tensor), 1, MOST_ELEMENTS);
    EXPECT_OK(ferrule_tensor_read(values, tensor, FERRULE_FLOAT64, count_of(tensor)));
    path_text text;
    const char *workspace = ferrule_tensor_workspace(tensor);
    char *at = text.chars + sprintf(text.chars, "%s [", workspace ? workspace : "detached");
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        at += sprintf(at, "%s%d", axis ? ", " : "", (int)tensor.shape.sizes[axis]);
    at += sprintf(at, "]");
    for (size_t i = 0; i < count_of(tensor); i++) at += sprintf(at, " %g", values[i]);
    return text;
}

static inline void *address_of(ferrule_tensor tensor) {
    void *address = NULL;
    EXPECT_OK(ferrule_tensor_data(&address, tensor));
    return address;
}

#define EXPECT_TENSOR(tensor, text) assert_string_equal(described(tensor).chars, text)
#define EXPECT_FIGURE(memory, figure, value)                                                       \
    EXPECT_NEAR(figure, ferrule_workspace_figure(memory, "ws", figure), value, 0)
#define EXPECT_MISUSE(call, says) EXPECT_ERROR(#call, call, FERRULE_E_USAGE, says)

#endif
