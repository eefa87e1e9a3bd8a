// Writing a model as ONNX. The graph that predicts is translated op by op, so every layer comes
// along, users' own included. Values are known by their names in the file.
#ifndef FRL_IO_ONNX_EXPORT_WRITER_H
#define FRL_IO_ONNX_EXPORT_WRITER_H

#include "io/import.h"
#include "io/onnx/pool.h"

enum { ONNX_WRITTEN_OPSET = 20, ONNX_WRITTEN_IR_VERSION = 9 };

// A value may be written in our layout, with its channels first as ONNX's windows need, or both.
typedef struct {
    const char *name, *turned;
    int64_t readers;
} onnx_written;

typedef struct {
    onnx_pool pool;
    const ferrule_model *model;
    const frl_network *network;
    const frl_graph *graph;
    const void *weights;
    frl_import *lacks;
    proto_graph *out;
    onnx_written *values;
    bool *is_named;       // For each of the model's tensors: whether an initializer has its name.
    const frl_node *node; // In hand.
    int64_t count;        // Of names made.
    frl_text text;        // For whoever needs one, since a jump must leave nothing to free.
} onnx_writer;

// A table of these ends with {0}.
typedef struct {
    const frl_op *op;
    void (*write)(onnx_writer *writer, const frl_node *node);
} onnx_rule;

extern const onnx_rule frl_onnx_element_rules[], frl_onnx_layout_rules[], frl_onnx_window_rules[],
    frl_onnx_step_rules[], frl_onnx_cell_rules[];

// Gives the op in hand up, and lets the next go on.
_Noreturn void frl_onnx_cannot_write(onnx_writer *writer, const char *what);

// ---- Nodes. Each returns the name of its output.

#define ONNX_NAMES(...)                                                                            \
    (const char *const[]){__VA_ARGS__}, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)

const char *frl_onnx_add_node(onnx_writer *writer, const char *op, const char *const *inputs,
                              size_t count);

// With one, two and three inputs.
const char *frl_onnx_of(onnx_writer *writer, const char *op, const char *x);
const char *frl_onnx_of_two(onnx_writer *writer, const char *op, const char *a, const char *b);
const char *frl_onnx_where(onnx_writer *writer, const char *condition, const char *yes,
                           const char *no);

// These add to the latest node.
const char *frl_onnx_another_output(onnx_writer *writer);
void frl_onnx_another_input(onnx_writer *writer, const char *name);
void frl_onnx_set_integer(onnx_writer *writer, const char *name, int64_t value);
void frl_onnx_set_real(onnx_writer *writer, const char *name, double value);
void frl_onnx_set_text(onnx_writer *writer, const char *name, const char *value);
void frl_onnx_set_integers(onnx_writer *writer, const char *name, const int64_t *values, int count);
proto_attribute *frl_onnx_set(onnx_writer *writer, const char *name, int type);

const char *frl_onnx_cast(onnx_writer *writer, const char *x, int type);
const char *frl_onnx_unsqueeze(onnx_writer *writer, const char *x, int first, int end);
const char *frl_onnx_reorder(onnx_writer *writer, const char *x, const int *order, int rank);
const char *frl_onnx_shift_axis(onnx_writer *writer, const char *x, int rank, int from, int to);
const char *frl_onnx_reduce_axes(onnx_writer *writer, const char *op, const char *x, int first,
                                 int end, bool keeps);

// ---- Constants, of type ONNX_FLOAT or ONNX_INT64

// An initializer, which training elsewhere may change. A NULL name is made up.
const char *frl_onnx_add_initializer(onnx_writer *writer, const char *name,
                                     const frl_strided *values);

const char *frl_onnx_add_constant(onnx_writer *writer, int type, ferrule_shape shape,
                                  const double *values);
const char *frl_onnx_real_scalar(onnx_writer *writer, double value);
const char *frl_onnx_integer_scalar(onnx_writer *writer, int64_t value);
const char *frl_onnx_integers(onnx_writer *writer, const int64_t *values, int count);

// ---- Values

const char *frl_onnx_name(onnx_writer *writer, frl_value value);
const char *frl_onnx_turned_name(onnx_writer *writer, frl_value value);

// An operand of the node in hand, and its shape.
const char *frl_onnx_operand(onnx_writer *writer, int index);
ferrule_shape frl_onnx_operand_shape(const onnx_writer *writer, int index);

// Names the first result of the node in hand.
void frl_onnx_give(onnx_writer *writer, const char *name);
void frl_onnx_give_turned(onnx_writer *writer, const char *name);

// The tensor that a value is, or is a view of, or NULL. `*values` then has the value's shape.
const frl_parameter *frl_onnx_find_stored(frl_strided *values, const onnx_writer *writer,
                                          frl_value value);

// An initializer made of such a tensor, under its name unless that is taken.
const char *frl_onnx_add_stored(onnx_writer *writer, const frl_parameter *tensor,
                                const frl_strided *values);

// The size of one axis, as a list of one; and such lists, joined.
const char *frl_onnx_size_of(onnx_writer *writer, frl_value value, int axis);
const char *frl_onnx_join_sizes(onnx_writer *writer, const char *const *sizes, int count);

// 0, 1, 2, ... as many as a list of one says.
const char *frl_onnx_count_up(onnx_writer *writer, const char *size);

// A mask as truth values that broadcast with `rank` axes.
const char *frl_onnx_mask_of(onnx_writer *writer, frl_value mask, int rank);

const char *frl_onnx_activate(onnx_writer *writer, frl_activation activation, const char *x);

// ---- Steps

// For each example of a mask, the positions of its real steps and then of the others.
const char *frl_onnx_real_steps_first(onnx_writer *writer, frl_value mask);

// How many real steps there are up to each, inclusive.
const char *frl_onnx_real_steps_so_far(onnx_writer *writer, frl_value mask);

// x [batch, time, ...], with the steps that `map` [batch, new time] names.
const char *frl_onnx_take_steps(onnx_writer *writer, const char *x, const char *map);

// Whether a node takes steps that are all real, and so is written without its map.
bool frl_onnx_skips_map(const frl_graph *graph, const frl_node *node);

// ---- Ports

void frl_onnx_write_input(onnx_writer *writer, int64_t index);
void frl_onnx_write_output(onnx_writer *writer, int64_t index);
void frl_onnx_write_metadata(onnx_writer *writer, proto_model *model);

#endif
