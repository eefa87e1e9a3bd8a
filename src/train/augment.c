#include "train/augment.h"

#include "base/random.h"

#include <math.h>

// Along one axis, pixel i of the result is taken from position start + i * step.
typedef struct {
    double start, step;
} axis_map;

// The two pixels around a position, and the share of the second. Beyond the edge is the edge.
typedef struct {
    int64_t low, high;
    double share;
} neighbors;

static axis_map draw_axis(uint64_t key, int64_t size, double kept, double shift, bool may_flip) {
    double most = floor(shift * (double)size);
    double moved = floor(frl_random_uniform(key, 0) * (2 * most + 1)) - most;
    double corner = frl_random_uniform(key, 1) * (1 - kept) * (double)size;
    axis_map map = {moved + corner + (kept - 1) / 2, kept};
    bool flips = may_flip && frl_random_uniform(key, 2) < 0.5;
    return flips ? (axis_map){map.start + (double)(size - 1) * kept, -kept} : map;
}

static neighbors locate(axis_map map, int64_t index, int64_t size) {
    double position = fmin(fmax(map.start + (double)index * map.step, 0), (double)(size - 1));
    int64_t low = (int64_t)position;
    return (neighbors){low, frl_min(low + 1, size - 1), position - (double)low};
}

static double mix(double low, double high, double share) {
    return low + share * (high - low);
}

// `room` takes the image, and then one row of the result.
static void warp(const frl_tensor *batch, int64_t slot, axis_map down, axis_map across,
                 double *room) {
    int64_t height = batch->shape.sizes[1], width = batch->shape.sizes[2];
    int64_t channels = batch->shape.sizes[3], length = width * channels, size = height * length;
    frl_convert(FERRULE_FLOAT64, room, batch->dtype,
                frl_element(batch->dtype, batch->data, slot * size), size);
    for (int64_t y = 0; y < height; y++) {
        neighbors rows = locate(down, y, height);
        const double *upper = room + rows.low * length, *lower = room + rows.high * length;
        double *out = room + size;
        for (int64_t x = 0; x < width; x++) {
            neighbors at = locate(across, x, width);
            for (int64_t i = at.low * channels, j = at.high * channels, left = channels; left > 0;
                 i++, j++, left--)
                *out++ = mix(mix(upper[i], upper[j], at.share), mix(lower[i], lower[j], at.share),
                             rows.share);
        }
        frl_convert(batch->dtype, frl_element(batch->dtype, batch->data, slot * size + y * length),
                    FERRULE_FLOAT64, room + size, length);
    }
}

void frl_augment(const frl_network *network, const frl_train_settings *settings, uint64_t key,
                 const int64_t *rows, double *room) {
    for (int64_t input = 0; input < network->input_count; input++) {
        const frl_tensor *batch = frl_plan_tensor(&network->plan, frl_network_fed(network, input));
        if (batch->shape.rank != 4 || !frl_dtype_is_real(batch->dtype)) continue;
        for (int64_t slot = 0; slot < batch->shape.sizes[0]; slot++) {
            uint64_t own = frl_random_bits(key, (uint64_t)rows[slot]);
            double kept = 1 - settings->crop * frl_random_uniform(own, 0);
            warp(batch, slot,
                 draw_axis(frl_random_bits(own, 1), batch->shape.sizes[1], kept, settings->shift,
                           settings->flip & FRL_FLIP_VERTICAL),
                 draw_axis(frl_random_bits(own, 2), batch->shape.sizes[2], kept, settings->shift,
                           settings->flip & FRL_FLIP_HORIZONTAL),
                 room);
        }
    }
}

static ferrule_status refuse(const char *cause, const char *name) {
    return frl_fail(FERRULE_E_OPTION, "'flip', 'shift' and 'crop' %s '%s'; leave them out", cause,
                    name);
}

ferrule_status frl_augment_prepare(double **room, const ferrule_context *context,
                                   const frl_train_settings *settings, const frl_feed *feed) {
    if (!settings->flip && settings->shift == 0 && settings->crop == 0) return FERRULE_OK;
    if (settings->truncate) return refuse("do not go with", "truncate");
    int64_t largest = 0;
    for (const frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++) {
        if (!at->port) continue;
        bool is_input = at->port->kind == FRL_PORT_INPUT;
        if (!is_input && at->port->shape.rank > 1)
            return refuse("would move the images but not the targets of layer", at->port->name);
        if (!is_input || at->shape.rank != 3 || at->as_indices) continue;
        if (at->mask_rank > 1) return refuse("would not move the mask of", at->port->name);
        largest = frl_max(largest, frl_shape_count(&at->shape));
    }
    if (!largest)
        return refuse("need an input of [height, width, channels], unlike",
                      feed->ports->items[0].name);
    *room = frl_allocate_raw(context, 2 * largest, sizeof **room);
    return *room ? FERRULE_OK : FERRULE_E_MEMORY;
}
