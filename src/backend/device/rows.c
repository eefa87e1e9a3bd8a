// The ops that work on each row by itself.
#include "backend/device/job.h"

static frl_row_arguments over_rows(const frl_job *job, int x, int dy) {
    const ferrule_shape *shape = frl_job_shape(job, 0);
    return (frl_row_arguments){frl_job_output(job, 0),
                               frl_job_input(job, x),
                               frl_job_input(job, dy),
                               .count = frl_shape_rows(shape),
                               .width = frl_shape_channels(shape),
                               .stride = frl_shape_channels(shape)};
}

void frl_lower_softmax(frl_job *job) {
    frl_row_arguments rows = over_rows(job, 0, 1);
    frl_job_launch(job, FRL_BODY_softmax, &rows);
}

void frl_lower_softmax_gradient(frl_job *job) {
    frl_row_arguments rows = over_rows(job, 1, 0);
    frl_job_launch(job, FRL_BODY_softmax_back, &rows);
}

static void cross_entropy(const frl_job *job, frl_body body) {
    frl_row_arguments rows = over_rows(job, 0, 2);
    if (job->call->inputs[1]->dtype == FERRULE_INT32) {
        rows.classes = frl_job_input(job, 1);
    } else {
        rows.targets = frl_job_input(job, 1);
    }
    frl_job_launch(job, body, &rows);
}

void frl_lower_cross_entropy(frl_job *job) {
    cross_entropy(job, FRL_BODY_cross_entropy);
}

void frl_lower_cross_entropy_gradient(frl_job *job) {
    cross_entropy(job, FRL_BODY_cross_entropy_back);
}

static void standardize(const frl_job *job, frl_body body, int x) {
    frl_row_arguments rows = over_rows(job, x, 1 - x);
    rows.epsilon = *(const double *)job->call->attributes;
    frl_job_launch(job, body, &rows);
}

void frl_lower_standardize(frl_job *job) {
    standardize(job, FRL_BODY_standardize, 0);
}

void frl_lower_standardize_gradient(frl_job *job) {
    standardize(job, FRL_BODY_standardize_back, 1);
}
