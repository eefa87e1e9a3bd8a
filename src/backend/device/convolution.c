// Convolution is the driver's, once the operands are in its form: the filters with their outputs
// first, the same padding on both sides, and every address aligned. What the driver does not take,
// such as float64, goes to plain bodies.
#include "backend/device/job.h"

enum { X, WEIGHTS, Y, PARTS };
enum { RESULT = -1 };

typedef struct {
    frl_job *job;
    frl_convolution_pass pass;
    int operands[PARTS]; // Where each part is in the call.
    int64_t inputs, outputs, groups;
    frl_geometry geometry;
    bool pads_itself;             // x is copied, with its padding written out.
    int64_t extent[FRL_MAX_AXES]; // Of x as the driver has it.
} convolution;

static const frl_tensor *tensor_of(const convolution *at, int part) {
    const frl_call *call = at->job->call;
    return at->operands[part] == RESULT ? call->outputs[0] : call->inputs[at->operands[part]];
}

static void *address_of(const convolution *at, int part) {
    return at->operands[part] == RESULT ? frl_job_output(at->job, 0)
                                        : frl_job_input(at->job, at->operands[part]);
}

static void settle_padding(convolution *at) {
    const frl_geometry *geometry = &at->geometry;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t reach = (geometry->size[axis] - 1) * geometry->dilation[axis] + 1;
        int64_t before = geometry->before[axis];
        int64_t room = geometry->input[axis] + 2 * before - reach;
        at->pads_itself |= before < 0 || before >= reach || room < 0 ||
                           room / geometry->stride[axis] + 1 != geometry->output[axis];
        at->extent[axis] = (geometry->output[axis] - 1) * geometry->stride[axis] + reach;
    }
    if (!at->pads_itself) memcpy(at->extent, geometry->input, sizeof at->extent);
}

static double staged_count(const convolution *at) {
    double count = (double)at->geometry.batch * (double)at->inputs;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) count *= (double)at->extent[axis];
    return count;
}

// Returns whether the driver takes it. A rehearsal assumes so, which needs the more scratch.
static bool describe(frl_convolution_form *form, const convolution *at) {
    const frl_geometry *geometry = &at->geometry;
    // Windows that are mostly padding, or far apart, are not worth writing out.
    double own = (double)frl_tensor_count(tensor_of(at, X));
    if (at->job->is_wide || staged_count(at) > 16 * own) return false;
    frl_device *device = at->job->device;
    if (!device) return true;
    int64_t largest =
        frl_max(frl_tensor_count(tensor_of(at, WEIGHTS)), frl_tensor_count(tensor_of(at, Y)));
    *form = (frl_convolution_form){(int32_t)at->pass,        at->job->call->sums_plainly,
                                   (int32_t)geometry->batch, (int32_t)at->groups,
                                   (int32_t)at->inputs,      (int32_t)at->outputs};
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        form->input[axis] = (int32_t)at->extent[axis];
        form->output[axis] = (int32_t)geometry->output[axis];
        form->size[axis] = (int32_t)geometry->size[axis];
        form->stride[axis] = (int32_t)geometry->stride[axis];
        form->dilation[axis] = (int32_t)geometry->dilation[axis];
        form->padding[axis] = at->pads_itself ? 0 : (int32_t)geometry->before[axis];
        largest = frl_max(largest, 3 * geometry->size[axis] * geometry->dilation[axis]);
    }
    return largest <= INT32_MAX && staged_count(at) <= INT32_MAX &&
           device->driver->convolves(device->queue, form);
}

// Between x and its padded copy, in either direction.
static void pad(const convolution *at, void *to, const void *from, bool cuts) {
    const frl_geometry *geometry = &at->geometry;
    frl_rearrange_arguments move = {to, from, 1, FRL_MAX_AXES + 2};
    move.sizes[0] = move.limits[0] = geometry->batch;
    move.sizes[FRL_MAX_AXES + 1] = move.limits[FRL_MAX_AXES + 1] = at->inputs;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        move.sizes[axis + 1] = cuts ? geometry->input[axis] : at->extent[axis];
        move.limits[axis + 1] = cuts ? at->extent[axis] : geometry->input[axis];
        move.before[axis + 1] = cuts ? -geometry->before[axis] : geometry->before[axis];
    }
    int64_t stride = 1;
    for (int axis = move.rank - 1; axis >= 0; stride *= move.limits[axis--]) {
        move.strides[axis] = stride;
        move.count *= move.sizes[axis];
    }
    frl_job_launch(at->job, FRL_BODY_rearrange, &move);
}

// `to` has these rows and columns.
static void transpose(const frl_job *job, void *to, const void *from, int64_t rows,
                      int64_t columns) {
    FRL_LAUNCH(job, rearrange, to, from, rows * columns, 2, .sizes = {rows, columns},
               .strides = {1, rows}, .limits = {rows, columns});
}

// Stored values lie end to end, so only those of the arena are sure to be aligned.
static void *aligned(const convolution *at, int part) {
    int operand = at->operands[part];
    if (operand == RESULT || !(at->job->call->stored & FRL_OPERAND(operand)))
        return address_of(at, part);
    int64_t count = frl_tensor_count(tensor_of(at, part));
    void *copy = frl_job_take(at->job, count);
    frl_job_copy(at->job, copy, address_of(at, part), count);
    return copy;
}

static void hand_over(const convolution *at, const frl_convolution_form *form) {
    frl_job *job = at->job;
    int64_t filter_size = frl_tensor_rows(tensor_of(at, WEIGHTS));
    frl_convolution_work work = {*form};
    work.x = at->pads_itself ? frl_job_take(job, (int64_t)staged_count(at)) : aligned(at, X);
    work.filters = frl_job_take(job, at->outputs * filter_size);
    work.y = aligned(at, Y);
    if (at->pads_itself && at->pass != FRL_FIND_X) pad(at, work.x, address_of(at, X), false);
    if (at->pass != FRL_FIND_FILTERS)
        transpose(job, work.filters, address_of(at, WEIGHTS), at->outputs, filter_size);
    if (job->device) job->device->driver->convolve(job->device->queue, &work);
    if (at->pads_itself && at->pass == FRL_FIND_X) pad(at, address_of(at, X), work.x, true);
    if (at->pass == FRL_FIND_FILTERS)
        transpose(job, address_of(at, WEIGHTS), work.filters, filter_size, at->outputs);
}

static void convolve(convolution at, frl_body plain) {
    const frl_convolution_attributes *attributes = at.job->call->attributes;
    at.inputs = frl_tensor_channels(tensor_of(&at, X));
    at.outputs = frl_tensor_channels(tensor_of(&at, Y));
    at.groups = attributes->groups;
    at.geometry = frl_window_geometry(&attributes->window, &tensor_of(&at, X)->shape);
    settle_padding(&at);
    frl_convolution_form form = {0};
    if (describe(&form, &at)) {
        hand_over(&at, &form);
    } else {
        frl_job_launch(at.job, plain,
                       &(frl_window_arguments){frl_job_output(at.job, 0), address_of(&at, X),
                                               address_of(&at, Y), address_of(&at, WEIGHTS),
                                               frl_job_count(at.job), at.inputs, at.outputs,
                                               at.groups, at.geometry});
    }
    frl_job_finish(at.job);
}

void frl_lower_convolution(frl_job *job) {
    convolve((convolution){job, FRL_FIND_Y, {0, 1, RESULT}}, FRL_BODY_convolve);
}

void frl_lower_convolution_input_gradient(frl_job *job) {
    convolve((convolution){job, FRL_FIND_X, {RESULT, 1, 2}}, FRL_BODY_convolve_back);
}

void frl_lower_convolution_weight_gradient(frl_job *job) {
    convolve((convolution){job, FRL_FIND_FILTERS, {1, RESULT, 2}}, FRL_BODY_convolve_weights);
}
