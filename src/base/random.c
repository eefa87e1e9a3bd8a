#include "base/random.h"

uint64_t frl_random_key(int64_t seed, const char *name) {
    uint64_t key = frl_random_bits(0, (uint64_t)seed);
    for (; *name; name++) key = frl_random_bits(key, (unsigned char)*name);
    return key;
}

void frl_shuffle(int64_t *items, int64_t count, uint64_t key) {
    for (int64_t i = count - 1; i > 0; i--) {
        uint64_t other = frl_random_bits(key, (uint64_t)i) % (uint64_t)(i + 1);
        int64_t item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}
