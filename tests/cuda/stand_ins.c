#include "cuda/stand_ins.h"

#include "cuda/kernels.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

vendor_state vendor;

const frl_cuda_kernel frl_cuda_float_kernels[] = {{&vendor, 0, 1}, {&vendor, sizeof(int64_t), 32}};
const frl_cuda_kernel frl_cuda_double_kernels[] = {{&vendor, 0, 1}};

// The handles of cuBLAS and cuDNN.
static cudaStream_t blas_stream, dnn_stream;
static bool has_blas_workspace;

static cudaError_t make(void *out) {
    assert_false(vendor.is_capturing);
    void *made = malloc(1);
    memcpy(out, &made, sizeof made);
    vendor.held++;
    return cudaSuccess;
}

static cudaError_t destroy(void *made) {
    assert_false(vendor.is_capturing);
    free(made);
    vendor.held--;
    return cudaSuccess;
}

static cudaError_t use(cudaStream_t stream) {
    assert_non_null(stream); // The default one cannot be captured.
    vendor.latest_stream = stream;
    return cudaSuccess;
}

// Each takes the parameters of its prototype, whether or not it has a use for them.
#pragma GCC diagnostic ignored "-Wunused-parameter"

const char *cudaGetErrorString(cudaError_t error) {
    return "it went wrong";
}
cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}
cudaError_t cudaDriverGetVersion(int *version) {
    *version = vendor.driver_version;
    return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int *count) {
    *count = vendor.devices;
    return vendor.count_error;
}
cudaError_t cudaGetDevice(int *device) {
    *device = vendor.current_device;
    return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
    if (device >= vendor.devices) return cudaErrorInvalidDevice;
    vendor.current_device = device;
    return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){.name = "a stand-in"};
    return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    return vendor.code_error;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return make(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return destroy(stream);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    assert_false(vendor.is_capturing);
    return use(stream);
}
cudaError_t cudaMalloc(void **block, size_t size) {
    return vendor.malloc_error ? vendor.malloc_error : make(block);
}
cudaError_t cudaMallocHost(void **block, size_t size) {
    return make(block);
}
cudaError_t cudaFree(void *block) {
    return destroy(block);
}
cudaError_t cudaFreeHost(void *block) {
    return destroy(block);
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return use(stream);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters,
                             size_t shared, cudaStream_t stream) {
    vendor.threads = grid.x * grid.y * grid.z * block.x * block.y * block.z;
    return vendor.launch_error ? vendor.launch_error : use(stream);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    vendor.is_capturing = true;
    return use(stream);
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    vendor.is_capturing = false;
    return make(graph);
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph,
                                 unsigned long long flags) {
    return make(made);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return destroy(graph);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    return use(stream);
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    return destroy(graph);
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return "it went wrong";
}
cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    return (cublasStatus_t)make(handle);
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    return (cublasStatus_t)destroy(handle);
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    blas_stream = stream;
    has_blas_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size) {
    has_blas_workspace = workspace && size;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    vendor.math = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t transa,
                                            cublasOperation_t transb, int64_t m, int64_t n,
                                            int64_t k, const float *alpha, const float *A,
                                            int64_t lda, long long strideA, const float *B,
                                            int64_t ldb, long long strideB, const float *beta,
                                            float *C, int64_t ldc, long long strideC,
                                            int64_t batchCount) {
    assert_true(*alpha == 1 && *beta == 0 && has_blas_workspace);
    vendor.product = (frl_blas_product){{(void *)A, lda, strideA, transa == CUBLAS_OP_T},
                                        {(void *)B, ldb, strideB, transb == CUBLAS_OP_T},
                                        {C, ldc, strideC},
                                        m,
                                        n,
                                        k,
                                        batchCount};
    return (cublasStatus_t)use(blas_stream);
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t transa,
                                            cublasOperation_t transb, int64_t m, int64_t n,
                                            int64_t k, const double *alpha, const double *A,
                                            int64_t lda, long long strideA, const double *B,
                                            int64_t ldb, long long strideB, const double *beta,
                                            double *C, int64_t ldc, long long strideC,
                                            int64_t batchCount) {
    cublasStatus_t status = cublasSgemmStridedBatched_64(
        handle, transa, transb, m, n, k, &(float){(float)*alpha}, (const void *)A, lda, strideA,
        (const void *)B, ldb, strideB, &(float){(float)*beta}, (void *)C, ldc, strideC, batchCount);
    vendor.product.is_wide = true;
    return status;
}

cublasStatus_t cublasSgemm_64(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                              const float *alpha, const float *A, int64_t lda, const float *B,
                              int64_t ldb, const float *beta, float *C, int64_t ldc) {
    return cublasSgemmStridedBatched_64(handle, transa, transb, m, n, k, alpha, A, lda, 0, B, ldb,
                                        0, beta, C, ldc, 0, 1);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    return (cudnnStatus_t)make(handle);
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    return (cudnnStatus_t)destroy(handle);
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    dnn_stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

// The tensor must be what cuDNN itself means by channels last.
static void read_tensor(int sizes[5], cudnnTensorDescriptor_t tensor) {
    cudnnDataType_t type = CUDNN_DATA_DOUBLE;
    cudnnTensorDescriptor_t packed = NULL;
    int strides[5] = {0}, packed_strides[5] = {0};
    assert_int_equal(cudnnGetTensorNdDescriptor(tensor, 5, &type, &vendor.rank, sizes, strides), 0);
    assert_int_equal(type, CUDNN_DATA_FLOAT);
    assert_int_equal(cudnnCreateTensorDescriptor(&packed), 0);
    assert_int_equal(
        cudnnSetTensorNdDescriptorEx(packed, CUDNN_TENSOR_NHWC, type, vendor.rank, sizes), 0);
    assert_int_equal(
        cudnnGetTensorNdDescriptor(packed, 5, &type, &vendor.rank, sizes, packed_strides), 0);
    assert_memory_equal(strides, packed_strides, sizeof strides);
    assert_int_equal(cudnnDestroyTensorDescriptor(packed), 0);
}

// y must have the sizes that cuDNN works out from the rest.
static void read_form(frl_convolution_pass pass, cudnnTensorDescriptor_t x,
                      cudnnFilterDescriptor_t filters, cudnnConvolutionDescriptor_t window,
                      cudnnTensorDescriptor_t y) {
    int input[5] = {0}, output[5] = {0}, wanted[5] = {0}, size[5] = {0}, axes = 0;
    cudnnDataType_t type = CUDNN_DATA_DOUBLE;
    cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
    cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
    read_tensor(input, x);
    read_tensor(output, y);
    assert_int_equal(cudnnGetConvolutionNdForwardOutputDim(window, x, filters, vendor.rank, wanted),
                     0);
    assert_memory_equal(output, wanted, sizeof output);
    assert_int_equal(cudnnGetFilterNdDescriptor(filters, 5, &type, &format, &vendor.rank, size), 0);
    frl_convolution_form *form = &vendor.convolution.form;
    *form = (frl_convolution_form){(int32_t)pass, false, input[0], 0,   input[1], output[1],
                                   {1},           {1},   {1},      {1}, {1}};
    int first = 5 - vendor.rank;
    assert_int_equal(cudnnGetConvolutionNdDescriptor(window, 3 - first, &axes,
                                                     form->padding + first, form->stride + first,
                                                     form->dilation + first, &mode, &type),
                     0);
    assert_int_equal(cudnnGetConvolutionGroupCount(window, &form->groups), 0);
    assert_int_equal(cudnnGetConvolutionMathType(window, &vendor.convolution_math), 0);
    assert_true(format == CUDNN_TENSOR_NHWC && mode == CUDNN_CROSS_CORRELATION &&
                type == CUDNN_DATA_FLOAT && size[1] * form->groups == form->inputs);
    for (int axis = 0; axis < axes; axis++) {
        form->input[first + axis] = input[2 + axis];
        form->output[first + axis] = output[2 + axis];
        form->size[first + axis] = size[2 + axis];
    }
}

// Each pass offers algorithms 2, 1 and 0, of which the first is a transform in two of the three.
#define OFFER(type, algorithm_type)                                                                \
    for (*count = 0; *count < 3; ++*count) offers[*count] = (type) {                               \
            .algo = (algorithm_type)(2 - *count),                                                  \
            .determinism =                                                                         \
                vendor.varying >> (2 - *count) & 1 ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC \
        }

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t src, cudnnFilterDescriptor_t filter,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dest, int most, int *count,
    cudnnConvolutionFwdAlgoPerf_t *offers) {
    read_form(FRL_FIND_Y, src, filter, conv, dest);
    OFFER(cudnnConvolutionFwdAlgoPerf_t, cudnnConvolutionFwdAlgo_t);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filter, cudnnTensorDescriptor_t diff,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t grad, int most, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *offers) {
    read_form(FRL_FIND_X, grad, filter, conv, diff);
    OFFER(cudnnConvolutionBwdDataAlgoPerf_t, cudnnConvolutionBwdDataAlgo_t);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t src, cudnnTensorDescriptor_t diff,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t grad, int most, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *offers) {
    read_form(FRL_FIND_FILTERS, src, grad, conv, diff);
    OFFER(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnConvolutionBwdFilterAlgo_t);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *size) {
    read_form(FRL_FIND_Y, xDesc, wDesc, conv, yDesc);
    *size = vendor.workspaces[algorithm];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t *size) {
    read_form(FRL_FIND_X, dxDesc, wDesc, conv, dyDesc);
    *size = vendor.workspaces[algorithm];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *size) {
    read_form(FRL_FIND_FILTERS, xDesc, gradDesc, conv, dyDesc);
    *size = vendor.workspaces[algorithm];
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t convolve(const void *x, const void *filters, const void *y, int algorithm,
                              const void *workspace, size_t size, const float *alpha,
                              const float *beta) {
    assert_true(workspace && size >= vendor.workspaces[algorithm] && *alpha == 1 && *beta == 0);
    vendor.convolution =
        (frl_convolution_work){vendor.convolution.form, (void *)x, (void *)filters, (void *)y};
    vendor.algorithm = algorithm;
    return (cudnnStatus_t)use(dnn_stream);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t size, const void *beta, cudnnTensorDescriptor_t yDesc,
                                      void *y) {
    read_form(FRL_FIND_Y, xDesc, wDesc, conv, yDesc);
    return convolve(x, w, y, (int)algorithm, workspace, size, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t conv,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t size, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
    read_form(FRL_FIND_X, dxDesc, wDesc, conv, dyDesc);
    return convolve(dx, w, dy, (int)algorithm, workspace, size, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t conv,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void *workspace, size_t size, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw) {
    read_form(FRL_FIND_FILTERS, xDesc, dwDesc, conv, dyDesc);
    return convolve(x, dw, dy, (int)algorithm, workspace, size, alpha, beta);
}
