// One example at a time. The gradient runs the example forward again, so nothing is saved.
#include "backend/reference/cell.h"

#include <string.h>

// Record 0 holds the initial state, record k the k-th step to run, and two more hold gradients.
enum { SPARE_RECORDS = 3 };

typedef struct {
    const frl_operands *operands;
    frl_cell_definition cell;
    int64_t example, time, inputs;
} pass;

int64_t frl_reference_recurrent_work(const frl_call *call) {
    return (call->inputs[0]->shape.sizes[1] + SPARE_RECORDS) * FRL_CELL_VECTORS *
           frl_shape_channels(&call->inputs[FRL_RECURRENT_LOOP]->shape);
}

static pass start_pass(const frl_operands *operands, int64_t example) {
    const ferrule_shape *x = frl_input_shape(operands, 0);
    const ferrule_shape *loop = frl_input_shape(operands, FRL_RECURRENT_LOOP);
    const double *keep = operands->in[FRL_RECURRENT_KEEP];
    frl_cell_definition cell = {*(const frl_recurrent_attributes *)operands->call->attributes,
                                loop->sizes[0],
                                loop->sizes[1],
                                operands->in[FRL_RECURRENT_LOOP],
                                operands->in[FRL_RECURRENT_EXTRA],
                                keep ? keep + example * loop->sizes[0] : NULL};
    return (pass){operands, cell, example, x->sizes[1], x->sizes[2]};
}

static frl_cell_values record(const pass *run, int64_t index) {
    int64_t width = run->cell.width;
    double *at = run->operands->work + index * FRL_CELL_VECTORS * width;
    return (frl_cell_values){at,
                             at + width,
                             at + 2 * width,
                             at + 3 * width,
                             at + 4 * width,
                             at + 5 * width,
                             at + 6 * width,
                             at + 7 * width};
}

static frl_cell_values cleared_record(const pass *run, int64_t index) {
    frl_cell_values values = record(run, index);
    memset(values.old_hidden, 0, (size_t)(FRL_CELL_VECTORS * run->cell.width) * sizeof(double));
    return values;
}

// Adds a row of `units` values to another. Either matrix may be absent.
static void add_row(const pass *run, double *to, int64_t to_row, const double *from,
                    int64_t from_row) {
    for (int64_t i = 0, units = run->cell.units; to && from && i < units; i++)
        to[to_row * units + i] += from[from_row * units + i];
}

// The row of x for the k-th step to run, counting from 1.
static int64_t row_of(const pass *run, int64_t k) {
    return run->example * run->time + (run->cell.is.reversed ? run->time - k : k - 1);
}

static bool is_real(const pass *run, int64_t k) {
    const double *mask = run->operands->in[FRL_RECURRENT_MASK];
    return !mask || mask[row_of(run, k)] != 0;
}

static void project(const pass *run, double *sums, int64_t row) {
    double *const *in = run->operands->in;
    const double *x = in[0] + row * run->inputs, *weights = in[FRL_RECURRENT_WEIGHTS];
    for (int64_t j = 0, width = run->cell.width; j < width; j++) {
        sums[j] = (in[FRL_RECURRENT_BIAS] ? in[FRL_RECURRENT_BIAS][j] : 0) + (weights ? 0 : x[j]);
        for (int64_t i = 0; weights && i < run->inputs; i++)
            sums[j] += x[i] * weights[i * width + j];
    }
}

static void run_forward(const pass *run) {
    frl_cell_values before = cleared_record(run, 0);
    add_row(run, before.hidden, 0, run->operands->in[FRL_RECURRENT_HIDDEN], run->example);
    add_row(run, before.cell, 0, run->operands->in[FRL_RECURRENT_CELL], run->example);
    for (int64_t k = 1; k <= run->time; k++) {
        frl_cell_values now = cleared_record(run, k);
        if (is_real(run, k)) {
            add_row(run, now.old_hidden, 0, before.hidden, 0);
            add_row(run, now.old_cell, 0, before.cell, 0);
            project(run, now.sums, row_of(run, k));
            frl_cell_forward(&run->cell, &now);
        } else if (!run->cell.is.resets) {
            add_row(run, now.hidden, 0, before.hidden, 0);
            add_row(run, now.cell, 0, before.cell, 0);
        }
        before = now;
    }
}

void frl_reference_recurrent(const frl_operands *operands) {
    for (int64_t example = 0; example < frl_input_shape(operands, 0)->sizes[0]; example++) {
        pass run = start_pass(operands, example);
        run_forward(&run);
        for (int64_t k = 1; k <= run.time && run.cell.is.gives_sequence; k++)
            if (is_real(&run, k))
                add_row(&run, operands->out[FRL_RESULT_SEQUENCE], row_of(&run, k),
                        record(&run, k).hidden, 0);
        add_row(&run, operands->out[FRL_RESULT_HIDDEN], example, record(&run, run.time).hidden, 0);
        add_row(&run, operands->out[FRL_RESULT_CELL], example, record(&run, run.time).cell, 0);
    }
}

// NULL if it is not wanted.
static double *gradient_of(const pass *run, int operand) {
    return run->cell.is.wanted & FRL_OPERAND(operand) ? run->operands->out[operand] : NULL;
}

static void project_back(const pass *run, const double *dsums, int64_t row) {
    const double *x = run->operands->in[0], *weights = run->operands->in[FRL_RECURRENT_WEIGHTS];
    double *dx = gradient_of(run, 0), *dweights = gradient_of(run, FRL_RECURRENT_WEIGHTS);
    double *dbias = gradient_of(run, FRL_RECURRENT_BIAS);
    for (int64_t j = 0, width = run->cell.width; j < width; j++) {
        if (dbias) dbias[j] += dsums[j];
        if (dx && !weights) dx[row * width + j] = dsums[j];
        for (int64_t i = 0; weights && i < run->inputs; i++) {
            if (dx) dx[row * run->inputs + i] += dsums[j] * weights[i * width + j];
            if (dweights) dweights[i * width + j] += dsums[j] * x[row * run->inputs + i];
        }
    }
}

static void run_backward(const pass *run) {
    double *const *incoming = run->operands->in + FRL_RECURRENT_GRADIENTS;
    frl_cell_values state = cleared_record(run, run->time + 1);
    add_row(run, state.hidden, 0, incoming[FRL_RESULT_HIDDEN], run->example);
    if (run->cell.is.cell == FRL_CELL_LSTM)
        add_row(run, state.cell, 0, incoming[FRL_RESULT_CELL], run->example);
    for (int64_t k = run->time, steps = 0; k >= 1; k--) {
        if (!is_real(run, k)) {
            if (run->cell.is.resets) cleared_record(run, run->time + 1);
            continue;
        }
        if (run->cell.is.backward_steps && ++steps > run->cell.is.backward_steps) return;
        frl_cell_values values = record(run, k), gradient = cleared_record(run, run->time + 2);
        add_row(run, gradient.hidden, 0, state.hidden, 0);
        add_row(run, gradient.hidden, 0, incoming[FRL_RESULT_SEQUENCE], row_of(run, k));
        add_row(run, gradient.cell, 0, state.cell, 0);
        frl_cell_backward(&run->cell, &values, &gradient);
        project_back(run, gradient.sums, row_of(run, k));
        cleared_record(run, run->time + 1);
        add_row(run, state.hidden, 0, gradient.old_hidden, 0);
        add_row(run, state.cell, 0, gradient.old_cell, 0);
    }
    add_row(run, gradient_of(run, FRL_RECURRENT_HIDDEN), run->example, state.hidden, 0);
    add_row(run, gradient_of(run, FRL_RECURRENT_CELL), run->example, state.cell, 0);
}

void frl_reference_recurrent_gradient(const frl_operands *operands) {
    for (int64_t example = 0; example < frl_input_shape(operands, 0)->sizes[0]; example++) {
        pass run = start_pass(operands, example);
        run.cell.loop_gradient = gradient_of(&run, FRL_RECURRENT_LOOP);
        run.cell.extra_gradient = gradient_of(&run, FRL_RECURRENT_EXTRA);
        run_forward(&run);
        run_backward(&run);
    }
}
