// Products, and the updates that they feed.
#include "backend/device/job.h"

// y = operand `first` times the one after it, where y is `batch` matrices of this shape in all.
static void multiply(const frl_job *job, frl_product_form form, void *y, const ferrule_shape *shape,
                     int first, int64_t batch) {
    int64_t rows = frl_shape_rows(shape) / batch, columns = frl_shape_channels(shape);
    int64_t depth = frl_shape_count(frl_job_shape(job, first)) / batch / rows;
    bool turns_a = form == FRL_PRODUCT_TRANSPOSED_A, turns_b = form == FRL_PRODUCT_TRANSPOSED_B;
    frl_job_matrix a = {frl_job_input(job, first), turns_a ? rows : depth, rows * depth, turns_a};
    frl_job_matrix b = {frl_job_input(job, first + 1), turns_b ? depth : columns, depth * columns,
                        turns_b};
    frl_job_multiply(job, (frl_job_matrix){y, columns, rows * columns}, a, b, rows, columns, depth,
                     batch);
}

void frl_lower_matmul(frl_job *job) {
    multiply(job, *(const frl_product_form *)job->call->attributes, frl_job_output(job, 0),
             &job->call->outputs[0]->shape, 0, 1);
    frl_job_finish(job);
}

void frl_lower_batched_matmul(frl_job *job) {
    const ferrule_shape *y = &job->call->outputs[0]->shape;
    multiply(job, *(const frl_product_form *)job->call->attributes, frl_job_output(job, 0), y, 0,
             frl_shape_product(y, 0, y->rank - 2));
}

frl_update_operands frl_job_state(const frl_job *job) {
    return (frl_update_operands){
        frl_job_input(job, FRL_UPDATE_WEIGHTS), frl_job_input(job, FRL_UPDATE_FIRST),
        frl_job_input(job, FRL_UPDATE_SECOND), frl_job_input(job, FRL_UPDATE_THIRD),
        frl_job_input(job, FRL_UPDATE_RATES)};
}

static void update(const frl_job *job, const void *gradient) {
    FRL_LAUNCH(job, update, frl_job_state(job), gradient,
               frl_shape_count(frl_job_shape(job, FRL_UPDATE_WEIGHTS)),
               *(const frl_update_rule *)job->call->attributes);
}

void frl_lower_update(frl_job *job) {
    update(job, frl_job_input(job, FRL_UPDATE_GRADIENT));
}

void frl_lower_product_update(frl_job *job) {
    const ferrule_shape *weights = frl_job_shape(job, FRL_UPDATE_WEIGHTS);
    void *gradient = frl_job_take(job, frl_shape_count(weights));
    multiply(job, FRL_PRODUCT_TRANSPOSED_A, gradient, weights, FRL_UPDATE_GRADIENT, 1);
    update(job, gradient);
}
