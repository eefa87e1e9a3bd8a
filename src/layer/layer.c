#include "layer/layer.h"

#include "base/number.h"
#include "layer/noise.h"

#include <string.h>

const frl_choice frl_activations_or_auto[] = {
    {FRL_AUTO, FRL_ACTIVATION_AUTO},
    {"identity", FRL_IDENTITY},
    {"relu", FRL_RELU},
    {"leaky_relu", FRL_LEAKY_RELU},
    {"elu", FRL_ELU},
    {"gelu", FRL_GELU},
    {"silu", FRL_SILU},
    {"softplus", FRL_SOFTPLUS},
    {"sigmoid", FRL_SIGMOID},
    {"tanh", FRL_TANH},
    {"hard_sigmoid", FRL_HARD_SIGMOID},
    {"dl4j_hard_sigmoid", FRL_DL4J_HARD_SIGMOID},
    {"hard_tanh", FRL_HARD_TANH},
    {"hard_swish", FRL_HARD_SWISH},
    {"relu6", FRL_RELU6},
    {"thresholded_relu", FRL_THRESHOLDED_RELU},
    {"selu", FRL_SELU},
    {"gelu_tanh", FRL_GELU_TANH},
    {"gelu_sigmoid", FRL_GELU_SIGMOID},
    {"mish", FRL_MISH},
    {"softsign", FRL_SOFTSIGN},
    {"rectified_tanh", FRL_RECTIFIED_TANH},
    {"rational_tanh", FRL_RATIONAL_TANH},
    {"cube", FRL_CUBE},
    {"log_softmax", FRL_LOG_SOFTMAX},
    {"softmax", FRL_SOFTMAX},
    {"linear", FRL_IDENTITY},
    {"swish", FRL_SILU},
    {0},
};

// Layers that share a tensor must share its value, so that their gradients are summed.
static frl_value stored_value(frl_site *site, const frl_parameter *parameter) {
    frl_graph *graph = site->graph;
    int region = parameter->trainable ? FRL_REGION_PARAMETERS : FRL_REGION_STATISTICS;
    int64_t offset_bytes = parameter->offset * (int64_t)frl_dtype_size(site->dtype);
    for (frl_value value = 1; parameter->layer != graph->layer && value < graph->value_count;
         value++)
        if (graph->values[value].region == region &&
            graph->values[value].offset_bytes == offset_bytes)
            return value;
    return frl_stored(graph, site->dtype, parameter->shape, region, offset_bytes);
}

static frl_value named_tensor(frl_site *site, const char *role, frl_parameter wanted) {
    frl_graph *graph = site->graph;
    frl_format(wanted.name, sizeof wanted.name, "%s.%s%s", site->owner, site->prefix, role);
    wanted.layer = graph->layer;
    if (site->bias_initializer.kind && wanted.initializer.kind == FRL_START_ZEROS &&
        wanted.trainable && frl_parameter_has_role(&wanted, "bias"))
        wanted.initializer = site->bias_initializer;
    bool is_own = strcmp(site->owner, site->name) == 0;
    if (is_own && site->declared && !graph->status)
        graph->status = frl_parameters_add(site->declared, graph->context, &wanted);
    if (graph->status) return FRL_NONE;
    const frl_parameter *found = frl_parameters_find(site->parameters, wanted.name);
    if (!found || found->trainable != wanted.trainable)
        return frl_graph_fail(
            graph, FERRULE_E_OPTION,
            "it needs the tensor '%s', which '%s' lacks; give both the same options", wanted.name,
            site->owner);
    if (!frl_shape_equal(&found->shape, &wanted.shape))
        return frl_graph_fail(
            graph, FERRULE_E_SHAPE, "it needs '%s' to have shape %s, but it has %s", wanted.name,
            frl_shape_text(&wanted.shape).chars, frl_shape_text(&found->shape).chars);
    frl_value stored = stored_value(site, found);
    if (!site->training || !site->weight_noises) return stored;
    return frl_disturb_weights(site, stored, &site->weight_noises[found - site->parameters->items],
                               found->name);
}

frl_value frl_weight(frl_site *site, const char *role, ferrule_shape shape,
                     frl_initializer initializer) {
    return named_tensor(
        site, role, (frl_parameter){.shape = shape, .trainable = true, .initializer = initializer});
}

frl_value frl_statistic(frl_site *site, const char *role, ferrule_shape shape,
                        frl_initializer initializer) {
    return named_tensor(site, role, (frl_parameter){.shape = shape, .initializer = initializer});
}

frl_value frl_constant(frl_site *site, frl_value like, ferrule_shape shape, double value) {
    return frl_apply(site->graph, &frl_op_fill, FRL_OPERANDS(like),
                     &(frl_fill_attributes){value, site->dtype, shape});
}

int64_t frl_channels(frl_site *site, frl_value x) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    if (frl_shape_channels(&shape) != FERRULE_FREE) return frl_shape_channels(&shape);
    frl_graph_fail(
        site->graph, FERRULE_E_SHAPE,
        "the last axis of its input %s varies, but must be fixed; give it a size, or use "
        "global_pool before this layer",
        frl_shape_text(&shape).chars);
    return 1;
}

frl_value frl_finish_linear(frl_site *site, const frl_linear_config *config, frl_value product) {
    if (config->bias) {
        ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, product));
        product = frl_add(site->graph, product, frl_weight(site, "bias", shape, FRL_ZEROS));
    }
    return frl_activate(site->graph, config->activation, product);
}

frl_value frl_finish_unshared(frl_site *site, const frl_linear_config *config, frl_value product) {
    ferrule_shape batched = frl_shape_of(site->graph, product), shape = frl_shape_example(&batched);
    if (config->bias && frl_shape_count(&shape) == FERRULE_FREE)
        return frl_graph_fail(
            site->graph, FERRULE_E_SHAPE,
            "a bias for each position needs an input of fixed size; set shared_bias=true");
    if (config->bias)
        product = frl_add(site->graph, product, frl_weight(site, "bias", shape, FRL_ZEROS));
    return frl_activate(site->graph, config->activation, product);
}
