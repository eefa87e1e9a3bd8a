#include "io/weights.h"

#include "base/number.h"

typedef struct {
    frl_import *import;
    frl_safetensors file;
    frl_network network;
} loading;

// How well one convention fits the file.
typedef struct {
    frl_weight_convention convention;
    int64_t found, fault_count;
    bool moves_values; // It reads some tensor otherwise than as it lies.
    frl_names used;
    frl_text faults;
} fit;

static ferrule_status find_source(frl_weight_source *out, const loading *job,
                                  frl_weight_convention convention, const frl_parameter *item) {
    *out = (frl_weight_source){.shape = item->shape,
                               .view = frl_strided_dense(FERRULE_FLOAT32, item->shape, NULL)};
    frl_format(out->names[0], sizeof out->names[0], "%s", item->name);
    if (convention != FRL_FROM_PYTORCH) return FERRULE_OK;
    return frl_pytorch_source(out, &job->network, &job->import->model->parameters, item,
                              &job->file);
}

static ferrule_status add_fault(fit *result) {
    if (result->fault_count++) frl_text_append(&result->faults, "; ");
    frl_text_append(&result->faults, ferrule_last_error());
    return result->faults.status;
}

// Sets the message if the file lacks it. `parts` receives the views of its one or two terms.
static bool find_values(frl_strided parts[2], const loading *job, const frl_weight_source *source) {
    for (int i = 0; i < 2 && source->names[i][0]; i++) {
        frl_tensor stored;
        if (frl_safetensors_find(&stored, &job->file, source->names[i], &source->shape))
            return false;
        parts[i] = source->view;
        parts[i].dtype = stored.dtype;
        parts[i].data = frl_element(stored.dtype, stored.data, source->first);
    }
    return true;
}

static bool lies_in_order(const frl_strided *view) {
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.sizes[axis] > 1 &&
            view->strides[axis] != frl_shape_product(&view->shape, axis + 1, view->shape.rank))
            return false;
    return true;
}

static bool is_idle(const fit *result, const char *name) {
    for (int64_t i = 0; i < result->used.count; i++)
        if (strcmp(frl_names_get(&result->used, i), name) == 0) return false;
    return strcmp(name, "__metadata__") != 0 &&
           strncmp(name, "training/", strlen("training/")) != 0 &&
           !strstr(name, ".num_batches_tracked");
}

static ferrule_status try_convention(fit *result, const loading *job) {
    const frl_parameters *table = &job->import->model->parameters;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < table->count && !status; i++) {
        frl_weight_source source;
        frl_strided parts[2];
        bool is_there = !find_source(&source, job, result->convention, &table->items[i]) &&
                        find_values(parts, job, &source);
        if (!is_there) status = add_fault(result);
        result->found += is_there;
        result->moves_values |= is_there && !lies_in_order(&source.view);
        for (int j = 0; j < 2 && !status; j++)
            status = frl_names_add(&result->used, source.names[j]);
    }
    for (void *at = json_object_iter(job->file.header); at && !status;
         at = json_object_iter_next(job->file.header, at)) {
        if (!is_idle(result, json_object_iter_key(at))) continue;
        frl_error_set("no layer takes its tensor '%s'", json_object_iter_key(at));
        status = add_fault(result);
    }
    return status;
}

// A square matrix fits either way, so shapes alone may not tell.
static ferrule_status choose(const fit **out, const loading *job, const fit *ours,
                             const fit *theirs) {
    frl_weight_convention given = job->import->options.weights_from;
    const char *format = frl_safetensors_metadata(&job->file, "format");
    if (!given && frl_safetensors_metadata(&job->file, "ferrule_format")) given = FRL_FROM_FERRULE;
    if (!given && format && strcmp(format, "pt") == 0) given = FRL_FROM_PYTORCH;
    *out = (given ? given == FRL_FROM_FERRULE : ours->found > theirs->found) ? ours : theirs;
    bool is_usable = !theirs->fault_count || job->import->options.partial_weights;
    if (given || ours->found != theirs->found || !theirs->moves_values || !is_usable)
        return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION, "its tensors fit both as PyTorch lays them out and as "
                                      "Ferrule does; set 'weights_from' to pytorch or ferrule");
}

static void copy_values(const frl_tensor *to, const frl_weight_source *source,
                        const frl_strided parts[2]) {
    int64_t width = frl_tensor_channels(to), third = width / 3;
    for (int part = 0; part < 2 && source->names[part][0]; part++) {
        frl_strided_walk walk = frl_strided_begin(&parts[part], false);
        double value = 0;
        for (int64_t i = 0; frl_strided_next(&value, &walk); i++) {
            int64_t block = source->swaps_gates && third ? i % width / third : 2;
            int64_t at = block == 0 ? i + third : block == 1 ? i - third : i;
            frl_set(to, at, value + (part ? frl_get(to, at) : 0));
        }
    }
}

static ferrule_status apply(const loading *job, const fit *chosen) {
    ferrule_model *model = job->import->model;
    const char *convention = chosen->convention == FRL_FROM_PYTORCH ? "PyTorch's" : "Ferrule's";
    if (chosen->fault_count && !(job->import->options.partial_weights && chosen->found))
        return frl_fail(FERRULE_E_FORMAT,
                        "read by %s conventions, it does not fit the layers, in %lld places; "
                        "correct their names or options, or set 'partial_weights': %s",
                        convention, (long long)chosen->fault_count,
                        frl_text_string(&chosen->faults));
    if (chosen->fault_count)
        frl_log(model->context, FERRULE_LOG_NOTE, "%lld of %lld tensors were loaded: %s",
                (long long)chosen->found, (long long)model->parameters.count,
                frl_text_string(&chosen->faults));
    ferrule_status status =
        chosen->convention == FRL_FROM_PYTORCH ? frl_pytorch_check(&job->network) : FERRULE_OK;
    if (!status) status = ferrule_model_drop_training_state(model);
    for (int64_t i = 0; i < model->parameters.count && !status; i++) {
        frl_weight_source source;
        frl_strided parts[2];
        frl_tensor to = frl_model_tensor_in(model, model->weights->values, i);
        if (!find_source(&source, job, chosen->convention, &model->parameters.items[i]) &&
            find_values(parts, job, &source))
            copy_values(&to, &source, parts);
    }
    model->untouched = false;
    model->description.options.raw_tables |= chosen->convention == FRL_FROM_PYTORCH;
    if (!status) status = frl_model_check_finite(model);
    if (!status) frl_model_round(model, model->weights->values);
    return status;
}

static ferrule_status load(loading *job, const frl_text *bytes) {
    const ferrule_model *model = job->import->model;
    if (!frl_safetensors_recognize(bytes->chars, (size_t)bytes->length))
        return frl_fail(
            FERRULE_E_FORMAT,
            "it is not a safetensors file; save a state dict with safetensors.torch.save_file");
    frl_text empty = {.context = model->context};
    fit ours = {FRL_FROM_FERRULE, .used.text = empty, .faults = empty},
        theirs = {FRL_FROM_PYTORCH, .used.text = empty, .faults = empty};
    const fit *chosen = NULL;
    ferrule_status status = frl_safetensors_open(&job->file, bytes->chars, (size_t)bytes->length);
    if (!status)
        status = frl_network_build(&job->network, &model->description, &model->parameters,
                                   &(frl_build_options){0});
    if (!status) status = try_convention(&ours, job);
    if (!status) status = try_convention(&theirs, job);
    if (!status) status = choose(&chosen, job, &ours, &theirs);
    if (!status) status = apply(job, chosen);
    for (int i = 0; i < 2; i++) {
        frl_names_free(i ? &ours.used : &theirs.used);
        frl_text_free(i ? &ours.faults : &theirs.faults);
    }
    return status;
}

ferrule_status frl_weights_load(frl_import *import) {
    loading job = {import};
    frl_input input = {0};
    ferrule_status status = frl_model_check_complete(import->model);
    if (!status) status = frl_input_open(&input, import->context, import->options.weights);
    if (!status) status = frl_input_load(&input);
    if (!status) {
        status = load(&job, &input.bytes);
        if (status) status = frl_fail_in(status, "%s", import->options.weights);
    }
    frl_network_free(&job.network);
    frl_safetensors_close(&job.file);
    frl_input_close(&input);
    return status;
}
