// Arithmetic on the sizes of axes, some of which are known only when there is data.
#ifndef FRL_IO_ONNX_IMPORT_SIZE_H
#define FRL_IO_ONNX_IMPORT_SIZE_H

#include "io/onnx/import/reader.h"

#include <math.h>

// A whole number, or else a half more than the index of a formula. So sizes fit in a constant of
// integers, and pass through Gather or Concat like any other. Equal formulas have one index.
typedef double onnx_size;

// As the end of a slice, this or more means the end of the axis.
#define ONNX_ENDLESS 2147483647.0

static inline bool frl_onnx_is_known(onnx_size size) {
    return size == floor(size);
}

typedef struct {
    int rank;
    onnx_size sizes[FERRULE_MAX_RANK];
} onnx_shape;

#define ONNX_SHAPE(...)                                                                            \
    ((onnx_shape){(int)(sizeof((onnx_size[]){__VA_ARGS__}) / sizeof(onnx_size)), {__VA_ARGS__}})

// The size of an input's axis. `name` must last.
onnx_size frl_onnx_named_size(onnx_reader *reader, const char *name);

onnx_size frl_onnx_plus(onnx_reader *reader, onnx_size a, onnx_size b);
onnx_size frl_onnx_minus(onnx_reader *reader, onnx_size a, onnx_size b);
onnx_size frl_onnx_times(onnx_reader *reader, onnx_size a, onnx_size b);

// Rounded down. The divisor is above 0.
onnx_size frl_onnx_quotient(onnx_reader *reader, onnx_size size, double divisor);

// a / b if that is whole, or else NaN. Where b is a quotient of a, the data must make it so.
onnx_size frl_onnx_exact_quotient(onnx_reader *reader, onnx_size a, onnx_size b);

// Whether a >= b, whatever the data.
bool frl_onnx_at_least(onnx_reader *reader, onnx_size a, onnx_size b);

// Notes that an axis has this size, which is therefore at least 1.
void frl_onnx_note_extent(onnx_reader *reader, onnx_size size);

bool frl_onnx_counts_examples(onnx_reader *reader, onnx_size size);

// Takes a formula apart into a number, which it returns, times `*count` others.
double frl_onnx_factorize(onnx_size parts[FERRULE_MAX_RANK], int *count, onnx_reader *reader,
                          onnx_size size);

// If a = b settles the size of an input's axis, starts again with that. Otherwise it returns.
void frl_onnx_pin_equal(onnx_reader *reader, onnx_size a, onnx_size b);

// Of axes [first, end).
onnx_size frl_onnx_product(onnx_reader *reader, const onnx_shape *shape, int first, int end);

bool frl_onnx_shapes_equal(const onnx_shape *a, const onnx_shape *b);
bool frl_onnx_shape_is_known(const onnx_shape *shape);
void frl_onnx_shape_append(onnx_reader *reader, onnx_shape *shape, onnx_size size);

// With FERRULE_FREE for each formula. Refuses a negative size, or too many elements.
ferrule_shape frl_onnx_plain_shape(onnx_reader *reader, const onnx_shape *shape);

#endif
