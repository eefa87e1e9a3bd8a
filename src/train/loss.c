#include "train/loss.h"

#include <math.h>

static double count_real(const frl_tensor *mask) {
    int64_t real = 0;
    for (int64_t i = 0, count = frl_tensor_count(mask); i < count; i++)
        real += frl_get(mask, i) != 0;
    return (double)real;
}

bool frl_loss_sum_add(frl_loss_sum *sum, const frl_network *network, double examples) {
    bool counts = network->inner_loss;
    for (int64_t i = network->input_count, masked = 0; i < network->terminal_count; i++) {
        const frl_objective *objective = &network->terminals[i].objective;
        if (!objective->mean) continue;
        double mean = frl_get(frl_plan_tensor(&network->plan, objective->mean), 0);
        double real = objective->counted
                          ? count_real(frl_plan_tensor(&network->plan, objective->counted))
                          : 1;
        counts |= real > 0;
        if (objective->sums_positions) { // So a piece has only its part of each example's loss.
            int64_t batch = frl_shape_of(&network->graph, objective->losses).sizes[0];
            sum->plain += mean * (double)batch;
        } else if (objective->counted && masked < FRL_MOST_MASKED_LOSSES) {
            sum->sums[masked] += mean * real;
            sum->counts[masked++] += real;
        } else {
            sum->plain += mean * examples;
        }
    }
    const frl_value others[] = {network->inner_loss, network->penalty};
    for (size_t i = 0; i < FRL_COUNT(others) && counts; i++)
        if (others[i])
            sum->plain += frl_get(frl_plan_tensor(&network->plan, others[i]), 0) * examples;
    return counts;
}

double frl_batch_weight(const frl_network *network, int64_t examples) {
    const frl_objective *only = NULL;
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        const frl_objective *objective = &network->terminals[i].objective;
        if (objective->mean && (only || network->inner_loss)) return (double)examples;
        if (objective->mean) only = objective;
    }
    return only && only->counted && !only->sums_positions
               ? count_real(frl_plan_tensor(&network->plan, only->counted))
               : (double)examples;
}

void frl_loss_sum_join(frl_loss_sum *sum, const frl_loss_sum *more) {
    sum->plain += more->plain;
    for (int i = 0; i < FRL_MOST_MASKED_LOSSES; i++) {
        sum->sums[i] += more->sums[i];
        sum->counts[i] += more->counts[i];
    }
}

double frl_loss_sum_mean(const frl_loss_sum *sum, const frl_network *network, int64_t examples) {
    double mean = sum->plain / (double)examples;
    bool counts = mean != 0 || network->inner_loss;
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        counts |= network->terminals[i].objective.mean && !network->terminals[i].objective.counted;
    for (int i = 0; i < FRL_MOST_MASKED_LOSSES; i++) {
        if (sum->counts[i] > 0) mean += sum->sums[i] / sum->counts[i];
        counts |= sum->counts[i] > 0;
    }
    return counts ? mean : NAN;
}
