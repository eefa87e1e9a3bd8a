// What the rule for an operator is given, and the table of those rules.
#ifndef FRL_IO_ONNX_IMPORT_NODE_H
#define FRL_IO_ONNX_IMPORT_NODE_H

#include "io/onnx/import/tensor.h"

enum { ONNX_FIRST_OPSET = 7, ONNX_LAST_OPSET = 26, ONNX_MOST_FIXED_INPUTS = 8 };

typedef struct {
    onnx_reader *reader;
    const proto_node *proto;
    const char *variant;
    const onnx_tensor *
        *in; // NULL for each that is left out, up to ONNX_MOST_FIXED_INPUTS at least.
    const onnx_tensor *
        *out; // Those after the first, which a rule may leave NULL if it cannot give them.
    int count, output_count;
} onnx_node;

// A table of these ends with {0}.
typedef struct {
    const char *name;
    const onnx_tensor *(*run)(const onnx_node *node); // Returns the first output.
    int least_inputs;

    // Those that it knows, with spaces between. NAME=A|B allows only those values.
    const char *attributes;
    const char *variant; // Tells apart the operators that share a rule.
} onnx_operator;

extern const onnx_operator frl_onnx_arithmetic_operators[], frl_onnx_activation_operators[],
    frl_onnx_shape_operators[], frl_onnx_index_operators[], frl_onnx_reduction_operators[],
    frl_onnx_product_operators[], frl_onnx_window_operators[], frl_onnx_resize_operators[],
    frl_onnx_normalization_operators[], frl_onnx_recurrent_operators[],
    frl_onnx_control_operators[];

// All those tables, then NULL.
extern const onnx_operator *const frl_onnx_operator_tables[];

static inline bool frl_onnx_is_variant(const onnx_node *node, const char *variant) {
    return strcmp(node->variant, variant) == 0;
}

// NULL if the node has none by that name.
const proto_attribute *frl_onnx_attribute(const onnx_node *node, const char *name);

int64_t frl_onnx_integer(const onnx_node *node, const char *name, int64_t fallback);
double frl_onnx_real(const onnx_node *node, const char *name, double fallback);
bool frl_onnx_text_is(const onnx_node *node, const char *name, const char *text);

typedef struct {
    const double *values; // NULL if it is not given.
    int count;
} onnx_list;

// Numbers that must be known now: input number `input` if it is there, or else the attribute.
// Either may be left out, as -1 or "". Only the first kind of list may hold formulas.
onnx_list frl_onnx_sizes(const onnx_node *node, int input, const char *name);
onnx_list frl_onnx_numbers(const onnx_node *node, int input, const char *name);

// The same for one number.
double frl_onnx_number(const onnx_node *node, int input, const char *name, double fallback);

// Refuses a list that is given with another length.
void frl_onnx_expect_length(const onnx_node *node, const char *name, onnx_list list, int count);

onnx_shape frl_onnx_shape_from(const onnx_node *node, onnx_list list);

// An axis, counted from the end if it is negative; and a list of them as a set.
int frl_onnx_axis(const onnx_node *node, double axis, int rank);
unsigned frl_onnx_axes(const onnx_node *node, onnx_list list, int rank);

// The set of axes [first, end).
static inline unsigned frl_onnx_axes_between(int first, int end) {
    return (1U << end) - (1U << first);
}

void frl_onnx_expect_rank(const onnx_node *node, const onnx_tensor *x, int least, int most);

// Takes out a set of axes of size 1.
const onnx_tensor *frl_onnx_drop_axes(const onnx_tensor *x, unsigned axes);

// Fuses a * b into one activation, where it spells one out. Otherwise NULL.
const onnx_tensor *frl_onnx_fuse_activation(const onnx_tensor *a, const onnx_tensor *b);

// Pads one axis with a scalar, or with zeros for NULL. Negative amounts cut.
const onnx_tensor *frl_onnx_pad(const onnx_tensor *x, int axis, double before, double after,
                                const onnx_tensor *filler);

// A weight that the layer must have as its own, even if other nodes read it too.
const onnx_tensor *frl_onnx_untie(const onnx_tensor *x);

#endif
