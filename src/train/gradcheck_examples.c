#include "train/gradcheck_examples.h"

#include "base/random.h"

#include <math.h>

// Two axes of positions make an image, unless the first is free.
static bool is_sequence(const frl_port *port) {
    int positions = port->shape.rank - !port->index_limit;
    return positions > 0 && (frl_port_varies(port) || (positions == 1 && port->shape.sizes[0] > 1));
}

bool frl_choose_random_masks(int *mask_ranks, const frl_ports *ports) {
    bool masks_input = false;
    if (ports->refuses_padding) return false;
    for (int64_t i = 0; i < ports->count; i++) {
        mask_ranks[i] = is_sequence(&ports->items[i]) ? 2 : 0;
        masks_input |= i < ports->input_count && mask_ranks[i];
    }
    return masks_input;
}

static double draw_value(const frl_port *port, uint64_t key, uint64_t index) {
    double uniform = frl_random_uniform(key, index);
    if (port->index_limit)
        return floor(uniform * (double)frl_port_index_limit(port, (int64_t)index));
    if (port->kind == FRL_PORT_CLASSES)
        return floor(uniform * (double)frl_shape_channels(&port->shape));
    return port->kind == FRL_PORT_BINARY ? uniform : frl_random_normal(key, index);
}

// Rows take turns to have gaps, padding on the left, and padding on the right. Most steps stay
// real, so that windows still fit; the middle one always does, so that every loss has a part.
static void draw_mask(const frl_tensor *mask, const frl_tensor *values, uint64_t key) {
    int64_t steps = mask->shape.sizes[1], size = frl_tensor_count(values) / frl_tensor_count(mask);
    for (int64_t row = 0; row < mask->shape.sizes[0]; row++) {
        uint64_t own = frl_random_bits(key, (uint64_t)row);
        int64_t padding = 1 + (int64_t)(own % (uint64_t)frl_max(steps / 3, 1));
        for (int64_t step = 0; step < steps; step++) {
            bool kinds[] = {frl_random_uniform(own, (uint64_t)step) > 0.3, step >= padding,
                            step < steps - padding};
            bool real = kinds[row % 3] || step == steps / 2;
            frl_set(mask, row * steps + step, real);
            if (!real) frl_clear(values, (row * steps + step) * size, size);
        }
    }
}

void frl_draw_examples(const frl_network *network, const frl_ports *ports, int64_t seed) {
    for (int64_t i = 0; i < network->terminal_count; i++) {
        frl_value fed = frl_network_fed(network, i), mask = frl_network_fed_mask(network, i);
        if (!fed) continue;
        const frl_tensor *values = frl_plan_tensor(&network->plan, fed);
        uint64_t key = frl_random_key(seed, ports->items[i].name);
        for (int64_t j = 0, count = frl_tensor_count(values); j < count; j++)
            frl_set(values, j, draw_value(&ports->items[i], key, (uint64_t)j));
        if (mask) draw_mask(frl_plan_tensor(&network->plan, mask), values, ~key);
    }
    frl_network_set_clock(network, seed, 0, 0);
}
