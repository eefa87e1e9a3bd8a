#include "train/threshold.h"

#include <math.h>

// The count goes from twice the window back to the window, so that it stays exact. It may have come
// from a file.
static int64_t count_stored(const frl_tensor *stored, int64_t window) {
    double count = frl_get(stored, 0);
    return count >= 0 && count < 2 * (double)window ? (int64_t)count : 0;
}

static void note(const frl_plan *plan, const frl_objective *objective) {
    const frl_tensor *scores = frl_plan_tensor(plan, objective->threshold.scores);
    const frl_tensor *store = frl_plan_tensor(plan, objective->threshold.store);
    const frl_tensor *stored = frl_plan_tensor(plan, objective->threshold.stored);
    int64_t window = frl_tensor_count(store), count = count_stored(stored, window);
    for (int64_t i = 0, end = frl_tensor_count(scores); i < end; i++) {
        if (objective->counted && frl_get(frl_plan_tensor(plan, objective->counted), i) == 0)
            continue;
        frl_set(store, count % window, frl_get(scores, i));
        if (++count == 2 * window) count = window;
    }
    frl_set(stored, 0, (double)count);
}

// The value that would be at `rank` if the first `count` were sorted. Hoare's selection, in place.
static double select_rank(const frl_tensor *values, int64_t count, int64_t rank) {
    for (int64_t first = 0, last = count - 1; first < last;) {
        double pivot = frl_get(values, rank);
        int64_t left = first, right = last;
        while (left <= right) {
            while (frl_get(values, left) < pivot) left++;
            while (frl_get(values, right) > pivot) right--;
            if (left > right) break;
            double held = frl_get(values, left);
            frl_set(values, left++, frl_get(values, right));
            frl_set(values, right--, held);
        }
        if (right < rank) first = left;
        if (rank < left) last = right;
    }
    return frl_get(values, rank);
}

static void move(const frl_plan *plan, const frl_threshold *threshold) {
    const frl_tensor *store = frl_plan_tensor(plan, threshold->store);
    const frl_tensor *stored = frl_plan_tensor(plan, threshold->stored);
    int64_t window = frl_tensor_count(store), count = frl_min(count_stored(stored, window), window);
    if (count == 0) return;
    double place = threshold->share * (double)(count - 1);
    double below = select_rank(store, count, (int64_t)floor(place));
    double above = select_rank(store, count, (int64_t)ceil(place));
    double quantile = below + (place - floor(place)) * (above - below);
    frl_set(frl_plan_tensor(plan, threshold->shift), 0, quantile - threshold->start);
    frl_clear(store, 0, window);
    frl_set(stored, 0, 0);
}

void frl_thresholds_note(const frl_network *network) {
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.threshold.scores)
            note(&network->plan, &network->terminals[i].objective);
}

void frl_thresholds_move(const frl_network *network) {
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.threshold.scores)
            move(&network->plan, &network->terminals[i].objective.threshold);
}
