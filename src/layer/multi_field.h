// What the model must know of a multi_field layer in order to feed it.
#ifndef FRL_LAYER_MULTI_FIELD_H
#define FRL_LAYER_MULTI_FIELD_H

#include "base/list.h"
#include "layer/layer.h"

// The start of its config. There are none while they are left to the data, and one stands for all.
typedef FRL_LIST_OF(128) frl_field_sizes;

extern const frl_layer_type frl_layer_multi_field;

static inline int64_t frl_field_size(const frl_field_sizes *sizes, int64_t field) {
    return (int64_t)sizes->values[field % sizes->count];
}

#endif
