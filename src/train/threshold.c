#include "train/threshold.h"

#include <math.h>

// The count goes from twice the window back to the window, so that it stays exact. It may have come
// from a file.
static int64_t count_stored(const frl_tensor *stored, int64_t window) {
    double count = frl_get(stored, 0);
    return count >= 0 && count < 2 * (double)window ? (int64_t)count : 0;
}

static bool is_real(const frl_plan *plan, const frl_objective *objective, int64_t score) {
    return !objective->counted || frl_get(frl_plan_tensor(plan, objective->counted), score) != 0;
}

// Ranks each write their own scores, over zeros, and then add up their stores.
static void note(const frl_plan *plan, const frl_objective *objective, frl_group *group) {
    const frl_tensor *scores = frl_plan_tensor(plan, objective->threshold.scores);
    const frl_tensor *store = frl_plan_tensor(plan, objective->threshold.store);
    const frl_tensor *stored = frl_plan_tensor(plan, objective->threshold.stored);
    const int64_t window = frl_tensor_count(store), start = count_stored(stored, window);
    const int64_t count = group && group->stands_in ? 0 : frl_tensor_count(scores);
    int64_t own = 0;
    for (int64_t i = 0; i < count; i++) own += is_real(plan, objective, i);
    int64_t place = start, end = start + own;
    if (group) {
        const double *counts = frl_group_collect(group, (double)own);
        for (int rank = 0; rank < group->size; rank++) {
            if (rank < group->rank) place += (int64_t)counts[rank];
            if (rank != group->rank) end += (int64_t)counts[rank];
        }
        if (group->rank > 0) frl_clear(store, 0, window);
        for (int64_t i = frl_max(start, end - window); i < end; i++) frl_set(store, i % window, 0);
    }
    for (int64_t i = 0; i < count; i++)
        if (is_real(plan, objective, i) && place++ >= end - window)
            frl_set(store, (place - 1) % window, frl_get(scores, i));
    frl_group_sum(group, store->data, window, store->dtype);
    frl_set(stored, 0, (double)(end < 2 * window ? end : window + end % window));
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

void frl_thresholds_note(const frl_network *network, frl_group *group) {
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.threshold.scores)
            note(&network->plan, &network->terminals[i].objective, group);
}

void frl_thresholds_move(const frl_network *network) {
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.threshold.scores)
            move(&network->plan, &network->terminals[i].objective.threshold);
}
