// Repeated indices are summed in the order in which they come, whichever thread has their row.
#include "op/lookup.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/rows.h"
#include "backend/cpu/kernels/update.h"
#include "base/sort.h"

typedef struct {
    const frl_call *call;
    const int32_t *indices;
    const float *mask;
    int64_t count, rows, width;
    int64_t parts; // Of the work, for the threads.
    int64_t *order;
    float *sums; // A row for each thread.
} lookup;

// The mask follows the indices, and the table is operand 0.
static lookup describe(const frl_call *call, int indices) {
    lookup job = {call,
                  call->inputs[indices]->data,
                  frl_input(call, indices + 1),
                  frl_tensor_count(call->inputs[indices]),
                  frl_tensor_rows(call->inputs[0]),
                  frl_tensor_channels(call->inputs[0])};
    job.parts = frl_clamp((job.count + job.rows) * job.width / FRL_GRAIN, 1, call->threads);
    return job;
}

// -1 for none.
static int64_t row_of(const lookup *job, int64_t i) {
    int64_t row = job->indices[i];
    return row >= 0 && row < job->rows && (!job->mask || job->mask[i] != 0) ? row : -1;
}

static void indices_range(const frl_call *call, int64_t first, int64_t end) {
    const float *x = frl_input(call, 0);
    int32_t *y = call->outputs[0]->data;
    for (int64_t i = first; i < end; i++)
        y[i] = x[i] >= 0 && x[i] < 0x1p31F && x[i] == (float)(int32_t)x[i] ? (int32_t)x[i] : -1;
}

static void to_indices(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->inputs[0]), 1, indices_range);
}

static void gather_range(const frl_call *call, int64_t first, int64_t end) {
    const lookup job = describe(call, 1);
    for (int64_t i = first; i < end; i++) {
        int64_t row = row_of(&job, i);
        frl_copy_or_clear(frl_output(call, 0) + i * job.width,
                          row < 0 ? NULL : frl_input(call, 0) + row * job.width, job.width);
    }
}

static void gather(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->inputs[1]), frl_tensor_channels(call->inputs[0]),
                   gather_range);
}

static void scatter_part(const void *opaque, int64_t part, int worker) {
    (void)worker;
    const lookup *job = opaque;
    int64_t first = frl_part_start(job->rows, job->parts, part),
            end = frl_part_start(job->rows, job->parts, part + 1);
    float *sums = frl_output(job->call, 0);
    frl_copy_or_clear(sums + first * job->width, NULL, (end - first) * job->width);
    for (int64_t i = 0; i < job->count; i++) {
        int64_t row = row_of(job, i);
        if (first <= row && row < end)
            frl_row_add(sums + row * job->width, 1, frl_input(job->call, 3) + i * job->width,
                        job->width);
    }
}

static void scatter_add(const frl_call *call) {
    lookup job = describe(call, 1);
    frl_parallel(call->pool, job.parts, scatter_part, &job);
}

static lookup describe_update(const frl_call *call, frl_scratch *scratch) {
    lookup job = describe(call, FRL_UPDATE_INDICES);
    job.order = frl_scratch_take(scratch, job.count, sizeof *job.order);
    job.sums = frl_scratch_take(scratch, call->threads * frl_round_up(job.width, FRL_LINE_REALS),
                                sizeof(float));
    return job;
}

static int64_t update_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    describe_update(call, &measure);
    return measure.used_bytes;
}

static bool comes_first(const void *user, int64_t a, int64_t b) {
    const int32_t *indices = user;
    return indices[a] != indices[b] ? indices[a] < indices[b] : a < b;
}

// A part takes the runs of equal indices that start in it.
static void update_part(const void *opaque, int64_t part, int worker) {
    const lookup *job = opaque;
    const frl_updater updater = frl_updater_of(job->call);
    const float *dy = frl_input(job->call, FRL_UPDATE_GRADIENT);
    float *sum = job->sums + worker * frl_round_up(job->width, FRL_LINE_REALS);
    int64_t end = frl_part_start(job->count, job->parts, part + 1);
    for (int64_t first = frl_part_start(job->count, job->parts, part); first < end; first++) {
        int64_t row = job->indices[job->order[first]];
        if (first > 0 && job->indices[job->order[first - 1]] == row) continue;
        frl_copy_or_clear(sum, NULL, job->width);
        for (int64_t i = first; i < job->count && job->indices[job->order[i]] == row; i++)
            frl_row_add(sum, 1, dy + job->order[i] * job->width, job->width);
        frl_update_block(&updater, row * job->width, 0, sum, 0, 1, job->width);
    }
}

static void rows_update(const frl_call *call) {
    lookup job = describe_update(call, &(frl_scratch){call->scratch});
    int64_t named = 0;
    for (int64_t i = 0; i < job.count; i++)
        if (row_of(&job, i) >= 0) job.order[named++] = i;
    job.count = named;
    frl_sort(job.order, job.count, comes_first, job.indices);
    frl_parallel(call->pool, job.parts, update_part, &job);
}

static void field_rows(const frl_call *call) {
    const frl_field_attributes *fields = call->attributes;
    const int32_t *indices = call->inputs[1]->data;
    int32_t *rows = call->outputs[0]->data, start = 0;
    int64_t width = frl_tensor_channels(call->inputs[1]), count = frl_tensor_count(call->inputs[1]);
    for (int64_t field = 0; field < width; field++) {
        int32_t size = (int32_t)fields->sizes[field % fields->count];
        for (int64_t i = field; i < count; i += width)
            rows[i] = indices[i] >= 0 && indices[i] < size ? start + indices[i] : -1;
        start += size;
    }
}

const frl_kernel FRL_KERNELS(lookup)[] = {{&frl_op_indices, to_indices},
                                          {&frl_op_field_rows, field_rows},
                                          {&frl_op_gather, gather},
                                          {&frl_op_scatter_add, scatter_add},
                                          {&frl_op_rows_update, rows_update, update_bytes},
                                          {0}};
