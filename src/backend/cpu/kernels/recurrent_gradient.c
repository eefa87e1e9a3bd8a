// The teams go back through their steps and leave a row of gradients for each. Those of the weights
// and the input then follow from all the rows at once.
#include "backend/cpu/kernels/columns.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/recurrence.h"

enum { ROWS_AT_ONCE = 64 };

typedef struct {
    frl_recurrence run;
    float *gradients; // Laid out like the saved rows.
    float *states;    // The gradients of each rank's h and c.
    int64_t state_stride;
    void *spare; // For the products and sums at the end, one at a time.
} gradient_job;

static gradient_job describe(const frl_call *call, frl_scratch *scratch) {
    gradient_job job = {frl_recurrence_of(call, scratch)};
    const frl_recurrence *run = &job.run;
    int64_t rows = run->packing.batch * run->packing.time;
    job.state_stride = frl_round_up(run->cell.units, FRL_LINE_REALS);
    job.gradients = frl_scratch_take(scratch, rows * run->stride, sizeof(float));
    job.states =
        frl_scratch_take(scratch, 2 * run->packing.batch * job.state_stride, sizeof(float));
    frl_matrices weights = {FRL_PRODUCT_TRANSPOSED_A, frl_max(run->inputs, run->cell.units),
                            run->width, rows};
    frl_matrices inputs = {FRL_PRODUCT_TRANSPOSED_B, rows, run->inputs, run->width};
    int64_t product_bytes = frl_max(frl_matrices_bytes(&weights), frl_matrices_bytes(&inputs));
    job.spare = frl_scratch_take(
        scratch, frl_max(call->threads * product_bytes, frl_column_sums_bytes(rows, run->width)),
        1);
    return job;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    describe(call, &measure);
    return measure.used_bytes;
}

// NULL if it is not wanted.
static float *result(const gradient_job *job, int operand) {
    return job->run.cell.is.wanted & FRL_OPERAND(operand) ? frl_output(job->run.call, operand)
                                                          : NULL;
}

// `which` is 0 for h and 1 for c.
static float *state_of(const gradient_job *job, int64_t rank, int which) {
    return job->states + (2 * rank + which) * job->state_stride;
}

static void clear_state(const gradient_job *job, int64_t rank) {
    frl_copy_or_clear(state_of(job, rank, 0), NULL, 2 * job->state_stride);
}

// to += from * factors, where either of those may be absent.
static void add_scaled(float *to, const float *from, const float *factors, int64_t count) {
    for (int64_t i = 0; from && i < count; i += LANES) {
        vector term = vector_load(from + i, count - i);
        if (factors) term *= vector_load(factors + i, count - i);
        vector_store(to + i, vector_load(to + i, count - i) + term, count - i);
    }
}

static void start_example(const gradient_job *job, int64_t rank) {
    const frl_recurrence *run = &job->run;
    int64_t example = run->packing.examples[rank];
    clear_state(job, rank);
    if (run->cell.is.resets && frl_packing_ends_in_gap(&run->packing, example)) return;
    for (int which = 0; which < (run->cell.is.cell == FRL_CELL_LSTM ? 2 : 1); which++)
        frl_copy_or_clear(
            state_of(job, rank, which),
            frl_example_row(run, FRL_RECURRENT_GRADIENTS + FRL_RESULT_HIDDEN + which, example),
            run->cell.units);
}

static void finish_example(const gradient_job *job, int64_t rank) {
    const frl_recurrence *run = &job->run;
    int64_t example = run->packing.examples[rank], units = run->cell.units;
    for (int which = 0; which < 2; which++) {
        float *to = result(job, FRL_RECURRENT_HIDDEN + which);
        if (to) frl_copy_or_clear(to + example * units, state_of(job, rank, which), units);
    }
    if (result(job, 0)) frl_packing_clear_gaps(&run->packing, example, result(job, 0), run->inputs);
}

static void go_back(const gradient_job *job, frl_team_rows team) {
    const frl_recurrence *run = &job->run;
    const frl_cell_kernel *cell = &run->cell;
    const float *dy = frl_input(run->call, FRL_RECURRENT_GRADIENTS + FRL_RESULT_SEQUENCE);
    const int64_t span = team.count * run->teams, units = cell->units;
    for (int64_t i = 0; i < span; i += run->teams) {
        int64_t rank = team.first_rank + i, row = team.first_row + i;
        if (dy)
            add_scaled(state_of(job, rank, 0), dy + run->packing.sources[row] * units, NULL, units);
        frl_cell_go_back(cell, run->saved + row * run->stride, job->gradients + row * run->stride,
                         state_of(job, rank, 0), state_of(job, rank, 1));
    }
    if (frl_resets_before(cell)) {
        frl_team_multiply(run, team, job->gradients, FRL_INDIRECT_PART, 2 * units, cell->aside,
                          false);
        for (int64_t row = team.first_row; row < team.first_row + span; row += run->teams)
            frl_cell_reset_back(cell, run->saved + row * run->stride,
                                job->gradients + row * run->stride);
    } else {
        frl_team_multiply(run, team, job->gradients, FRL_INDIRECT_PART, cell->aside, cell->fed_back,
                          false);
    }
    frl_team_multiply(run, team, job->gradients, FRL_DIRECT_PART, 0, cell->fed_back,
                      run->parts[FRL_INDIRECT_PART].columns > 0);
    for (int64_t i = 0; i < span; i += run->teams) {
        int64_t rank = team.first_rank + i, row = team.first_row + i;
        add_scaled(state_of(job, rank, 0), job->gradients + row * run->stride + cell->fed_back,
                   frl_example_row(run, FRL_RECURRENT_KEEP, run->packing.examples[rank]), units);
        if (cell->is.resets && frl_packing_follows_gap(&run->packing, row)) clear_state(job, rank);
    }
}

static void run_team(const void *opaque, int64_t team, int worker) {
    (void)worker;
    const gradient_job *job = opaque;
    const frl_recurrence *run = &job->run;
    const frl_packing *packing = &run->packing;
    const int64_t reach = run->cell.is.backward_steps;
    for (int64_t rank = team; rank < packing->batch; rank += run->teams) start_example(job, rank);
    for (int64_t step = packing->steps - 1; step >= 0; step--) {
        // The examples that go on for too many more steps get no gradient here.
        int64_t cut =
            reach && step + reach < packing->steps ? frl_packing_running(packing, step + reach) : 0;
        for (int64_t rank = team; rank < cut; rank += run->teams) {
            clear_state(job, rank);
            frl_copy_or_clear(job->gradients + (packing->starts[step] + rank) * run->stride, NULL,
                              run->cell.previous);
        }
        go_back(job, frl_team_at(run, team, step, cut));
    }
    for (int64_t rank = team; rank < packing->batch; rank += run->teams) finish_example(job, rank);
}

// to [rows, columns] = the transpose of the saved values at `from`, times the gradients at `by`.
static void multiply_rows(const gradient_job *job, float *to, int64_t rows, int64_t columns,
                          int64_t from, int64_t by) {
    const frl_recurrence *run = &job->run;
    if (columns == 0) return;
    frl_matrices product = {
        FRL_PRODUCT_TRANSPOSED_A, rows, columns,     run->packing.rows, run->saved + from,
        job->gradients + by,      to,   run->stride, run->stride,       run->width};
    frl_multiply_matrices(&product, run->call->pool, run->call->threads, job->spare);
}

typedef struct {
    const float *gradients, *factors;
    int64_t stride;
} column_terms;

static void sum_block(vector sums[2], const frl_column_sums *job, int64_t first, int64_t end,
                      int64_t column) {
    const column_terms *terms = job->user;
    vector sum = {0};
    for (int64_t at = first * terms->stride + column; at < end * terms->stride;
         at += terms->stride) {
        vector term = vector_load(terms->gradients + at, job->columns - column);
        sum +=
            terms->factors ? term * vector_load(terms->factors + at, job->columns - column) : term;
    }
    sums[0] = sum;
}

// Sums the gradients at `from` over all rows, each times the saved values at `by` if that is not 0.
static void sum_rows(const gradient_job *job, float *to, int64_t columns, int64_t from,
                     int64_t by) {
    const frl_recurrence *run = &job->run;
    column_terms terms = {job->gradients + from, by ? run->saved + by : NULL, run->stride};
    frl_sum_columns(
        &(frl_column_sums){run->call, run->packing.rows, columns, sum_block, {to}, &terms},
        job->spare);
}

static void sum_extra(const gradient_job *job, float *to) {
    const frl_cell_kernel *cell = &job->run.cell;
    const int64_t units = cell->units;
    if (cell->is.cell == FRL_CELL_GRU) {
        sum_rows(job, to, 2 * units, 0, 0);
        sum_rows(job, to + 2 * units, units, cell->aside, 0);
        return;
    }
    sum_rows(job, to, units, 0, cell->previous);
    if (cell->is.cell == FRL_CELL_SIMPLE) return;
    sum_rows(job, to + units, units, units, cell->previous);
    sum_rows(job, to + 2 * units, units, 3 * units, cell->aside);
}

static void find_parameter_gradients(const gradient_job *job) {
    const frl_recurrence *run = &job->run;
    const frl_cell_kernel *cell = &run->cell;
    float *loop = result(job, FRL_RECURRENT_LOOP), *weights = result(job, FRL_RECURRENT_WEIGHTS);
    float *bias = result(job, FRL_RECURRENT_BIAS), *extra = result(job, FRL_RECURRENT_EXTRA);
    if (loop) {
        const frl_loop_part *rest = &run->parts[FRL_INDIRECT_PART];
        bool before = frl_resets_before(cell);
        multiply_rows(job, loop, cell->units, rest->first, cell->fed_back, 0);
        multiply_rows(job, loop + rest->first, cell->units, rest->columns,
                      before ? cell->aside : cell->fed_back, before ? rest->first : cell->aside);
    }
    if (weights) multiply_rows(job, weights, run->inputs, run->width, cell->input, 0);
    if (bias) sum_rows(job, bias, run->width, 0, 0);
    if (extra) sum_extra(job, extra);
}

static void scatter_inputs(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const gradient_job *job = opaque;
    const frl_recurrence *run = &job->run;
    const float *from =
        job->gradients + (run->call->inputs[FRL_RECURRENT_WEIGHTS] ? run->cell.input : 0);
    for (int64_t row = task * ROWS_AT_ONCE;
         row < frl_min((task + 1) * ROWS_AT_ONCE, run->packing.rows); row++)
        frl_copy_or_clear(result(job, 0) + run->packing.sources[row] * run->inputs,
                          from + row * run->stride, run->inputs);
}

static void find_input_gradient(const gradient_job *job) {
    const frl_recurrence *run = &job->run;
    const frl_call *call = run->call;
    if (call->inputs[FRL_RECURRENT_WEIGHTS]) {
        frl_matrices product = {FRL_PRODUCT_TRANSPOSED_B,
                                run->packing.rows,
                                run->inputs,
                                run->width,
                                job->gradients,
                                frl_input(call, FRL_RECURRENT_WEIGHTS),
                                job->gradients + run->cell.input,
                                run->stride,
                                run->width,
                                run->stride};
        frl_multiply_matrices(&product, call->pool, call->threads, job->spare);
    }
    frl_parallel(call->pool, frl_divide_up(run->packing.rows, ROWS_AT_ONCE), scatter_inputs, job);
}

static void run(const frl_call *call) {
    gradient_job job = describe(call, &(frl_scratch){call->scratch});
    frl_recurrence_prepare(&job.run);
    bool has_steps = job.run.packing.rows > 0;
    for (int i = 0; i < FRL_RECURRENT_MASK; i++)
        if (!result(&job, i) || !has_steps)
            frl_copy_or_clear(frl_output(call, i), NULL, frl_tensor_count(call->outputs[i]));
    frl_parallel(call->pool, job.run.teams, run_team, &job);
    if (has_steps) find_parameter_gradients(&job);
    if (has_steps && result(&job, 0)) find_input_gradient(&job);
}

const frl_kernel FRL_KERNELS(recurrent_gradient)[] = {
    {&frl_op_recurrent_gradient, run, scratch_bytes}, {0}};
