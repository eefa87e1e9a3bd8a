// What a trainer lets its caller see of its memory.
#include "base/sanitizer.h"
#include "model/compare.h"
#include "train/trainer.h"

#include <ferrule/learn.h>

static ferrule_status check_gradients(const ferrule_trainer *trainer) {
    if (trainer->program.model && trainer->program.options.shows_gradients) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, trainer->has_data
                                         ? "the gradients are not kept; listen for "
                                           "FERRULE_GRADIENTS_READY, and view them then"
                                         : "there are no gradients yet; make a forward pass first");
}

static ferrule_status view_gradients(frl_tensor *out, const ferrule_trainer *trainer,
                                     const char *name) {
    const ferrule_model *model = trainer->model;
    int64_t index = 0;
    ferrule_status status = check_gradients(trainer);
    if (!status && name) status = frl_model_find_tensor(&index, model, name);
    if (status) return status;
    if (name && !model->parameters.items[index].trainable)
        return frl_fail(FERRULE_E_USAGE, "'%s' is a statistic, which has no gradient", name);
    *out = name ? frl_model_tensor_in(model, trainer->gradients, index)
                : (frl_tensor){frl_model_dtype(model),
                               FERRULE_SHAPE(model->parameters.trainable_elements),
                               trainer->gradients};
    return FERRULE_OK;
}

// An output's is its prediction, which is zero in its padding.
static ferrule_status find_activation(frl_value *out, const ferrule_trainer *trainer,
                                      const char *name) {
    const frl_network *network = &trainer->program.network;
    if (!trainer->program.options.keeps_activations || network->plan.shows_nothing)
        return frl_fail(FERRULE_E_USAGE,
                        "the activations are not kept; listen for FERRULE_FORWARD_DONE");
    int32_t entry = name ? frl_description_find(network->description, name) : -1;
    if (name && entry < 0) return frl_description_find_layer(&entry, network->description, name);
    if (name && !frl_entry_is_output(&network->description->entries[entry])) {
        *out = network->results[entry].value;
        return FERRULE_OK;
    }
    int64_t port = 0;
    ferrule_status status = frl_model_find_port(&port, trainer->model, name, false);
    if (!status) *out = network->terminals[port].value;
    return status;
}

static ferrule_status find_at_port(frl_value *out, const ferrule_trainer *trainer, const char *name,
                                   bool is_input) {
    const frl_program *program = &trainer->program;
    if (is_input ? !program->options.wants_input_gradients : !program->options.takes_errors)
        return frl_fail(FERRULE_E_USAGE, "that needs a trainer with the option %s=true",
                        is_input ? "input_gradients" : "own_errors");
    if (trainer->phase != (is_input ? FRL_WENT_BACKWARD : FRL_WENT_FORWARD))
        return frl_fail(FERRULE_E_USAGE, is_input ? "there has been no backward pass yet"
                                                  : "errors go in before the backward pass");
    int64_t port = 0;
    ferrule_status status = frl_model_find_port(&port, trainer->model, name, is_input);
    if (status) return status;
    *out = program->terminal_gradients[port];
    if (*out) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    "no gradient reaches '%s': it holds indices, or a layer stops it",
                    trainer->model->ports.items[port].name);
}

static ferrule_status view_of_pass(frl_tensor *out, const ferrule_trainer *trainer,
                                   ferrule_view kind, const char *name) {
    if (kind < FERRULE_ACTIVATIONS || kind > FERRULE_INPUT_GRADIENTS)
        return frl_fail(FERRULE_E_USAGE, "%d is not a kind of view", (int)kind);
    if (trainer->phase == FRL_IDLE)
        return frl_fail(FERRULE_E_USAGE, "there is nothing to view; make a forward pass first");
    frl_value value = FRL_NONE;
    ferrule_status status =
        kind == FERRULE_ACTIVATIONS
            ? find_activation(&value, trainer, name)
            : find_at_port(&value, trainer, name, kind == FERRULE_INPUT_GRADIENTS);
    if (status) return status;
    *out = *frl_plan_tensor(&trainer->program.network.plan, value);
    frl_allow_access(out->data, frl_tensor_bytes(out), true); // New weights shut the arena again.
    return FERRULE_OK;
}

ferrule_status ferrule_trainer_view(ferrule_tensor *out, ferrule_trainer *trainer,
                                    ferrule_view kind, const char *name) {
    if (out) *out = (ferrule_tensor){0};
    if (!out || !trainer) return frl_fail_null();
    frl_tensor found;
    ferrule_status status = kind == FERRULE_GRADIENTS ? view_gradients(&found, trainer, name)
                                                      : view_of_pass(&found, trainer, kind, name);
    return status ? status : ferrule_tensor_wrap(out, found.dtype, found.shape, NULL, found.data);
}

ferrule_status ferrule_trainer_compare(ferrule_report **out, const ferrule_trainer *first,
                                       const ferrule_trainer *second) {
    if (out) *out = NULL;
    if (!out || !first || !second) return frl_fail_null();
    ferrule_status status = check_gradients(first);
    if (!status) status = check_gradients(second);
    return status ? status
                  : frl_compare(out, (frl_named_values){first->model, first->gradients},
                                (frl_named_values){second->model, second->gradients});
}
