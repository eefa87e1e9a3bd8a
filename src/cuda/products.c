// All the calls to cuBLAS.
#include "cuda/queue.h"

static bool check(frl_queue *queue, const char *call, cublasStatus_t status) {
    return frl_cuda_note(queue, call,
                         status == CUBLAS_STATUS_SUCCESS ? NULL : cublasGetStatusString(status));
}

#define CUBLAS(queue, function, ...)                                                               \
    (frl_cuda_is_well(queue) && check(queue, #function, function(__VA_ARGS__)))

// Setting the stream resets the workspace, so that comes second. Without one of ours, cuBLAS would
// allocate within each graph.
bool frl_cublas_open(frl_queue *queue) {
    return CUBLAS(queue, cublasCreate, &queue->cublas) &&
           CUBLAS(queue, cublasSetStream, queue->cublas, queue->stream) &&
           FRL_CUDA(queue, cudaMalloc, &queue->cublas_workspace, FRL_CUBLAS_WORKSPACE_BYTES) &&
           CUBLAS(queue, cublasSetWorkspace, queue->cublas, queue->cublas_workspace,
                  FRL_CUBLAS_WORKSPACE_BYTES) &&
           CUBLAS(queue, cublasSetMathMode, queue->cublas,
                  queue->options.tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
}

void frl_cublas_close(frl_queue *queue) {
    if (queue->cublas) (void)cublasDestroy(queue->cublas);
    if (queue->cublas_workspace) (void)cudaFree(queue->cublas_workspace);
}

static cublasOperation_t operation_on(const frl_blas_matrix *matrix) {
    return matrix->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

// With a beta of 0, c need not hold numbers. A graph keeps the values of alpha and beta, not their
// addresses.
void frl_cublas_multiply(frl_queue *queue, const frl_blas_product *product) {
    const frl_blas_matrix *a = &product->a, *b = &product->b, *c = &product->c;
    if (product->is_wide) {
        (void)CUBLAS(queue, cublasDgemmStridedBatched_64, queue->cublas, operation_on(a),
                     operation_on(b), product->m, product->n, product->k, &(double){1}, a->values,
                     a->leading, a->spacing, b->values, b->leading, b->spacing, &(double){0},
                     c->values, c->leading, c->spacing, product->batch);
    } else if (product->batch > 1) {
        (void)CUBLAS(queue, cublasSgemmStridedBatched_64, queue->cublas, operation_on(a),
                     operation_on(b), product->m, product->n, product->k, &(float){1}, a->values,
                     a->leading, a->spacing, b->values, b->leading, b->spacing, &(float){0},
                     c->values, c->leading, c->spacing, product->batch);
    } else {
        (void)CUBLAS(queue, cublasSgemm_64, queue->cublas, operation_on(a), operation_on(b),
                     product->m, product->n, product->k, &(float){1}, a->values, a->leading,
                     b->values, b->leading, &(float){0}, c->values, c->leading);
    }
}
