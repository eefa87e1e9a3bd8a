#include "backend/device/job.h"

static frl_map_arguments over_output(const frl_job *job) {
    const frl_call *call = job->call;
    bool reads = !(call->kernel->op->shape_only & FRL_OPERAND(0));
    return (frl_map_arguments){.y = frl_job_output(job, 0),
                               .a = reads ? frl_job_input(job, 0) : NULL,
                               .b = frl_job_input(job, 1),
                               .table = call->table,
                               .count = frl_job_count(job),
                               .takes_integers = call->inputs[0]->dtype == FERRULE_INT32,
                               .gives_integers = call->outputs[0]->dtype == FERRULE_INT32};
}

static void map(const frl_job *job, frl_body body, int function, double first, double second) {
    frl_map_arguments arguments = over_output(job);
    arguments.function = function;
    arguments.first = first;
    arguments.second = second;
    frl_job_launch(job, body, &arguments);
}

// Axes that both operands cross as one are merged, since each costs every thread a division.
void frl_lower_binary(frl_job *job) {
    const ferrule_shape *shape = &job->call->outputs[0]->shape;
    int64_t a[FERRULE_MAX_RANK], b[FERRULE_MAX_RANK];
    frl_shape_broadcast_strides(a, frl_job_shape(job, 0), shape->rank);
    frl_shape_broadcast_strides(b, frl_job_shape(job, 1), shape->rank);
    frl_combine_arguments at = {frl_job_output(job, 0), frl_job_input(job, 0),
                                frl_job_input(job, 1), frl_job_count(job),
                                ((const frl_binary_attributes *)job->call->attributes)->function};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->sizes[axis];
        if (size == 1) continue;
        bool merges = at.rank && at.a_strides[at.rank - 1] == a[axis] * size &&
                      at.b_strides[at.rank - 1] == b[axis] * size;
        if (!merges) at.sizes[at.rank++] = 1;
        at.sizes[at.rank - 1] *= size;
        at.a_strides[at.rank - 1] = a[axis];
        at.b_strides[at.rank - 1] = b[axis];
    }
    frl_job_launch(job, FRL_BODY_combine, &at);
}

void frl_lower_affine(frl_job *job) {
    const frl_affine_attributes *affine = job->call->attributes;
    map(job, FRL_BODY_affine, 0, affine->factor, affine->shift);
}

void frl_lower_fill(frl_job *job) {
    map(job, FRL_BODY_fill, 0, ((const frl_fill_attributes *)job->call->attributes)->value, 0);
}

void frl_lower_positions(frl_job *job) {
    map(job, FRL_BODY_positions, 0, 0, 0);
}

void frl_lower_constant(frl_job *job) {
    map(job, FRL_BODY_constant, 0, 0, 0);
}

void frl_lower_indices(frl_job *job) {
    map(job, FRL_BODY_indices, 0, 0, 0);
}

void frl_lower_unary(frl_job *job) {
    const frl_unary_attributes *unary = job->call->attributes;
    map(job, FRL_BODY_unary, (int)unary->function, unary->first, unary->second);
}

void frl_lower_activate(frl_job *job) {
    map(job, FRL_BODY_activate, (int)*(const frl_activation *)job->call->attributes, 0, 0);
}

void frl_lower_activate_gradient(frl_job *job) {
    map(job, FRL_BODY_activate_back, (int)*(const frl_activation *)job->call->attributes, 0, 0);
}

void frl_lower_select(frl_job *job) {
    frl_map_arguments arguments = over_output(job);
    arguments.span = frl_job_mask_span(job, 1, arguments.count);
    arguments.first = *(const double *)job->call->attributes;
    frl_job_launch(job, FRL_BODY_select_real, &arguments);
}

void frl_lower_differs(frl_job *job) {
    frl_map_arguments arguments = over_output(job);
    arguments.span = frl_shape_channels(frl_job_shape(job, 0));
    arguments.first = ((const frl_differs_attributes *)job->call->attributes)->value;
    frl_job_launch(job, FRL_BODY_differs, &arguments);
}

void frl_lower_field_rows(frl_job *job) {
    frl_map_arguments arguments = over_output(job);
    arguments.span = frl_shape_channels(frl_job_shape(job, 1));
    arguments.function = (int)((const frl_field_attributes *)job->call->attributes)->count;
    frl_job_launch(job, FRL_BODY_field_rows, &arguments);
}

static int64_t example_size(const frl_job *job) {
    return frl_fold(&job->call->outputs[0]->shape, 0, 1).inner;
}

void frl_lower_dropout(frl_job *job) {
    FRL_LAUNCH(job, dropout, frl_job_output(job, 0), frl_job_input(job, 0), frl_job_input(job, 1),
               frl_job_count(job), example_size(job),
               .dropout = *(const frl_dropout_attributes *)job->call->attributes);
}

void frl_lower_random(frl_job *job) {
    FRL_LAUNCH(job, draw, frl_job_output(job, 0), NULL, frl_job_input(job, 1), frl_job_count(job),
               example_size(job), .random = *(const frl_random_attributes *)job->call->attributes);
}
