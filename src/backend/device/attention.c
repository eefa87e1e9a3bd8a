// Attention as batched products around a softmax. The scores of all heads are held at once, as
// [heads, batch, queries, keys], and the gradient makes them again.
#include "backend/device/job.h"

#include <math.h>

typedef struct {
    frl_job *job;
    int64_t heads, batch, queries, keys;
} attention;

static attention attention_of(frl_job *job) {
    const ferrule_shape *queries = frl_job_shape(job, FRL_ATTENTION_QUERIES);
    return (attention){job, ((const frl_attention_attributes *)job->call->attributes)->heads,
                       queries->sizes[0], queries->sizes[1],
                       frl_job_shape(job, FRL_ATTENTION_KEYS)->sizes[1]};
}

static int64_t head_size(const attention *at, const frl_tensor *tensor) {
    return frl_tensor_channels(tensor) / at->heads;
}

static frl_job_matrix head_of(const attention *at, const frl_tensor *tensor, int64_t head,
                              bool transposed) {
    int64_t width = frl_tensor_channels(tensor);
    return (frl_job_matrix){frl_job_skip(at->job, tensor->data, head * head_size(at, tensor)),
                            width, tensor->shape.sizes[1] * width, transposed};
}

static frl_job_matrix scores_of(const attention *at, void *scores, int64_t head, bool transposed) {
    int64_t size = at->queries * at->keys;
    return (frl_job_matrix){frl_job_skip(at->job, scores, head * at->batch * size), at->keys, size,
                            transposed};
}

// Each step of one operand, which is by query, times each of another, which is by key.
static void *compare(const attention *at, int by_query, int by_key) {
    const frl_tensor *const *inputs = at->job->call->inputs;
    // Far more than any device has, and yet no sum of such sizes overflows.
    int64_t rows = at->heads * at->batch * at->queries;
    void *scores =
        frl_job_take(at->job, frl_min(rows, 256 * FRL_MOST_ELEMENTS / at->keys) * at->keys);
    for (int64_t head = 0; head < at->heads; head++)
        frl_job_multiply(at->job, scores_of(at, scores, head, false),
                         head_of(at, inputs[by_query], head, false),
                         head_of(at, inputs[by_key], head, true), at->queries, at->keys,
                         head_size(at, inputs[by_key]), at->batch);
    return scores;
}

// An output is the scores times an operand; it is by key if they are transposed.
static void mix(const attention *at, int output, void *scores, bool transposed, int operand) {
    const frl_tensor *y = at->job->call->outputs[output], *x = at->job->call->inputs[operand];
    for (int64_t head = 0; head < at->heads; head++)
        frl_job_multiply(at->job, head_of(at, y, head, false),
                         scores_of(at, scores, head, transposed), head_of(at, x, head, false),
                         y->shape.sizes[1], head_size(at, y), x->shape.sizes[1], at->batch);
}

static const int32_t *number_steps(const attention *at, int mask, int64_t time) {
    if (!at->job->call->inputs[mask]) return NULL;
    void *numbers = frl_job_take_bytes(at->job, at->batch * time * (int64_t)sizeof(int32_t));
    FRL_LAUNCH(at->job, number_steps, .y = numbers, .a = frl_job_input(at->job, mask),
               .count = at->batch * time, .span = time);
    return numbers;
}

static void weigh(const attention *at, void *scores, void *gradients) {
    const frl_call *call = at->job->call;
    const int32_t *key_numbers = number_steps(at, FRL_ATTENTION_KEY_MASK, at->keys);
    const int32_t *query_numbers = number_steps(at, FRL_ATTENTION_QUERY_MASK, at->queries);
    FRL_LAUNCH(at->job, weigh, scores, gradients, key_numbers, query_numbers,
               frl_job_input(at->job, FRL_ATTENTION_CLOCK), at->heads * at->batch * at->queries,
               at->batch, at->queries, at->keys,
               1 / sqrt((double)head_size(at, call->inputs[FRL_ATTENTION_KEYS])),
               *(const frl_attention_attributes *)call->attributes);
}

void frl_lower_attention(frl_job *job) {
    attention at = attention_of(job);
    void *weights = compare(&at, FRL_ATTENTION_QUERIES, FRL_ATTENTION_KEYS);
    weigh(&at, weights, NULL);
    mix(&at, 0, weights, false, FRL_ATTENTION_VALUES);
}

void frl_lower_attention_gradient(frl_job *job) {
    attention at = attention_of(job);
    void *weights = compare(&at, FRL_ATTENTION_QUERIES, FRL_ATTENTION_KEYS);
    void *gradients = compare(&at, FRL_ATTENTION_GRADIENT, FRL_ATTENTION_VALUES);
    weigh(&at, weights, gradients);
    mix(&at, FRL_ATTENTION_QUERIES, gradients, false, FRL_ATTENTION_KEYS);
    mix(&at, FRL_ATTENTION_KEYS, gradients, true, FRL_ATTENTION_QUERIES);
    mix(&at, FRL_ATTENTION_VALUES, weights, true, FRL_ATTENTION_GRADIENT);
}
