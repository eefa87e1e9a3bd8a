// The weight gradient of a convolution: for each band, the patch read with a row for each tap and
// channel, times dy.
#include "backend/cpu/kernels/band.h"
#include "backend/cpu/kernels/depthwise.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/partials.h"
#include "backend/cpu/kernels/tile.h"

enum { MOST_COLUMNS = 128 };

typedef struct {
    const frl_call *call;
    frl_bands bands;
    int64_t groups, inputs, outputs; // The last two are channels of a group.
    int64_t column_blocks;

    int64_t *rows;
    frl_partials sums;
    real *buffers;
    int64_t patch_size, worker_size;
} gradient_job;

static gradient_job describe(const frl_call *call, frl_scratch *scratch) {
    const frl_convolution_attributes *convolution = call->attributes;
    frl_geometry geometry = frl_window_geometry(&convolution->window, &call->inputs[1]->shape);
    int64_t channels = frl_tensor_channels(call->inputs[1]);
    gradient_job job = {.call = call,
                        .bands.geometry = geometry,
                        .groups = convolution->groups,
                        .inputs = channels / convolution->groups,
                        .outputs = frl_tensor_channels(call->inputs[2]) / convolution->groups};
    job.column_blocks = frl_divide_up(job.outputs, MOST_COLUMNS);
    job.sums =
        frl_partials_take(scratch, call, job.column_blocks, geometry.batch * geometry.output_cells);
    job.patch_size = frl_round_up(frl_patch_size(&geometry, channels), FRL_ALIGNMENT);
    job.worker_size =
        job.patch_size + frl_panels_size(FRL_MOST_BAND_CELLS, frl_min(job.outputs, MOST_COLUMNS));
    job.rows = frl_scratch_take(scratch, geometry.taps * job.inputs, sizeof(int64_t));
    job.buffers = frl_scratch_take(scratch, call->threads * job.worker_size, sizeof(real));
    return job;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    describe(call, &measure);
    return measure.used_bytes;
}

// A band is whole rows of the output, or part of one, so its cells are consecutive.
static const real *band_gradient(const gradient_job *job, const frl_band *band) {
    int64_t cell = band->example;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        cell = cell * job->bands.geometry.output[axis] + band->start[axis];
    return frl_input(job->call, 2) + cell * job->groups * job->outputs;
}

static void sum_slice(const void *opaque, int64_t task, int worker) {
    const gradient_job *job = opaque;
    const frl_bands *bands = &job->bands;
    int64_t slice = task / job->column_blocks, column = task % job->column_blocks * MOST_COLUMNS;
    int64_t first = frl_part_start(bands->count, job->sums.slices, slice);
    int64_t end = frl_part_start(bands->count, job->sums.slices, slice + 1);
    int64_t channels = job->groups * job->outputs;
    real *sum = frl_partial(&job->sums, slice);
    real *room = job->buffers + worker * job->worker_size;
    frl_product product = {.rows = bands->geometry.taps * job->inputs,
                           .columns = frl_min(MOST_COLUMNS, job->outputs - column),
                           .a_rows.offsets = job->rows,
                           .a_step = bands->geometry.stride[FRL_WIDTH] * bands->channels,
                           .segments.stride = bands->geometry.stride[FRL_HEIGHT] * bands->row_size,
                           .c_rows.stride = channels};
    for (int64_t index = first; index < end; index++) {
        frl_band band = frl_band_at(bands, index);
        int64_t cells = band.height * band.width;
        const real *patch = frl_patch_fill(room, bands, &band, frl_input(job->call, 1));
        if (job->groups > 1 && job->inputs == 1 && job->outputs == 1) {
            int64_t windows[FRL_MOST_BAND_CELLS];
            frl_patch_windows(windows, bands, &band);
            frl_depthwise_weights(
                &(frl_depthwise_band){patch, windows, job->rows, cells, product.rows, channels},
                band_gradient(job, &band), sum, index > first);
            continue;
        }
        product.segment_count = band.height;
        product.segment_length = band.width;
        product.accumulates = index > first;
        for (int64_t group = 0; group < job->groups; group++) {
            const real *dy = band_gradient(job, &band) + group * job->outputs + column;
            product.a = patch + group * job->inputs;
            product.c = sum + group * job->outputs + column;
            product.b = frl_panels_over(room + job->patch_size, cells, product.columns);
            if (product.b.width == channels && product.columns == channels) {
                product.b.values = (real *)dy; // It is one panel already.
            } else {
                frl_pack(product.b, dy, channels, cells, product.columns);
            }
            frl_multiply_tiles(&product);
        }
    }
}

static void run(const frl_call *call) {
    gradient_job job = describe(call, &(frl_scratch){call->scratch});
    job.bands = frl_bands_of(&job.bands.geometry, job.groups * job.inputs);
    job.sums.slices = frl_min(job.sums.slices, job.bands.count);
    for (int64_t tap = 0; tap < job.bands.geometry.taps; tap++) {
        int64_t offset = frl_patch_tap(&job.bands, tap);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a call that runs has its scratch.
        for (int64_t i = 0; i < job.inputs; i++) job.rows[tap * job.inputs + i] = offset + i;
    }
    frl_parallel(call->pool, job.sums.slices * job.column_blocks, sum_slice, &job);
    frl_partials_add(&job.sums, call->pool);
}

const frl_kernel FRL_KERNELS(convolution_weights)[] = {
    {&frl_op_convolution_weight_gradient, run, scratch_bytes}, {0}};
