// A task is one head of one example. It copies the real steps together, so padding costs nothing,
// and takes the queries a block at a time, so the weights are never all in memory: the gradient
// works them out again.
#include "op/attention.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/matrices.h"
#include "backend/cpu/kernels/random.h"
#include "backend/cpu/kernels/rows.h"

enum { BLOCK_QUERIES = 48, PARTS = 4, Y = 3 }; // The parts are queries, keys, values and y.

// One head's channels of one operand or result.
typedef struct {
    int64_t time, size;
    const float *mask;
    int64_t count;             // Of real steps.
    float *values, *gradients; // [count, size]
} part;

typedef struct {
    const frl_call *call;
    const frl_attention_attributes *is;
    bool backward;
    int64_t example, head;
    part parts[PARTS];
    float *weights, *changes; // [queries of a block, keys]
    void *spare;
} task;

static task lay_out(const frl_call *call, frl_scratch *scratch) {
    task job = {call, call->attributes, call->kernel->op == &frl_op_attention_gradient};
    int64_t most = BLOCK_QUERIES;
    for (int i = 0; i < PARTS; i++) {
        bool of_queries = i == FRL_ATTENTION_QUERIES || i == Y;
        part *own = &job.parts[i];
        own->time = call->inputs[of_queries ? 0 : i]->shape.sizes[1];
        own->size =
            frl_tensor_channels(call->inputs[i == Y ? FRL_ATTENTION_VALUES : i]) / job.is->heads;
        own->mask = frl_input(call, of_queries ? FRL_ATTENTION_QUERY_MASK : FRL_ATTENTION_KEY_MASK);
        own->values = frl_scratch_take(scratch, own->time * own->size, sizeof(float));
        own->gradients =
            frl_scratch_take(scratch, job.backward ? own->time * own->size : 0, sizeof(float));
        most = frl_max(most, frl_max(own->time, own->size));
    }
    int64_t scores = BLOCK_QUERIES * job.parts[FRL_ATTENTION_KEYS].time;
    job.weights = frl_scratch_take(scratch, scores, sizeof(float));
    job.changes = frl_scratch_take(scratch, job.backward ? scores : 0, sizeof(float));
    frl_matrices largest = {job.backward ? FRL_PRODUCT_TRANSPOSED_A : FRL_PRODUCT, most, most,
                            most};
    job.spare = frl_scratch_take(scratch, frl_matrices_bytes(&largest), 1);
    return job;
}

static int64_t worker_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    lay_out(call, &measure);
    return measure.used_bytes;
}

static int64_t scratch_bytes(const frl_call *call) {
    return call->threads * worker_bytes(call);
}

static int64_t offset_of(const task *job, const part *own, int64_t t) {
    return ((job->example * own->time + t) * job->is->heads + job->head) * own->size;
}

static bool is_real(const task *job, const part *own, int64_t t) {
    return !own->mask || own->mask[job->example * own->time + t] != 0;
}

// Returns the number of real steps.
static int64_t bring_in(const task *job, const part *own, float *to, const float *whole) {
    int64_t count = 0;
    for (int64_t t = 0; t < own->time; t++)
        if (is_real(job, own, t))
            frl_copy_or_clear(to + count++ * own->size, whole + offset_of(job, own, t), own->size);
    return count;
}

static void give_out(const task *job, const part *own, float *whole, const float *from) {
    for (int64_t t = 0, count = 0; t < own->time; t++)
        frl_copy_or_clear(whole + offset_of(job, own, t),
                          is_real(job, own, t) ? from + count++ * own->size : NULL, own->size);
}

// Of dense matrices. A product with a transposed is added to c: those are sums over all the blocks.
static void multiply(const task *job, frl_product_form form, float *c, const float *a,
                     const float *b, int64_t rows, int64_t columns, int64_t depth) {
    bool adds = form == FRL_PRODUCT_TRANSPOSED_A;
    frl_matrices product = {form,
                            rows,
                            columns,
                            depth,
                            a,
                            b,
                            c,
                            adds ? rows : depth,
                            form == FRL_PRODUCT_TRANSPOSED_B ? depth : columns,
                            columns,
                            {.residual = adds ? c : NULL}};
    frl_multiply_matrices(&product, NULL, 1, job->spare);
}

typedef struct {
    int64_t first, queries, keys;
} block;

static void weigh(const task *job, block at) {
    const part *queries = &job->parts[FRL_ATTENTION_QUERIES];
    multiply(job, FRL_PRODUCT_TRANSPOSED_B, job->weights,
             queries->values + at.first * queries->size, job->parts[FRL_ATTENTION_KEYS].values,
             at.queries, at.keys, queries->size);
    for (int64_t i = 0; i < at.queries; i++) {
        float *row = job->weights + i * at.keys;
        int64_t visible = job->is->causal ? frl_min(at.first + i + 1, at.keys) : at.keys;
        frl_row_scale(row, 1 / frl_row_exponentials(row, row, visible).sum, visible);
        frl_copy_or_clear(row + visible, NULL, at.keys - visible);
    }
}

static void drop(const task *job, block at, float *matrix) {
    const frl_tensor *clock = job->call->inputs[FRL_ATTENTION_CLOCK];
    for (int64_t i = 0; clock && i < at.queries; i++) {
        uint64_t key =
            frl_attention_dropout_key(job->is, clock->data, job->example, job->head, at.first + i);
        frl_row_drop(matrix + i * at.keys, matrix + i * at.keys, at.keys, &job->is->dropout, key,
                     0);
    }
}

static void go_forward(const task *job, block at) {
    const part *values = &job->parts[FRL_ATTENTION_VALUES];
    drop(job, at, job->weights);
    multiply(job, FRL_PRODUCT, job->parts[Y].values + at.first * values->size, job->weights,
             values->values, at.queries, values->size, at.keys);
}

static void go_back(const task *job, block at) {
    const part *queries = &job->parts[FRL_ATTENTION_QUERIES],
               *keys = &job->parts[FRL_ATTENTION_KEYS];
    const part *values = &job->parts[FRL_ATTENTION_VALUES];
    const float *dy = job->parts[Y].gradients + at.first * values->size;
    multiply(job, FRL_PRODUCT_TRANSPOSED_B, job->changes, dy, values->values, at.queries, at.keys,
             values->size);
    drop(job, at, job->changes);
    for (int64_t i = 0; i < at.queries; i++)
        frl_row_softmax_back(job->changes + i * at.keys, job->changes + i * at.keys,
                             job->weights + i * at.keys, at.keys);
    drop(job, at, job->weights);
    multiply(job, FRL_PRODUCT_TRANSPOSED_A, values->gradients, job->weights, dy, at.keys,
             values->size, at.queries);
    multiply(job, FRL_PRODUCT_TRANSPOSED_A, keys->gradients, job->changes,
             queries->values + at.first * keys->size, at.keys, keys->size, at.queries);
    multiply(job, FRL_PRODUCT, queries->gradients + at.first * keys->size, job->changes,
             keys->values, at.queries, keys->size, at.keys);
}

static void run_head(const void *opaque, int64_t index, int worker) {
    const frl_call *call = opaque;
    frl_scratch scratch = frl_scratch_of(call->scratch, worker_bytes(call), worker);
    task job = lay_out(call, &scratch);
    job.example = index / job.is->heads;
    job.head = index % job.is->heads;
    for (int i = 0; i < Y; i++) {
        part *own = &job.parts[i];
        own->count = bring_in(&job, own, own->values, frl_input(call, i));
        if (job.backward) frl_copy_or_clear(own->gradients, NULL, own->count * own->size);
    }
    const part *queries = &job.parts[FRL_ATTENTION_QUERIES], *y = &job.parts[Y];
    const int64_t keys = job.parts[FRL_ATTENTION_KEYS].count;
    const float scale = 1 / sqrtf((float)queries->size);
    frl_row_scale(queries->values, scale, queries->count * queries->size);
    if (job.backward) bring_in(&job, y, y->gradients, frl_input(call, FRL_ATTENTION_GRADIENT));
    if (keys == 0) frl_copy_or_clear(y->values, NULL, y->time * y->size);
    for (int64_t first = 0; keys > 0 && first < queries->count; first += BLOCK_QUERIES) {
        block at = {first, frl_min(BLOCK_QUERIES, queries->count - first), keys};
        if (job.is->causal) at.keys = frl_min(keys, first + at.queries);
        weigh(&job, at);
        (job.backward ? go_back : go_forward)(&job, at);
    }
    if (!job.backward) {
        give_out(&job, y, frl_output(call, 0), y->values);
        return;
    }
    frl_row_scale(queries->gradients, scale, queries->count * queries->size);
    for (int i = 0; i < Y; i++)
        give_out(&job, &job.parts[i], frl_output(call, i), job.parts[i].gradients);
}

static void run(const frl_call *call) {
    const frl_attention_attributes *attention = call->attributes;
    frl_parallel(call->pool, call->inputs[0]->shape.sizes[0] * attention->heads, run_head, call);
}

const frl_kernel FRL_KERNELS(attention)[] = {
    {&frl_op_attention, run, scratch_bytes}, {&frl_op_attention_gradient, run, scratch_bytes}, {0}};
