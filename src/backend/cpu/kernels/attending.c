// Recurrent attention. A task is one example, whose keys and values stay in cache from step to
// step.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/rows.h"
#include "op/attention.h"

typedef struct {
    const frl_call *call;
    frl_attending_attributes is;
    int64_t time, units, key_width, value_width, key_size, value_size;
    const float *keys, *values, *query_weights, *mix;
    int64_t *rows, count; // The example's real steps.
    float *weights;       // [heads, time]
    float *changes, *query, *context, *dcontext, *dstate;
} task;

static task lay_out(const frl_call *call, frl_scratch *scratch) {
    task job = {.call = call,
                .is = *(const frl_attending_attributes *)call->attributes,
                .time = call->inputs[0]->shape.sizes[1],
                .units = frl_tensor_channels(call->inputs[0]),
                .key_width = frl_tensor_channels(call->inputs[FRL_ATTENTION_KEYS]),
                .value_width = frl_tensor_channels(call->inputs[FRL_ATTENTION_VALUES]),
                .keys = frl_input(call, FRL_ATTENTION_KEYS),
                .values = frl_input(call, FRL_ATTENTION_VALUES),
                .query_weights = frl_input(call, FRL_ATTENDING_QUERY_WEIGHTS),
                .mix = frl_input(call, FRL_ATTENDING_MIX)};
    job.key_size = job.key_width / job.is.heads;
    job.value_size = job.value_width / job.is.heads;
    job.rows = frl_scratch_take(scratch, job.time, sizeof(int64_t));
    job.weights = frl_scratch_take(scratch, job.is.heads * job.time, sizeof(float));
    job.changes = frl_scratch_take(scratch, job.time, sizeof(float));
    job.query = frl_scratch_take(scratch, job.key_width, sizeof(float));
    job.context = frl_scratch_take(scratch, job.value_width, sizeof(float));
    job.dcontext = frl_scratch_take(scratch, job.value_width, sizeof(float));
    job.dstate = frl_scratch_take(scratch, job.units, sizeof(float));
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

// Also zeroes the example's part of every result.
static task start(const frl_call *call, int64_t example, int worker) {
    frl_scratch scratch = frl_scratch_of(call->scratch, worker_bytes(call), worker);
    task job = lay_out(call, &scratch);
    const float *mask = frl_input(call, FRL_ATTENTION_KEY_MASK);
    for (int64_t row = example * job.time; row < (example + 1) * job.time; row++)
        if (!mask || mask[row] != 0) job.rows[job.count++] = row;
    for (int i = 0; i < call->kernel->op->outputs; i++) {
        int64_t size = job.time * frl_tensor_channels(call->outputs[i]);
        frl_copy_or_clear(frl_output(call, i) + example * size, NULL, size);
    }
    return job;
}

// to [columns] += from [rows] x matrix
static void add_product(float *to, const float *from, const float *matrix, int64_t rows,
                        int64_t columns) {
    for (int64_t i = 0; i < rows; i++) frl_row_add(to, from[i], matrix + i * columns, columns);
}

// to [rows] = matrix x from [columns]
static void multiply_back(float *to, const float *from, const float *matrix, int64_t rows,
                          int64_t columns) {
    for (int64_t i = 0; i < rows; i++) to[i] = frl_row_dot(from, matrix + i * columns, columns);
}

static void activate(const task *job, float *y, const float *sums) {
    for (int64_t i = 0; i < job->units; i += LANES)
        vector_store(y + i,
                     vector_activate(job->is.activation, vector_load(sums + i, job->units - i)),
                     job->units - i);
}

// Sets the query, already scaled, and the weights and context that follow from a state.
static void look(const task *job, const float *state) {
    frl_copy_or_clear(job->query, job->query_weights ? NULL : state, job->key_width);
    if (job->query_weights)
        add_product(job->query, state, job->query_weights, job->units, job->key_width);
    frl_row_scale(job->query, 1 / sqrtf((float)job->key_size), job->key_width);
    frl_copy_or_clear(job->context, NULL, job->value_width);
    for (int64_t head = 0; head < job->is.heads; head++) {
        float *weights = job->weights + head * job->time;
        int64_t key = head * job->key_size, value = head * job->value_size;
        for (int64_t k = 0; k < job->count; k++)
            weights[k] = frl_row_dot(
                job->query + key, job->keys + job->rows[k] * job->key_width + key, job->key_size);
        frl_row_scale(weights, 1 / frl_row_exponentials(weights, weights, job->count).sum,
                      job->count);
        for (int64_t k = 0; k < job->count; k++)
            frl_row_add(job->context + value, weights[k],
                        job->values + job->rows[k] * job->value_width + value, job->value_size);
    }
}

static void go_forward(const void *opaque, int64_t example, int worker) {
    const task job = start(opaque, example, worker);
    float *y = frl_output(job.call, 0);
    for (int64_t k = 0; k < job.count; k++) {
        float *sums = frl_output(job.call, 1) + job.rows[k] * job.units;
        frl_copy_or_clear(sums, frl_input(job.call, 0) + job.rows[k] * job.units, job.units);
        if (k > 0) {
            look(&job, y + job.rows[k - 1] * job.units);
            add_product(sums, job.context, job.mix, job.value_width, job.units);
        }
        activate(&job, y + job.rows[k] * job.units, sums);
    }
}

static void look_back(const task *job, float *dquery) {
    float *dkeys = frl_output(job->call, FRL_ATTENTION_KEYS),
          *dvalues = frl_output(job->call, FRL_ATTENTION_VALUES);
    for (int64_t head = 0; head < job->is.heads; head++) {
        const float *weights = job->weights + head * job->time;
        int64_t key = head * job->key_size, value = head * job->value_size;
        for (int64_t k = 0; k < job->count; k++) {
            int64_t at = job->rows[k] * job->value_width + value;
            job->changes[k] = frl_row_dot(job->dcontext + value, job->values + at, job->value_size);
            frl_row_add(dvalues + at, weights[k], job->dcontext + value, job->value_size);
        }
        frl_row_softmax_back(job->changes, job->changes, weights, job->count);
        for (int64_t k = 0; k < job->count; k++) {
            int64_t at = job->rows[k] * job->key_width + key;
            frl_row_add(dkeys + at, job->changes[k], job->query + key, job->key_size);
            frl_row_add(dquery + key, job->changes[k], job->keys + at, job->key_size);
        }
    }
    frl_row_scale(dquery, 1 / sqrtf((float)job->key_size), job->key_width);
}

static void activate_back(const task *job, float *dsums, const float *dy, const float *sums) {
    const frl_activation activation = job->is.activation;
    for (int64_t i = 0; i < job->units; i += LANES) {
        int64_t count = job->units - i;
        vector x = vector_load(sums + i, count),
               total = vector_load(dy + i, count) + vector_load(job->dstate + i, count);
        vector saved = activation < FRL_GELU ? vector_activate(activation, x) : x;
        vector_store(dsums + i, vector_activate_gradient(activation, total, saved), count);
    }
}

static void go_back(const void *opaque, int64_t example, int worker) {
    const task job = start(opaque, example, worker);
    const frl_call *call = job.call;
    const float *sums = frl_input(call, FRL_ATTENDING_SUMS),
                *dy = frl_input(call, FRL_ATTENDING_GRADIENT);
    frl_copy_or_clear(job.dstate, NULL, job.units);
    for (int64_t k = job.count - 1; k >= 0; k--) {
        const int64_t row = job.rows[k];
        float *dsums = frl_output(call, 0) + row * job.units;
        activate_back(&job, dsums, dy + row * job.units, sums + row * job.units);
        if (k == 0) break;
        float *state = frl_output(call, FRL_ATTENDING_PREVIOUS) + row * job.units;
        float *dquery = frl_output(call, FRL_ATTENDING_QUERY_GRADIENT) + row * job.key_width;
        activate(&job, state, sums + job.rows[k - 1] * job.units);
        look(&job, state);
        frl_copy_or_clear(frl_output(call, FRL_ATTENDING_CONTEXT) + row * job.value_width,
                          job.context, job.value_width);
        multiply_back(job.dcontext, dsums, job.mix, job.value_width, job.units);
        look_back(&job, dquery);
        if (job.query_weights) {
            multiply_back(job.dstate, dquery, job.query_weights, job.units, job.key_width);
        } else {
            frl_copy_or_clear(job.dstate, dquery, job.units);
        }
    }
}

static void run(const frl_call *call) {
    frl_parallel(call->pool, call->inputs[0]->shape.sizes[0],
                 call->kernel->op == &frl_op_attending ? go_forward : go_back, call);
}

const frl_kernel FRL_KERNELS(attending)[] = {
    {&frl_op_attending, run, scratch_bytes}, {&frl_op_attending_gradient, run, scratch_bytes}, {0}};
