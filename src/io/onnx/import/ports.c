// The graph's inputs and outputs, which gain our own batch axis.
#include "io/onnx/import/node.h"

#include "base/number.h"

// An initializer may be listed among the inputs.
static bool is_fed(const proto_graph *graph, const proto_port *input) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (strcmp(graph->initializer[i]->name, input->name) == 0) return false;
    return true;
}

// NULL unless it is a tensor of known rank.
static const proto_shape *shape_of(const proto_port *port) {
    return port->type && port->type->tensor_type ? port->type->tensor_type->shape : NULL;
}

// 0 for a size that varies.
static int64_t fixed_size(const proto_shape *shape, size_t axis) {
    return frl_max(shape->dim[axis]->dim_value, 0);
}

static bool is_one_of(const char *word, const char *const *words) {
    while (*words && strcmp(*words, word) != 0) words++;
    return *words != NULL;
}

// Whether a convolution or a pooling takes a value with its axes still in that order.
static bool reaches_windows(onnx_reader *reader, const proto_graph *graph) {
    static const char *const windows[] = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", NULL};
    static const char *const movers[] = {"Transpose", "Reshape", "Gather",  "MatMul",
                                         "Gemm",      "Shape",   "Squeeze", "Unsqueeze",
                                         "Flatten",   "Einsum",  NULL};
    for (size_t i = 0; i < graph->n_node; i++) {
        const proto_node *node = graph->node[i];
        bool is_reached = false;
        for (size_t j = 0; j < node->n_input; j++)
            is_reached |= frl_onnx_value(reader, node->input[j])->is_defined;
        if (is_reached && is_one_of(node->op_type, windows)) return true;
        if (is_reached && node->n_output && !is_one_of(node->op_type, movers))
            frl_onnx_value(reader, node->output[0])->is_defined = true;
    }
    return false;
}

static bool looks_like_pictures(const proto_shape *shape) {
    return shape->n_dim == 4 && (fixed_size(shape, 1) == 1 || fixed_size(shape, 1) == 3) &&
           fixed_size(shape, 3) != 1 && fixed_size(shape, 3) != 3;
}

// The layout changes no number. It saves moving data, and says how to lay images out.
void frl_onnx_survey_inputs(onnx_reader *reader) {
    const proto_graph *graph = reader->model->graph;
    int64_t batch = -1;
    reader->batching = ONNX_BATCH;
    for (size_t i = 0; i < graph->n_input; i++) {
        const proto_shape *shape = shape_of(graph->input[i]);
        if (!shape || !is_fed(graph, graph->input[i])) continue;
        if (!shape->n_dim || (batch >= 0 && fixed_size(shape, 0) != batch))
            reader->batching = ONNX_NO_BATCH;
        if (shape->n_dim) batch = fixed_size(shape, 0);
        reader->channels_first |= looks_like_pictures(shape);
        if (shape->n_dim > 2) frl_onnx_value(reader, graph->input[i]->name)->is_defined = true;
    }
    reader->channels_first |= reaches_windows(reader, graph);
    if (reader->batching == ONNX_BATCH && batch == 1) reader->batching = ONNX_BATCH_OF_ONE;
    reader->declared_batch = batch;
}

typedef struct {
    onnx_reader *reader;
    const proto_port *port;
    const onnx_tensor *tensor;
} job;

static onnx_size read_size(onnx_reader *reader, const proto_port *input, size_t axis) {
    static const char *const nameless[] = {"", "?", "None", "-1", NULL};
    const proto_dimension *given = shape_of(input)->dim[axis];
    const char *name = given->dim_param;
    if (given->has_dim_value && given->dim_value == 0)
        frl_onnx_lack(reader, "the empty input '%.80s'", input->name);
    if (given->dim_value > 0) return (double)given->dim_value;
    if (axis == 0 && reader->batching == ONNX_BATCH) return reader->now.rows;
    if (is_one_of(name, nameless))
        name = frl_onnx_print(&reader->pool, "%s[%zu]", input->name, axis);
    if (reader->batching == ONNX_BATCH && strcmp(name, shape_of(input)->dim[0]->dim_param) == 0)
        frl_onnx_mixes_examples(reader);
    return frl_onnx_named_size(reader, name);
}

// A frame in which axes [first, rank) are an example's, in the order in which the network has them.
static onnx_frame port_frame(const onnx_reader *reader, const onnx_shape *shape, int first) {
    onnx_frame frame = {*shape, .rank = shape->rank, .is_batched = true,
                        .batch_axis = reader->now.batch != 0 ? 0 : -1};
    for (int axis = 0; axis < shape->rank; axis++) frame.owners[axis] = axis;
    for (int axis = first; axis < shape->rank; axis++) frame.order[frame.count++] = axis;
    if (frame.count == 0) frame.order[frame.count++] = -1;
    if (reader->channels_first && frame.count > 1) frl_onnx_move_last(&frame, first);
    return frame;
}

static const onnx_tensor *per_channel(const onnx_tensor *x, const char *name, const double *values,
                                      int64_t count) {
    onnx_reader *reader = x->reader;
    int axis = reader->channels_first ? 1 : x->shape.rank - 1;
    if (axis < 1 || axis >= x->shape.rank || (count != 1 && x->shape.sizes[axis] != (double)count))
        frl_onnx_stop(
            &reader->pool,
            frl_fail(FERRULE_E_OPTION,
                     "'%s' has %lld numbers; give one, or one for each channel of the input", name,
                     (long long)count));
    double *copy = NULL;
    const onnx_tensor *list = frl_onnx_constant(&copy, reader, x->type, &ONNX_SHAPE((double)count));
    memcpy(copy, values, sizeof *copy * (size_t)count);
    return frl_onnx_extend_rank(list, x->shape.rank - axis);
}

static const onnx_tensor *scale(const onnx_tensor *x) {
    const frl_import_options *options = &x->reader->import->options;
    if (options->input_mean.count)
        x = frl_onnx_combine(
            "subtract", x,
            per_channel(x, "input_mean", options->input_mean.values, options->input_mean.count));
    if (options->input_deviation.count)
        x = frl_onnx_combine("divide", x,
                             per_channel(x, "input_deviation", options->input_deviation.values,
                                         options->input_deviation.count));
    return x;
}

static void add_input(void *user) {
    job *work = user;
    onnx_reader *reader = work->reader;
    const proto_port *input = work->port;
    if (!shape_of(input))
        frl_onnx_lack(reader, "the input '%.80s', which is not a tensor of known rank",
                      input->name);
    int type = input->type->tensor_type->elem_type;
    frl_onnx_check_type(reader, type);
    onnx_shape given = {0}, shape = ONNX_SHAPE(reader->now.rows);
    for (size_t axis = 0; axis < shape_of(input)->n_dim; axis++)
        frl_onnx_shape_append(reader, &given, read_size(reader, input, axis));
    onnx_frame frame = port_frame(reader, &given, reader->batching != ONNX_NO_BATCH);
    for (int i = 0; i < frame.count; i++)
        frl_onnx_shape_append(reader, &shape, frame.order[i] < 0 ? 1 : given.sizes[frame.order[i]]);
    onnx_statement *source = frl_onnx_statement(reader, "", NULL, 0, &shape, "");
    source->kind = ONNX_INPUT;
    source->name = input->name;
    source->is_integers = !frl_onnx_is_real(type);
    if (type == ONNX_DOUBLE) reader->description.options.stored_dtype = FERRULE_FLOAT64;
    if (source->is_integers) {
        source = frl_onnx_along(frl_onnx_op("integers", source, &shape, NULL), 1);
        source->name = frl_onnx_print(&reader->pool, "%s.numbers", input->name);
        source->group = source;
    }
    work->tensor = frl_onnx_view(&frame, source, type);
    if (frl_onnx_is_real(type)) work->tensor = scale(work->tensor);
}

void frl_onnx_add_inputs(onnx_reader *reader) {
    const proto_graph *graph = reader->model->graph;
    struct onnx_attempt *now = &reader->now;
    now->rows = frl_onnx_named_size(reader, "");
    if (reader->batching == ONNX_BATCH)
        now->batch = reader->declared_batch > 0 ? (double)reader->declared_batch : now->rows;
    reader->description.options.stored_dtype = FERRULE_FLOAT32;
    int count = 0;
    for (size_t i = 0; i < graph->n_input; i++) {
        if (!is_fed(graph, graph->input[i])) continue;
        job work = {reader, graph->input[i]};
        frl_onnx_define(reader, work.port->name,
                        frl_onnx_step(reader, add_input, &work) ? work.tensor : NULL);
        count++;
    }
    if (count == 0) frl_import_lack(reader->import, NULL, "a graph with no input");
    frl_onnx_require(&reader->pool, frl_import_check(reader->import));
}

// An output such as an LSTM's last state has the batch as a later axis.
static const onnx_tensor *bring_batch_first(const onnx_tensor *y, const char *name) {
    onnx_reader *reader = y->reader;
    int axis = -1;
    for (int i = y->factor_count - 1; i >= 0; i--)
        if (frl_onnx_is_batch(y, &y->factors[i]) || y->factors[i].size == reader->now.rows)
            axis = y->factors[i].axis;
    if (axis < 0 || y->shape.sizes[axis] != reader->now.batch ||
        (axis > 0 && frl_onnx_is_known(reader->now.batch)))
        frl_onnx_mixes_examples(reader);
    if (axis > 0 && !reader->now.moved) reader->now.moved = name;
    return frl_onnx_move_axis(y, axis, 0);
}

static bool is_squashing(const onnx_statement *statement) {
    return frl_onnx_is_op(statement, "softmax") || frl_onnx_is_op(statement, "log_softmax") ||
           frl_onnx_is_op(statement, "sigmoid");
}

// Whether its values are probabilities that have only been moved.
static bool hides_squashing(const onnx_statement *y) {
    while (frl_onnx_is_op(y, "reshape") || frl_onnx_is_op(y, "regroup") ||
           frl_onnx_is_op(y, "transpose") || frl_onnx_is_op(y, "slice") ||
           (y->kind == ONNX_LAYER &&
            (strcmp(y->op, "last_step") == 0 || strcmp(y->op, "dropout") == 0)))
        y = y->operands[0];
    return is_squashing(y);
}

// The activation is spelt out, so that choosing a loss changes no prediction.
static onnx_statement *add_head(onnx_statement *y, int type) {
    onnx_size channels = y->shape.sizes[y->shape.rank - 1];
    if (!frl_onnx_is_real(type) || !frl_onnx_is_known(channels) ||
        (channels == 1 && hides_squashing(y) && !frl_onnx_is_op(y, "sigmoid")))
        return frl_onnx_layer("activation", y, &y->shape, "activation=identity");
    bool takes_over = is_squashing(y);
    const char *loss = takes_over ? (frl_onnx_is_op(y, "log_softmax") ? "cross_entropy" : FRL_AUTO)
                       : hides_squashing(y) ? "squared_error"
                                            : FRL_AUTO;
    onnx_statement *head =
        frl_onnx_layer("loss", takes_over ? y->operands[0] : y, &y->shape, "loss=%s", loss);
    head->activation = takes_over ? y->op : "identity";
    return head;
}

static void add_output(void *user) {
    const job *work = user;
    onnx_reader *reader = work->reader;
    const onnx_tensor *y = frl_onnx_lift(work->tensor, NULL);
    if (reader->now.batch != 0) y = bring_batch_first(y, work->port->name);
    bool drops_first = reader->now.batch != 0 || (reader->batching == ONNX_BATCH_OF_ONE &&
                                                  y->shape.rank && y->shape.sizes[0] == 1);
    onnx_frame frame = port_frame(reader, &y->shape, drops_first);
    onnx_statement *head = add_head(frl_onnx_arrange(y, &frame, true), y->type);
    head->name = work->port->name;
    head->is_output = true;
}

void frl_onnx_add_outputs(onnx_reader *reader) {
    const proto_graph *graph = reader->model->graph;
    if (graph->n_output == 0) frl_onnx_invalid(reader, "its graph has no output");
    for (size_t i = 0; i < graph->n_output; i++) {
        job work = {reader, graph->output[i], frl_onnx_find(reader, graph->output[i]->name)};
        if (work.tensor) frl_onnx_step(reader, add_output, &work);
    }
}
