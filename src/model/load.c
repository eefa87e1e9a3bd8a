#include "model/file.h"

#include "base/file.h"
#include "base/number.h"
#include "base/unicode.h"
#include "base/utf16.h"
#include "data/encoder_json.h"

#include <math.h>
#include <string.h>

static ferrule_status check_version(const frl_safetensors *archive) {
    const char *text = frl_safetensors_metadata(archive, "ferrule_format");
    int64_t version = 0;
    if (!text || !frl_parse_integer(&version, text) || version < 1)
        return frl_fail(
            FERRULE_E_FORMAT,
            "it is a safetensors file, but not a Ferrule model: it has no format version");
    if (version > FRL_FORMAT_VERSION)
        return frl_fail(FERRULE_E_FORMAT,
                        "it has format %lld, but this build reads up to %d; upgrade Ferrule",
                        (long long)version, FRL_FORMAT_VERSION);
    return FERRULE_OK;
}

static ferrule_status check_checksum(const frl_safetensors *archive) {
    frl_span header = {archive->header_text, archive->header_bytes};
    size_t place = frl_checksum_place(&header);
    char digits[FRL_CHECKSUM_DIGITS + 1];
    if (place) frl_checksum(digits, &header, &(frl_span){archive->data, archive->data_bytes}, 1);
    // The checksum cannot tell where the header's padding ends and the data begins.
    bool is_aligned = (FRL_SAFETENSORS_PREFIX_BYTES + archive->header_bytes) % FRL_ALIGNMENT == 0;
    if (place && is_aligned &&
        memcmp(digits, archive->header_text + place, FRL_CHECKSUM_DIGITS) == 0)
        return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "its checksum does not match: it was damaged or altered after it was saved; "
                    "restore it from a copy");
}

// Leaves `*out` NULL if there is no such metadata.
static ferrule_status parse_metadata(json_t **out, const frl_safetensors *archive,
                                     const char *key) {
    const char *text = frl_safetensors_metadata(archive, key);
    *out = NULL;
    ferrule_status status = text ? frl_json_parse(out, text, strlen(text)) : FERRULE_OK;
    return status ? frl_fail_in(status, "its %s", key) : status;
}

static ferrule_status read_preprocessing(ferrule_model *model, const frl_safetensors *archive) {
    json_t *object = NULL;
    ferrule_status status = parse_metadata(&object, archive, "preprocessing");
    model->adapted = object != NULL;
    for (int64_t i = 0; object && i < model->ports.count && !status; i++) {
        frl_port *port = &model->ports.items[i];
        status = frl_encoder_from_json(port, model->context, json_object_get(object, port->name));
    }
    json_decref(object);
    const char *inherited = frl_safetensors_metadata(archive, "inherited");
    if (status || model->adapted || !inherited) return status;
    frl_text text = {.chars = (char *)inherited, .length = (int64_t)strlen(inherited)};
    return frl_model_inherit(model, &(frl_legacy){.encoders = text});
}

// A slot covers the tensors for which the file has its values.
static ferrule_status find_slot(ferrule_model *model, const frl_safetensors *archive,
                                const char *name) {
    frl_slots *slots = &model->training.slots;
    const frl_parameters *table = &model->parameters;
    ferrule_status status = frl_slots_want(slots, model->context, table, name, -1);
    for (int64_t i = 0; i < table->count && !status; i++) {
        char stored[FRL_FILE_NAME_SIZE];
        frl_slot_tensor_name(stored, frl_slots_find(slots, name), &table->items[i]);
        if (json_object_get(archive->header, stored))
            status = frl_slots_want(slots, model->context, table, name, i);
    }
    return status;
}

static ferrule_status read_training_state(ferrule_model *model, const frl_safetensors *archive,
                                          json_t *object) {
    frl_training_state *state = &model->training;
    json_t *slots = json_object_get(object, "slots"), *figures = json_object_get(object, "figures");
    bool valid =
        json_array_size(slots) <= FRL_MOST_SLOTS && json_object_size(figures) <= FRL_MOST_FIGURES;
    for (size_t i = 0; valid && i < json_array_size(slots); i++) {
        const char *name = "";
        int has_statistics = 0;
        ferrule_status status = frl_json_unpack(json_array_get(slots, i), "{ss sb}", "name", &name,
                                                "has_statistics", &has_statistics);
        if (status == FERRULE_E_MEMORY) return status;
        valid = !status && strlen(name) < FRL_STATE_NAME_SIZE;
        if (valid && find_slot(model, archive, name)) return FERRULE_E_MEMORY;
    }
    frl_slots_lay_out(&state->slots, &model->parameters);
    valid &= state->slots.elements <= (int64_t)(archive->data_bytes / sizeof(float));
    for (void *at = json_object_iter(figures); valid && at;
         at = json_object_iter_next(figures, at)) {
        frl_figure *figure = &state->figures[state->figure_count++];
        json_t *value = json_object_iter_value(at);
        frl_format(figure->name, sizeof figure->name, "%s", json_object_iter_key(at));
        figure->value = json_is_number(value) ? json_number_value(value) : NAN;
    }
    return valid ? FERRULE_OK : frl_fail(FERRULE_E_FORMAT, "its training state is not valid");
}

typedef struct {
    const frl_safetensors *archive;
    const ferrule_model *model;
} reading;

// The file's type need not be the model's, so either may have masters without the other. Each
// parameter is read once, under its own name, from the finest copy that there is.
static ferrule_status read_tensor(void *user, const char *name, const frl_tensor *tensor,
                                  frl_tensor_role role) {
    const reading *from = user;
    if (role == FRL_AS_MASTER) return FERRULE_OK;
    char master[sizeof FRL_MASTER_PREFIX + sizeof((frl_parameter *)0)->name];
    frl_format(master, sizeof master, FRL_MASTER_PREFIX "%s", name);
    bool has_master =
        from->model->training.figure_count > 0 && frl_safetensors_is_half(from->archive, name);
    return frl_safetensors_read(from->archive, has_master ? master : name, tensor);
}

static ferrule_status copy_tensors(ferrule_model *model, const frl_safetensors *archive) {
    ferrule_status status = frl_model_own_weights(model);
    if (!status && model->training.slots.count)
        status = frl_slots_allocate(&model->training.slots, model->context, frl_model_dtype(model));
    if (!status) status = frl_file_visit(model, read_tensor, &(reading){archive, model});
    if (!status) status = frl_model_check_storable(model);
    if (!status && !frl_model_has_masters(model)) frl_model_round(model, model->weights->values);
    return status;
}

static ferrule_status check_in_place(void *archive, const char *name, const frl_tensor *tensor,
                                     frl_tensor_role role) {
    frl_tensor stored;
    bool is_there = role == FRL_AS_IS &&
                    !frl_safetensors_find(&stored, archive, name, &tensor->shape) &&
                    stored.dtype == tensor->dtype && stored.data == tensor->data;
    return is_there ? FERRULE_OK : FERRULE_E_FORMAT;
}

// A file that we saved in the model's own type is the weights and then the slots, just as they are
// in memory. The model then takes it over, since copying is most of the time of loading.
static ferrule_status place_tensors(ferrule_model *model, frl_safetensors *archive,
                                    frl_file_image *file) {
    frl_slots *slots = &model->training.slots;
    const int64_t weight_bytes = frl_model_weight_bytes(model);
    if (!file || weight_bytes + slots->elements * frl_model_element_bytes(model) !=
                     (int64_t)archive->data_bytes)
        return copy_tensors(model, archive);
    frl_weights placed = {1, (unsigned char *)archive->data, .file = *file};
    model->weights = &placed;
    slots->values = placed.values + weight_bytes;
    bool lies_ready = !frl_file_visit(model, check_in_place, archive);
    model->weights = NULL;
    slots->values = NULL;
    if (!lies_ready) return copy_tensors(model, archive);
    model->weights = frl_allocate(model->context, 1, sizeof placed);
    if (!model->weights) return FERRULE_E_MEMORY;
    *model->weights = placed;
    *file = (frl_file_image){0};
    if (slots->count == 0) return FERRULE_OK;
    slots->values = placed.values + weight_bytes;
    model->training.lender = frl_weights_retain(model->weights);
    return FERRULE_OK;
}

// `file`, unless NULL, is what the archive lies in.
static ferrule_status read_contents(ferrule_model *model, frl_safetensors *archive,
                                    frl_file_image *file) {
    if (frl_description_open_entry(&model->description) ||
        frl_parameters_elements(&model->parameters) >
            (int64_t)(archive->data_bytes / sizeof(uint16_t)))
        return frl_fail(FERRULE_E_FORMAT,
                        "it does not hold the weights that its description needs");
    json_t *training = NULL;
    ferrule_status status = parse_metadata(&training, archive, "training");
    if (!status && training) status = read_training_state(model, archive, training);
    json_decref(training);
    if (!status) status = place_tensors(model, archive, file);
    return status ? status : read_preprocessing(model, archive);
}

ferrule_status frl_set_saved_options(frl_description *description, const char *options) {
    frl_data_layout before = description->options.layout;
    ferrule_status status = frl_description_set_options(description, options, NULL);
    for (int32_t i = 0; i < description->count && description->options.layout != before; i++) {
        frl_entry *entry = &description->entries[i];
        if (entry->type || frl_description_index_reader(description, i)) continue;
        entry->shape = before == FRL_CHANNELS_FIRST ? frl_shape_channels_last(&entry->shape)
                                                    : frl_shape_channels_first(&entry->shape);
    }
    return status;
}

static ferrule_status load_saved(ferrule_model **out, const ferrule_context *context, frl_span file,
                                 frl_file_image *image, const char *options) {
    frl_safetensors archive;
    frl_description description = frl_description_empty(context);
    json_t *object = NULL;
    ferrule_model *model = NULL;
    ferrule_status status = frl_safetensors_open(&archive, file.bytes, file.size_bytes);
    if (status) status = frl_fail(status, "%s; restore it from a copy", ferrule_last_error());
    if (!status) status = check_version(&archive);
    if (!status) status = check_checksum(&archive);
    if (!status) status = parse_metadata(&object, &archive, "description");
    if (!status && !object) status = frl_fail(FERRULE_E_FORMAT, "it has no description");
    if (!status) status = frl_description_from_json(&description, object);
    if (!status) status = frl_set_saved_options(&description, options);
    if (!status) status = frl_model_new(&model, &description);
    if (!status) status = read_contents(model, &archive, image);
    json_decref(object);
    frl_description_free(&description);
    frl_safetensors_close(&archive);
    if (status) {
        ferrule_model_free(model);
        return status;
    }
    *out = model;
    return FERRULE_OK;
}

static ferrule_status load_description(ferrule_model **out, const ferrule_context *context,
                                       frl_span file, const char *options) {
    frl_description description = frl_description_empty(context);
    json_t *object = NULL;
    ferrule_status status = frl_json_parse(&object, file.bytes, file.size_bytes);
    if (!status) status = frl_description_from_json(&description, object);
    if (!status) status = frl_model_create(out, &description, options);
    json_decref(object);
    frl_description_free(&description);
    return status;
}

// Whether a brace comes first, after any byte order mark and spaces. A cut-off model file may
// start with that byte too, but has zeros in its first few.
static bool looks_like_json(frl_span file) {
    const char *text = file.bytes;
    size_t at = file.size_bytes >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (at < file.size_bytes && frl_ascii_is_space(text[at])) at++;
    return at < file.size_bytes && strchr("{[/#", text[at]) &&
           !memchr(text, 0, (size_t)frl_min((int64_t)file.size_bytes, 8));
}

ferrule_status frl_model_check_head(frl_span head, int64_t size_bytes) {
    if (!frl_safetensors_recognize(head.bytes, head.size_bytes))
        return looks_like_json(head) || frl_utf16_recognize(head.bytes, head.size_bytes)
                   ? frl_json_check_size(size_bytes)
                   : FERRULE_OK;
    int64_t header_bytes = 0;
    memcpy(&header_bytes, head.bytes, sizeof header_bytes);
    // One that is longer than its file is only damaged.
    return frl_json_check_size(header_bytes < size_bytes ? header_bytes : 0);
}

ferrule_status frl_model_read(ferrule_model **out, const ferrule_context *context, frl_span file,
                              const char *options) {
    if (frl_safetensors_recognize(file.bytes, file.size_bytes))
        return load_saved(out, context, file, NULL, options);
    frl_text decoded = {.context = context};
    ferrule_status status = FERRULE_OK;
    if (frl_utf16_recognize(file.bytes, file.size_bytes)) {
        status = frl_utf16_decode(&decoded, file.bytes, file.size_bytes);
        file = (frl_span){frl_text_string(&decoded), (size_t)decoded.length};
    }
    if (!status && !looks_like_json(file))
        status = frl_fail(FERRULE_E_FORMAT, "it is %s",
                          file.size_bytes ? "neither a JSON description nor a whole saved model"
                                          : "empty");
    if (!status) status = load_description(out, context, file, options);
    frl_text_free(&decoded);
    return status;
}

// The model may take over `image`, which is NULL or else what `file` lies in.
static ferrule_status load(ferrule_model **out, const ferrule_context *context, frl_span file,
                           frl_file_image *image, const char *options, va_list arguments) {
    frl_text text = {.context = context};
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    if (!status)
        status = frl_safetensors_recognize(file.bytes, file.size_bytes)
                     ? load_saved(out, context, file, image, frl_text_string(&text))
                     : frl_model_read(out, context, file, frl_text_string(&text));
    frl_text_free(&text);
    return status;
}

ferrule_status ferrule_model_load_memory(ferrule_model **out, ferrule_context *context,
                                         const void *bytes, size_t size_bytes, const char *options,
                                         ...) {
    if (out) *out = NULL;
    if (!out || !bytes) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        load(out, context, (frl_span){bytes, size_bytes}, NULL, options, arguments);
    va_end(arguments);
    return status ? frl_fail_in(status, "the model in memory") : status;
}

static ferrule_status load_path(ferrule_model **out, const ferrule_context *context,
                                const char *path, bool maps, const char *options,
                                va_list arguments) {
    if (out) *out = NULL;
    if (!out || !path) return frl_fail_null();
    char head[64];
    size_t length = sizeof head;
    int64_t size_bytes = frl_file_peek(head, &length, path);
    ferrule_status status = frl_model_check_head((frl_span){head, length}, size_bytes);
    if (status) return frl_fail_in(status, "%s", path);
    frl_file_image file;
    status = frl_file_image_open(&file, context, path, maps);
    if (status) return status;
    status = load(out, context, (frl_span){file.bytes, file.size_bytes}, &file, options, arguments);
    frl_file_image_close(&file, context);
    return status ? frl_fail_in(status, "%s", path) : status;
}

ferrule_status ferrule_model_load(ferrule_model **out, ferrule_context *context, const char *path,
                                  const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = load_path(out, context, path, false, options, arguments);
    va_end(arguments);
    return status;
}

ferrule_status ferrule_model_map(ferrule_model **out, ferrule_context *context, const char *path,
                                 const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = load_path(out, context, path, true, options, arguments);
    va_end(arguments);
    return status;
}
