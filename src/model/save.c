// Saving takes nothing from the context's allocator, so a checkpoint does not disturb a training
// loop that was promised no allocation. The header is Jansson's, and the data is written in place.
#include "model/file.h"

#include "base/file.h"
#include "base/number.h"

#include <string.h>

// A file, as the spans that make it up.
typedef struct {
    uint64_t header_bytes;
    json_t *header_text;
    char digits[FRL_CHECKSUM_DIGITS + 1];
    frl_span spans[5 + 3];
    int count;
    size_t size_bytes;
} image;

static json_t *training_to_json(const ferrule_model *model) {
    const frl_training_state *state = &model->training;
    json_t *slots = json_array(), *figures = json_object();
    for (int64_t i = 0; i < state->slots.count; i++) {
        const frl_slot *slot = &state->slots.items[i];
        frl_json_append(&slots, json_pack("{ss sb}", "name", slot->name, "has_statistics",
                                          frl_slot_has_statistics(slot, &model->parameters)));
    }
    for (int i = 0; i < state->figure_count; i++)
        frl_json_set(&figures, state->figures[i].name, frl_json_number(state->figures[i].value));
    return json_pack("{so so}", "slots", slots, "figures", figures);
}

typedef struct {
    json_t *header;
    int64_t offset_bytes;
    ferrule_dtype stored_dtype;
} declaration;

static ferrule_status declare(void *user, const char *name, const frl_tensor *tensor,
                              frl_tensor_role role) {
    declaration *state = user;
    if (frl_find_non_finite(tensor->dtype, tensor->data, frl_tensor_count(tensor)) >= 0)
        return frl_fail(FERRULE_E_NUMERIC,
                        "the model is not saved, because '%s' holds NaN or infinity", name);
    if (json_object_get(state->header, name))
        return frl_fail(FERRULE_E_USAGE, "two tensors would be saved as '%s'; rename that layer",
                        name);
    ferrule_dtype stored = role == FRL_AS_ROUNDED ? state->stored_dtype : tensor->dtype;
    frl_safetensors_declare(&state->header, name, &(frl_tensor){stored, tensor->shape},
                            &state->offset_bytes);
    return FERRULE_OK;
}

static ferrule_status make_header(json_t **out, const ferrule_model *model) {
    json_t *metadata =
        json_pack("{ss ss}", "ferrule_format", frl_real_text(FRL_FORMAT_VERSION).chars, "checksum",
                  "xxh64:" FRL_CHECKSUM_ZEROS);
    frl_json_set(&metadata, "description",
                 frl_json_as_string(frl_description_to_json(&model->description)));
    if (model->adapted)
        frl_json_set(&metadata, "preprocessing",
                     frl_json_as_string(frl_preprocessing_to_json(model)));
    if (model->legacy.encoders.length)
        frl_json_set(&metadata, "inherited", json_string(model->legacy.encoders.chars));
    if (model->training.figure_count)
        frl_json_set(&metadata, "training", frl_json_as_string(training_to_json(model)));
    declaration state = {json_pack("{so}", "__metadata__", metadata), 0,
                         model->description.options.stored_dtype};
    ferrule_status status = frl_file_visit(model, declare, &state);
    *out = frl_json_as_string(state.header);
    return status || *out ? status : frl_fail(FERRULE_E_MEMORY, "out of memory while writing JSON");
}

// In the order of frl_file_visit.
static void add_data(image *file, const ferrule_model *model) {
    size_t size = frl_dtype_size(frl_model_dtype(model));
    size_t parameters = (size_t)model->parameters.trainable_elements;
    size_t left_out = frl_model_is_half(model) && !frl_model_has_masters(model) ? parameters : 0;
    file->spans[file->count++] =
        (frl_span){model->weights->values + left_out * size,
                   (size_t)frl_model_weight_bytes(model) - left_out * size};
    const frl_slots *slots = &model->training.slots;
    if (slots->elements)
        file->spans[file->count++] = (frl_span){slots->values, (size_t)slots->elements * size};
    if (frl_model_is_half(model))
        file->spans[file->count++] =
            (frl_span){model->weights->values, parameters * sizeof(uint16_t),
                       model->description.options.stored_dtype};
}

// Release `header_text` even if this fails.
static ferrule_status make_image(image *file, const ferrule_model *model) {
    *file = (image){0};
    ferrule_status status = frl_model_check_complete(model);
    if (!status) status = frl_model_fetch(model);
    if (!status) status = frl_model_check_storable(model);
    if (!status) status = make_header(&file->header_text, model);
    if (!status)
        status =
            frl_json_check_size((int64_t)json_string_length(file->header_text) + FRL_ALIGNMENT);
    if (status) return status;
    const char *text = json_string_value(file->header_text);
    frl_span header = {text, json_string_length(file->header_text)};
    size_t place = frl_checksum_place(&header), rest = place + FRL_CHECKSUM_DIGITS;

    // Spaces bring the data to an aligned offset, so that the file can be mapped.
    static const char spaces[] = "                                                                ";
    _Static_assert(sizeof spaces > FRL_ALIGNMENT, "enough spaces to reach any alignment");
    size_t padding =
        (FRL_ALIGNMENT - (FRL_SAFETENSORS_PREFIX_BYTES + header.size_bytes) % FRL_ALIGNMENT) %
        FRL_ALIGNMENT;
    file->header_bytes = header.size_bytes + padding;
    file->spans[file->count++] = (frl_span){&file->header_bytes, FRL_SAFETENSORS_PREFIX_BYTES};
    file->spans[file->count++] = (frl_span){text, place};
    file->spans[file->count++] = (frl_span){file->digits, FRL_CHECKSUM_DIGITS};
    file->spans[file->count++] = (frl_span){text + rest, header.size_bytes - rest};
    int after_header = file->count;
    file->spans[file->count++] = (frl_span){spaces, padding};
    add_data(file, model);
    frl_checksum(file->digits, &header, file->spans + after_header, file->count - after_header);
    for (int i = 0; i < file->count; i++) file->size_bytes += file->spans[i].size_bytes;
    return FERRULE_OK;
}

static void write_to_file(void *output, const void *bytes, size_t size_bytes) {
    frl_output_write(output, bytes, size_bytes);
}

static void write_to_buffer(void *cursor, const void *bytes, size_t size_bytes) {
    char **at = cursor;
    memcpy(*at, bytes, size_bytes);
    *at += size_bytes;
}

ferrule_status ferrule_model_save(const ferrule_model *model, const char *path) {
    if (!model || !path) return frl_fail_null();
    image file;
    frl_output output;
    ferrule_status status = make_image(&file, model);
    if (!status) status = frl_output_open(&output, path);
    if (!status) {
        frl_spans_write(file.spans, file.count, write_to_file, &output);
        status = frl_output_commit(&output);
    }
    json_decref(file.header_text);
    return status;
}

ferrule_status ferrule_model_save_memory(size_t *size_bytes, const ferrule_model *model,
                                         void *buffer, size_t capacity_bytes) {
    if (!size_bytes || !model) return frl_fail_null();
    image file;
    ferrule_status status = make_image(&file, model);
    *size_bytes = file.size_bytes;
    if (!status && buffer && capacity_bytes < file.size_bytes)
        status = frl_fail(FERRULE_E_USAGE, "the model needs %zu bytes, but the buffer has %zu",
                          file.size_bytes, capacity_bytes);
    char *at = buffer;
    if (!status && buffer) frl_spans_write(file.spans, file.count, write_to_buffer, &at);
    json_decref(file.header_text);
    return status;
}
