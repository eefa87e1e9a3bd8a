#include "layer/layer.h"

#include "base/json.h"
#include "base/suggest.h"

#include <ferrule/model.h>

#include <string.h>

// Every layer type, in the order of the reference page.
// clang-format off
#define LAYER_TYPES(X) \
    X(dense) X(scale_features) \
    X(conv1d) X(conv2d) X(conv3d) X(conv_transpose1d) X(conv_transpose2d) X(conv_transpose3d) \
    X(depthwise_conv1d) X(depthwise_conv2d) X(separable_conv1d) X(separable_conv2d) \
    X(locally_connected1d) X(locally_connected2d) \
    X(max_pool1d) X(max_pool2d) X(max_pool3d) X(avg_pool1d) X(avg_pool2d) X(avg_pool3d) \
    X(sum_pool1d) X(sum_pool2d) X(sum_pool3d) X(pnorm_pool1d) X(pnorm_pool2d) X(pnorm_pool3d) \
    X(global_pool) \
    X(batch_norm) X(layer_norm) X(group_norm) X(lrn) X(l2_normalize) X(normalization) \
    X(dropout) X(spatial_dropout) X(alpha_dropout) X(gaussian_dropout) X(gaussian_noise) \
    X(activation) X(prelu) X(rrelu) X(scale) X(shift) X(slope_intercept) \
    X(flatten) X(reshape) X(permute) X(resize_rows) X(subset) \
    X(upsample1d) X(upsample2d) X(upsample3d) X(pad1d) X(pad2d) X(pad3d) X(crop1d) X(crop2d) X(crop3d) \
    X(space_to_depth) X(depth_to_space) X(space_to_batch) X(batch_to_space) \
    X(add) X(subtract) X(multiply) X(average) X(maximum) X(minimum) X(dot) X(l2_distance) \
    X(concat) X(stack) X(unstack) \
    X(embedding) X(position_embedding) X(multi_field) X(dot_pairs) X(cdae) \
    X(lstm) X(gru) X(simple_rnn) X(bidirectional) X(final_state) \
    X(attention) X(learned_self_attention) X(recurrent_attention) \
    X(last_step) X(time_distributed) X(repeat_vector) X(duplicate_to_sequence) X(reverse_sequence) \
    X(mask) X(mask_value) X(remask) \
    X(primary_capsules) X(capsule) X(capsule_strength) \
    X(autoencoder) X(variational_autoencoder) \
    X(output) X(loss) X(center_loss_output) X(one_class_output) X(yolo2_output)
// clang-format on

#define DECLARE(name) extern const frl_layer_type frl_layer_##name;
#define ADDRESS(name) &frl_layer_##name,

LAYER_TYPES(DECLARE)

const frl_layer_type *const frl_layer_types[] = {LAYER_TYPES(ADDRESS) NULL};

ferrule_status frl_layer_type_find(const frl_layer_type **out, const char *name) {
    frl_suggestion suggestion = {.given = name};
    for (const frl_layer_type *const *type = frl_layer_types; *type; type++) {
        *out = *type;
        if (strcmp((*type)->name, name) == 0) return FERRULE_OK;
    }
    for (const frl_layer_type *const *type = frl_layer_types; *type; type++)
        frl_suggestion_offer(&suggestion, (*type)->name);
    return frl_fail(FERRULE_E_OPTION, "unknown layer type '%s'; %s", name,
                    frl_suggestion_hint(&suggestion));
}

static bool parse_layer(void *member, const frl_field *field, const char *text) {
    (void)field;
    frl_wrapped *wrapped = member;
    return !frl_layer_type_find(&wrapped->type, text) && !wrapped->type->wraps;
}

static void write_layer(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    frl_text_append(out, ((const frl_wrapped *)member)->type->name);
}

static void describe_layer(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, "a layer type that wraps no other");
}

const frl_field_type frl_type_layer = {parse_layer, write_layer, describe_layer};

ferrule_status ferrule_layer_types(ferrule_report **out, ferrule_context *context,
                                   const char *type) {
    if (!out) return frl_fail_null();
    *out = NULL;
    const frl_layer_type *only[2] = {NULL, NULL};
    ferrule_status status = type ? frl_layer_type_find(&only[0], type) : FERRULE_OK;
    if (status) return status;
    json_t *list = json_array();
    for (const frl_layer_type *const *each = type ? only : frl_layer_types; *each; each++)
        frl_json_append(&list, json_pack("{ss ss si si so}", "type", (*each)->name, "summary",
                                         (*each)->summary, "least_inputs", (*each)->least_inputs,
                                         "most_inputs", (*each)->most_inputs, "options",
                                         frl_json_from_fields((*each)->fields)));
    return frl_report_new(out, context, json_pack("{so}", "layers", list));
}
