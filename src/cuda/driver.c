// All the calls to the CUDA runtime.
#include "cuda/kernels.h"
#include "cuda/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool frl_cuda_note(frl_queue *queue, const char *call, const char *reason) {
    if (reason && frl_cuda_is_well(queue))
        snprintf(queue->failure, sizeof queue->failure, "%s: %s%s", call, reason,
                 queue->is_recording ? ", while recording a graph, which replay=false avoids" : "");
    return frl_cuda_is_well(queue);
}

// Says why not, and what to do.
static bool has_device(char text[FRL_MESSAGE_SIZE], int number) {
    int version = 0, count = 0;
    (void)cudaDriverGetVersion(&version); // It stays 0 if there is none.
    cudaError_t error = version ? cudaGetDeviceCount(&count) : cudaSuccess;
    if (!version) {
        snprintf(text, FRL_MESSAGE_SIZE, "there is no CUDA driver; install NVIDIA's");
    } else if (error == cudaErrorInsufficientDriver) {
        snprintf(text, FRL_MESSAGE_SIZE,
                 "the driver is for CUDA %d.%d, but the module needs CUDA %d; upgrade the driver",
                 version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
    } else if (error == cudaErrorNoDevice || (error == cudaSuccess && count == 0)) {
        snprintf(text, FRL_MESSAGE_SIZE,
                 "there is no CUDA device; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    } else if (error != cudaSuccess) {
        snprintf(text, FRL_MESSAGE_SIZE, "CUDA cannot start: %s; check nvidia-smi",
                 cudaGetErrorString(error));
    } else if (number >= count) {
        snprintf(text, FRL_MESSAGE_SIZE, "there is no CUDA device %d; give a number below %d",
                 number, count);
    }
    return error == cudaSuccess && number < count;
}

// The current device is the thread's own, and the program may be using another.
static void enter(frl_queue *queue) {
    if (cudaGetDevice(&queue->callers_device) != cudaSuccess) queue->callers_device = 0;
    frl_cuda_check(queue, "cudaSetDevice", cudaSetDevice(queue->options.number));
}

// If the thread's device cannot be had, the program was not using it.
static void leave(frl_queue *queue) {
    if (queue->callers_device != queue->options.number && cudaSetDevice(queue->callers_device))
        (void)cudaGetLastError();
}

static void close_queue(frl_queue *queue) {
    enter(queue);
    if (queue->stream) (void)cudaStreamSynchronize(queue->stream);
    frl_cudnn_close(queue);
    frl_cublas_close(queue);
    if (queue->stream) (void)cudaStreamDestroy(queue->stream);
    if (queue->copy_stream) (void)cudaStreamDestroy(queue->copy_stream);
    leave(queue);
    free(queue);
}

static frl_queue *open_queue(char text[FRL_MESSAGE_SIZE], const frl_driver_options *options) {
    if (!has_device(text, options->number)) return NULL;
    frl_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        snprintf(text, FRL_MESSAGE_SIZE, "there is no memory to start CUDA; free some");
        return NULL;
    }
    queue->options = *options;
    enter(queue);
    struct cudaDeviceProp device;
    struct cudaFuncAttributes kernel;
    bool is_known = FRL_CUDA(queue, cudaGetDeviceProperties, &device, options->number);
    bool has_code =
        FRL_CUDA(queue, cudaFuncGetAttributes, &kernel, frl_cuda_float_kernels->function);
    // Streams that do not block never wait for the program's own work on the default one.
    bool is_open =
        FRL_CUDA(queue, cudaStreamCreateWithFlags, &queue->stream, cudaStreamNonBlocking) &&
        FRL_CUDA(queue, cudaStreamCreateWithFlags, &queue->copy_stream, cudaStreamNonBlocking) &&
        frl_cublas_open(queue);
    leave(queue);
    if (is_open) {
        snprintf(text, FRL_MESSAGE_SIZE, "%s", device.name);
        return queue;
    }
    snprintf(text, FRL_MESSAGE_SIZE, "CUDA device %d cannot start: %.800s; %s", options->number,
             queue->failure,
             is_known && !has_code ? "build the module with -DCMAKE_CUDA_ARCHITECTURES=native"
                                   : "check with nvidia-smi that it is free");
    close_queue(queue);
    return NULL;
}

static const char *failure(frl_queue *queue) {
    return frl_cuda_is_well(queue) ? NULL : queue->failure;
}

// Both kinds are aligned to 256 bytes or more.
static void *allocate(frl_queue *queue, frl_memory_kind kind, int64_t size_bytes) {
    void *block = NULL;
    if (!frl_cuda_is_well(queue)) return NULL;
    cudaError_t error = kind == FRL_DEVICE_MEMORY ? cudaMalloc(&block, (size_t)size_bytes)
                                                  : cudaMallocHost(&block, (size_t)size_bytes);
    if (error != cudaErrorMemoryAllocation) frl_cuda_check(queue, "cudaMalloc", error);
    if (error == cudaSuccess) return block;
    (void)cudaGetLastError(); // Or a later call would seem to have failed.
    return NULL;
}

static void release(frl_queue *queue, frl_memory_kind kind, void *block) {
    frl_cuda_check(queue, "cudaFree",
                   kind == FRL_DEVICE_MEMORY ? cudaFree(block) : cudaFreeHost(block));
}

static void send_now(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    if (FRL_CUDA(queue, cudaMemcpyAsync, to, from, (size_t)size_bytes, cudaMemcpyHostToDevice,
                 queue->copy_stream))
        (void)FRL_CUDA(queue, cudaStreamSynchronize, queue->copy_stream);
}

static void fetch(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    (void)FRL_CUDA(queue, cudaMemcpyAsync, to, from, (size_t)size_bytes, cudaMemcpyDeviceToHost,
                   queue->stream);
}

static void copy(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    (void)FRL_CUDA(queue, cudaMemcpyAsync, to, from, (size_t)size_bytes, cudaMemcpyDeviceToDevice,
                   queue->stream);
}

// A grid has up to 2^31 - 1 blocks, which is more threads than any device's memory has elements.
static void launch(frl_queue *queue, int body, bool is_wide, const void *arguments) {
    const frl_cuda_kernel *kernel =
        &(is_wide ? frl_cuda_double_kernels : frl_cuda_float_kernels)[body];
    int64_t count = 0;
    memcpy(&count, (const char *)arguments + kernel->count_offset, sizeof count);
    dim3 grid = {(unsigned)frl_divide_up(count * kernel->lanes, FRL_CUDA_BLOCK_THREADS), 1, 1};
    dim3 block = {FRL_CUDA_BLOCK_THREADS, 1, 1};
    void *parameters[] = {(void *)arguments};
    (void)FRL_CUDA(queue, cudaLaunchKernel, kernel->function, grid, block, parameters, 0,
                   queue->stream);
}

// Even after a failure, since memory is about to be released.
static void wait_for_all(frl_queue *queue) {
    frl_cuda_check(queue, "cudaStreamSynchronize", cudaStreamSynchronize(queue->stream));
}

// Other threads of the program stay free to call CUDA meanwhile.
static void begin_recording(frl_queue *queue) {
    queue->is_recording =
        FRL_CUDA(queue, cudaStreamBeginCapture, queue->stream, cudaStreamCaptureModeThreadLocal);
}

static void *end_recording(frl_queue *queue) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t recording = NULL;
    if (!queue->is_recording) return NULL;
    frl_cuda_check(queue, "cudaStreamEndCapture", cudaStreamEndCapture(queue->stream, &graph));
    bool is_made = FRL_CUDA(queue, cudaGraphInstantiate, &recording, graph, 0);
    if (graph) (void)cudaGraphDestroy(graph);
    queue->is_recording = false;
    return is_made ? recording : NULL;
}

static void replay(frl_queue *queue, void *recording) {
    (void)FRL_CUDA(queue, cudaGraphLaunch, recording, queue->stream);
}

static void release_recording(frl_queue *queue, void *recording) {
    frl_cuda_check(queue, "cudaGraphExecDestroy", cudaGraphExecDestroy(recording));
}

const frl_driver ferrule_driver = {
    .version = FRL_VERSION,
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .failure = failure,
    .allocate = allocate,
    .release = release,
    .send = send_now,
    .fetch = fetch,
    .copy = copy,
    .launch = launch,
    .multiply = frl_cublas_multiply,
    .convolve = frl_cudnn_convolve,
    .wait = wait_for_all,
    .convolves = frl_cudnn_convolves,
    .begin_recording = begin_recording,
    .end_recording = end_recording,
    .replay = replay,
    .release_recording = release_recording,
};
