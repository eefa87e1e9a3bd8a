#include "layer/layer.h"

#include "base/number.h"

#include <assert.h>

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
    {"softmax", FRL_SOFTMAX},
    {"linear", FRL_IDENTITY},
    {"swish", FRL_SILU},
    {0},
};

static frl_value named_tensor(frl_site *site, const char *role, frl_parameter wanted) {
    frl_graph *graph = site->graph;
    frl_format(wanted.name, sizeof wanted.name, "%s.%s%s", site->name, site->prefix, role);
    wanted.layer = graph->layer;
    if (site->declared && !graph->status)
        graph->status = frl_parameters_add(site->declared, graph->context, &wanted);
    if (graph->status) return FRL_NONE;
    const frl_parameter *found = frl_parameters_find(site->parameters, wanted.name);
    assert(found && frl_shape_equal(&found->shape, &wanted.shape));
    return frl_stored(graph, site->dtype, found->shape,
                      found->trainable ? FRL_REGION_PARAMETERS : FRL_REGION_STATISTICS,
                      found->offset * (int64_t)frl_dtype_size(site->dtype));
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
