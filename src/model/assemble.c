// Builds a description's layers, in order, into a network's graph.
#include "model/network.h"

#include "base/random.h"
#include "layer/mask.h"
#include "layer/noise.h"
#include "op/math.h"

#include <string.h>

static int mask_rank(const frl_build_options *options, int64_t terminal) {
    if (options->feed) return options->feed->channels[terminal].mask_rank;
    return options->mask_ranks ? options->mask_ranks[terminal] : 0;
}

static unsigned input_bit(int position) {
    return position < FRL_MAX_INPUTS ? FRL_OPERAND(position) : 0;
}

static bool has_free_time(const frl_description *description) {
    for (int32_t i = 0; i < description->count; i++)
        if (!description->entries[i].type &&
            frl_description_input_shape(description, i).sizes[0] == FERRULE_FREE)
            return true;
    return false;
}

// A piece has any length. So unless the description says which inputs vary in length, all that have
// an axis of positions do.
static void add_input(frl_network *network, int32_t index, const frl_build_options *options) {
    const frl_description *description = network->description;
    frl_graph *graph = &network->graph;
    bool is_indices = frl_description_index_reader(description, index);
    ferrule_shape example = frl_description_input_shape(description, index);
    ferrule_shape shape = frl_shape_batched(FERRULE_FREE, &example);
    bool is_cut = options->pieces == FRL_TRUNCATED || options->pieces == FRL_STEPPED;
    if (is_cut && !has_free_time(description) && shape.rank + is_indices > 2)
        shape.sizes[1] = FERRULE_FREE;
    frl_terminal input = {.entry = index,
                          .is_sequence =
                              shape.rank + is_indices > 2 && shape.sizes[1] == FERRULE_FREE};
    input.value = frl_fed(graph, is_indices ? FERRULE_INT32 : description->options.dtype, shape);
    shape.rank = mask_rank(options, network->terminal_count);
    if (shape.rank) input.mask = frl_fed(graph, description->options.dtype, shape);
    network->results[index] = (frl_result){input.value, input.mask};
    network->results[index].follows = (uint64_t)input.is_sequence << network->terminal_count % 64;
    network->terminals[network->terminal_count++] = input;
}

static void check_indices(frl_network *network, const frl_entry *entry) {
    for (int i = 0; i < entry->input_count; i++) {
        const char *source = network->description->entries[entry->inputs[i]].name;
        frl_value value = network->results[entry->inputs[i]].value;
        bool wanted = entry->type->index_inputs & input_bit(i);
        if (wanted == !frl_dtype_is_real(frl_dtype_of(&network->graph, value)) ||
            entry->type->shape_inputs & input_bit(i))
            continue;
        frl_graph_fail(&network->graph, FERRULE_E_SHAPE,
                       wanted
                           ? "it takes indices, which must come straight from one of the model's "
                             "inputs, not from '%s'"
                           : "'%s' holds an embedding's indices, which are not quantities; read "
                             "the embedding, or add an input of their own",
                       source);
    }
}

static void note_reading(frl_network *network, int32_t source, const frl_reading *reading) {
    for (int64_t i = 0; i < network->input_count; i++) {
        if (network->terminals[i].entry != source) continue;
        frl_reading *all = &network->terminals[i].reading;
        if (reading->index_limit && (!all->index_limit || reading->index_limit < all->index_limit))
            all->index_limit = reading->index_limit;
        all->is_whole |= reading->is_whole;
        if (!reading->has_padding) continue;
        all->has_padding = true;
        all->padding = reading->padding;
    }
}

static void add_output(frl_network *network, int32_t index, const frl_objective *objective) {
    frl_graph *graph = &network->graph;
    const frl_result *result = &network->results[index];
    ferrule_shape shape = frl_shape_of(graph, result->value);
    network->terminals[network->terminal_count++] =
        (frl_terminal){.entry = index,
                       .value = frl_select(graph, result->value, result->mask, 0),
                       .mask = result->mask,
                       .is_sequence = shape.rank > 2 && shape.sizes[1] == FERRULE_FREE,
                       .objective = *objective};
}

static void add_to(frl_value *sum, frl_graph *graph, frl_value term) {
    if (term) *sum = *sum ? frl_add(graph, *sum, term) : term;
}

static void take_conduct(frl_site *site, const frl_entry *entry, const frl_conduct *conduct,
                         const frl_build_options *options) {
    site->conduct = conduct;
    site->bias_initializer = entry->bias_initializer;
    if (options->only_pretrains || !frl_entry_is_output(entry))
        site->wants_loss = conduct->pretrains || (options->is_check && entry->type->pretrains);
    if (!conduct->is_frozen) return;
    site->training = false;
    site->clock = FRL_NONE;
}

static void prepare_inputs(frl_value *inputs, frl_result *sources, frl_site *site) {
    frl_graph *graph = site->graph;
    frl_noise noise = site->conduct->input_noise;
    for (int i = 0; i < site->input_count; i++) {
        frl_value *x = &sources[i].value;
        bool is_real = frl_dtype_is_real(frl_dtype_of(graph, *x));
        if (is_real && site->conduct->stops_gradient) *x = frl_stop_gradient(graph, *x);
        if (is_real && i == 0 && site->training && noise.level > 0)
            *x = frl_disturb(site, *x, noise, frl_random_bits(frl_random_key(0, site->name), 1));
        inputs[i] = *x;
    }
}

static void add_layer(frl_network *network, int32_t index, frl_site site,
                      const frl_build_options *options) {
    const frl_entry *entry = &network->description->entries[index];
    frl_result sources[FRL_MOST_LAYER_INPUTS] = {0};
    frl_value inputs[FRL_MOST_LAYER_INPUTS];
    for (int i = 0; i < entry->input_count; i++) {
        sources[i] = network->results[entry->inputs[i]];
        site.gathers_steps |= sources[i].gathers_steps;
    }
    site.name = entry->name;
    site.owner = network->description->entries[entry->owner].name;
    site.variant = entry->type->variant;
    site.sources = sources;
    site.input_count = entry->input_count;
    site.mask = sources[0].mask;
    site.has_own_steps = sources[0].has_own_steps;
    static const frl_conduct plain = {0};
    take_conduct(&site, entry, options->conducts ? &options->conducts[index] : &plain, options);
    if (entry->type->head || (entry->type->pretrains && !entry->is_read)) {
        site.target_is_distribution =
            options->feed && !options->feed->channels[network->terminal_count].as_indices;
        site.target_mask_rank = mask_rank(options, network->terminal_count);
        if (options->feed)
            site.sample_weight_rank = options->feed->channels[network->terminal_count].weight_rank;
    }
    network->graph.layer = index;
    check_indices(network, entry);
    prepare_inputs(inputs, sources, &site);
    frl_result *result = &network->results[index];
    if (!network->graph.status) result->value = entry->type->build(&site, entry->config, inputs);
    result->mask = site.mask;
    result->has_own_steps = site.has_own_steps;
    result->gathers_steps = site.gathers_steps;
    memcpy(result->states, site.states, sizeof site.states);
    network->refuses_padding |= site.refuses_padding;
    frl_trace_pieces(&site, result);
    note_reading(network,
                 entry->type->index_inputs ? frl_entry_index_source(entry) : entry->inputs[0],
                 &site.reading);
    if (site.conduct->is_frozen) site.objective.threshold = (frl_threshold){0};
    if (frl_entry_is_output(entry)) {
        add_output(network, index, &site.objective);
    } else {
        if (site.objective.mean) network->inner = site.objective;
        add_to(&network->inner_loss, &network->graph, site.objective.mean);
    }
    add_to(&network->loss, &network->graph, site.objective.mean);
    network->graph.layer = -1;
}

ferrule_status frl_network_build(frl_network *network, const frl_description *description,
                                 const frl_parameters *parameters,
                                 const frl_build_options *options) {
    *network = (frl_network){.description = description,
                             .carries = {options->pieces == FRL_STEPPED, options->backward_steps,
                                         options->pieces == FRL_KEPT}};
    frl_graph *graph = &network->graph;
    ferrule_status status = frl_graph_init(graph, description->context);
    network->results = frl_allocate(description->context, description->count, sizeof(frl_result));
    network->terminals =
        frl_allocate(description->context, description->count, sizeof(frl_terminal));
    if (status || !network->results || !network->terminals) return FERRULE_E_MEMORY;
    for (int32_t i = 0; i < description->count; i++)
        if (!description->entries[i].type) add_input(network, i, options);
    network->input_count = network->terminal_count;
    if (options->training)
        network->clock = frl_fed(graph, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE));
    frl_site site = {.graph = graph,
                     .prefix = "",
                     .dtype = description->options.dtype,
                     .training = options->training,
                     .is_check = options->is_check,
                     .clock = network->clock,
                     .carries = options->pieces ? &network->carries : NULL,
                     .weight_noises = options->weight_noises,
                     .parameters = parameters,
                     .declared = options->declared,
                     .wants_loss = options->wants_loss};
    for (int32_t i = 0; i < description->count && !graph->status; i++) {
        if (description->entries[i].type) add_layer(network, i, site, options);
        if (graph->status) return frl_fail_in_entry(graph->status, &description->entries[i]);
    }
    return graph->status;
}
