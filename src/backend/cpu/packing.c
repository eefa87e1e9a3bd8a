#include "backend/cpu/packing.h"

#include "base/sort.h"

#include <string.h>

void frl_packing_take_scratch(frl_packing *packing, frl_scratch *scratch) {
    packing->lengths = frl_scratch_take(scratch, packing->batch, sizeof(int64_t));
    packing->examples = frl_scratch_take(scratch, packing->batch, sizeof(int64_t));
    packing->starts = frl_scratch_take(scratch, packing->time + 1, sizeof(int64_t));
    packing->sources = frl_scratch_take(scratch, packing->batch * packing->time, sizeof(int64_t));
}

static bool is_real(const frl_packing *packing, int64_t source) {
    return !packing->mask || packing->mask[source] != 0;
}

static bool is_longer(const void *user, int64_t a, int64_t b) {
    const int64_t *lengths = user;
    return lengths[a] != lengths[b] ? lengths[a] > lengths[b] : a < b;
}

void frl_packing_fill(frl_packing *packing) {
    const int64_t batch = packing->batch, time = packing->time;
    for (int64_t example = 0; example < batch; example++) {
        int64_t length = 0;
        for (int64_t t = 0; t < time; t++) length += is_real(packing, example * time + t);
        packing->lengths[example] = length;
        packing->examples[example] = example;
    }
    if (packing->mask) frl_sort(packing->examples, batch, is_longer, packing->lengths);
    packing->steps = packing->lengths[packing->examples[0]];
    packing->starts[0] = 0;
    for (int64_t step = 0, running = batch; step < packing->steps; step++) {
        while (packing->lengths[packing->examples[running - 1]] <= step) running--;
        packing->starts[step + 1] = packing->starts[step] + running;
    }
    packing->rows = packing->starts[packing->steps];
    for (int64_t rank = 0; rank < batch; rank++) {
        for (int64_t k = 0, step = 0; k < time; k++) {
            int64_t source =
                packing->examples[rank] * time + (packing->reversed ? time - 1 - k : k);
            if (is_real(packing, source)) packing->sources[packing->starts[step++] + rank] = source;
        }
    }
}

bool frl_packing_follows_gap(const frl_packing *packing, int64_t row) {
    int64_t source = packing->sources[row], first = packing->reversed ? packing->time - 1 : 0;
    return source % packing->time != first &&
           !is_real(packing, source + (packing->reversed ? 1 : -1));
}

bool frl_packing_ends_in_gap(const frl_packing *packing, int64_t example) {
    return !is_real(packing, example * packing->time + (packing->reversed ? 0 : packing->time - 1));
}

void frl_packing_clear_gaps(const frl_packing *packing, int64_t example, float *values,
                            int64_t width) {
    for (int64_t source = example * packing->time; source < (example + 1) * packing->time; source++)
        if (!is_real(packing, source))
            memset(values + source * width, 0, (size_t)width * sizeof *values);
}
