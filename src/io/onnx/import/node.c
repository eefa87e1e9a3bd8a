#include "io/onnx/import/node.h"

enum { LONGEST_LIST = 1 << 16 };

const proto_attribute *frl_onnx_attribute(const onnx_node *node, const char *name) {
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (strcmp(node->proto->attribute[i]->name, name) == 0) return node->proto->attribute[i];
    return NULL;
}

// A writer may leave out a zero, but never gives a value of another type.
static const proto_attribute *typed(const onnx_node *node, const char *name, int type) {
    const proto_attribute *found = frl_onnx_attribute(node, name);
    if (found && found->has_type && found->type != type)
        frl_onnx_invalid(node->reader, "its attribute '%s' has the wrong type", name);
    return found;
}

int64_t frl_onnx_integer(const onnx_node *node, const char *name, int64_t fallback) {
    const proto_attribute *found = typed(node, name, ONNX_AN_INTEGER);
    return found ? found->i : fallback;
}

double frl_onnx_real(const onnx_node *node, const char *name, double fallback) {
    const proto_attribute *found = typed(node, name, ONNX_A_REAL);
    if (found && isnan(found->f)) frl_onnx_invalid(node->reader, "its attribute '%s' is NaN", name);
    return found ? found->f : fallback;
}

bool frl_onnx_text_is(const onnx_node *node, const char *name, const char *text) {
    const proto_attribute *found = typed(node, name, ONNX_A_TEXT);
    return found && strcmp(found->s, text) == 0;
}

static const onnx_tensor *list_input(const onnx_node *node, int input, const char *name,
                                     bool must_be_settled) {
    const onnx_tensor *given = input >= 0 ? node->in[input] : NULL;
    if (given && (given->source || (must_be_settled && !frl_onnx_is_settled(given))))
        frl_onnx_lack(node->reader, "an input '%s' that depends on the %s", name,
                      given->source ? "data" : "sizes that vary");
    if (given && frl_onnx_count(given) > LONGEST_LIST)
        frl_onnx_invalid(node->reader, "its input '%s' is too long", name);
    return given;
}

static onnx_list read_list(const onnx_node *node, const onnx_tensor *given, const char *name) {
    if (given) return (onnx_list){frl_onnx_values(given), (int)frl_onnx_count(given)};
    const proto_attribute *found = frl_onnx_attribute(node, name);
    if (!found) return (onnx_list){0};
    bool is_one = found->has_i || found->has_f || found->type == ONNX_A_REAL ||
                  found->type == ONNX_AN_INTEGER;
    size_t count = is_one ? 1 : found->n_ints ? found->n_ints : found->n_floats;
    double *values = frl_onnx_allocate(&node->reader->pool, (int64_t)count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = is_one          ? (double)found->i + found->f
                    : found->n_ints ? (double)found->ints[i]
                                    : found->floats[i];
    return (onnx_list){values, (int)count};
}

onnx_list frl_onnx_sizes(const onnx_node *node, int input, const char *name) {
    const onnx_tensor *given = list_input(node, input, name, false);
    const proto_attribute *found = frl_onnx_attribute(node, name);
    if (given ? frl_onnx_is_real(given->type) : found && (found->has_f || found->n_floats))
        frl_onnx_invalid(node->reader, "its '%s' must be integers", name);
    return read_list(node, given, name);
}

onnx_list frl_onnx_numbers(const onnx_node *node, int input, const char *name) {
    onnx_list list = read_list(node, list_input(node, input, name, true), name);
    if (frl_find_non_finite(FERRULE_FLOAT64, list.values, list.count) >= 0)
        frl_onnx_invalid(node->reader, "its '%s' must be finite", name);
    return list;
}

double frl_onnx_number(const onnx_node *node, int input, const char *name, double fallback) {
    onnx_list list = frl_onnx_numbers(node, input, name);
    frl_onnx_expect_length(node, name, list, 1);
    return list.values ? list.values[0] : fallback;
}

void frl_onnx_expect_length(const onnx_node *node, const char *name, onnx_list list, int count) {
    if (list.values && list.count != count)
        frl_onnx_invalid(node->reader, "its '%s' has %d numbers, but must have %d", name,
                         list.count, count);
}

onnx_shape frl_onnx_shape_from(const onnx_node *node, onnx_list list) {
    onnx_shape shape = {0};
    for (int i = 0; i < list.count; i++)
        frl_onnx_shape_append(node->reader, &shape, list.values[i]);
    return shape;
}

int frl_onnx_axis(const onnx_node *node, double axis, int rank) {
    if (!(axis >= -rank && axis < rank && frl_onnx_is_known(axis)))
        frl_onnx_invalid(node->reader, "it names axis %.15g, but there are only %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned frl_onnx_axes(const onnx_node *node, onnx_list list, int rank) {
    unsigned set = 0;
    for (int i = 0; i < list.count; i++) set |= 1U << frl_onnx_axis(node, list.values[i], rank);
    return set;
}

void frl_onnx_expect_rank(const onnx_node *node, const onnx_tensor *x, int least, int most) {
    if (x->shape.rank < least)
        frl_onnx_invalid(node->reader, "an input has %d axes, but needs at least %d", x->shape.rank,
                         least);
    if (x->shape.rank > most) frl_onnx_lack(node->reader, "an input of %d axes", x->shape.rank);
}

const onnx_tensor *frl_onnx_drop_axes(const onnx_tensor *x, unsigned axes) {
    onnx_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1)) shape.sizes[shape.rank++] = x->shape.sizes[axis];
    return frl_onnx_reshape(x, shape);
}

const onnx_tensor *frl_onnx_untie(const onnx_tensor *x) {
    if (!frl_onnx_is_settled(x)) frl_onnx_lack(x->reader, "weights that are not constant");
    if (x->shared && !x->reader->now.untied) x->reader->now.untied = x->origin;
    return frl_onnx_derive(x, NULL);
}
