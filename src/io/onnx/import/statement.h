// Statements: the public ops and built-in layers that a graph becomes, in our own layout. One that
// depends on data is [batch, ...], with at least two axes.
#ifndef FRL_IO_ONNX_IMPORT_STATEMENT_H
#define FRL_IO_ONNX_IMPORT_STATEMENT_H

#include "io/onnx/import/size.h"

typedef enum { ONNX_OP, ONNX_LAYER, ONNX_INPUT, ONNX_WEIGHT, ONNX_STATISTIC } onnx_statement_kind;

// One of the model's tensors, and its values.
typedef struct {
    const char *role;
    frl_strided values;
    const char *origin; // Its name in the file, or "".
} onnx_binding;

struct onnx_statement {
    onnx_reader *reader;
    onnx_statement_kind kind;
    const char *op, *options, *name; // For a layer, `op` is its type.
    onnx_statement **operands;
    int count;
    onnx_shape shape;
    bool is_batched;
    int kept;      // The first axes, along which it treats each position alone.
    double number; // The value of a `number`, or the vocabulary that an input is read by.
    onnx_binding *bindings;
    size_t binding_count;

    // Of a dense layer or a convolution, which can take over what follows it.
    bool is_linear, has_bias;
    const char *activation;

    bool is_output, is_integers; // The second is for an input, which only one op may then read.

    // For grouping.
    size_t index;
    int64_t users;
    onnx_statement *same;  // That which has taken its work over.
    onnx_statement *group; // The last statement of its layer.
    const onnx_statement *visitor;
    int32_t entry; // Its layer in the description, or that which owns its tensor.
    int line;
};

onnx_statement *frl_onnx_statement(onnx_reader *reader, const char *op,
                                   onnx_statement *const *operands, int count,
                                   const onnx_shape *shape, const char *options);

// With one operand, and options as for printf.
onnx_statement *frl_onnx_op(const char *op, onnx_statement *x, const onnx_shape *shape,
                            const char *options, ...) FERRULE_FORMAT(4);
onnx_statement *frl_onnx_layer(const char *type, onnx_statement *x, const onnx_shape *shape,
                               const char *options, ...) FERRULE_FORMAT(4);

// Of operands that broadcast.
onnx_statement *frl_onnx_broadcast_op(const char *op, onnx_statement *const *operands, int count);

// Notes that a statement mixes the positions of `axis`, and returns it.
onnx_statement *frl_onnx_along(onnx_statement *statement, int axis);

void frl_onnx_add_binding(onnx_statement *statement, onnx_binding binding);

static inline bool frl_onnx_is_op(const onnx_statement *statement, const char *op) {
    return statement && statement->kind == ONNX_OP && strcmp(statement->op, op) == 0;
}

// If it is `op` of something and, to within rounding, `number`: that something. Otherwise NULL.
onnx_statement *frl_onnx_without_number(const onnx_statement *statement, const char *op,
                                        double number);

onnx_statement *frl_onnx_number_statement(onnx_reader *reader, double number);
onnx_statement *frl_onnx_regroup(onnx_statement *x, const onnx_shape *shape);
onnx_statement *frl_onnx_permute(onnx_statement *x, const int *order);

// Broadcasts to the whole of `shape`.
onnx_statement *frl_onnx_spread(onnx_statement *x, const onnx_shape *shape);

// 0, 1, 2, ... of length `size`. `bounds` are options of the op.
onnx_statement *frl_onnx_positions(onnx_reader *reader, onnx_size size, const char *bounds);

// A size as a number that ops can work on.
onnx_statement *frl_onnx_size_statement(onnx_reader *reader, onnx_size size);

// "[1, 2, 3]".
const char *frl_onnx_list_text(onnx_reader *reader, const int64_t *numbers, int count);

bool frl_onnx_is_activation(const onnx_statement *statement);

// Drops what no output needs, lets layers take over what they can, and sets each `group`.
void frl_onnx_group(onnx_reader *reader);

// Adds the layer that ends in `last` to the description, as a program.
void frl_onnx_add_program(onnx_statement *last, onnx_statement **members, size_t count,
                          const char *name);

// Adds a layer of any type, and returns its entry.
int32_t frl_onnx_add_entry(onnx_reader *reader, const char *type, onnx_statement *const *inputs,
                           int count, const char *name, const char *options);

#endif
