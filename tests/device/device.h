// The test device: a module like CUDA's, which runs the same bodies on the host and is as strict as
// a GPU can be. Its addresses fault if the host touches them, its fresh memory holds NaN, and its
// queue does nothing until someone waits, so that a missing wait gives a wrong result every time.
#ifndef TESTS_DEVICE_DEVICE_H
#define TESTS_DEVICE_DEVICE_H

#include "base/driver.h"

// What the module exports as `ferrule_test_meter`, for tests to read and set. It is of all queues.
typedef struct {
    int64_t sent_bytes, fetched_bytes;
    int64_t overlapped_bytes; // Sent while the queue had work.
    int64_t queued, recordings, replays, allocations;
    int64_t held_bytes, held_recordings;
    int64_t most_bytes; // Unless it is 0, no more may be held.
    int64_t fails_in;   // Unless it is 0, the device fails at that many more waits.
} test_meter;

typedef struct {
    size_t size_bytes, addresses;
    void (*run)(const void *arguments);
} test_body;

// By frl_body.
extern const test_body test_float_bodies[], test_double_bodies[];

// On the host's memory.
void test_multiply(const frl_blas_product *product);
void test_convolve(const frl_convolution_work *work);

#endif
