// The recurrent op, as LSTM, GRU or RNN. Those allow padding only at the end, so the real steps are
// brought to the front, and put back afterwards.
#include "io/onnx/export/writer.h"

#include "io/onnx/cell_functions.h"
#include "op/recurrent.h"

typedef struct {
    onnx_writer *writer;
    const frl_recurrent_attributes *cell;
    int64_t units, width;
} recurrence;

// ONNX has an LSTM's output gate second, where we have it last.
static int64_t our_column(const recurrence *job, int64_t column, int64_t blocks) {
    int64_t block = column / job->units;
    if (job->cell->cell != FRL_CELL_LSTM || block == 0) return column;
    return (block == 1 ? blocks - 1 : block - 1) * job->units + column % job->units;
}

// Writes [rows, width] as [width, rows], in ONNX's order of blocks. No value is the identity
// matrix. ONNX's update gate is always the share of the old state, which negating makes it.
static void write_blocks(double *to, const recurrence *job, frl_value value, int64_t rows,
                         int64_t width) {
    frl_strided stored = {0};
    if (value && !frl_onnx_find_stored(&stored, job->writer, value))
        frl_onnx_cannot_write(job->writer, "a cell whose weights are worked out");
    for (int64_t column = 0; column < width; column++) {
        int64_t own = our_column(job, column, width / job->units);
        double sign = job->cell->weights_new && column < job->units ? -1 : 1;
        for (int64_t row = 0; row < rows; row++)
            to[column * rows + row] =
                sign * (value ? frl_element_get(stored.dtype, stored.data, row * width + own)
                              : row == own);
    }
}

static const char *add_tensor(const recurrence *job, frl_value like, ferrule_shape shape,
                              const double *values) {
    frl_strided stored, turned = frl_strided_dense(FERRULE_FLOAT64, shape, values);
    const frl_parameter *tensor = like ? frl_onnx_find_stored(&stored, job->writer, like) : NULL;
    return tensor ? frl_onnx_add_stored(job->writer, tensor, &turned)
                  : frl_onnx_add_constant(job->writer, ONNX_FLOAT, shape, values);
}

static const char *matrix(const recurrence *job, frl_value value, int64_t rows) {
    double *values = frl_onnx_allocate(&job->writer->pool, job->width * rows, sizeof *values);
    write_blocks(values, job, value, rows, job->width);
    return add_tensor(job, value, FERRULE_SHAPE(1, job->width, rows), values);
}

// The bias may be the sum of two.
static const char *biases(const recurrence *job, const frl_node *node) {
    frl_value parts[] = {node->inputs[FRL_RECURRENT_BIAS], job->cell->cell == FRL_CELL_GRU
                                                               ? node->inputs[FRL_RECURRENT_EXTRA]
                                                               : FRL_NONE};
    if (!parts[0]) return "";
    const frl_node *sum = frl_producer(job->writer->graph, parts[0]);
    if (sum && sum->op == &frl_op_binary) memcpy(parts, sum->inputs, sizeof parts);
    double *values = frl_onnx_allocate(&job->writer->pool, 2 * job->width, sizeof *values);
    for (int i = 0; i < 2 && parts[i]; i++)
        write_blocks(values + i * job->width, job, parts[i], 1, job->width);
    return add_tensor(job, parts[0], FERRULE_SHAPE(1, 2 * job->width), values);
}

static const char *peepholes(const recurrence *job, frl_value value) {
    double *values = frl_onnx_allocate(&job->writer->pool, 3 * job->units, sizeof *values);
    write_blocks(values, job, value, 1, 3 * job->units);
    return add_tensor(job, value, FERRULE_SHAPE(1, 3 * job->units), values);
}

static void set_reals(onnx_writer *writer, const char *name, const float *values, size_t count) {
    if (count == 0) return;
    proto_attribute *attribute = frl_onnx_set(writer, name, ONNX_REALS);
    attribute->floats = frl_onnx_copy(&writer->pool, values, sizeof *values * count);
    attribute->n_floats = count;
}

// The gates' function, the candidate's, and an LSTM's for its output.
static void set_activations(onnx_writer *writer, const frl_recurrent_attributes *cell) {
    proto_attribute *names = frl_onnx_set(writer, "activations", ONNX_TEXTS);
    names->n_strings = cell->cell == FRL_CELL_LSTM ? 3 : cell->cell == FRL_CELL_GRU ? 2 : 1;
    names->strings = frl_onnx_allocate(&writer->pool, 3, sizeof(char *));
    float alphas[3], betas[3];
    size_t alpha_count = 0, beta_count = 0;
    for (size_t i = 0; i < names->n_strings; i++) {
        frl_activation which =
            i == 0 && cell->cell != FRL_CELL_SIMPLE ? cell->gate : cell->activation;
        const onnx_cell_function *found = onnx_cell_functions;
        while (found->name && found->activation != which) found++;
        if (!found->name)
            frl_onnx_cannot_write(writer,
                                  frl_onnx_print(&writer->pool, "a cell with the activation %s",
                                                 frl_choice_name(frl_activations, (int)which)));
        names->strings[i] = (char *)found->name;
        if (found->parameters > 0) alphas[alpha_count++] = (float)found->values[0];
        if (found->parameters > 1) betas[beta_count++] = (float)found->values[1];
    }
    set_reals(writer, "activation_alpha", alphas, alpha_count);
    set_reals(writer, "activation_beta", betas, beta_count);
}

static void check_cell(onnx_writer *writer, const frl_node *node,
                       const frl_recurrent_attributes *cell) {
    if (cell->cell == FRL_CELL_SIMPLE && node->inputs[FRL_RECURRENT_EXTRA])
        frl_onnx_cannot_write(writer, "a cell with layer_norm=true");
    if (cell->resets && node->inputs[FRL_RECURRENT_MASK])
        frl_onnx_cannot_write(writer, "a masked cell with masked_state=reset");
    if (cell->weights_new && cell->gate != FRL_SIGMOID && cell->gate != FRL_HARD_SIGMOID &&
        cell->gate != FRL_DL4J_HARD_SIGMOID)
        frl_onnx_cannot_write(writer, "update_weights=new with gates that are not sigmoids");
}

static const char *without_direction(onnx_writer *writer, const char *x, int64_t axis) {
    return frl_onnx_of_two(writer, "Squeeze", x, frl_onnx_integers(writer, &axis, 1));
}

static void give_results(onnx_writer *writer, const frl_node *node, const char *const *results) {
    frl_value mask = node->inputs[FRL_RECURRENT_MASK];
    for (int i = FRL_RESULT_HIDDEN; i <= FRL_RESULT_CELL; i++) {
        if (!results[i] || !writer->values[node->outputs[i]].readers) continue;
        const char *state = without_direction(writer, results[i], 0);
        frl_value initial = node->inputs[FRL_RECURRENT_HIDDEN + i - FRL_RESULT_HIDDEN];
        if (mask && initial) { // Where no step is real, runtimes give zeros.
            const char *has_steps = frl_onnx_cast(
                writer,
                frl_onnx_reduce_axes(writer, "ReduceMax", frl_onnx_name(writer, mask), 1, 2, true),
                ONNX_BOOL);
            state = frl_onnx_where(writer, has_steps, state, frl_onnx_name(writer, initial));
        }
        writer->values[node->outputs[i]].name = state;
    }
    if (!writer->values[node->outputs[FRL_RESULT_SEQUENCE]].readers) return;
    const char *y = frl_onnx_shift_axis(writer, without_direction(writer, results[0], 1), 3, 0, 1);
    if (mask) {
        const char *so_far = frl_onnx_real_steps_so_far(writer, mask),
                   *one = frl_onnx_integer_scalar(writer, 1);
        y = frl_onnx_take_steps(
            writer, y,
            frl_onnx_of_two(writer, "Sub", frl_onnx_of_two(writer, "Max", so_far, one), one));
        const char *is_real = frl_onnx_mask_of(writer, mask, 3);
        y = frl_onnx_where(writer, is_real, y, frl_onnx_real_scalar(writer, 0));
    }
    frl_onnx_give(writer, y);
}

static void recurrent(onnx_writer *writer, const frl_node *node) {
    static const char *const ops[] = {
        [FRL_CELL_SIMPLE] = "RNN", [FRL_CELL_LSTM] = "LSTM", [FRL_CELL_GRU] = "GRU"};
    const frl_value *in = node->inputs;
    const frl_recurrent_attributes *cell = (const void *)node->attributes;
    check_cell(writer, node, cell);
    ferrule_shape loop = frl_onnx_operand_shape(writer, FRL_RECURRENT_LOOP);
    recurrence job = {writer, cell, loop.sizes[0], loop.sizes[1]};
    bool is_lstm = cell->cell == FRL_CELL_LSTM;
    const char *inputs[] = {frl_onnx_operand(writer, FRL_RECURRENT_X), "", "", "", "", "", "", ""};
    if (in[FRL_RECURRENT_MASK]) {
        inputs[0] = frl_onnx_take_steps(writer, inputs[0],
                                        frl_onnx_real_steps_first(writer, in[FRL_RECURRENT_MASK]));
        inputs[4] = frl_onnx_cast(writer,
                                  frl_onnx_reduce_axes(writer, "ReduceSum",
                                                       frl_onnx_operand(writer, FRL_RECURRENT_MASK),
                                                       1, 2, false),
                                  ONNX_INT32);
    }
    inputs[0] = frl_onnx_shift_axis(writer, inputs[0], 3, 0, 1);
    inputs[1] = matrix(&job, in[FRL_RECURRENT_WEIGHTS],
                       frl_onnx_operand_shape(writer, FRL_RECURRENT_X).sizes[2]);
    inputs[2] = matrix(&job, in[FRL_RECURRENT_LOOP], job.units);
    inputs[3] = biases(&job, node);
    for (int i = 0; i < 2; i++)
        if (in[FRL_RECURRENT_HIDDEN + i])
            inputs[5 + i] = frl_onnx_unsqueeze(
                writer, frl_onnx_operand(writer, FRL_RECURRENT_HIDDEN + i), 0, 1);
    if (is_lstm && in[FRL_RECURRENT_EXTRA]) inputs[7] = peepholes(&job, in[FRL_RECURRENT_EXTRA]);
    const char *results[3] = {frl_onnx_add_node(writer, ops[cell->cell], inputs, is_lstm ? 8 : 6)};
    for (int i = 1; i < (is_lstm ? 3 : 2); i++) results[i] = frl_onnx_another_output(writer);
    frl_onnx_set_integer(writer, "hidden_size", job.units);
    frl_onnx_set_text(writer, "direction", cell->reversed ? "reverse" : "forward");
    if (cell->cell == FRL_CELL_GRU)
        frl_onnx_set_integer(writer, "linear_before_reset", cell->resets_after);
    set_activations(writer, cell);
    give_results(writer, node, results);
}

const onnx_rule frl_onnx_cell_rules[] = {{&frl_op_recurrent, recurrent}, {0}};
