// Stand-ins for each function of CUDA, cuBLAS and cuDNN that needs a GPU. They are defined against
// the vendor's own prototypes, note what they are given, and fail the test on a call that the
// vendor's manuals forbid. Descriptors are left to the real cuDNN, which needs no GPU for those.
#ifndef TESTS_CUDA_STAND_INS_H
#define TESTS_CUDA_STAND_INS_H

#include "cuda/queue.h"

typedef struct {
    // What the machine is like.
    int driver_version, devices;
    cudaError_t count_error, code_error, malloc_error, launch_error;
    size_t workspaces[8]; // By algorithm.
    unsigned varying;     // The algorithms that are not deterministic.

    // What has been done.
    int held; // Blocks, streams, handles and graphs.
    int current_device;
    bool is_capturing;
    cudaStream_t latest_stream;
    unsigned threads;
    cublasMath_t math;
    frl_blas_product product;
    frl_convolution_work convolution; // Its form is read back from the descriptors.
    cudnnMathType_t convolution_math;
    int algorithm, rank;
} vendor_state;

extern vendor_state vendor;

#endif
