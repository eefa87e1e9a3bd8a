#include "io/keras/call.h"

#include "io/translate/builder.h"

// From x to y.
static const struct {
    const char *name, *program;
} formulas[] = {
    {"exponential", "y = exp(x)\n"},
    {"log_sigmoid", "n = negate(x)\ns = softplus(n)\ny = negate(s)\n"},
    {"tanh_shrink", "t = tanh(x)\ny = subtract(x, t)\n"},
    {"soft_shrink", "c = clip(x, lowest=-0.5, highest=0.5)\ny = subtract(x, c)\n"},
    {"hard_shrink", "a = abs(x)\nh = number(value=0.5)\nc = greater(a, h)\ny = multiply(x, c)\n"},
    {"sparse_sigmoid",
     "c = hard_tanh(x)\nh = number(value=0.5)\nm = multiply(c, h)\ny = add(m, h)\n"},
    {"squareplus", "s = square(x)\nb = number(value=4)\nt = add(s, b)\nr = sqrt(t)\nu = add(x, r)\n"
                   "h = number(value=0.5)\ny = multiply(u, h)\n"},
};

static const frl_choice aliases[] = {{"celu", FRL_ELU},
                                     {"hard_silu", FRL_HARD_SWISH},
                                     {"softmax_v2", FRL_SOFTMAX},
                                     {"log_softmax_v2", FRL_LOG_SOFTMAX},
                                     {0}};

// A function may also be an object that holds its name.
static const char *name_of(json_t *activation) {
    if (!activation) return "linear";
    if (!frl_is(frl_text_of(frl_member(activation, "class_name")), "function"))
        return frl_text_of(activation);
    return frl_text_of(frl_member(activation, "config"));
}

const char *frl_keras_activation(frl_keras_call *call, json_t *activation) {
    const char *name = name_of(activation);
    if (frl_is(name, "hard_sigmoid") && call->keras->source.major == 2) return "dl4j_hard_sigmoid";
    for (const frl_choice *alias = aliases; alias->name; alias++)
        if (frl_is(name, alias->name)) name = frl_choice_name(frl_activations, alias->value);
    if (!frl_is_among(name, "linear relu relu6 leaky_relu elu selu gelu silu swish mish softplus "
                            "softsign sigmoid hard_sigmoid tanh hard_tanh hard_swish softmax "
                            "log_softmax"))
        return NULL;
    if (frl_is(name, "softmax")) call->out->squashing = FRL_SOFTMAX;
    if (frl_is(name, "sigmoid")) call->out->squashing = FRL_SIGMOID;
    return name;
}

frl_flow frl_keras_activate(frl_keras_call *call, json_t *activation, frl_flow flow) {
    frl_translation *to = call->to;
    const char *ours = frl_keras_activation(call, activation), *name = name_of(activation);
    if (ours && strstr(ours, "softmax")) flow = frl_turn(to, flow, false);
    if (ours) return frl_translate(to, "activation", flow, "activation=%s", ours);
    if (!*name) return frl_keras_apply_within(call, activation, flow);
    for (size_t i = 0; i < FRL_COUNT(formulas); i++)
        if (frl_is(name, formulas[i].name))
            return frl_translate_program(to, name, &flow, 1, "x = input()\n%soutput(y)\n",
                                         formulas[i].program);
    flow = frl_turn(to, frl_unmask(to, flow), false);
    if (frl_has_builder(to, name)) return frl_translate_by_builder(to, name, &flow, 1, NULL, NULL);
    frl_lack_builder(to, "activation", name, "");
    return flow;
}

frl_flow frl_keras_add_activated(frl_keras_call *call, frl_flow input) {
    json_t *activation = frl_keras_take(call, "activation");
    const char *ours = frl_keras_activation(call, activation);
    if (!ours || (input.is_turned && strstr(ours, "softmax")))
        return frl_keras_activate(call, activation, frl_keras_add(call, input));
    frl_give(call->to, "activation=%s", ours);
    return frl_keras_add(call, input);
}
