// All the calls to cuDNN. An algorithm is chosen by cuDNN's heuristics rather than by timing, and
// only among the deterministic ones, so that a seed gives the same bits.
#include "cuda/queue.h"

#include <string.h>

enum { MOST_AXES = 5, MOST_OFFERS = 16 };

static bool check(frl_queue *queue, const char *call, cudnnStatus_t status) {
    return frl_cuda_note(queue, call,
                         status == CUDNN_STATUS_SUCCESS ? NULL : cudnnGetErrorString(status));
}

#define CUDNN(queue, function, ...)                                                                \
    (frl_cuda_is_well(queue) && check(queue, #function, function(__VA_ARGS__)))

// A model with no convolution is spared cuDNN's memory, and the time that it takes to load.
static bool start(frl_queue *queue) {
    if (queue->cudnn) return frl_cuda_is_well(queue);
    return CUDNN(queue, cudnnCreate, &queue->cudnn) &&
           CUDNN(queue, cudnnSetStream, queue->cudnn, queue->stream) &&
           CUDNN(queue, cudnnCreateTensorDescriptor, &queue->x) &&
           CUDNN(queue, cudnnCreateTensorDescriptor, &queue->y) &&
           CUDNN(queue, cudnnCreateFilterDescriptor, &queue->filters) &&
           CUDNN(queue, cudnnCreateConvolutionDescriptor, &queue->window) &&
           FRL_CUDA(queue, cudaMalloc, &queue->cudnn_workspace, FRL_CUDNN_WORKSPACE_BYTES);
}

void frl_cudnn_close(frl_queue *queue) {
    if (queue->cudnn_workspace) (void)cudaFree(queue->cudnn_workspace);
    if (queue->window) (void)cudnnDestroyConvolutionDescriptor(queue->window);
    if (queue->filters) (void)cudnnDestroyFilterDescriptor(queue->filters);
    if (queue->y) (void)cudnnDestroyTensorDescriptor(queue->y);
    if (queue->x) (void)cudnnDestroyTensorDescriptor(queue->x);
    if (queue->cudnn) (void)cudnnDestroy(queue->cudnn);
}

// cuDNN lists the sizes as batch, channels and then positions, however they lie.
static int list_sizes(int sizes[MOST_AXES], int batch, int channels, const int32_t *positions,
                      int axes) {
    sizes[0] = batch;
    sizes[1] = channels;
    for (int axis = 0; axis < axes; axis++) sizes[2 + axis] = positions[axis];
    return 2 + axes;
}

static bool describe_tensor(cudnnTensorDescriptor_t tensor, int batch, int channels,
                            const int32_t *positions, int axes) {
    int sizes[MOST_AXES], strides[MOST_AXES] = {[1] = 1}, stride = channels;
    int rank = list_sizes(sizes, batch, channels, positions, axes);
    for (int axis = rank - 1; axis >= 2; stride *= sizes[axis--]) strides[axis] = stride;
    strides[0] = stride;
    return !cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, rank, sizes, strides);
}

// Most algorithms are for two axes, so a depth of 1 is left out. cuDNN's default allows TF32.
static bool describe(const frl_queue *queue, const frl_convolution_form *form) {
    int first = form->input[0] == 1 && form->size[0] == 1 && form->padding[0] == 0;
    int axes = 3 - first, sizes[MOST_AXES];
    int rank =
        list_sizes(sizes, form->outputs, form->inputs / form->groups, form->size + first, axes);
    return describe_tensor(queue->x, form->batch, form->inputs, form->input + first, axes) &&
           describe_tensor(queue->y, form->batch, form->outputs, form->output + first, axes) &&
           !cudnnSetFilterNdDescriptor(queue->filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, rank,
                                       sizes) &&
           !cudnnSetConvolutionNdDescriptor(queue->window, axes, form->padding + first,
                                            form->stride + first, form->dilation + first,
                                            CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) &&
           !cudnnSetConvolutionGroupCount(queue->window, form->groups) &&
           !cudnnSetConvolutionMathType(queue->window,
                                        queue->options.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
}

// A transform, Winograd's or Fourier's, spreads rounding and NaN among cells.
static bool suits(cudnnStatus_t status, cudnnDeterminism_t determinism, bool transforms,
                  const frl_convolution_form *form) {
    return status == CUDNN_STATUS_SUCCESS && determinism == CUDNN_DETERMINISTIC &&
           !(transforms && form->sums_plainly);
}

// Each of these three takes the first offer, which is the fastest, that suits and fits. The size is
// asked for again, since an offer may be for another kind of arithmetic than ours.
static int choose_for_y(const frl_queue *at, const frl_convolution_form *form) {
    cudnnConvolutionFwdAlgoPerf_t offers[MOST_OFFERS];
    int count = 0;
    if (cudnnGetConvolutionForwardAlgorithm_v7(at->cudnn, at->x, at->filters, at->window, at->y,
                                               MOST_OFFERS, &count, offers))
        return -1;
    for (int i = 0; i < count; i++) {
        cudnnConvolutionFwdAlgo_t algorithm = offers[i].algo;
        size_t size_bytes = 0;
        if (suits(offers[i].status, offers[i].determinism,
                  algorithm >= CUDNN_CONVOLUTION_FWD_ALGO_FFT, form) &&
            !cudnnGetConvolutionForwardWorkspaceSize(at->cudnn, at->x, at->filters, at->window,
                                                     at->y, algorithm, &size_bytes) &&
            size_bytes <= FRL_CUDNN_WORKSPACE_BYTES)
            return (int)algorithm;
    }
    return -1;
}

static int choose_for_x(const frl_queue *at, const frl_convolution_form *form) {
    cudnnConvolutionBwdDataAlgoPerf_t offers[MOST_OFFERS];
    int count = 0;
    if (cudnnGetConvolutionBackwardDataAlgorithm_v7(at->cudnn, at->filters, at->y, at->window,
                                                    at->x, MOST_OFFERS, &count, offers))
        return -1;
    for (int i = 0; i < count; i++) {
        cudnnConvolutionBwdDataAlgo_t algorithm = offers[i].algo;
        size_t size_bytes = 0;
        if (suits(offers[i].status, offers[i].determinism,
                  algorithm >= CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, form) &&
            !cudnnGetConvolutionBackwardDataWorkspaceSize(at->cudnn, at->filters, at->y, at->window,
                                                          at->x, algorithm, &size_bytes) &&
            size_bytes <= FRL_CUDNN_WORKSPACE_BYTES)
            return (int)algorithm;
    }
    return -1;
}

static int choose_for_filters(const frl_queue *at, const frl_convolution_form *form) {
    cudnnConvolutionBwdFilterAlgoPerf_t offers[MOST_OFFERS];
    int count = 0;
    if (cudnnGetConvolutionBackwardFilterAlgorithm_v7(at->cudnn, at->x, at->y, at->window,
                                                      at->filters, MOST_OFFERS, &count, offers))
        return -1;
    for (int i = 0; i < count; i++) {
        cudnnConvolutionBwdFilterAlgo_t algorithm = offers[i].algo;
        size_t size_bytes = 0;
        if (suits(offers[i].status, offers[i].determinism,
                  algorithm >= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, form) &&
            !cudnnGetConvolutionBackwardFilterWorkspaceSize(at->cudnn, at->x, at->y, at->window,
                                                            at->filters, algorithm, &size_bytes) &&
            size_bytes <= FRL_CUDNN_WORKSPACE_BYTES)
            return (int)algorithm;
    }
    return -1;
}

static int algorithm_for(frl_queue *queue, const frl_convolution_form *form) {
    if (!start(queue)) return -1;
    for (int64_t i = 0; i < frl_min(queue->choice_count, FRL_MOST_CHOICES); i++)
        if (memcmp(&queue->choices[i].form, form, sizeof *form) == 0)
            return queue->choices[i].algorithm;
    int algorithm = !describe(queue, form)     ? -1
                    : form->pass == FRL_FIND_Y ? choose_for_y(queue, form)
                    : form->pass == FRL_FIND_X ? choose_for_x(queue, form)
                                               : choose_for_filters(queue, form);
    queue->choices[queue->choice_count++ % FRL_MOST_CHOICES] = (frl_cudnn_choice){*form, algorithm};
    return algorithm;
}

bool frl_cudnn_convolves(frl_queue *queue, const frl_convolution_form *form) {
    return algorithm_for(queue, form) >= 0;
}

// With a beta of 0, the result need not hold numbers.
void frl_cudnn_convolve(frl_queue *queue, const frl_convolution_work *work) {
    const float one = 1, zero = 0;
    int algorithm = algorithm_for(queue, &work->form);
    if (algorithm < 0 || !describe(queue, &work->form)) {
        frl_cuda_note(queue, "cuDNN", "it has no algorithm for a convolution");
    } else if (work->form.pass == FRL_FIND_Y) {
        (void)CUDNN(queue, cudnnConvolutionForward, queue->cudnn, &one, queue->x, work->x,
                    queue->filters, work->filters, queue->window,
                    (cudnnConvolutionFwdAlgo_t)algorithm, queue->cudnn_workspace,
                    FRL_CUDNN_WORKSPACE_BYTES, &zero, queue->y, work->y);
    } else if (work->form.pass == FRL_FIND_X) {
        (void)CUDNN(queue, cudnnConvolutionBackwardData, queue->cudnn, &one, queue->filters,
                    work->filters, queue->y, work->y, queue->window,
                    (cudnnConvolutionBwdDataAlgo_t)algorithm, queue->cudnn_workspace,
                    FRL_CUDNN_WORKSPACE_BYTES, &zero, queue->x, work->x);
    } else {
        (void)CUDNN(queue, cudnnConvolutionBackwardFilter, queue->cudnn, &one, queue->x, work->x,
                    queue->y, work->y, queue->window, (cudnnConvolutionBwdFilterAlgo_t)algorithm,
                    queue->cudnn_workspace, FRL_CUDNN_WORKSPACE_BYTES, &zero, queue->filters,
                    work->filters);
    }
}
