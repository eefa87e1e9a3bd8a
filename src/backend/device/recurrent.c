// One product takes the inputs of all steps. Each step is then a product and a launch over the
// whole batch, padding included, so the work depends on shapes alone and can be recorded.
#include "backend/device/job.h"

typedef struct {
    frl_job *job;
    frl_cell_arguments cell;
    int64_t batch, rows, inputs;
    int64_t direct; // The columns of R that multiply h' itself, rather than r h'.
    bool has_gains;
} pass;

static pass start(frl_job *job, void *saved) {
    const ferrule_shape *x = frl_job_shape(job, 0), *loop = frl_job_shape(job, FRL_RECURRENT_LOOP);
    int64_t units = loop->sizes[0], width = loop->sizes[1], rows = frl_shape_rows(x);
    frl_cell_arguments cell = {.bias = frl_job_input(job, FRL_RECURRENT_BIAS),
                               .extra = frl_job_input(job, FRL_RECURRENT_EXTRA),
                               .mask = frl_job_input(job, FRL_RECURRENT_MASK),
                               .keep = frl_job_input(job, FRL_RECURRENT_KEEP),
                               .sums = saved,
                               .old_hidden = frl_job_skip(job, saved, rows * width),
                               .fed_back = frl_job_skip(job, saved, rows * (width + units)),
                               .third = frl_job_skip(job, saved, rows * (width + 2 * units)),
                               .count = x->sizes[0] * units,
                               .units = units,
                               .width = width,
                               .time = x->sizes[1],
                               .is = *(const frl_recurrent_attributes *)job->call->attributes};
    cell.fed = frl_job_take(job, cell.count);
    cell.product = frl_job_take(job, x->sizes[0] * width);
    bool resets_before = cell.is.cell == FRL_CELL_GRU && !cell.is.resets_after;
    return (pass){job,
                  cell,
                  x->sizes[0],
                  rows,
                  x->sizes[2],
                  resets_before ? 2 * units : width,
                  cell.is.cell == FRL_CELL_SIMPLE && cell.extra};
}

// Columns from `first` on, of a matrix with `width` of them.
static frl_job_matrix columns_of(const pass *run, const void *values, int64_t width, int64_t first,
                                 bool transposed) {
    return (frl_job_matrix){frl_job_skip(run->job, values, first), width, 0, transposed};
}

// The same of the present step's rows of [batch, time, width].
static frl_job_matrix step_of(const pass *run, const void *values, int64_t width, int64_t first) {
    return columns_of(run, values, run->cell.time * width, run->cell.step * width + first, false);
}

static frl_job_matrix loop_of(const pass *run, int64_t first, bool transposed) {
    return columns_of(run, frl_job_input(run->job, FRL_RECURRENT_LOOP), run->cell.width, first,
                      transposed);
}

static void standardize(const pass *run, void *y, const void *x, int64_t rows) {
    FRL_LAUNCH(run->job, standardize, y, x, .count = rows, .width = run->cell.units,
               .stride = run->cell.units, .epsilon = run->cell.is.epsilon);
}

static void step(const pass *run) {
    const frl_cell_arguments *cell = &run->cell;
    int64_t units = cell->units, width = cell->width;
    frl_job_multiply(run->job, columns_of(run, cell->product, width, 0, false),
                     columns_of(run, cell->fed, units, 0, false), loop_of(run, 0, false),
                     run->batch, run->direct, units, 1);
    if (run->direct < width) {
        frl_job_launch(run->job, FRL_BODY_cell_reset, cell);
        frl_job_multiply(run->job, columns_of(run, cell->product, width, run->direct, false),
                         step_of(run, cell->third, units, 0), loop_of(run, run->direct, false),
                         run->batch, units, units, 1);
    }
    if (run->has_gains) standardize(run, cell->normalized, cell->product, run->batch);
    frl_job_launch(run->job, FRL_BODY_cell_step, cell);
}

void frl_lower_recurrent(frl_job *job) {
    pass run = start(job, frl_job_output(job, FRL_RESULT_SAVED));
    frl_cell_arguments *cell = &run.cell;
    const void *x = frl_job_input(job, 0), *weights = frl_job_input(job, FRL_RECURRENT_WEIGHTS);
    cell->sequence = frl_job_output(job, FRL_RESULT_SEQUENCE);
    cell->hidden = frl_job_output(job, FRL_RESULT_HIDDEN);
    cell->cell = frl_job_output(job, FRL_RESULT_CELL);
    cell->first_hidden = frl_job_input(job, FRL_RECURRENT_HIDDEN);
    cell->first_cell = frl_job_input(job, FRL_RECURRENT_CELL);
    if (run.has_gains) cell->normalized = frl_job_take(job, cell->count);
    if (weights) {
        frl_job_multiply(job, columns_of(&run, cell->sums, cell->width, 0, false),
                         columns_of(&run, x, run.inputs, 0, false),
                         columns_of(&run, weights, cell->width, 0, false), run.rows, cell->width,
                         run.inputs, 1);
    } else {
        frl_job_copy(job, cell->sums, x, run.rows * cell->width);
    }
    frl_job_launch(job, FRL_BODY_cell_begin, cell);
    for (int64_t k = 0; k < cell->time && job->device; k++) {
        cell->step = cell->is.reversed ? cell->time - 1 - k : k;
        step(&run);
    }
}

static void step_back(const pass *run) {
    const frl_cell_arguments *cell = &run->cell;
    int64_t units = cell->units, width = cell->width;
    frl_job_launch(run->job, FRL_BODY_cell_step_back, cell);
    if (run->direct < width) {
        frl_job_multiply(run->job, columns_of(run, cell->product, units, 0, false),
                         step_of(run, cell->dproduct, width, run->direct),
                         loop_of(run, run->direct, true), run->batch, units, units, 1);
        frl_job_launch(run->job, FRL_BODY_cell_reset_back, cell);
    }
    frl_job_matrix dproduct = step_of(run, cell->dproduct, width, 0);
    if (run->has_gains)
        FRL_LAUNCH(run->job, standardize_back, dproduct.values,
                   step_of(run, cell->third, units, 0).values, dproduct.values, .count = run->batch,
                   .width = units, .stride = dproduct.leading, .epsilon = cell->is.epsilon);
    frl_job_multiply(run->job, columns_of(run, cell->fed, units, 0, false), dproduct,
                     loop_of(run, 0, true), run->batch, units, run->direct, 1);
}

// NULL if it is not wanted.
static void *gradient_of(const pass *run, int operand) {
    return run->cell.is.wanted & FRL_OPERAND(operand) ? frl_job_output(run->job, operand) : NULL;
}

static void sum_steps(const pass *run, int operand, const void *terms) {
    if (!gradient_of(run, operand)) return;
    int64_t width = frl_tensor_count(run->job->call->outputs[operand]);
    frl_job_reduce(run->job,
                   (frl_reduce_arguments){gradient_of(run, operand), terms, .count = width,
                                          .members = run->rows, .inner = width, .scale = 1});
}

// Columns [first, end) of a matrix's gradient, from what it multiplied and its product's gradient.
static void sum_products(const pass *run, int operand, const void *x, int64_t inputs,
                         const void *dy, int64_t first, int64_t end) {
    int64_t width = run->cell.width;
    if (gradient_of(run, operand) && first < end)
        frl_job_multiply(run->job, columns_of(run, gradient_of(run, operand), width, first, false),
                         columns_of(run, x, inputs, 0, true),
                         columns_of(run, dy, width, first, false), inputs, end - first, run->rows,
                         1);
}

static void gather_gradients(const pass *run) {
    const frl_cell_arguments *cell = &run->cell;
    const frl_job *job = run->job;
    const void *weights = frl_job_input(job, FRL_RECURRENT_WEIGHTS);
    int64_t units = cell->units, width = cell->width;
    if (weights && gradient_of(run, 0))
        frl_job_multiply(job, columns_of(run, gradient_of(run, 0), run->inputs, 0, false),
                         columns_of(run, cell->dsums, width, 0, false),
                         columns_of(run, weights, width, 0, true), run->rows, run->inputs, width,
                         1);
    sum_products(run, FRL_RECURRENT_WEIGHTS, frl_job_input(job, 0), run->inputs, cell->dsums, 0,
                 width);
    sum_products(run, FRL_RECURRENT_LOOP, cell->fed_back, units, cell->dproduct, 0, run->direct);
    sum_products(run, FRL_RECURRENT_LOOP, cell->third, units, cell->dproduct, run->direct, width);
    sum_steps(run, FRL_RECURRENT_BIAS, cell->dsums);
    sum_steps(run, FRL_RECURRENT_EXTRA, cell->extra_terms ? cell->extra_terms : cell->dproduct);
    for (int i = 0; i < FRL_RECURRENT_MASK; i++)
        if (!gradient_of(run, i)) frl_job_clear(job, frl_job_output(job, i), 1);
}

// Where an operand's gradient is wanted, it serves as the room.
static void *room_for(const pass *run, int operand, int64_t count) {
    return gradient_of(run, operand) ? gradient_of(run, operand) : frl_job_take(run->job, count);
}

void frl_lower_recurrent_gradient(frl_job *job) {
    pass run = start(job, frl_job_input(job, FRL_RECURRENT_SAVED));
    frl_cell_arguments *cell = &run.cell;
    int64_t sums = run.rows * cell->width;
    bool is_gru = cell->is.cell == FRL_CELL_GRU;
    cell->sequence = frl_job_input(job, FRL_RECURRENT_GRADIENTS + FRL_RESULT_SEQUENCE);
    cell->first_hidden = frl_job_input(job, FRL_RECURRENT_GRADIENTS + FRL_RESULT_HIDDEN);
    if (cell->is.cell == FRL_CELL_LSTM)
        cell->first_cell = frl_job_input(job, FRL_RECURRENT_GRADIENTS + FRL_RESULT_CELL);
    cell->hidden = room_for(&run, FRL_RECURRENT_HIDDEN, cell->count);
    cell->cell = room_for(&run, FRL_RECURRENT_CELL, cell->count);
    cell->taken = frl_job_take(job, cell->count);
    cell->dsums = job->call->inputs[FRL_RECURRENT_WEIGHTS] ? frl_job_take(job, sums)
                                                           : room_for(&run, 0, sums);
    cell->dproduct =
        run.has_gains || (is_gru && cell->is.resets_after) ? frl_job_take(job, sums) : cell->dsums;
    if (cell->extra && !is_gru)
        cell->extra_terms =
            frl_job_take(job, run.rows * frl_shape_count(frl_job_shape(job, FRL_RECURRENT_EXTRA)));
    if (run.has_gains) {
        cell->normalized = frl_job_take(job, sums);
        standardize(&run, cell->normalized, cell->third, run.rows);
    }
    frl_job_launch(job, FRL_BODY_cell_begin_back, cell);
    for (int64_t k = 0; k < cell->time && job->device; k++) {
        cell->step = cell->is.reversed ? k : cell->time - 1 - k;
        step_back(&run);
    }
    frl_job_launch(job, FRL_BODY_cell_end_back, cell);
    gather_gradients(&run);
}
