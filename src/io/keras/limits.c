// What each layer asks of training: to be frozen, regularised or constrained.
#include "io/keras/keras.h"

#include "base/number.h"
#include "io/translate/resumption.h"

// The config that holds them, which in a wrapper is that of the layer or the cell within.
static json_t *innermost(json_t *config) {
    for (json_t *inner;
         (inner = frl_member(config, "layer")) || (inner = frl_member(config, "cell"));)
        config = frl_member(inner, "config");
    return config;
}

// What Keras's options call the tensor of this role.
static const char *stem_of(const frl_keras_layer *layer, const char *role) {
    if (strstr(role, "bias")) return "bias";
    if (strstr(role, "recurrent_weight")) return "recurrent";
    if (!strstr(role, "weight")) return role;
    if (strstr(role, "depthwise") || strstr(layer->class_name, "Depthwise")) return "depthwise";
    if (strstr(layer->class_name, "Separable")) return "pointwise";
    return frl_is(layer->class_name, "Embedding") ? "embeddings" : "kernel";
}

static void give_regularizer(frl_translation *to, const frl_parameter *tensor, json_t *given,
                             double l2_factor) {
    const char *name = frl_text_of(frl_member(given, "class_name"));
    json_t *config = frl_member(given, "config");
    if (!frl_is_among(name, "L1 L2 L1L2")) frl_lack_in_training(to, "the regularizer %.60s", name);
    frl_train_entry(to, tensor->layer, "%s.l1=%g, %s.l2=%g", tensor->name,
                    frl_number_or(frl_member(config, "l1"), 0), tensor->name,
                    frl_number_or(frl_member(config, "l2"), 0) * l2_factor);
}

static void give_constraint(frl_translation *to, const frl_parameter *tensor, json_t *given,
                            bool has_same_axes) {
    const char *name = frl_text_of(frl_member(given, "class_name"));
    json_t *config = frl_member(given, "config"), *axes = frl_member(config, "axis");
    if (frl_is(name, "NonNeg")) {
        frl_train_entry(to, tensor->layer, "%s.constraint=non_negative", tensor->name);
        return;
    }
    if (!frl_is_among(name, "MaxNorm MinMaxNorm UnitNorm") || !has_same_axes) {
        frl_lack_in_training(to, "the constraint %.60s on '%s'", name, tensor->name);
        return;
    }
    frl_text options = {.context = to->import->context};
    for (size_t i = 0; i == 0 || i < json_array_size(axes); i++) {
        int64_t axis = frl_integer_or(json_is_array(axes) ? json_array_get(axes, i) : axes, 0);
        frl_text_format(&options, "%s%lld", i ? ", " : "axes=[",
                        (long long)(axis < 0 ? axis + tensor->shape.rank : axis));
    }
    frl_text_append(&options, "]");
    const char *pairs = "least=min_value, most=max_value, rate=rate";
    for (frl_option option; !frl_option_next(&option, &pairs) && option.name[0];)
        if (frl_member(config, option.value))
            frl_append_options(&options, "%s=%g", option.name,
                               frl_number_or(frl_member(config, option.value), 0));
    if (!to->status) to->status = options.status;
    frl_train_entry(to, tensor->layer, "%s.constraint=%s[%s]", tensor->name,
                    name[0] == 'U'   ? "unit_norm"
                    : name[1] == 'i' ? "min_max_norm"
                                     : "max_norm",
                    frl_text_string(&options));
    frl_text_free(&options);
}

static void give_tensor(frl_keras *keras, const frl_keras_layer *layer, const frl_parameter *tensor,
                        double l2_factor) {
    frl_translation *to = &keras->to;
    json_t *config = innermost(layer->config);
    char key[3 * FRL_NAME_SIZE];
    frl_format(key, sizeof key, "%s_regularizer", stem_of(layer, tensor->name));
    if (frl_member(config, key)) give_regularizer(to, tensor, frl_member(config, key), l2_factor);
    frl_format(key, sizeof key, "%s_constraint", stem_of(layer, tensor->name));
    bool is_reshaped = strstr(layer->class_name, "Attention") ||
                       frl_is(layer->class_name, "SeparableConv2D") ||
                       frl_is(layer->class_name, "SeparableConv1D") ||
                       (frl_member(config, "reset_after") && strstr(tensor->name, "bias"));
    if (frl_member(config, key)) give_constraint(to, tensor, frl_member(config, key), !is_reshaped);
}

void frl_keras_give_limits(frl_keras *keras, double l2_factor) {
    frl_translation *to = &keras->to;
    for (const frl_keras_layer *layer = keras->layers; layer < keras->layers + keras->layer_count;
         layer++) {
        if (!layer->is_translated) continue;
        frl_format(to->name, sizeof to->name, "%s", layer->name);
        if (frl_member(innermost(layer->config), "activity_regularizer"))
            frl_lack_in_training(to, "an activity regularizer");
        for (int64_t i = layer->first_tensor; i < layer->end_tensor; i++) {
            const frl_parameter *tensor = &to->tensors.items[i];
            bool is_first = i == layer->first_tensor || tensor[-1].layer != tensor->layer;
            if (layer->is_frozen && is_first) frl_train_entry(to, tensor->layer, "frozen=true");
            if (!layer->is_frozen && tensor->trainable)
                give_tensor(keras, layer, tensor, l2_factor);
        }
    }
    to->name[0] = '\0';
}
