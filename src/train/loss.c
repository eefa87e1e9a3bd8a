#include "train/loss.h"

#include <math.h>

static double count_real(const frl_tensor *mask) {
    int64_t real = 0;
    for (int64_t i = 0, count = frl_tensor_count(mask); i < count; i++)
        real += frl_get(mask, i) != 0;
    return (double)real;
}

const frl_objective *frl_loss_objective(const frl_network *network, int64_t part) {
    int64_t terminal = network->input_count + part;
    return terminal < network->terminal_count ? &network->terminals[terminal].objective
                                              : &network->inner;
}

frl_loss_part frl_loss_part_of(const frl_network *network, int64_t part) {
    const frl_objective *objective = frl_loss_objective(network, part);
    if (!objective->mean) return (frl_loss_part){0};
    ferrule_shape losses = frl_shape_of(&network->graph, objective->losses);
    double real = objective->counted
                      ? count_real(frl_plan_tensor(&network->plan, objective->counted))
                      : (double)frl_shape_count(&losses);
    return (frl_loss_part){frl_get(frl_plan_tensor(&network->plan, objective->mean), 0),
                           objective->sums_positions ? (double)losses.sizes[0] : real, real};
}

static frl_loss_part find_part(const frl_network *network, const frl_loss_part *merged,
                               int64_t part) {
    return merged ? merged[part] : frl_loss_part_of(network, part);
}

bool frl_loss_sum_add(frl_loss_sum *sum, const frl_network *network, const frl_loss_part *merged,
                      double examples) {
    const int64_t inner = frl_loss_part_count(network) - 1;
    bool counts = network->inner_loss;
    for (int64_t i = 0, masked = 0; i < inner; i++) {
        const frl_objective *objective = frl_loss_objective(network, i);
        if (!objective->mean) continue;
        frl_loss_part part = find_part(network, merged, i);
        counts |= !objective->counted || part.real > 0;
        if (objective->sums_positions) { // So a piece has only its part of each example's loss.
            sum->plain += part.mean * part.count;
        } else if (objective->counted && masked < FRL_MOST_MASKED_LOSSES) {
            sum->sums[masked] += part.mean * part.real;
            sum->counts[masked++] += part.real;
        } else {
            sum->plain += part.mean * examples;
        }
    }
    if (network->inner_loss) sum->plain += find_part(network, merged, inner).mean * examples;
    if (network->penalty && counts)
        sum->plain += frl_get(frl_plan_tensor(&network->plan, network->penalty), 0) * examples;
    return counts;
}

double frl_batch_weight(const frl_network *network, const frl_loss_part *merged, int64_t examples) {
    int64_t only = -1;
    for (int64_t i = 0; i < frl_loss_part_count(network) && !network->inner_loss; i++) {
        if (!frl_loss_objective(network, i)->mean) continue;
        if (only >= 0) return (double)examples;
        only = i;
    }
    const frl_objective *objective = only < 0 ? NULL : frl_loss_objective(network, only);
    return objective && objective->counted && !objective->sums_positions
               ? find_part(network, merged, only).real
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
