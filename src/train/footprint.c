#include "train/footprint.h"

#include "train/trainer.h"

// `changes` has room for two more than the steps, since a kept value outlasts the last.
static int64_t fullest_step(const frl_plan *plan, int64_t *changes) {
    memset(changes, 0, (size_t)(plan->step_count + 2) * sizeof *changes);
    for (int64_t i = 0; i < plan->graph->value_count + plan->step_count; i++) {
        changes[plan->blocks[i].first] += plan->blocks[i].size_bytes;
        changes[plan->blocks[i].last + 1] -= plan->blocks[i].size_bytes;
    }
    int64_t fullest = 0;
    for (int64_t step = 1; step < plan->step_count; step++) {
        changes[step] += changes[step - 1];
        if (changes[step] >= changes[fullest]) fullest = step;
    }
    return fullest;
}

frl_footprint frl_network_footprint(const frl_network *network, frl_value first_repeated) {
    const frl_plan *plan = &network->plan;
    const frl_graph *graph = &network->graph;
    int64_t fullest = fullest_step(plan, plan->work);

    // A result may take over an operand's block, which then counts as the kind of its last writer.
    int64_t *writers = plan->work;
    for (frl_value value = 0; value < graph->value_count; value++) writers[value] = -1;
    for (int64_t step = 0; step <= fullest && step < plan->step_count; step++) {
        const frl_node *node = plan->steps[step].node;
        for (int i = 0; i < node->op->outputs; i++)
            writers[plan->homes[node->outputs[i]]] = node - graph->nodes;
    }
    frl_footprint bytes = {0};
    for (frl_value value = 1; value < graph->value_count; value++) {
        const frl_block *block = &plan->blocks[value];
        if (block->first > fullest || block->last < fullest) continue;
        bool is_derived = network->loss && writers[value] > graph->values[network->loss].producer &&
                          graph->nodes[writers[value]].outputs[0] < first_repeated;
        *(writers[value] < 0 ? &bytes.inputs
          : is_derived       ? &bytes.gradients
                             : &bytes.activations) += block->size_bytes;
    }
    bytes.working = plan->needed_bytes - bytes.inputs - bytes.activations - bytes.gradients;
    return bytes;
}

int64_t frl_bookkeeping_bytes(const frl_program *program) {
    const ferrule_model *model = program->model;
    const frl_description *description = &model->description;
    const frl_recipe *recipe = &program->recipe;
    size_t bytes = sizeof *model + sizeof(ferrule_trainer) +
                   (size_t)description->capacity * sizeof(frl_entry) +
                   (size_t)model->parameters.capacity * sizeof(frl_parameter) +
                   (size_t)model->ports.count * (sizeof(frl_port) + sizeof(frl_channel)) +
                   (size_t)recipe->rule_capacity * sizeof(frl_tensor_rule) +
                   (size_t)recipe->layer_rule_capacity * sizeof(frl_layer_rule);
    for (const frl_entry *at = description->entries; at < description->entries + description->count;
         at++)
        bytes += sizeof(frl_result) + sizeof(frl_terminal) + sizeof(frl_conduct) +
                 (at->type ? at->type->config_size + 2 * (size_t)FRL_ALIGNMENT : 0);
    return (int64_t)bytes +
           (program->dial_count + program->most_sparse_rows) * frl_model_element_bytes(model);
}
