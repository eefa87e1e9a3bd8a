#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/matrices.h"
#include "backend/cpu/kernels/one_row.h"
#include "backend/cpu/kernels/panels.h"
#include "op/math.h"

// `updater` is the place for one, if the op needs it.
static frl_matrices describe(const frl_call *call, const frl_updater *updater) {
    bool updates = call->kernel->op == &frl_op_product_update;
    const frl_tensor *const *operands = call->inputs + (updates ? FRL_UPDATE_GRADIENT : 0);
    const frl_tensor *result = updates ? call->inputs[FRL_UPDATE_WEIGHTS] : call->outputs[0];
    return (frl_matrices){.form = updates ? FRL_PRODUCT_TRANSPOSED_A
                                          : *(const frl_product_form *)call->attributes,
                          .rows = frl_tensor_rows(result),
                          .columns = frl_tensor_channels(result),
                          .depth = frl_tensor_count(operands[0]) / frl_tensor_rows(result),
                          .a = operands[0]->data,
                          .b = operands[1]->data,
                          .c = result->data,
                          .a_stride = frl_tensor_channels(operands[0]),
                          .b_stride = frl_tensor_channels(operands[1]),
                          .c_stride = frl_tensor_channels(result),
                          .tail = frl_tail_of(call),
                          .updater = updates ? updater : NULL,
                          .packed_b = call->packed};
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_updater unread = {0};
    frl_matrices matrices = describe(call, &unread);
    return frl_matrices_bytes(&matrices) * call->threads;
}

static bool is_one_row(const frl_call *call, const frl_matrices *matrices) {
    return matrices->rows == 1 && matrices->form == FRL_PRODUCT && call->stored & FRL_OPERAND(1);
}

static void run(const frl_call *call) {
    frl_updater updater = {0};
    frl_matrices matrices = describe(call, &updater);
    if (matrices.updater) updater = frl_updater_of(call);
    if (is_one_row(call, &matrices)) {
        frl_multiply_one_row(&matrices, call->pool, call->threads);
    } else {
        frl_multiply_matrices(&matrices, call->pool, call->threads, call->scratch);
    }
}

static int64_t packed_bytes(const frl_call *call) {
    frl_matrices matrices = describe(call, NULL);
    if (is_one_row(call, &matrices)) return 0;
    return frl_panels_size(matrices.depth, matrices.columns) * (int64_t)sizeof(real);
}

static void pack(const frl_call *call, void *to) {
    frl_matrices matrices = describe(call, NULL);
    frl_matrices_pack(&matrices, to);
}

// The first of a batch of products.
static frl_matrices describe_batched(const frl_call *call) {
    frl_matrices matrices = describe(call, NULL);
    const ferrule_shape *y = &call->outputs[0]->shape;
    matrices.rows = y->sizes[y->rank - 2];
    return matrices;
}

static int64_t batched_bytes(const frl_call *call) {
    frl_matrices matrices = describe_batched(call);
    return frl_matrices_bytes(&matrices) * call->threads;
}

typedef struct {
    const frl_call *call;
    frl_matrices first;
    int64_t count, at_once;
} batch;

static void multiply_some(const void *opaque, int64_t task, int worker) {
    const batch *job = opaque;
    frl_scratch own = frl_scratch_of(job->call->scratch, frl_matrices_bytes(&job->first), worker);
    for (int64_t i = task * job->at_once; i < frl_min((task + 1) * job->at_once, job->count); i++) {
        frl_matrices one = job->first;
        one.a += i * one.rows * one.depth;
        one.b += i * one.depth * one.columns;
        one.c += i * one.rows * one.columns;
        frl_multiply_matrices(&one, NULL, 1, own.base);
    }
}

static void run_batched(const frl_call *call) {
    batch job = {call, describe_batched(call)};
    job.count = frl_tensor_rows(call->outputs[0]) / job.first.rows;
    job.at_once = frl_divide_up(FRL_GRAIN, job.first.rows * (job.first.depth + job.first.columns));
    frl_parallel(call->pool, frl_divide_up(job.count, job.at_once), multiply_some, &job);
}

const frl_kernel FRL_KERNELS(matmul)[] = {
    {&frl_op_batched_matmul, run_batched, batched_bytes},
    {&frl_op_matmul, run, scratch_bytes, pack, packed_bytes, 1},
    {&frl_op_product_update, run, scratch_bytes},
    {0}};
