#include "model/edition.h"

#include <ferrule/weights.h>

#include <string.h>

void frl_edition_leave(frl_edition *edition) {
    if (edition) atomic_fetch_sub(&edition->readers, 1);
}

frl_edition *frl_edition_take(const ferrule_model *model, frl_edition *held) {
    // Once counted, an edition that is still the latest cannot be in the writer's hands.
    for (frl_edition *latest; (latest = atomic_load(&model->latest_edition)) != held;) {
        atomic_fetch_add(&latest->readers, 1);
        frl_edition_leave(held);
        held = latest;
    }
    return held;
}

static void free_edition(frl_edition *edition, const ferrule_context *context) {
    frl_ports_mirror_free(&edition->ports, context);
    frl_release(context, edition);
}

void frl_editions_free(ferrule_model *model) {
    while (model->editions) {
        frl_edition *first = model->editions;
        model->editions = first->next;
        free_edition(first, model->context);
    }
}

static ferrule_status find_idle(frl_edition **out, ferrule_model *model) {
    for (*out = model->editions; *out; *out = (*out)->next)
        if (*out != atomic_load(&model->latest_edition) && atomic_load(&(*out)->readers) == 0)
            return FERRULE_OK;
    frl_edition *added =
        frl_allocate_raw(model->context, (int64_t)sizeof *added + frl_model_weight_bytes(model), 1);
    if (!added) return FERRULE_E_MEMORY;
    if (frl_ports_mirror(&added->ports, model->context, &model->ports)) {
        free_edition(added, model->context);
        return FERRULE_E_MEMORY;
    }
    atomic_init(&added->readers, 0);
    added->next = model->editions;
    *out = model->editions = added;
    return FERRULE_OK;
}

ferrule_status ferrule_model_publish(ferrule_model *model) {
    if (!model) return frl_fail_null();
    // Adapting rebuilds the description, which predictors on other threads would be reading.
    if (!model->adapted)
        return frl_fail(FERRULE_E_USAGE, "the model has seen no data; give it some, or call "
                                         "ferrule_model_adapt, before it is published");
    frl_edition *edition = NULL;
    ferrule_status status = frl_model_check_finite(model);
    if (!status) status = find_idle(&edition, model);
    if (status) return frl_fail_in(status, "the weights are not published");
    memcpy(edition->values, model->weights->values, (size_t)frl_model_weight_bytes(model));
    frl_model_round(model, edition->values);
    frl_scaling_blend(&edition->ports, &model->ports, 1);
    atomic_store(&model->latest_edition, edition);
    return FERRULE_OK;
}
