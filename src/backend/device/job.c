#include "backend/device/job.h"

// Stands for every address in a rehearsal.
static char somewhere;

static void *address_of(const frl_job *job, const frl_tensor *tensor) {
    return !tensor ? NULL : job->device ? tensor->data : &somewhere;
}

void *frl_job_input(const frl_job *job, int index) {
    return address_of(job, job->call->inputs[index]);
}

void *frl_job_output(const frl_job *job, int index) {
    return address_of(job, job->call->outputs[index]);
}

static int64_t bytes_of(const frl_job *job, int64_t count) {
    return count * (int64_t)(job->is_wide ? sizeof(double) : sizeof(float));
}

void *frl_job_take_bytes(frl_job *job, int64_t size_bytes) {
    int64_t offset = job->scratch_bytes;
    job->scratch_bytes += frl_round_up(size_bytes, FRL_ALIGNMENT);
    return job->device ? (char *)job->call->scratch + offset : &somewhere;
}

void *frl_job_take(frl_job *job, int64_t count) {
    return frl_job_take_bytes(job, bytes_of(job, count));
}

void *frl_job_skip(const frl_job *job, const void *address, int64_t count) {
    return job->device ? (char *)address + bytes_of(job, count) : &somewhere;
}

void frl_job_launch(const frl_job *job, frl_body body, const void *arguments) {
    const frl_device *device = job->device;
    if (device) device->driver->launch(device->queue, (int)body, job->is_wide, arguments);
}

void frl_job_clear(const frl_job *job, void *values, int64_t count) {
    FRL_LAUNCH(job, fill, .y = values, .count = count);
}

void frl_job_copy(const frl_job *job, void *to, const void *from, int64_t count) {
    const frl_device *device = job->device;
    if (device) device->driver->copy(device->queue, to, from, bytes_of(job, count));
}

// A row-major matrix is its own transpose in column-major, and the transpose of a b is b' a'.
void frl_job_multiply(const frl_job *job, frl_job_matrix c, frl_job_matrix a, frl_job_matrix b,
                      int64_t rows, int64_t columns, int64_t depth, int64_t batch) {
    const frl_device *device = job->device;
    frl_blas_product product = {b, a, c, columns, rows, depth, batch, job->is_wide};
    if (device) device->driver->multiply(device->queue, &product);
}
