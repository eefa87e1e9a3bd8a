#include "layer/mask.h"

#include "base/number.h"
#include "base/random.h"
#include "op/attention.h"

typedef struct {
    int64_t heads, head_size, value_size, units;
    bool project, causal;
    double dropout;
    int64_t queries;
    frl_linear_config linear;
} attention_config;

// clang-format off
#define OPTION(member) FRL_FIELD(attention_config, member)
#define HEAD_FIELDS \
    {OPTION(heads), FRL_POSITIVE, "1", "How many parts attend separately."}, \
    {OPTION(head_size), FRL_POSITIVE, FRL_AUTO, \
     "Width of each head's queries and keys; `auto` is `units` / `heads`."}, \
    {OPTION(value_size), FRL_POSITIVE, FRL_AUTO, \
     "Width of each head's values; `auto` is `head_size`."}, \
    {OPTION(units), FRL_POSITIVE, FRL_AUTO, "Width of the output; `auto` is that of the input."}, \
    {OPTION(project), FRL_BOOLEAN, "true", \
     "Whether queries, keys, values and the result each go through a dense layer, whose tensors' " \
     "names start with `query_`, `key_`, `value_` and `output_`."}
#define DROPOUT_FIELD \
    {OPTION(dropout), FRL_FRACTION, "0", "The chance that an attention weight is dropped."}
// clang-format on

static const frl_field attention_fields[] = {
    HEAD_FIELDS,
    {OPTION(causal), FRL_BOOLEAN, "false", "Whether each step sees only the keys up to its own."},
    DROPOUT_FIELD,
    FRL_WEIGHT_FIELDS(attention_config),
    {0},
};

static const frl_field learned_fields[] = {
    {OPTION(queries), FRL_POSITIVE, "1", "How many queries to learn, and so the output's steps."},
    HEAD_FIELDS,
    DROPOUT_FIELD,
    FRL_WEIGHT_FIELDS(attention_config),
    {0},
};

static const frl_field recurrent_fields[] = {
    HEAD_FIELDS,
    {FRL_NAMED_FIELD("activation", attention_config, linear.activation),
     FRL_CHOICE(frl_activations), "tanh", "Any but a softmax."},
    FRL_WEIGHT_FIELDS(attention_config),
    {0},
};

// Settles the sizes that were left open, for inputs of this many channels.
static attention_config settle(frl_site *site, const attention_config *given, int64_t channels) {
    attention_config config = *given;
    if (!config.project &&
        (config.head_size || config.value_size || (config.units && config.units != channels)))
        frl_graph_fail(site->graph, FERRULE_E_OPTION,
                       "with project=false the sizes are those of its input; leave them out");
    if (!config.units) config.units = channels;
    if (!config.head_size && config.units % config.heads)
        frl_graph_fail(
            site->graph, FERRULE_E_SHAPE,
            "its %lld channels do not divide into %lld heads; change 'heads', or give 'head_size'",
            (long long)config.units, (long long)config.heads);
    if (!config.head_size) config.head_size = frl_max(config.units / config.heads, 1);
    if (!config.value_size) config.value_size = config.head_size;
    return config;
}

static frl_value project(const frl_site *site, const attention_config *config, const char *role,
                         int64_t units, frl_value x) {
    if (!config->project) return x;
    char prefix[FRL_NAME_SIZE];
    frl_format(prefix, sizeof prefix, "%s%s_", site->prefix, role);
    frl_site part = *site;
    part.prefix = prefix;
    frl_linear_config linear = {FRL_IDENTITY, config->linear.bias, config->linear.initializer};
    return frl_dense(&part, &linear, units, x);
}

// `operands` holds the queries, keys and values before their projections, and the masks.
static frl_value attend(frl_site *site, const attention_config *given, frl_value *operands) {
    static const char *const roles[] = {"query", "key", "value"};
    frl_graph *graph = site->graph;
    attention_config config = settle(site, given, frl_channels(site, operands[0]));
    for (int i = 0; i <= FRL_ATTENTION_VALUES; i++) {
        int64_t size = i == FRL_ATTENTION_VALUES ? config.value_size : config.head_size;
        frl_refuse_stepping(site, operands[i], "it keeps no earlier keys and values");
        operands[i] = project(site, &config, roles[i], config.heads * size, operands[i]);
    }
    if (frl_channels(site, operands[FRL_ATTENTION_VALUES]) % config.heads)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "its values' channels do not divide into %lld heads",
                              (long long)config.heads);
    if (config.dropout > 0) operands[FRL_ATTENTION_CLOCK] = site->clock;
    frl_attention_attributes attributes = {
        config.heads, config.causal, {config.dropout, frl_random_key(0, site->name)}};
    return project(site, &config, "output", config.units,
                   frl_apply(graph, &frl_op_attention, operands, &attributes));
}

static frl_value build_attention(frl_site *site, const void *config, const frl_value *inputs) {
    int keys = site->input_count > 1 ? 1 : 0, values = site->input_count - 1;
    for (int i = 0; i < site->input_count; i++)
        if (!frl_expect_sequence(site, inputs[i], 3, 3)) return FRL_NONE;
    frl_value mask =
        frl_mask_both(site, site->sources[keys].mask, site->sources[values].mask, inputs[keys]);
    frl_value operands[FRL_MAX_INPUTS] = {inputs[0], inputs[keys], inputs[values],
                                          frl_step_mask(site, mask, inputs[keys]),
                                          frl_step_mask(site, site->mask, inputs[0])};
    return attend(site, config, operands);
}

static frl_value build_learned(frl_site *site, const void *config, const frl_value *inputs) {
    const attention_config *learned = config;
    frl_value x = inputs[0];
    if (!frl_expect_sequence(site, x, 3, 3)) return FRL_NONE;
    frl_value queries =
        frl_weight(site, "queries", FERRULE_SHAPE(learned->queries, frl_channels(site, x)),
                   learned->linear.initializer);
    queries = frl_add(site->graph, frl_constant(site, x, FERRULE_SHAPE(0, 1, 1), 0), queries);
    frl_value operands[FRL_MAX_INPUTS] = {queries, x, x, frl_step_mask(site, site->mask, x)};
    site->mask = frl_example_mask(site, site->mask);
    site->has_own_steps = true;
    return attend(site, learned, operands);
}

static frl_value build_recurrent(frl_site *site, const void *given, const frl_value *inputs) {
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    if (!frl_expect_sequence(site, x, 3, 3)) return FRL_NONE;
    frl_refuse_stepping(site, x, "each step attends to all the others");
    attention_config config = settle(site, given, frl_channels(site, x));
    frl_attending_attributes attributes = {config.heads, config.linear.activation};
    if (attributes.activation >= FRL_SOFTMAX)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "it cannot use softmax; choose a function of each value alone");
    config.linear.activation = FRL_IDENTITY;
    frl_value operands[FRL_MAX_INPUTS] = {frl_dense(site, &config.linear, config.units, x)};
    frl_initializer initializer = config.linear.initializer;
    int64_t units = config.units, key_width = config.heads * config.head_size,
            value_width = config.heads * config.value_size;
    config.linear.bias = false;
    operands[FRL_ATTENTION_KEYS] = project(site, &config, "key", key_width, x);
    operands[FRL_ATTENTION_VALUES] = project(site, &config, "value", value_width, x);
    operands[FRL_ATTENTION_KEY_MASK] = frl_step_mask(site, site->mask, x);
    frl_value mix = frl_weight(site, "recurrent_weight", FERRULE_SHAPE(units, units), initializer);
    if (config.project) {
        operands[FRL_ATTENDING_QUERY_WEIGHTS] =
            frl_weight(site, "query_weight", FERRULE_SHAPE(units, key_width), initializer);
        // Two products at each step become one.
        mix = frl_matmul(
            graph, FRL_PRODUCT,
            frl_weight(site, "output_weight", FERRULE_SHAPE(value_width, units), initializer), mix);
    }
    operands[FRL_ATTENDING_MIX] = mix;
    return frl_apply(graph, &frl_op_attending, operands, &attributes);
}

const frl_layer_type frl_layer_attention = {
    .name = "attention",
    .summary =
        "Multi-head scaled dot-product attention over [time, channels]. One input attends to "
        "itself. With two, the first attends to the second. Three are queries, keys and "
        "values, in that order.",
    .least_inputs = 1,
    .most_inputs = 3,
    .config_size = sizeof(attention_config),
    .fields = attention_fields,
    .build = build_attention,
};

const frl_layer_type frl_layer_learned_self_attention = {
    .name = "learned_self_attention",
    .summary =
        "The learned `queries` [queries, channels] attend to [time, channels], which gives a "
        "sequence of fixed length with no padding.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(attention_config),
    .fields = learned_fields,
    .build = build_learned,
};

const frl_layer_type frl_layer_recurrent_attention = {
    .name = "recurrent_attention",
    .summary =
        "Each step's output is the activation of its input times `weight`, plus `bias`, plus "
        "the previous output's attention to the whole input, times `recurrent_weight`. The "
        "first step has no such term, and the projections no biases.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(attention_config),
    .fields = recurrent_fields,
    .build = build_recurrent,
};
