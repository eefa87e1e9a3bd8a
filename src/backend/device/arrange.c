#include "backend/device/job.h"

// Output 0 has the axes of operand 0 in this order, each moved on by `before`.
static void rearrange(const frl_job *job, const int *order, const int64_t *before) {
    const ferrule_shape *x = frl_job_shape(job, 0), *y = &job->call->outputs[0]->shape;
    frl_rearrange_arguments at = {frl_job_output(job, 0), frl_job_input(job, 0), frl_job_count(job),
                                  y->rank};
    for (int axis = 0; axis < y->rank; axis++) {
        int source = order ? order[axis] : axis;
        at.sizes[axis] = y->sizes[axis];
        at.strides[axis] = frl_shape_product(x, source + 1, x->rank);
        at.before[axis] = before ? before[axis] : 0;
        at.limits[axis] = x->sizes[source];
    }
    frl_job_launch(job, FRL_BODY_rearrange, &at);
}

void frl_lower_transpose(frl_job *job) {
    rearrange(job, ((const frl_transpose_attributes *)job->call->attributes)->order, NULL);
}

void frl_lower_pad(frl_job *job) {
    rearrange(job, NULL, ((const frl_pad_attributes *)job->call->attributes)->before);
}

void frl_lower_concat(frl_job *job) {
    int axis = ((const frl_concat_attributes *)job->call->attributes)->axis;
    frl_folded whole = frl_fold(&job->call->outputs[0]->shape, axis, axis + 1);
    int64_t start = 0;
    for (int part = 0; job->call->inputs[part]; part++) {
        const ferrule_shape *shape = frl_job_shape(job, part);
        FRL_LAUNCH(job, join, frl_job_skip(job, frl_job_output(job, 0), start * whole.inner),
                   frl_job_input(job, part), NULL, frl_shape_count(shape), shape->sizes[axis],
                   whole.middle, whole.inner);
        start += shape->sizes[axis];
    }
}

void frl_lower_concat_part(frl_job *job) {
    const frl_concat_attributes *concat = job->call->attributes;
    int64_t before[FERRULE_MAX_RANK] = {0};
    for (int part = 0; part < concat->part; part++)
        before[concat->axis] -= frl_job_shape(job, 1 + part)->sizes[concat->axis];
    rearrange(job, NULL, before);
}

static void upsample(const frl_job *job, frl_body body, int source) {
    const frl_upsample_attributes *upsample = job->call->attributes;
    frl_folded x = frl_fold(frl_job_shape(job, 0), upsample->axis, upsample->axis + 1);
    frl_job_launch(job, body,
                   &(frl_axis_arguments){frl_job_output(job, 0), frl_job_input(job, source), NULL,
                                         frl_job_count(job), x.middle, x.middle * upsample->factor,
                                         x.inner, upsample->linear});
}

void frl_lower_upsample(frl_job *job) {
    upsample(job, FRL_BODY_upsample, 0);
}

void frl_lower_upsample_gradient(frl_job *job) {
    upsample(job, FRL_BODY_upsample_back, 1);
}

void frl_lower_step_map(frl_job *job) {
    FRL_LAUNCH(job, step_map, frl_job_output(job, 0), frl_job_output(job, 1), frl_job_input(job, 0),
               frl_job_count(job), frl_job_shape(job, 0)->sizes[1],
               job->call->outputs[0]->shape.sizes[1],
               *(const frl_steps_attributes *)job->call->attributes);
}

static void move_steps(const frl_job *job, frl_body body, int source) {
    frl_folded x = frl_fold(frl_job_shape(job, 0), 1, 2);
    frl_job_launch(job, body,
                   &(frl_axis_arguments){frl_job_output(job, 0), frl_job_input(job, source),
                                         frl_job_input(job, 1), frl_job_count(job), x.middle,
                                         frl_job_shape(job, 1)->sizes[1], x.inner});
}

void frl_lower_take_steps(frl_job *job) {
    move_steps(job, FRL_BODY_take_steps, 0);
}

void frl_lower_put_steps(frl_job *job) {
    move_steps(job, FRL_BODY_put_steps, 2);
}
