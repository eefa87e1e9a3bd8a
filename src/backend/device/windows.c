// Pooling and patches.
#include "backend/device/job.h"

static frl_window_arguments over_windows(const frl_job *job, const frl_window *window) {
    bool reads = !job->call->kernel->op->shape_only;
    return (frl_window_arguments){frl_job_output(job, 0),
                                  reads ? frl_job_input(job, 0) : NULL,
                                  frl_job_input(job, 1),
                                  .count = frl_job_count(job),
                                  .channels = frl_shape_channels(frl_job_shape(job, 0)),
                                  .geometry = frl_window_geometry(window, frl_job_shape(job, 0))};
}

static void pool(const frl_job *job, frl_body body) {
    const frl_pool_attributes *pool = job->call->attributes;
    frl_window_arguments at = over_windows(job, &pool->window);
    at.reduction = pool->reduction;
    at.counts_padding = pool->counts_padding;
    at.follows_relu = pool->follows_relu;
    frl_job_launch(job, body, &at);
}

void frl_lower_pool(frl_job *job) {
    pool(job, FRL_BODY_pool);
}

void frl_lower_pool_spread(frl_job *job) {
    pool(job, FRL_BODY_pool_back);
}

void frl_lower_max_pool_gradient(frl_job *job) {
    pool(job, FRL_BODY_pool_back);
}

void frl_lower_patches(frl_job *job) {
    frl_window_arguments at = over_windows(job, job->call->attributes);
    frl_job_launch(job, FRL_BODY_patches, &at);
}

void frl_lower_patches_gradient(frl_job *job) {
    frl_window_arguments at = over_windows(job, job->call->attributes);
    frl_job_launch(job, FRL_BODY_patches_back, &at);
}
