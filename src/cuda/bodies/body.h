// What the bodies are written with, under nvcc and under a C compiler. Either has FRL_BODY_REAL set
// to float or double.
//
// A body does one item of a launch. Items run in any order, so none reads what another writes. In a
// team, each of LANES threads takes every LANES-th element of a row. All of them must reach each
// `team_` call, and none may write before the last of those.
#ifndef FRL_CUDA_BODIES_BODY_H
#define FRL_CUDA_BODIES_BODY_H

#include "backend/device/arguments.h"
#include "base/random.h"

typedef frl_real real;

#ifdef __CUDACC__

#define BODY static inline __device__

enum { LANES = 32 }; // A warp.

// Each lane adds the same pairs, so all get the same bits.
BODY real team_sum(real value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
    return value;
}

BODY real team_largest(real value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value = fmax(value, __shfl_xor_sync(0xFFFFFFFFU, value, distance));
    return value;
}

#else

#include <tgmath.h>

#define BODY static inline

enum { LANES = 3 };

// Whoever runs the bodies on the host defines these.
static real team_sum(real value);
static real team_largest(real value);

#endif

BODY real clip(real x, real lowest, real highest) {
    return x < lowest ? lowest : x > highest ? highest : x;
}

// NaN wins.
BODY real larger(real a, real b) {
    return a > b || a != a ? a : b;
}

// The key of an example's draws, as frl_dropout_key.
BODY uint64_t key_of(uint64_t stream, int64_t seed, int64_t step, int64_t example) {
    uint64_t key = frl_random_bits(frl_random_bits(stream, (uint64_t)seed), (uint64_t)step);
    return frl_random_bits(key, (uint64_t)example);
}

BODY uint64_t dropout_key(const frl_dropout_attributes *dropout, const int64_t *clock,
                          int64_t example) {
    return key_of(dropout->stream, clock[FRL_CLOCK_SEED], clock[FRL_CLOCK_STEP],
                  clock[FRL_CLOCK_FIRST_EXAMPLE] + example);
}

// What dropout makes of x.
BODY real drop(const frl_dropout_attributes *dropout, uint64_t key, int64_t position, real x) {
    bool stays = frl_random_narrow(key, (uint32_t)position) >= (uint32_t)(dropout->rate * 0x1p32);
    return stays ? x / (real)(1 - dropout->rate) : 0;
}

#endif
