// Adds nodes and constants to the file, and keeps the names of values.
#include "io/onnx/export/writer.h"

#include "op/arrange.h"

#include <float.h>
#include <math.h>

// Names start with that of their layer, which is how other tools group nodes.
static char *new_name(onnx_writer *writer, const char *kind) {
    int32_t layer = writer->node ? writer->node->layer : -1;
    return frl_onnx_print(&writer->pool, "/%s/%s_%lld",
                          layer < 0 ? "" : writer->model->description.entries[layer].name, kind,
                          (long long)++writer->count);
}

static proto_node *latest(const onnx_writer *writer) {
    return writer->out->node[writer->out->n_node - 1];
}

const char *frl_onnx_another_output(onnx_writer *writer) {
    proto_node *node = latest(writer);
    node->output = frl_onnx_grow(&writer->pool, node->output, node->n_output, sizeof(char *));
    return node->output[node->n_output++] = new_name(writer, node->op_type);
}

void frl_onnx_another_input(onnx_writer *writer, const char *name) {
    proto_node *node = latest(writer);
    node->input = frl_onnx_grow(&writer->pool, node->input, node->n_input, sizeof(char *));
    node->input[node->n_input++] = (char *)name;
}

const char *frl_onnx_add_node(onnx_writer *writer, const char *op, const char *const *inputs,
                              size_t count) {
    proto_graph *graph = writer->out;
    proto_node *node = frl_onnx_message(&writer->pool, &frl_proto__node__descriptor);
    graph->node = frl_onnx_grow(&writer->pool, graph->node, graph->n_node, sizeof(proto_node *));
    graph->node[graph->n_node++] = node;
    node->op_type = (char *)op;
    for (size_t i = 0; i < count; i++) frl_onnx_another_input(writer, inputs[i]);
    return node->name = (char *)frl_onnx_another_output(writer);
}

const char *frl_onnx_of(onnx_writer *writer, const char *op, const char *x) {
    return frl_onnx_add_node(writer, op, ONNX_NAMES(x));
}

const char *frl_onnx_of_two(onnx_writer *writer, const char *op, const char *a, const char *b) {
    return frl_onnx_add_node(writer, op, ONNX_NAMES(a, b));
}

const char *frl_onnx_where(onnx_writer *writer, const char *condition, const char *yes,
                           const char *no) {
    return frl_onnx_add_node(writer, "Where", ONNX_NAMES(condition, yes, no));
}

proto_attribute *frl_onnx_set(onnx_writer *writer, const char *name, int type) {
    proto_node *node = latest(writer);
    proto_attribute *attribute = frl_onnx_message(&writer->pool, &frl_proto__attribute__descriptor);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    attribute->has_i = type == ONNX_AN_INTEGER;
    attribute->has_f = type == ONNX_A_REAL;
    node->attribute =
        frl_onnx_grow(&writer->pool, node->attribute, node->n_attribute, sizeof(proto_attribute *));
    return node->attribute[node->n_attribute++] = attribute;
}

void frl_onnx_set_integer(onnx_writer *writer, const char *name, int64_t value) {
    frl_onnx_set(writer, name, ONNX_AN_INTEGER)->i = value;
}

void frl_onnx_set_real(onnx_writer *writer, const char *name, double value) {
    frl_onnx_set(writer, name, ONNX_A_REAL)->f = (float)value;
}

void frl_onnx_set_text(onnx_writer *writer, const char *name, const char *value) {
    frl_onnx_set(writer, name, ONNX_A_TEXT)->s = (char *)value;
}

void frl_onnx_set_integers(onnx_writer *writer, const char *name, const int64_t *values,
                           int count) {
    proto_attribute *attribute = frl_onnx_set(writer, name, ONNX_INTEGERS);
    attribute->ints = frl_onnx_copy(&writer->pool, values, sizeof *values * (size_t)count);
    attribute->n_ints = (size_t)count;
}

const char *frl_onnx_cast(onnx_writer *writer, const char *x, int type) {
    x = frl_onnx_of(writer, "Cast", x);
    frl_onnx_set_integer(writer, "to", type);
    return x;
}

static const char *axes_between(onnx_writer *writer, int first, int end) {
    int64_t axes[FERRULE_MAX_RANK];
    for (int axis = first; axis < end; axis++) axes[axis - first] = axis;
    return frl_onnx_integers(writer, axes, end - first);
}

const char *frl_onnx_unsqueeze(onnx_writer *writer, const char *x, int first, int end) {
    return first >= end ? x
                        : frl_onnx_of_two(writer, "Unsqueeze", x, axes_between(writer, first, end));
}

const char *frl_onnx_reorder(onnx_writer *writer, const char *x, const int *order, int rank) {
    int64_t axes[FERRULE_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) axes[axis] = order[axis];
    x = frl_onnx_of(writer, "Transpose", x);
    frl_onnx_set_integers(writer, "perm", axes, rank);
    return x;
}

const char *frl_onnx_shift_axis(onnx_writer *writer, const char *x, int rank, int from, int to) {
    int order[FERRULE_MAX_RANK];
    frl_order_moving(order, rank, from, to);
    return from == to ? x : frl_onnx_reorder(writer, x, order, rank);
}

const char *frl_onnx_reduce_axes(onnx_writer *writer, const char *op, const char *x, int first,
                                 int end, bool keeps) {
    x = frl_onnx_of_two(writer, op, x, axes_between(writer, first, end));
    frl_onnx_set_integer(writer, "keepdims", keeps);
    return x;
}

static void check_range(onnx_writer *writer, const frl_strided *values) {
    frl_strided_walk walk = frl_strided_begin(values, true);
    for (double value = 0; frl_strided_next(&value, &walk);)
        if (isfinite(value) && fabs(value) > FLT_MAX)
            frl_onnx_stop(&writer->pool,
                          frl_fail(FERRULE_E_NUMERIC,
                                   "cannot write the model as ONNX: it holds %g, which is too "
                                   "large for float32; scale the data, and train it again",
                                   value));
}

static proto_tensor *make_tensor(onnx_writer *writer, int type, const frl_strided *values) {
    if (values->dtype == FERRULE_FLOAT64) check_range(writer, values);
    ferrule_dtype dtype = type == ONNX_FLOAT ? FERRULE_FLOAT32 : FERRULE_INT64;
    proto_tensor *tensor = frl_onnx_message(&writer->pool, &frl_proto__tensor__descriptor);
    tensor->n_dims = (size_t)values->shape.rank;
    tensor->dims = frl_onnx_copy(&writer->pool, values->shape.sizes, sizeof values->shape.sizes);
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = type;
    tensor->raw_data.len = (size_t)frl_shape_count(&values->shape) * frl_dtype_size(dtype);
    tensor->raw_data.data = frl_onnx_allocate(&writer->pool, 1, tensor->raw_data.len);
    frl_strided_copy(dtype, tensor->raw_data.data, values);
    return tensor;
}

const char *frl_onnx_add_initializer(onnx_writer *writer, const char *name,
                                     const frl_strided *values) {
    proto_graph *graph = writer->out;
    proto_tensor *tensor = make_tensor(writer, ONNX_FLOAT, values);
    graph->initializer = frl_onnx_grow(&writer->pool, graph->initializer, graph->n_initializer,
                                       sizeof(proto_tensor *));
    graph->initializer[graph->n_initializer++] = tensor;
    return tensor->name = name ? (char *)name : new_name(writer, "weight");
}

static const char *add_constant(onnx_writer *writer, int type, frl_strided values) {
    const char *name = frl_onnx_add_node(writer, "Constant", NULL, 0);
    frl_onnx_set(writer, "value", ONNX_A_TENSOR)->t = make_tensor(writer, type, &values);
    return name;
}

const char *frl_onnx_add_constant(onnx_writer *writer, int type, ferrule_shape shape,
                                  const double *values) {
    return add_constant(writer, type, frl_strided_dense(FERRULE_FLOAT64, shape, values));
}

// The lowest double stands for the lowest float.
const char *frl_onnx_real_scalar(onnx_writer *writer, double value) {
    if (isfinite(value)) value = fmax(-FLT_MAX, fmin(value, FLT_MAX));
    return frl_onnx_add_constant(writer, ONNX_FLOAT, (ferrule_shape){0}, &value);
}

const char *frl_onnx_integer_scalar(onnx_writer *writer, int64_t value) {
    return add_constant(writer, ONNX_INT64,
                        frl_strided_dense(FERRULE_INT64, (ferrule_shape){0}, &value));
}

const char *frl_onnx_integers(onnx_writer *writer, const int64_t *values, int count) {
    return add_constant(writer, ONNX_INT64,
                        frl_strided_dense(FERRULE_INT64, FERRULE_SHAPE(count), values));
}

const frl_parameter *frl_onnx_find_stored(frl_strided *values, const onnx_writer *writer,
                                          frl_value value) {
    const frl_graph *graph = writer->graph;
    const frl_parameters *table = &writer->model->parameters;
    ferrule_shape shape = frl_shape_of(graph, value);
    for (const frl_node *view; (view = frl_producer(graph, value)) && view->op->is_view;)
        value = view->inputs[0];
    const frl_value_record *record = &graph->values[value];
    ferrule_dtype dtype = frl_model_dtype(writer->model);
    for (int64_t i = 0; i < table->count && record->region != FRL_ARENA; i++) {
        const frl_parameter *item = &table->items[i];
        if (item->trainable != (record->region == FRL_REGION_PARAMETERS) ||
            item->offset * (int64_t)frl_dtype_size(dtype) != record->offset_bytes)
            continue;
        *values = frl_strided_dense(
            dtype, shape, frl_element(dtype, writer->weights, frl_parameter_start(table, item)));
        return frl_shape_count(&shape) == FERRULE_FREE ? NULL : item;
    }
    return NULL;
}

const char *frl_onnx_add_stored(onnx_writer *writer, const frl_parameter *tensor,
                                const frl_strided *values) {
    bool *is_named = &writer->is_named[tensor - writer->model->parameters.items];
    const char *name =
        *is_named || frl_description_find(&writer->model->description, tensor->name) >= 0
            ? NULL
            : tensor->name;
    *is_named = true;
    return frl_onnx_add_initializer(writer, name, values);
}

const char *frl_onnx_name(onnx_writer *writer, frl_value value) {
    onnx_written *own = &writer->values[value];
    int rank = frl_shape_of(writer->graph, value).rank;
    frl_strided values;
    if (!own->name && own->turned)
        own->name = frl_onnx_shift_axis(writer, own->turned, rank, 1, rank - 1);
    const frl_parameter *tensor = own->name ? NULL : frl_onnx_find_stored(&values, writer, value);
    if (tensor) own->name = frl_onnx_add_stored(writer, tensor, &values);
    return own->name ? own->name : ""; // Its op could not be written, so nor will the file be.
}

const char *frl_onnx_turned_name(onnx_writer *writer, frl_value value) {
    onnx_written *own = &writer->values[value];
    int rank = frl_shape_of(writer->graph, value).rank;
    if (!own->turned)
        own->turned = frl_onnx_shift_axis(writer, frl_onnx_name(writer, value), rank, rank - 1, 1);
    return own->turned;
}

const char *frl_onnx_operand(onnx_writer *writer, int index) {
    return frl_onnx_name(writer, writer->node->inputs[index]);
}

ferrule_shape frl_onnx_operand_shape(const onnx_writer *writer, int index) {
    return frl_shape_of(writer->graph, writer->node->inputs[index]);
}

void frl_onnx_give(onnx_writer *writer, const char *name) {
    writer->values[writer->node->outputs[0]].name = name;
}

void frl_onnx_give_turned(onnx_writer *writer, const char *name) {
    writer->values[writer->node->outputs[0]].turned = name;
}

const char *frl_onnx_size_of(onnx_writer *writer, frl_value value, int axis) {
    ferrule_shape shape = frl_shape_of(writer->graph, value);
    if (shape.sizes[axis] != FERRULE_FREE) return frl_onnx_integers(writer, &shape.sizes[axis], 1);
    const onnx_written *own = &writer->values[value];
    bool is_turned = !own->name && own->turned;
    if (is_turned && axis > 0) axis = axis == shape.rank - 1 ? 1 : axis + 1;
    const char *size =
        frl_onnx_of(writer, "Shape", is_turned ? own->turned : frl_onnx_name(writer, value));
    frl_onnx_set_integer(writer, "start", axis);
    frl_onnx_set_integer(writer, "end", axis + 1);
    return size;
}

const char *frl_onnx_join_sizes(onnx_writer *writer, const char *const *sizes, int count) {
    if (count == 0) return frl_onnx_integers(writer, NULL, 0);
    const char *shape = frl_onnx_add_node(writer, "Concat", sizes, (size_t)count);
    frl_onnx_set_integer(writer, "axis", 0);
    return shape;
}

const char *frl_onnx_count_up(onnx_writer *writer, const char *size) {
    const char *limit = frl_onnx_of(writer, "Squeeze", size),
               *start = frl_onnx_integer_scalar(writer, 0);
    return frl_onnx_add_node(writer, "Range",
                             ONNX_NAMES(start, limit, frl_onnx_integer_scalar(writer, 1)));
}

const char *frl_onnx_mask_of(onnx_writer *writer, frl_value mask, int rank) {
    return frl_onnx_unsqueeze(writer, frl_onnx_cast(writer, frl_onnx_name(writer, mask), ONNX_BOOL),
                              frl_shape_of(writer->graph, mask).rank, rank);
}
