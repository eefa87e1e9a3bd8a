// The gradients of a table's rows are added in the order of the batch, with no atomics: the indices
// are sorted, and one thread sums each column of each row that they name.
#include "backend/device/job.h"

// The mask follows the indices, and the table is operand 0.
static frl_lookup_arguments look_up(const frl_job *job, int indices) {
    const ferrule_shape *table = frl_job_shape(job, 0);
    int64_t count = frl_shape_count(frl_job_shape(job, indices));
    return (frl_lookup_arguments){.mask = frl_job_input(job, indices + 1),
                                  .indices = frl_job_input(job, indices),
                                  .count = count,
                                  .index_count = count,
                                  .rows = table->sizes[0],
                                  .width = frl_shape_channels(table),
                                  .mask_span = frl_job_mask_span(job, indices + 1, count)};
}

void frl_lower_gather(frl_job *job) {
    frl_lookup_arguments at = look_up(job, 1);
    at.y = frl_job_output(job, 0);
    at.x = frl_job_input(job, 0);
    at.count *= at.width;
    frl_job_launch(job, FRL_BODY_gather, &at);
}

static void sum_rows(frl_job *job, frl_lookup_arguments at, int gradient) {
    int64_t *halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = frl_job_take_bytes(job, at.count * (int64_t)sizeof(int64_t));
    at.keys = at.new_keys = halves[0];
    frl_job_launch(job, FRL_BODY_make_keys, &at);
    at.run = 1;
    for (int half = 1; at.run < at.count; at.run *= 2, half = 1 - half) {
        at.new_keys = halves[half];
        frl_job_launch(job, FRL_BODY_merge_keys, &at);
        at.keys = at.new_keys;
    }
    at.x = frl_job_input(job, gradient);
    at.count *= at.width;
    frl_job_launch(job, FRL_BODY_sum_rows, &at);
}

void frl_lower_scatter_add(frl_job *job) {
    frl_lookup_arguments at = look_up(job, 1);
    at.y = frl_job_output(job, 0);
    frl_job_clear(job, at.y, frl_job_count(job));
    sum_rows(job, at, 3);
}

void frl_lower_rows_update(frl_job *job) {
    frl_lookup_arguments at = look_up(job, FRL_UPDATE_INDICES);
    at.state = frl_job_state(job);
    at.rule = *(const frl_update_rule *)job->call->attributes;
    sum_rows(job, at, FRL_UPDATE_GRADIENT);
}
