// A convolution and its input gradient. The gradient is itself a set of convolutions of dy, with
// flipped weights: one for each phase of the stride, over just the taps that reach that phase.
#include "backend/cpu/kernels/band.h"
#include "backend/cpu/kernels/depthwise.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/tile.h"

// The values of packed weights that one product may use and still find them in cache.
enum { CACHED_WEIGHTS = 64 * 1024 };

// Index i of a sweep stands for index start + i * step of the whole.
typedef struct {
    int64_t start, step;
} progression;

// One pass of a window over a source. Inputs and outputs are channels of a group.
typedef struct {
    const frl_call *call;
    bool backward, is_depthwise;
    frl_geometry whole; // That of the forward convolution.
    int64_t groups, inputs, outputs;
    frl_bands bands;
    progression cells[FRL_MAX_AXES], taps[FRL_MAX_AXES];
    int64_t segment_count, segment_length;

    bool packs, multiplies; // What is asked for.
    real *weights;          // Of this sweep, by group. Those of the next follow.
    real *patches;
    int64_t *segments;
    int64_t tap_size, patch_size; // The first is for one group.
} sweep;

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// A backward sweep at its largest, which is what scratch must allow for.
static frl_geometry reversed(const frl_geometry *whole) {
    frl_geometry geometry = *whole;
    geometry.input_cells = whole->output_cells;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t divisor = common_divisor(whole->stride[axis], whole->dilation[axis]);
        geometry.input[axis] = whole->output[axis];
        geometry.output[axis] = frl_divide_up(whole->input[axis], whole->stride[axis]);
        geometry.size[axis] = frl_divide_up(whole->size[axis], whole->stride[axis] / divisor);
        geometry.stride[axis] = 1;
        geometry.dilation[axis] = whole->dilation[axis] / divisor;
    }
    return geometry;
}

static int64_t weights_size(const sweep *job, int64_t taps) {
    return taps * job->groups * job->tap_size;
}

static sweep describe(const frl_call *call, frl_scratch *scratch) {
    const frl_convolution_attributes *convolution = call->attributes;
    sweep job = {.call = call,
                 .backward = call->kernel->op != &frl_op_convolution,
                 .whole = frl_window_geometry(&convolution->window, &call->inputs[0]->shape),
                 .groups = convolution->groups};
    int64_t channels = frl_tensor_channels(call->inputs[job.backward ? 2 : 0]);
    job.inputs = channels / job.groups;
    job.outputs = frl_tensor_channels(call->outputs[0]) / job.groups;
    frl_geometry largest = job.backward ? reversed(&job.whole) : job.whole;
    job.is_depthwise = job.groups > 1 && job.inputs == 1 && job.outputs == 1;
    job.tap_size = job.is_depthwise ? 1 : frl_panels_size(job.inputs, job.outputs);
    job.patch_size = frl_round_up(frl_patch_size(&largest, channels), FRL_ALIGNMENT);
    job.weights = frl_scratch_take(scratch, weights_size(&job, job.whole.taps), sizeof(real));
    job.patches = frl_scratch_take(scratch, call->threads * job.patch_size, sizeof(real));
    job.segments = frl_scratch_take(scratch, job.whole.taps, sizeof(int64_t));
    return job;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    describe(call, &measure);
    return measure.used_bytes;
}

static frl_panels group_weights(const sweep *job, int64_t group) {
    const int64_t taps = job->bands.geometry.taps;
    return frl_panels_over(job->weights + group * taps * job->tap_size, taps * job->inputs,
                           job->outputs);
}

static void pack_tap(const void *opaque, int64_t tap, int worker) {
    (void)worker;
    const sweep *job = opaque;
    const int64_t *size = job->bands.geometry.size;
    int64_t source = 0, rest = tap, span = 1;
    for (int axis = FRL_WIDTH; axis >= 0; axis--) {
        source += (job->taps[axis].start + rest % size[axis] * job->taps[axis].step) * span;
        span *= job->whole.size[axis];
        rest /= size[axis];
    }
    int64_t stride = frl_tensor_channels(job->call->inputs[1]);
    const real *from = frl_input(job->call, 1) + source * job->groups * job->inputs * job->outputs;
    if (job->is_depthwise) {
        memcpy(job->weights + tap * job->groups, from, (size_t)job->groups * sizeof *from);
        return;
    }
    for (int64_t group = 0; group < job->groups; group++, from += stride / job->groups) {
        frl_panels to = frl_panels_from(group_weights(job, group), tap * job->inputs, 0);
        if (job->backward) {
            frl_pack_transposed(to, from, stride, job->inputs, job->outputs);
        } else {
            frl_pack(to, from, stride, job->inputs, job->outputs);
        }
    }
}

// Where each cell of a band has its channels in the result.
static void locate_results(int64_t *results, const sweep *job, const frl_band *band) {
    const int64_t *sizes = job->backward ? job->whole.input : job->whole.output;
    int64_t channels = job->groups * job->outputs, first = band->example;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        first = first * sizes[axis] + job->cells[axis].start +
                band->start[axis] * job->cells[axis].step;
    const int64_t step = job->cells[FRL_WIDTH].step * channels, width = band->width;
    for (int64_t y = 0; y < band->height; y++) {
        int64_t row = (first + y * job->cells[FRL_HEIGHT].step * sizes[FRL_WIDTH]) * channels;
        for (int64_t x = 0; x < width; x++) *results++ = row + x * step;
    }
}

// Weights too large for the cache go a few panels, or else a few segments of one, at a time.
static void multiply_group(frl_product product, const sweep *job, int64_t group) {
    frl_panels weights = group_weights(job, group);
    int64_t columns = frl_max(CACHED_WEIGHTS / frl_max(weights.stride, 1), 1) * weights.width;
    int64_t segments = frl_max(CACHED_WEIGHTS / (job->segment_length * weights.width), 1);
    product.a += group * job->inputs;
    for (int64_t column = 0; column < job->outputs; column += columns) {
        int64_t channel = group * job->outputs + column, first = 0;
        product.columns = frl_min(columns, job->outputs - column);
        product.c = frl_output(job->call, 0) + channel;
        do { // Even with no taps at all, the result is written.
            product.segments.offsets = job->segments + first;
            product.segment_count = frl_min(segments, job->segment_count - first);
            product.b = frl_panels_from(weights, first * job->segment_length, column);
            product.accumulates = first > 0;
            first += segments;
            product.tail = first < job->segment_count
                               ? (frl_tail){0}
                               : frl_tail_from(frl_tail_of(job->call), channel, channel);
            frl_multiply_tiles(&product);
        } while (first < job->segment_count);
    }
}

static void run_band(const void *opaque, int64_t task, int worker) {
    const sweep *job = opaque;
    frl_band band = frl_band_at(&job->bands, task);
    int64_t windows[FRL_MOST_BAND_CELLS], results[FRL_MOST_BAND_CELLS];
    real *room = job->patches + worker * job->patch_size;
    const real *source = frl_input(job->call, job->backward ? 2 : 0);
    const real *patch =
        job->segment_count ? frl_patch_fill(room, &job->bands, &band, source) : room;
    frl_patch_windows(windows, &job->bands, &band);
    locate_results(results, job, &band);
    if (job->is_depthwise) {
        frl_tail tail = frl_tail_of(job->call);
        frl_depthwise(&(frl_depthwise_band){patch, windows, job->segments, band.height * band.width,
                                            job->segment_count, job->groups},
                      job->weights, frl_output(job->call, 0), results, &tail);
        return;
    }
    frl_product product = {.rows = band.height * band.width,
                           .a = patch,
                           .a_rows.offsets = windows,
                           .a_step = 1,
                           .segment_length = job->segment_length,
                           .c_rows.offsets = results};
    for (int64_t group = 0; group < job->groups; group++) multiply_group(product, job, group);
}

static void multiply_bands(sweep *job) {
    const frl_geometry *geometry = &job->bands.geometry;
    // Taps side by side in the patch make one long segment.
    bool joins = job->groups == 1 && geometry->dilation[FRL_WIDTH] == 1;
    int64_t joined = joins ? geometry->size[FRL_WIDTH] : 1;
    job->segment_length = joined * job->inputs;
    job->segment_count = geometry->taps / joined;
    for (int64_t i = 0; i < job->segment_count; i++)
        job->segments[i] = frl_patch_tap(&job->bands, i * joined);
    frl_parallel(job->call->pool, job->bands.count, run_band, job);
}

static void run_sweep(sweep *job, const frl_geometry *geometry) {
    const int64_t size = weights_size(job, geometry->taps);
    job->bands = frl_bands_of(geometry, job->groups * job->inputs);
    if (job->packs)
        frl_parallel(size > FRL_GRAIN ? job->call->pool : NULL, geometry->taps, pack_tap, job);
    if (job->multiplies) multiply_bands(job);
    job->weights += size;
}

static void go_forward(sweep *job) {
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        job->cells[axis] = job->taps[axis] = (progression){0, 1};
    run_sweep(job, &job->whole);
}

// Input cell i meets output cell o through tap t if i + before = o * stride + t * dilation.
static void choose_phase(sweep *job, frl_geometry *geometry, int axis, int64_t phase) {
    const frl_geometry *whole = &job->whole;
    int64_t stride = whole->stride[axis], dilation = whole->dilation[axis];
    int64_t spacing = stride / common_divisor(stride, dilation), last = whole->size[axis] - 1;
    while (last >= 0 && (phase + whole->before[axis] - last * dilation) % stride != 0) last--;
    job->cells[axis] = (progression){phase, stride};
    job->taps[axis] = (progression){last, -spacing};
    geometry->output[axis] = frl_divide_up(whole->input[axis] - phase, stride);
    geometry->before[axis] = (last * dilation - phase - whole->before[axis]) / stride;
    geometry->size[axis] = last < 0 ? 1 : last / spacing + 1;
    geometry->taps *= last < 0 ? 0 : geometry->size[axis];
}

// Each tap belongs to one phase.
static void go_backward(sweep *job) {
    int64_t phases[FRL_MAX_AXES], count = 1;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        count *= phases[axis] = frl_min(job->whole.stride[axis], job->whole.input[axis]);
    for (int64_t index = 0; index < count; index++) {
        frl_geometry geometry = reversed(&job->whole);
        geometry.taps = 1;
        int64_t rest = index;
        for (int axis = FRL_WIDTH; axis >= 0; rest /= phases[axis--])
            choose_phase(job, &geometry, axis, rest % phases[axis]);
        run_sweep(job, &geometry);
    }
}

static void run(const frl_call *call) {
    sweep job = describe(call, &(frl_scratch){call->scratch});
    job.packs = !call->packed;
    job.multiplies = true;
    if (call->packed) job.weights = (real *)call->packed;
    (job.backward ? go_backward : go_forward)(&job);
}

// Going back, the phases depend on the padding, and so a pack serves only where that is fixed.
static int64_t packed_bytes(const frl_call *call) {
    const frl_window *window = &((const frl_convolution_attributes *)call->attributes)->window;
    sweep job = describe(call, &(frl_scratch){.only_measures = true});
    for (int axis = 0; axis < FRL_MAX_AXES && job.backward; axis++) {
        int64_t stride = job.whole.stride[axis], cells = job.whole.input[axis];
        if (cells < stride || (window->same && cells % stride != 0)) return 0;
    }
    return frl_round_up(weights_size(&job, job.whole.taps), 2) * (int64_t)sizeof(real);
}

static void pack(const frl_call *call, void *to) {
    sweep job = describe(call, &(frl_scratch){.only_measures = true});
    job.packs = true;
    job.weights = to;
    (job.backward ? go_backward : go_forward)(&job);
}

const frl_kernel FRL_KERNELS(convolution)[] = {
    {&frl_op_convolution, run, scratch_bytes, pack, packed_bytes, 1},
    {&frl_op_convolution_input_gradient, run, scratch_bytes, pack, packed_bytes, 1},
    {0}};
