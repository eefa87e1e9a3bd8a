#include "train/program.h"

#include "op/lookup.h"
#include "op/ranks.h"
#include "plan/fuse.h"
#include "plan/reverse.h"
#include "train/balance.h"
#include "train/dials.h"
#include "train/loss.h"
#include "train/optimizer.h"
#include "train/pieces.h"
#include "train/solver.h"

static frl_value find_weights(const frl_graph *graph, const ferrule_model *model, int64_t tensor) {
    int64_t offset_bytes = model->parameters.items[tensor].offset * frl_model_element_bytes(model);
    for (frl_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].region == FRL_REGION_PARAMETERS &&
            graph->values[value].offset_bytes == offset_bytes)
            return value;
    return FRL_NONE;
}

frl_value frl_program_weights(frl_graph *graph, const frl_program *program, int64_t tensor) {
    const ferrule_model *model = program->model;
    const frl_parameter *item = &model->parameters.items[tensor];
    frl_value found = find_weights(graph, model, tensor);
    return found ? found
                 : frl_stored(graph, frl_model_dtype(model), item->shape, FRL_REGION_PARAMETERS,
                              item->offset * frl_model_element_bytes(model));
}

static ferrule_status build_forward(frl_program *program) {
    const ferrule_model *model = program->model;
    const frl_train_settings *settings = program->settings;
    bool reaches_less = settings->truncate_backward < settings->truncate;
    frl_build_options options = {.training = true,
                                 .wants_loss = !program->options.takes_errors,
                                 .pieces = settings->truncate ? FRL_TRUNCATED : FRL_KEPT,
                                 .backward_steps = reaches_less ? settings->truncate_backward : 0,
                                 .feed = program->options.feed,
                                 .conducts = program->recipe.conducts,
                                 .weight_noises = program->recipe.weight_noises,
                                 .only_pretrains = program->options.occasion.pretrained >= 0};
    for (int64_t i = 0; i < model->description.count; i++) {
        frl_conduct *conduct = &program->recipe.conducts[i];
        conduct->pretrains &= !program->options.takes_errors;
        conduct->group = program->options.group;
        conduct->merges_moments = conduct->group && settings->sync_batch_norm;
    }
    ferrule_status status =
        frl_network_build(&program->network, &model->description, &model->parameters, &options);
    for (int64_t i = 0; i < program->network.graph.node_count; i++)
        program->sums_within |= program->network.graph.nodes[i].op == &frl_op_sum_ranks;
    if (status == FERRULE_E_SHAPE && settings->truncate)
        return frl_fail_in(status, "with 'truncate', sequences come in pieces of any length");
    if (!status && settings->truncate) status = frl_pieces_check(&program->network);
    return status ? status : frl_class_options_check(program);
}

static void keep_results(frl_program *program) {
    frl_network *network = &program->network;
    frl_graph *graph = &network->graph;
    frl_keep(graph, network->loss);
    frl_keep(graph, network->inner_loss);
    frl_keep(graph, network->inner.counted);
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        frl_keep(graph, network->terminals[i].objective.mean);
        frl_keep(graph, network->terminals[i].objective.counted);
        frl_keep(graph, network->terminals[i].objective.threshold.scores);
        if (program->options.keeps_activations)
            frl_keep_to_show(graph, network->terminals[i].value);
    }
    for (int64_t i = 0; program->options.keeps_activations && i < network->description->count;
         i++) {
        frl_keep_to_show(graph, network->results[i].value);
        frl_keep_to_show(graph, network->results[i].mask);
    }
}

// Each mean is weighed by this rank's part in it, which is known once all have gone forward.
static int64_t seed_shares(frl_seed *seeds, frl_program *program) {
    frl_network *network = &program->network;
    int64_t count = 0;
    for (int64_t part = 0; part < frl_loss_part_count(network); part++) {
        frl_value mean = frl_loss_objective(network, part)->mean;
        if (mean) seeds[count++] = (frl_seed){mean, frl_share_dial(program, part, mean)};
    }
    return count;
}

// An error is a value of zeros that the forward pass makes, and the caller then writes over.
static int64_t find_seeds(frl_seed *seeds, frl_program *program) {
    frl_network *network = &program->network;
    if (program->options.group) return seed_shares(seeds, program);
    seeds[0] = (frl_seed){network->loss};
    if (!program->options.takes_errors) return 1;
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        frl_value output = network->terminals[i].value;
        program->terminal_gradients[i] = frl_fill(&network->graph, output, 0);
        frl_keep(&network->graph, program->terminal_gradients[i]);
        network->graph.values[program->terminal_gradients[i]].editable = true;
        seeds[i - network->input_count] = (frl_seed){output, program->terminal_gradients[i]};
    }
    return network->terminal_count - network->input_count;
}

// `found` gets the gradient of each tensor, and then that of each input.
static ferrule_status differentiate(frl_value *found, frl_value *sources,
                                    const frl_program *program, frl_graph *graph,
                                    const frl_seed *seeds, int64_t seed_count) {
    const frl_network *network = &program->network;
    int64_t tensors = program->model->parameters.count;
    for (int64_t i = 0; i < tensors; i++)
        if (frl_recipe_rule(&program->recipe, i))
            sources[i] = find_weights(graph, program->model, i);
    for (int64_t i = 0; i < network->input_count && program->options.wants_input_gradients; i++)
        if (!program->model->ports.items[i].index_limit)
            sources[tensors + i] = network->terminals[i].value;
    return frl_propagate(found, graph, seeds, seed_count, sources, tensors + network->input_count);
}

static bool is_looked_up(const frl_graph *graph, frl_value weights) {
    for (int64_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op == &frl_op_scatter_add && graph->nodes[i].inputs[0] == weights)
            return true;
    return false;
}

// Settles which tensors learn and which are sparse, and whether the gradients must be gathered.
static ferrule_status lay_out_gradients(frl_program *program, const frl_graph *graph,
                                        const frl_value *found, const frl_value *sources) {
    const frl_parameters *table = &program->model->parameters;
    frl_program_options *options = &program->options;
    options->gathers |= options->shows_gradients || options->group ||
                        program->settings->accumulate > 1 ||
                        frl_is_solver(program->settings->rule.optimizer);
    for (int64_t i = 0; i < table->count; i++) {
        const frl_parameter *item = &table->items[i];
        program->gradient_starts[i] = found[i] ? program->gradient_elements : -1;
        if (found[i] || (options->shows_gradients && item->trainable))
            program->gradient_elements += frl_shape_count(&item->shape);
    }
    program->buffer_elements = program->gradient_elements;
    for (int64_t i = 0; i < table->count; i++) {
        const frl_tensor_rule *rule = frl_recipe_rule(&program->recipe, i);
        program->mark_starts[i] = -1;
        if (!found[i] || !rule->sparse || !is_looked_up(graph, sources[i])) continue;
        if (frl_producer(graph, found[i])->op != &frl_op_scatter_add)
            return frl_fail(
                FERRULE_E_OPTION,
                "'sparse' cannot update an embedding that several layers share; set sparse=false");
        int64_t rows = table->items[i].shape.sizes[0];
        program->mark_starts[i] = program->buffer_elements;
        program->buffer_elements += rows;
        program->most_sparse_rows = frl_max(program->most_sparse_rows, rows);
        options->gathers |= frl_rule_clips(rule) || program->settings->clip_global_norm > 0;
    }
    return FERRULE_OK;
}

// The penalty belongs to the forward pass, yet is only of the tensors that a gradient reaches. So
// the graph is derived twice: first a copy, to find out which those are.
static ferrule_status survey(frl_program *program, frl_value *found, frl_value *sources,
                             const frl_seed *seeds, int64_t seed_count) {
    frl_graph copy;
    ferrule_status status = frl_graph_copy(&copy, &program->network.graph);
    if (!status) status = differentiate(found, sources, program, &copy, seeds, seed_count);
    if (!status) status = lay_out_gradients(program, &copy, found, sources);
    frl_graph_free(&copy);
    return status;
}

static ferrule_status lay_out_slots(frl_program *program) {
    const ferrule_model *model = program->model;
    const frl_parameters *table = &model->parameters;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < table->count && !status; i++) {
        if (!frl_program_trains(program, i)) continue;
        frl_optimizer optimizer = frl_optimizer_of(frl_recipe_rule(&program->recipe, i));
        for (int slot = 0; slot < FRL_MOST_OPTIMIZER_SLOTS && !status; slot++)
            if (optimizer.slots[slot])
                status = frl_slots_want(&program->slots, model->context, table,
                                        optimizer.slots[slot], i);
        if (!status) status = frl_solver_want_slots(&program->slots, model, program->settings, i);
    }
    const frl_occasion *occasion = &program->options.occasion;
    bool keeps_best =
        program->settings->patience && occasion->has_epochs && occasion->pretrained < 0;
    for (int64_t i = 0; i < table->count && keeps_best && !status; i++)
        status = frl_slots_want(&program->slots, model->context, table, FRL_LATEST_SLOT, i);
    frl_slots_lay_out(&program->slots, table);
    return status;
}

static frl_value in_buffer(frl_graph *graph, const frl_program *program, ferrule_shape shape,
                           int64_t start) {
    return frl_stored(graph, frl_model_dtype(program->model), shape, FRL_REGION_GRADIENTS,
                      start * frl_model_element_bytes(program->model));
}

// An update op does this, so that a product can still be fused with it.
static void gather(frl_graph *graph, const frl_program *program, frl_value stored,
                   frl_value gradient) {
    frl_value operands[FRL_MAX_INPUTS] = {stored, [FRL_UPDATE_GRADIENT] = gradient};
    operands[FRL_UPDATE_RATES] = frl_dials(graph, program, FRL_GATHERING_DIALS, FRL_RATE_COUNT);
    frl_apply(graph, &frl_op_update, operands, &(frl_update_rule){FRL_RULE_PLAIN});
}

// Returns the gradient as the routine that updates will find it.
static frl_gradient hand_over(frl_program *program, int64_t tensor, frl_value found) {
    frl_graph *graph = &program->network.graph, *later = &program->updating.graph;
    const frl_parameter *item = &program->model->parameters.items[tensor];
    int64_t start = program->gradient_starts[tensor], marks = program->mark_starts[tensor];
    graph->layer = item->layer;
    gather(graph, program, in_buffer(graph, program, item->shape, start), found);
    frl_gradient gradient = {in_buffer(later, program, item->shape, start)};
    if (marks < 0 || graph->status) return gradient;
    int64_t rows = item->shape.sizes[0];
    frl_node scatter = *frl_producer(graph, found);
    frl_fill_attributes ones = {
        1, frl_model_dtype(program->model), {frl_shape_of(graph, scatter.inputs[3]).rank}};
    ones.shape.sizes[ones.shape.rank - 1] = 1;
    scatter.inputs[0] = in_buffer(graph, program, FERRULE_SHAPE(rows, 1), marks);
    scatter.inputs[3] = frl_apply(graph, &frl_op_fill, FRL_OPERANDS(scatter.inputs[3]), &ones);
    gather(graph, program, scatter.inputs[0], frl_apply(graph, scatter.op, scatter.inputs, NULL));
    gradient.indices = frl_row_numbers(later, program, rows);
    gradient.mask = in_buffer(later, program, FERRULE_SHAPE(rows), marks);
    return gradient;
}

static void use_gradients(frl_program *program, frl_gradient *gradients, const frl_value *found) {
    frl_graph *graph = &program->network.graph;
    int64_t tensors = program->model->parameters.count;
    for (int64_t i = 0; i < program->network.input_count; i++) {
        program->terminal_gradients[i] = found[tensors + i];
        frl_keep(graph, found[tensors + i]);
    }
    for (int64_t i = 0; i < tensors; i++) {
        if (!found[i]) continue;
        const frl_node *sparse = program->mark_starts[i] < 0 ? NULL : frl_producer(graph, found[i]);
        gradients[i] = program->options.gathers ? hand_over(program, i, found[i])
                       : sparse
                           ? (frl_gradient){sparse->inputs[3], sparse->inputs[1], sparse->inputs[2]}
                           : (frl_gradient){found[i]};
    }
    if (!frl_is_solver(program->settings->rule.optimizer))
        frl_add_updates(program->options.gathers ? &program->updating.graph : graph, program,
                        gradients);
    frl_add_constraints(&program->constraining.graph, program);
}

static ferrule_status plan(frl_plan *out, frl_graph *graph, frl_value guard) {
    ferrule_status status = graph->status ? graph->status : frl_finish_graph(graph);
    return status ? status : frl_plan_init(out, graph, guard);
}

static ferrule_status build_backward(frl_program *program, frl_seed *seeds, frl_value *values,
                                     frl_gradient *gradients) {
    frl_network *network = &program->network;
    frl_graph *graph = &network->graph;
    frl_value *found = values + program->model->parameters.count + network->input_count;
    keep_results(program);
    int64_t seed_count = find_seeds(seeds, program);
    ferrule_status status = survey(program, found, values, seeds, seed_count);
    if (!status) status = lay_out_slots(program);
    if (status) return status;
    network->penalty = frl_add_penalty(graph, program);
    frl_keep(graph, network->penalty);
    program->forward_end = (frl_value)graph->value_count - 1;
    while (graph->values[program->forward_end].producer < 0) program->forward_end--;
    status = differentiate(found, values, program, graph, seeds, seed_count);
    if (status) return status;
    use_gradients(program, gradients, found);
    status = plan(&network->plan, graph, program->forward_end);
    if (!status) status = plan(&program->updating.plan, &program->updating.graph, FRL_NONE);
    if (!status) status = plan(&program->constraining.plan, &program->constraining.graph, FRL_NONE);
    return status;
}

ferrule_status frl_program_build(frl_program *program, const ferrule_model *model,
                                 const frl_train_settings *settings,
                                 const frl_program_options *options) {
    const ferrule_context *context = model->context;
    int64_t tensors = model->parameters.count, ports = model->ports.count;
    *program = (frl_program){model, settings, *options};
    ferrule_status status = frl_recipe_init(&program->recipe, model, settings, options->occasion);
    if (!status) status = frl_balances_allocate(program);
    if (status) return status;
    frl_dials_lay_out(program);
    program->gradient_starts = frl_allocate(context, 2 * tensors, sizeof(int64_t));
    program->terminal_gradients = frl_allocate(context, ports, sizeof(frl_value));
    if (!program->gradient_starts || !program->terminal_gradients) return FERRULE_E_MEMORY;
    program->mark_starts = program->gradient_starts + tensors;
    status = frl_graph_init(&program->updating.graph, context);
    if (!status) status = frl_graph_init(&program->constraining.graph, context);
    if (!status) status = build_forward(program);
    if (status) return status;
    frl_seed *seeds = frl_allocate(context, ports, sizeof *seeds);
    frl_value *values = frl_allocate(context, 2 * (tensors + ports), sizeof *values);
    frl_gradient *gradients = frl_allocate(context, tensors, sizeof *gradients);
    status = seeds && values && gradients ? build_backward(program, seeds, values, gradients)
                                          : FERRULE_E_MEMORY;
    frl_release(context, seeds);
    frl_release(context, values);
    frl_release(context, gradients);
    return status ? status : frl_dials_allocate(program);
}

static void free_routine(frl_routine *routine) {
    frl_plan_free(&routine->plan);
    frl_graph_free(&routine->graph);
}

void frl_program_free(frl_program *program) {
    if (!program->model) return;
    const ferrule_context *context = program->model->context;
    frl_network_free(&program->network);
    free_routine(&program->updating);
    free_routine(&program->constraining);
    frl_balances_free(program);
    frl_recipe_free(&program->recipe, context);
    frl_slots_free(&program->slots, context);
    frl_release(context, program->gradient_starts);
    frl_release(context, program->terminal_gradients);
    frl_release(context, program->dials);
    *program = (frl_program){0};
}
