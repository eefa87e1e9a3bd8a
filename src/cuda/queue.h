// The CUDA module's state. All work is on one stream, so cuBLAS and cuDNN each need one workspace,
// and give the same bits from run to run.
#ifndef FRL_CUDA_QUEUE_H
#define FRL_CUDA_QUEUE_H

#include "base/driver.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#if CUDART_VERSION < 12000 || CUDNN_MAJOR != 9
#error "The CUDA module needs CUDA 12 or later, and cuDNN 9."
#endif

enum {
    FRL_CUBLAS_WORKSPACE_BYTES = 32 << 20, // What its manual advises for the largest GPUs.
    FRL_CUDNN_WORKSPACE_BYTES = 256 << 20, // An algorithm that needs more is passed over.
    FRL_MOST_CHOICES = 512,
};

typedef struct {
    frl_convolution_form form;
    int algorithm; // Of the form's pass, or -1 if there is none.
} frl_cudnn_choice;

struct frl_queue {
    frl_driver_options options;
    int callers_device; // Which `leave` goes back to.
    cudaStream_t stream, copy_stream;
    char failure[FRL_MESSAGE_SIZE];
    bool is_recording;

    cublasHandle_t cublas;
    void *cublas_workspace;

    cudnnHandle_t cudnn; // NULL until the first convolution.
    void *cudnn_workspace;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t window;
    frl_cudnn_choice choices[FRL_MOST_CHOICES]; // The latest.
    int64_t choice_count;
};

// Notes the first failure, if there is a `reason`. Returns whether all is still well.
bool frl_cuda_note(frl_queue *queue, const char *call, const char *reason);

static inline bool frl_cuda_is_well(const frl_queue *queue) {
    return !queue->failure[0];
}

static inline bool frl_cuda_check(frl_queue *queue, const char *call, cudaError_t error) {
    return frl_cuda_note(queue, call, error == cudaSuccess ? NULL : cudaGetErrorString(error));
}

// Calls a function of the runtime, unless something has failed, and checks what it returns.
#define FRL_CUDA(queue, function, ...)                                                             \
    (frl_cuda_is_well(queue) && frl_cuda_check(queue, #function, function(__VA_ARGS__)))

bool frl_cublas_open(frl_queue *queue);
void frl_cublas_close(frl_queue *queue);
void frl_cublas_multiply(frl_queue *queue, const frl_blas_product *product);

void frl_cudnn_close(frl_queue *queue);
bool frl_cudnn_convolves(frl_queue *queue, const frl_convolution_form *form);
void frl_cudnn_convolve(frl_queue *queue, const frl_convolution_work *work);

#endif
