// Counter-based random numbers: a draw is a pure function of a key and a position, so neither the
// order of work nor the thread count can change it. Saved runs resume by these very functions.
#ifndef FRL_BASE_RANDOM_H
#define FRL_BASE_RANDOM_H

#include "base/common.h"

#include <math.h>

// Draw `position` of stream `key` (SplitMix64). The result also serves as the key of a substream.
FRL_PORTABLE uint64_t frl_random_bits(uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

// The multipliers of frl_random_narrow, which vector kernels repeat lane by lane.
#define FRL_RANDOM_FIRST_MULTIPLIER 0x85EBCA6BU
#define FRL_RANDOM_SECOND_MULTIPLIER 0xC2B2AE35U

// A draw in 32-bit arithmetic, which vector units have: a MurmurHash3 finaliser per key half.
FRL_PORTABLE uint32_t frl_random_narrow(uint64_t key, uint32_t position) {
    uint32_t bits = position;
    for (int half = 0; half < 2; half++) {
        bits += (uint32_t)(key >> 32 * half);
        bits = (bits ^ bits >> 16) * FRL_RANDOM_FIRST_MULTIPLIER;
        bits = (bits ^ bits >> 13) * FRL_RANDOM_SECOND_MULTIPLIER;
    }
    return bits;
}

// The key of the stream that `name` has under `seed`.
uint64_t frl_random_key(int64_t seed, const char *name);

// Uniform on the open interval (0, 1).
FRL_PORTABLE double frl_random_uniform(uint64_t key, uint64_t position) {
    return ((double)(frl_random_bits(key, position) >> 12) + 0.5) * 0x1p-52;
}

FRL_PORTABLE double frl_random_normal(uint64_t key, uint64_t position) {
    double radius = sqrt(-2 * log(frl_random_uniform(key, 2 * position)));
    return radius * cos(2 * M_PI * frl_random_uniform(key, 2 * position + 1));
}

void frl_shuffle(int64_t *items, int64_t count, uint64_t key);

#endif
