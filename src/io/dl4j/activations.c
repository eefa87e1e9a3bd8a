#include "io/dl4j/call.h"

#include "base/unicode.h"

// By the class's name in lower case, without "Activation" or underscores.
static const struct {
    const char *names, *ours;
} activations[] = {
    {"identity", "identity"},
    {"relu", "relu"},
    {"relu6", "relu6"},
    {"lrelu leakyrelu", "leaky_relu"},
    {"elu", "elu"},
    {"selu", "selu"},
    {"sigmoid", "sigmoid"},
    {"hardsigmoid", "dl4j_hard_sigmoid"},
    {"tanh", "tanh"},
    {"hardtanh", "hard_tanh"},
    {"softmax", "softmax"},
    {"softplus", "softplus"},
    {"softsign", "softsign"},
    {"cube", "cube"},
    {"rationaltanh", "rational_tanh"},
    {"rectifiedtanh", "rectified_tanh"},
    {"swish", "silu"},
    {"mish", "mish"},
    {"gelu", "gelu_sigmoid"},
    {"thresholdedrelu", "thresholded_relu"},
};

typedef struct {
    const char *ours; // NULL if we have none.
    json_t *alpha, *threshold, *most;
} function;

static function read_function(json_t *activation) {
    frl_dl4j_object object = json_is_string(activation) ? (frl_dl4j_object){frl_text_of(activation)}
                                                        : frl_dl4j_object_of(activation);
    const char *at =
        object.name + (strstr(object.name, "Activation") == object.name ? strlen("Activation") : 0);
    char name[FRL_NAME_SIZE] = "";
    for (size_t length = 0; *at && length + 1 < sizeof name; at++)
        if (*at != '_') name[length++] = (char)frl_ascii_lower(*at);
    function read = {activation ? NULL : "identity", frl_dl4j_field(object.fields, "alpha"),
                     frl_dl4j_field(object.fields, "theta"), frl_dl4j_field(object.fields, "max")};
    for (size_t i = 0; i < FRL_COUNT(activations) && !object.is_foreign; i++)
        if (frl_is_among(name, activations[i].names)) read.ours = activations[i].ours;
    if (read.ours && json_is_true(frl_dl4j_field(object.fields, "precise")))
        read.ours = "gelu_tanh";
    if (!read.alpha) read.alpha = frl_dl4j_field(object.fields, "negativeSlope");
    if (!read.threshold) read.threshold = frl_dl4j_field(object.fields, "threshold");
    if (frl_is(name, "elu") && frl_number_or(read.alpha, 1) == 1) read.alpha = NULL;
    return read;
}

json_t *frl_dl4j_activation_of(const frl_dl4j_call *call) {
    static const char *const names[] = {"activationFn", "activationFunction", "activation"};
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (frl_dl4j_get(call, names[i])) return frl_dl4j_get(call, names[i]);
    return NULL;
}

// Our leaky ReLU's own slope is not DL4J's.
const char *frl_dl4j_plain_activation(json_t *activation) {
    function read = read_function(activation);
    if (!read.ours || read.threshold || read.most) return NULL;
    if (frl_is(read.ours, "leaky_relu"))
        return frl_number_or(read.alpha, 0) == FRL_LEAKY_SLOPE ? read.ours : NULL;
    return read.alpha ? NULL : read.ours;
}

double frl_dl4j_leak(json_t *activation) {
    function read = read_function(activation);
    return frl_is(read.ours, "leaky_relu") ? frl_number_or(read.alpha, 0.01) : 0;
}

frl_flow frl_dl4j_activate(frl_dl4j_call *call, json_t *activation, frl_flow x) {
    frl_translation *to = call->to;
    function read = read_function(activation);
    if (!read.ours) {
        frl_dl4j_object object = frl_dl4j_object_of(activation);
        if (json_is_string(activation)) object.name = frl_text_of(activation);
        call->in[0] = x;
        call->count = 1;
        return frl_dl4j_apply_builder(call, "activation", object);
    }
    if (frl_is(read.ours, "leaky_relu")) frl_give(to, "alpha=0.01");
    frl_give_json(to, "alpha", read.alpha);
    frl_give_json(to, "threshold", read.threshold);
    frl_give_json(to, "max_value", read.most);
    return frl_translate(to, "activation", x, "activation=%s", read.ours);
}
