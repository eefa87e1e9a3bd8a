#include "op/sizes.h"

static ferrule_status infer_regroup(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    const frl_regroup_attributes *regroup = attributes;
    ferrule_shape known = out->shape = regroup->shape;
    int rest = -1;
    for (int axis = 0; axis < known.rank; axis++) {
        if (known.sizes[axis] == FERRULE_FREE) {
            rest = axis;
            known.sizes[axis] = 1;
        } else if (known.sizes[axis] == 0) {
            out->shape.sizes[axis] = known.sizes[axis] = in[1]->shape.sizes[regroup->axes[axis]];
        }
    }
    ferrule_status status = frl_shape_check(&known, true);
    int64_t have = frl_shape_count(&in[0]->shape), want = status ? 1 : frl_shape_count(&known);
    if (status || have == FERRULE_FREE || want == FERRULE_FREE) return status;
    if (rest < 0 ? have != want : have % want != 0)
        return frl_fail(FERRULE_E_SHAPE, "cannot reshape %s to %s: the sizes differ",
                        frl_shape_text(&in[0]->shape).chars, frl_shape_text(&out->shape).chars);
    if (rest >= 0) out->shape.sizes[rest] = have / want;
    return FERRULE_OK;
}

static ferrule_status infer_positions(frl_tensor *out, const frl_tensor *const *in,
                                      const void *attributes) {
    const frl_positions_attributes *positions = attributes;
    int64_t size = in[0]->shape.sizes[positions->axis];
    *out = (frl_tensor){positions->dtype, FERRULE_SHAPE(size), NULL};
    bool is_short = size < positions->least;
    if (size == FERRULE_FREE || !(is_short || (positions->most && size > positions->most)))
        return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "it has %lld positions to work on, but takes at %s %lld",
                    (long long)size, is_short ? "least" : "most",
                    (long long)(is_short ? positions->least : positions->most));
}

const frl_op frl_op_regroup = {
    .name = "regroup",
    .outputs = 1,
    .attributes_size = sizeof(frl_regroup_attributes),
    .infer = infer_regroup,
    .derive = frl_derive_view,
    .shape_only = FRL_OPERAND(1),
    .is_view = true,
};

const frl_op frl_op_positions = {
    .name = "positions",
    .outputs = 1,
    .attributes_size = sizeof(frl_positions_attributes),
    .infer = infer_positions,
    .shape_only = FRL_OPERAND(0),
};
