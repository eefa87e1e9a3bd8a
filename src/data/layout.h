// Networks keep channels last. Data that has them first is turned once, on its way in or out.
#ifndef FRL_DATA_LAYOUT_H
#define FRL_DATA_LAYOUT_H

#include "tensor/shape.h"

// These take the shape of one example from one layout to the other.
static inline ferrule_shape frl_shape_channels_last(const ferrule_shape *shape) {
    ferrule_shape out = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        out.sizes[axis] = shape->sizes[(axis + 1) % shape->rank];
    return out;
}

static inline ferrule_shape frl_shape_channels_first(const ferrule_shape *shape) {
    ferrule_shape out = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        out.sizes[(axis + 1) % shape->rank] = shape->sizes[axis];
    return out;
}

// Where element `index` of blocks [plane, channels] lies once each block is [channels, plane].
// With the two sizes swapped, it goes the other way.
static inline int64_t frl_channel_first_index(int64_t index, int64_t plane, int64_t channels) {
    int64_t within = index % (plane * channels);
    return index - within + within % channels * plane + within / channels;
}

#endif
