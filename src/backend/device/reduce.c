// Reductions, and the normalisation of channels that is made of them.
#include "backend/device/job.h"

// A sum is a tree of this many branches, which depends on shapes alone and needs no atomics.
enum { BRANCHES = 64 };

void frl_job_reduce(frl_job *job, frl_reduce_arguments whole) {
    while (whole.members > BRANCHES) {
        frl_reduce_arguments pass = whole;
        pass.slices = frl_divide_up(whole.members, BRANCHES);
        pass.count *= pass.slices;
        pass.y = frl_job_take(job, pass.count);
        pass.divisor = NULL;
        pass.scale = 1;
        frl_job_launch(job, FRL_BODY_reduce, &pass);
        whole.x = pass.y;
        whole.members = pass.slices;
        whole.mask = NULL;
        whole.term = FRL_TERM_ITSELF;
    }
    whole.slices = 1;
    frl_job_launch(job, FRL_BODY_reduce, &whole);
}

void *frl_job_count_real(frl_job *job, int mask, int64_t rows) {
    if (!job->call->inputs[mask]) return NULL;
    int64_t span = frl_job_mask_span(job, mask, rows);
    void *total = frl_job_take(job, 1);
    frl_job_reduce(job, (frl_reduce_arguments){total, frl_job_input(job, mask), .count = 1,
                                               .members = rows / span, .inner = 1,
                                               .term = FRL_TERM_FLAG, .scale = (double)span});
    return total;
}

static frl_reduce_arguments over_axes(const frl_job *job) {
    const frl_reduce_attributes *reduce = job->call->attributes;
    frl_folded x = frl_fold(frl_job_shape(job, 0), reduce->first, reduce->end);
    bool reads = !job->call->kernel->op->shape_only;
    return (frl_reduce_arguments){frl_job_output(job, 0),
                                  reads ? frl_job_input(job, 0) : NULL,
                                  frl_job_input(job, 1),
                                  .count = x.outer * x.inner,
                                  .members = x.middle,
                                  .inner = x.inner,
                                  .is_maximum = reduce->reduction == FRL_MAXIMUM,
                                  .scale =
                                      reduce->reduction == FRL_MEAN ? 1 / (double)x.middle : 1};
}

void frl_lower_reduce(frl_job *job) {
    frl_job_reduce(job, over_axes(job));
}

void frl_lower_spread(frl_job *job) {
    frl_reduce_arguments arguments = over_axes(job);
    arguments.count = frl_job_count(job);
    frl_job_launch(job, FRL_BODY_spread, &arguments);
}

void frl_lower_maximum_gradient(frl_job *job) {
    frl_reduce_arguments arguments = over_axes(job);
    frl_job_launch(job, FRL_BODY_maximum_back, &arguments);
}

static frl_reduce_arguments over_rows(const frl_job *job, int output, int operand) {
    const ferrule_shape *x = frl_job_shape(job, 0);
    return (frl_reduce_arguments){frl_job_output(job, output),    frl_job_input(job, operand),
                                  .count = frl_shape_channels(x), .members = frl_shape_rows(x),
                                  .inner = frl_shape_channels(x), .scale = 1};
}

void frl_lower_moments(frl_job *job) {
    frl_reduce_arguments sum = over_rows(job, 0, 0);
    sum.mask = frl_job_input(job, 1);
    sum.mask_span = frl_job_mask_span(job, 1, sum.members);
    sum.divisor = frl_job_count_real(job, 1, sum.members);
    if (!sum.mask) sum.scale = 1 / (double)sum.members;
    frl_job_reduce(job, sum);
    sum.mean = sum.y;
    sum.y = frl_job_output(job, 1);
    sum.term = FRL_TERM_SQUARE;
    frl_job_reduce(job, sum);
}

static double epsilon_of(const frl_job *job) {
    return ((const frl_normalize_attributes *)job->call->attributes)->epsilon;
}

void frl_lower_normalize_sums(frl_job *job) {
    frl_reduce_arguments dgamma = over_rows(job, 0, 0);
    dgamma.mean = frl_job_input(job, 1);
    dgamma.variance = frl_job_input(job, 2);
    dgamma.dy = frl_job_input(job, 3);
    dgamma.term = FRL_TERM_WEIGHTED;
    dgamma.epsilon = epsilon_of(job);
    frl_job_reduce(job, dgamma);
    frl_job_reduce(job, over_rows(job, 1, 3));
}

static frl_norm_operands norm_from(const frl_job *job, int first) {
    return (frl_norm_operands){frl_job_input(job, first), frl_job_input(job, first + 1),
                               frl_job_input(job, first + 2), frl_job_input(job, first + 3)};
}

static frl_finish_arguments tail_of(const frl_job *job) {
    return (frl_finish_arguments){.y = frl_job_output(job, 0),
                                  .x = frl_job_output(job, 0),
                                  .bias = frl_job_input(job, FRL_TAIL_BIAS),
                                  .residual = frl_job_input(job, FRL_TAIL_RESIDUAL),
                                  .gate = frl_job_input(job, FRL_TAIL_GATE),
                                  .folded = norm_from(job, FRL_TAIL_MEAN),
                                  .count = frl_job_count(job),
                                  .channels = frl_tensor_channels(job->call->outputs[0]),
                                  .folded_epsilon = job->call->epsilon,
                                  .relu = job->call->relu};
}

void frl_job_finish(const frl_job *job) {
    frl_finish_arguments tail = tail_of(job);
    if (tail.bias || tail.folded.mean || tail.residual || tail.relu || tail.gate)
        frl_job_launch(job, FRL_BODY_finish, &tail);
}

void frl_lower_normalize(frl_job *job) {
    frl_finish_arguments arguments = tail_of(job);
    arguments.x = frl_job_input(job, 0);
    arguments.own = norm_from(job, 1);
    arguments.own_epsilon = epsilon_of(job);
    frl_job_launch(job, FRL_BODY_finish, &arguments);
}

void frl_lower_normalize_gradient(frl_job *job) {
    enum { X, MEAN, VARIANCE, DY, GAMMA, DGAMMA, DBETA, MASK };
    const ferrule_shape *x = frl_job_shape(job, X);
    const void *real_rows =
        job->call->inputs[DGAMMA] ? frl_job_count_real(job, MASK, frl_shape_rows(x)) : NULL;
    FRL_LAUNCH(job, normalize_back, frl_job_output(job, 0), frl_job_input(job, X),
               frl_job_input(job, DY), frl_job_input(job, DGAMMA), frl_job_input(job, DBETA),
               frl_job_input(job, MASK), real_rows,
               {frl_job_input(job, MEAN), frl_job_input(job, VARIANCE), frl_job_input(job, GAMMA)},
               frl_job_count(job), frl_shape_channels(x),
               frl_job_mask_span(job, MASK, frl_job_count(job)), epsilon_of(job));
}

void frl_lower_track(frl_job *job) {
    int64_t rows = frl_shape_rows(frl_job_shape(job, 2));
    const void *real_rows = frl_job_count_real(job, 3, rows);
    FRL_LAUNCH(job, track, frl_job_input(job, 0), frl_job_input(job, 1), real_rows,
               frl_shape_count(frl_job_shape(job, 0)), rows,
               *(const frl_track_attributes *)job->call->attributes);
}
