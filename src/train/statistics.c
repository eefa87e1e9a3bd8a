#include "train/statistics.h"

#include "base/system.h"
#include "train/optimizer.h"

#include <string.h>

// A layer's are of as many of the batch's first examples as have this many values, and at least
// one.
enum { MOST_ACTIVATIONS = 1 << 17 };

ferrule_status frl_statistics_begin(frl_statistics *statistics, const ferrule_model *model,
                                    int64_t step) {
    const ferrule_context *context = model->context;
    if (!statistics->tensors)
        statistics->tensors =
            frl_allocate(context, model->parameters.count, sizeof(frl_tensor_digests));
    if (!statistics->layers)
        statistics->layers =
            frl_allocate(context, model->description.count, sizeof(frl_layer_digest));
    if (!statistics->before) // Those of frozen tensors are never touched.
        statistics->before = frl_allocate_raw(context, model->parameters.trainable_elements,
                                              (size_t)frl_model_element_bytes(model));
    statistics->step = step;
    statistics->seconds = 0;
    statistics->is_whole = false;
    return statistics->tensors && statistics->layers && statistics->before ? FERRULE_OK
                                                                           : FERRULE_E_MEMORY;
}

void frl_statistics_free(frl_statistics *statistics, const ferrule_context *context) {
    frl_release(context, statistics->tensors);
    frl_release(context, statistics->layers);
    frl_release(context, statistics->before);
}

typedef struct {
    frl_statistics *statistics;
    const frl_program *program;
    void *gradients, *weights;
} taking;

static void share_out(const taking *job, int64_t count, frl_task_function *take) {
    double start = frl_seconds();
    frl_pool *pool = frl_pool_acquire(frl_context_or_default(job->program->model->context)->pool);
    frl_float_mode mode = frl_float_mode_enter();
    frl_parallel(pool, count, take, job);
    frl_float_mode_leave(mode);
    frl_pool_release(pool);
    job->statistics->seconds += frl_seconds() - start;
}

static void take_layer(const void *opaque, int64_t index, int worker) {
    (void)worker;
    const taking *job = opaque;
    const frl_network *network = &job->program->network;
    const frl_result *result = &network->results[index];
    if (!network->description->entries[index].type) return;
    frl_tensor values = *frl_plan_tensor(&network->plan, result->value);
    const frl_tensor *mask = result->mask ? frl_plan_tensor(&network->plan, result->mask) : NULL;
    int64_t *examples = &values.shape.sizes[0];
    *examples = frl_clamp(MOST_ACTIVATIONS / (frl_tensor_count(&values) / *examples), 1, *examples);
    job->statistics->layers[index] =
        (frl_layer_digest){frl_digest_of(&values, mask), frl_dead_share(&values, mask)};
}

void frl_statistics_take_activations(frl_statistics *statistics, const frl_program *program) {
    share_out(&(taking){statistics, program}, program->model->description.count, take_layer);
}

// Two tasks for each tensor, so that threads can share one that is far larger than the rest.
static void take_before(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const taking *job = opaque;
    const ferrule_model *model = job->program->model;
    int64_t index = task / 2;
    frl_tensor tensor = frl_model_tensor_in(model, job->weights, index);
    frl_tensor_digests *digests = &job->statistics->tensors[index];
    if (!frl_program_trains(job->program, index)) return;
    if (task % 2) {
        memcpy(frl_model_tensor_in(model, job->statistics->before, index).data, tensor.data,
               (size_t)frl_tensor_bytes(&tensor));
    } else {
        tensor.data =
            frl_element(tensor.dtype, job->gradients, job->program->gradient_starts[index]);
        digests->gradients = frl_digest_of(&tensor, NULL);
    }
}

void frl_statistics_before_update(frl_statistics *statistics, const frl_program *program,
                                  void *gradients, void *weights) {
    share_out(&(taking){statistics, program, gradients, weights},
              2 * program->model->parameters.count, take_before);
}

static void subtract_from(const frl_tensor *before, const frl_tensor *after) {
    int64_t count = frl_tensor_count(after);
    if (after->dtype == FERRULE_FLOAT32) {
        float *restrict to = before->data;
        const float *restrict from = after->data;
        for (int64_t i = 0; i < count; i++) to[i] = from[i] - to[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            frl_set(before, i, frl_get(after, i) - frl_get(before, i));
    }
}

static void take_after(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const taking *job = opaque;
    const ferrule_model *model = job->program->model;
    int64_t index = task / 2;
    frl_tensor tensor = frl_model_tensor_in(model, job->weights, index);
    frl_tensor_digests *digests = &job->statistics->tensors[index];
    if (!model->parameters.items[index].trainable) return;
    if (task % 2) {
        digests->parameters = frl_digest_of(&tensor, NULL);
    } else if (frl_program_trains(job->program, index)) {
        frl_tensor moves = frl_model_tensor_in(model, job->statistics->before, index);
        subtract_from(&moves, &tensor);
        digests->updates = frl_digest_of(&moves, NULL);
    }
}

void frl_statistics_after_update(frl_statistics *statistics, const frl_program *program,
                                 void *weights) {
    share_out(&(taking){statistics, program, NULL, weights}, 2 * program->model->parameters.count,
              take_after);
    statistics->is_whole = true;
}

json_t *frl_statistics_to_json(const frl_statistics *statistics, const frl_program *program,
                               const frl_moment *now) {
    const ferrule_model *model = program->model;
    json_t *parameters = json_array(), *gradients = json_array(), *updates = json_array();
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const char *name = model->parameters.items[i].name;
        const frl_tensor_digests *digests = &statistics->tensors[i];
        if (model->parameters.items[i].trainable)
            frl_json_append(&parameters, frl_digest_to_json(&digests->parameters, name));
        if (!frl_program_trains(program, i)) continue;
        frl_json_append(&gradients, frl_digest_to_json(&digests->gradients, name));
        json_t *update = frl_digest_to_json(&digests->updates, name);
        frl_json_set(&update, "ratio",
                     frl_json_number(digests->updates.magnitude / digests->parameters.magnitude));
        frl_json_set(&update, "learning_rate",
                     frl_json_number(frl_learning_rate(frl_recipe_rule(&program->recipe, i), now)));
        frl_json_append(&updates, update);
    }
    json_t *activations = json_array();
    for (int64_t i = 0; i < model->description.count; i++) {
        const frl_layer_digest *digest = &statistics->layers[i];
        if (!digest->activations.count) continue;
        json_t *layer =
            frl_digest_to_json(&digest->activations, model->description.entries[i].name);
        frl_json_set(&layer, "dead", json_real(digest->dead));
        frl_json_append(&activations, layer);
    }
    return json_pack("{sI so sf so so so so}", "step", (json_int_t)statistics->step, "loss",
                     frl_json_number(statistics->loss), "collection_seconds", statistics->seconds,
                     "parameters", parameters, "gradients", gradients, "updates", updates,
                     "activations", activations);
}
