// A trainer's dealings with its budget.
#include "base/number.h"
#include "train/trainer.h"

static int64_t elements_per_example(const frl_feed *feed) {
    int64_t elements = 0;
    for (const frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++)
        if (at->port) elements += frl_shape_count(&at->shape);
    return elements;
}

bool frl_limit_is_outgrown(const ferrule_trainer *trainer, const frl_feed *feed) {
    return trainer->run.memory_limit && !trainer->has_data &&
           (feed->rows.count > trainer->budget.slice ||
            elements_per_example(feed) > trainer->budgeted_elements);
}

// Each layer that is pretrained has a program of its own, and so has the rest of the run. All must
// fit, and the refusal must be that of the one that needs most.
static ferrule_status check_stages(ferrule_trainer *trainer, frl_demand demand) {
    const frl_description *description = &trainer->model->description;
    char message[FRL_MESSAGE_SIZE] = "";
    int64_t most_bytes = 0;
    for (int32_t layer = trainer->settings.epochs ? -1 : 0; layer < description->count; layer++) {
        if (layer >= 0 && !frl_is_pretrained(trainer, layer)) continue;
        frl_budget budget;
        demand.options.occasion.pretrained = layer;
        ferrule_status status = frl_budget_make(&budget, &trainer->program, &demand);
        frl_program_free(&trainer->program);
        if (status && !budget.total_bytes) return status;
        if (!status || budget.total_bytes <= most_bytes) continue;
        most_bytes = budget.total_bytes;
        frl_format(message, sizeof message, "%s", ferrule_last_error());
    }
    return most_bytes ? frl_fail(FERRULE_E_MEMORY, "%s", message) : FERRULE_OK;
}

ferrule_status frl_limit_build(ferrule_trainer *trainer, const frl_program_options *options) {
    frl_evaluator *validator = &trainer->validator;
    frl_demand demand = {trainer->model, &trainer->settings, *options, trainer->run.memory_limit,
                         frl_batch_per_rank(trainer)};
    if (!demand.limit_bytes)
        return frl_program_build(&trainer->program, demand.model, demand.settings, options);
    if (validator->model) {
        demand.validator = &validator->network;
        demand.validation_feed = validator->feed;
        demand.validation_batch =
            frl_min(frl_validation_batch(trainer->batch), frl_validation_examples(trainer));
    }
    ferrule_status status =
        options->occasion.pretrained >= 0 ? check_stages(trainer, demand) : FERRULE_OK;
    if (!status) status = frl_budget_make(&trainer->budget, &trainer->program, &demand);
    if (status) return status;
    frl_budget_log(&trainer->budget, &demand);
    trainer->budgeted_elements = elements_per_example(options->feed);
    if (!validator->model) return FERRULE_OK;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, trainer->model, trainer->model->weights->values);
    validator->batch = trainer->budget.validation_batch;
    return frl_network_bind(&validator->network, regions);
}

void frl_limit_end_run(ferrule_trainer *trainer) {
    if (!trainer->run.memory_limit || !trainer->program.model) return;
    frl_plan_reset(&frl_trainer_network(trainer)->plan);
    trainer->phase = FRL_IDLE;
}
