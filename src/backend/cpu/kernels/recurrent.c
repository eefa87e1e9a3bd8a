// Each example's running state lies in its row of the results that will hold the final one.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/recurrence.h"

enum { ROWS_AT_ONCE = 64 };

static frl_matrices projection(const frl_recurrence *job, int64_t rows) {
    return (frl_matrices){.form = FRL_PRODUCT,
                          .rows = rows,
                          .columns = job->width,
                          .depth = job->inputs,
                          .b = frl_input(job->call, FRL_RECURRENT_WEIGHTS),
                          .a_stride = job->stride,
                          .b_stride = job->width,
                          .c_stride = job->stride,
                          .tail.bias = frl_input(job->call, FRL_RECURRENT_BIAS)};
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    frl_recurrence job = frl_recurrence_of(call, &measure);
    frl_matrices product = projection(&job, job.packing.batch * job.packing.time);
    return measure.used_bytes + call->threads * frl_matrices_bytes(&product);
}

static void gather_inputs(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const frl_recurrence *job = opaque;
    const bool is_projected = !job->call->inputs[FRL_RECURRENT_WEIGHTS];
    const float *bias = is_projected ? frl_input(job->call, FRL_RECURRENT_BIAS) : NULL;
    const int64_t inputs = job->inputs, end = frl_min((task + 1) * ROWS_AT_ONCE, job->packing.rows);
    for (int64_t row = task * ROWS_AT_ONCE; row < end; row++) {
        const float *x = frl_input(job->call, 0) + job->packing.sources[row] * inputs;
        float *to = job->saved + row * job->stride + (is_projected ? 0 : job->cell.input);
        frl_copy_or_clear(to, x, inputs);
        if (bias) frl_row_add(to, 1, bias, inputs);
    }
}

static float *state_of(const frl_recurrence *job, int result, int64_t rank) {
    return frl_output(job->call, result) + job->packing.examples[rank] * job->cell.units;
}

static void clear_state(const frl_recurrence *job, int64_t rank) {
    frl_copy_or_clear(state_of(job, FRL_RESULT_HIDDEN, rank), NULL, job->cell.units);
    frl_copy_or_clear(state_of(job, FRL_RESULT_CELL, rank), NULL, job->cell.units);
}

static void start_example(const frl_recurrence *job, int64_t rank) {
    const int64_t example = job->packing.examples[rank], units = job->cell.units;
    frl_copy_or_clear(state_of(job, FRL_RESULT_HIDDEN, rank),
                      frl_example_row(job, FRL_RECURRENT_HIDDEN, example), units);
    frl_copy_or_clear(state_of(job, FRL_RESULT_CELL, rank),
                      frl_example_row(job, FRL_RECURRENT_CELL, example), units);
    if (job->cell.is.gives_sequence) {
        frl_packing_clear_gaps(&job->packing, example, frl_output(job->call, FRL_RESULT_SEQUENCE),
                               units);
    } else {
        frl_copy_or_clear(state_of(job, FRL_RESULT_SEQUENCE, rank), NULL, units);
    }
}

static void feed_back(const frl_recurrence *job, int64_t rank, int64_t row) {
    if (job->cell.is.resets && frl_packing_follows_gap(&job->packing, row)) clear_state(job, rank);
    const float *hidden = state_of(job, FRL_RESULT_HIDDEN, rank);
    const float *keep = frl_example_row(job, FRL_RECURRENT_KEEP, job->packing.examples[rank]);
    float *to = job->saved + row * job->stride + job->cell.fed_back;
    for (int64_t i = 0, units = job->cell.units; i < units; i += LANES) {
        vector value = vector_load(hidden + i, units - i);
        vector_store(to + i, keep ? value * vector_load(keep + i, units - i) : value, units - i);
    }
}

static void run_step(const frl_recurrence *job, frl_team_rows team) {
    const frl_cell_kernel *cell = &job->cell;
    const int64_t span = team.count * job->teams;
    for (int64_t i = 0; i < span; i += job->teams)
        feed_back(job, team.first_rank + i, team.first_row + i);
    frl_team_multiply(job, team, job->saved, FRL_DIRECT_PART, cell->fed_back, 0, true);
    if (frl_resets_before(cell)) {
        for (int64_t i = 0; i < span; i += job->teams)
            frl_cell_reset(cell, job->saved + (team.first_row + i) * job->stride);
        frl_team_multiply(job, team, job->saved, FRL_INDIRECT_PART, cell->aside, 2 * cell->units,
                          true);
    } else {
        frl_team_multiply(job, team, job->saved, FRL_INDIRECT_PART, cell->fed_back, cell->aside,
                          false);
    }
    for (int64_t i = 0; i < span; i += job->teams) {
        int64_t rank = team.first_rank + i, row = team.first_row + i;
        float *hidden = state_of(job, FRL_RESULT_HIDDEN, rank);
        frl_cell_advance(cell, job->saved + row * job->stride, hidden,
                         state_of(job, FRL_RESULT_CELL, rank));
        if (cell->is.gives_sequence)
            frl_copy_or_clear(frl_output(job->call, FRL_RESULT_SEQUENCE) +
                                  job->packing.sources[row] * cell->units,
                              hidden, cell->units);
    }
}

static void run_team(const void *opaque, int64_t team, int worker) {
    (void)worker;
    const frl_recurrence *job = opaque;
    const frl_packing *packing = &job->packing;
    for (int64_t rank = team; rank < packing->batch; rank += job->teams) start_example(job, rank);
    for (int64_t step = 0; step < packing->steps; step++)
        run_step(job, frl_team_at(job, team, step, 0));
    for (int64_t rank = team; rank < packing->batch && job->cell.is.resets; rank += job->teams)
        if (frl_packing_ends_in_gap(packing, packing->examples[rank])) clear_state(job, rank);
}

static void run(const frl_call *call) {
    frl_scratch scratch = {call->scratch};
    frl_recurrence job = frl_recurrence_of(call, &scratch);
    frl_recurrence_prepare(&job);
    frl_parallel(call->pool, frl_divide_up(job.packing.rows, ROWS_AT_ONCE), gather_inputs, &job);
    if (call->inputs[FRL_RECURRENT_WEIGHTS] && job.packing.rows > 0) {
        frl_matrices product = projection(&job, job.packing.rows);
        product.a = job.saved + job.cell.input;
        product.c = job.saved;
        if (call->packed)
            product.packed_b = (const float *)((const char *)call->packed + job.loop_bytes);
        frl_multiply_matrices(&product, call->pool, call->threads,
                              scratch.base + scratch.used_bytes);
    }
    frl_parallel(call->pool, job.teams, run_team, &job);
}

static int64_t packed_bytes(const frl_call *call) {
    frl_recurrence job = frl_recurrence_of(call, &(frl_scratch){.only_measures = true});
    int64_t inputs = call->inputs[FRL_RECURRENT_WEIGHTS] ? job.inputs : 0;
    return job.loop_bytes + frl_panels_size(inputs, job.width) * (int64_t)sizeof(float);
}

static void pack(const frl_call *call, void *to) {
    frl_recurrence job = frl_recurrence_of(call, &(frl_scratch){to});
    frl_recurrence_pack(&job);
    frl_matrices product = projection(&job, 0);
    if (product.b) frl_matrices_pack(&product, (float *)((char *)to + job.loop_bytes));
}

const frl_kernel FRL_KERNELS(recurrent)[] = {
    {&frl_op_recurrent, run, scratch_bytes, pack, packed_bytes, 2}, {0}};
