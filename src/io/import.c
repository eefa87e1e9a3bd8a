#include "io/import.h"

#include "base/number.h"
#include "model/file.h"

#include <string.h>

// Leaves room in a message for the path, and for what is said of the rest.
enum { MOST_LISTED_BYTES = FRL_MESSAGE_SIZE * 2 / 3 };

void frl_import_lack(frl_import *import, const char *place, const char *format, ...) {
    char lack[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(lack, format, arguments);
    va_end(arguments);
    if (import->status) return;
    int64_t count = import->lacks.count;
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(frl_names_get(&import->lacks, i), lack) != 0) continue;
        import->uses[i]++;
        return;
    }
    import->status = frl_reserve(import->context, &import->uses, &import->uses_capacity, count + 1,
                                 sizeof *import->uses);
    if (!import->status) import->status = frl_names_add(&import->places, place ? place : "");
    if (!import->status) import->status = frl_names_add(&import->lacks, lack);
    if (!import->status) import->uses[count] = 1;
}

static void describe_lack(frl_text *out, const frl_import *import, int64_t index) {
    const char *place = frl_names_get(&import->places, index);
    frl_text_append(out, frl_names_get(&import->lacks, index));
    if (place[0] && import->uses[index] > 1)
        frl_text_format(out, " (%s and %lld more)", place, (long long)import->uses[index] - 1);
    else if (place[0])
        frl_text_format(out, " (%s)", place);
}

ferrule_status frl_import_check(const frl_import *import) {
    if (import->status || import->lacks.count == 0) return import->status;
    frl_text list = {.context = import->context}, item = {.context = import->context};
    int64_t unlisted = 0;
    for (int64_t i = 0; i < import->lacks.count; i++) {
        frl_text_clear(&item);
        describe_lack(&item, import, i);
        if (i == 0 || (!unlisted && list.length + item.length < MOST_LISTED_BYTES)) {
            frl_text_format(&list, "%s%s", i ? "; " : "", frl_text_string(&item));
        } else {
            frl_log(import->context, FERRULE_LOG_WARNING, "not supported: %s",
                    frl_text_string(&item));
            unlisted++;
        }
    }
    if (unlisted) frl_text_format(&list, "; and %lld more, named in the log", (long long)unlisted);
    ferrule_status status = list.status ? list.status : item.status;
    if (!status)
        status = frl_fail(FERRULE_E_FORMAT, "it needs what is not supported: %s",
                          frl_text_string(&list));
    frl_text_free(&list);
    frl_text_free(&item);
    return status;
}

static void set_losses(frl_description *description, frl_loss loss) {
    for (const frl_entry *entry = description->entries;
         entry < description->entries + description->count; entry++)
        if (entry->type &&
            (strcmp(entry->type->name, "output") == 0 || strcmp(entry->type->name, "loss") == 0))
            ((frl_head *)entry->config)->loss = loss;
}

ferrule_status frl_import_create(frl_import *import, frl_description *description) {
    ferrule_status status = frl_import_check(import);
    description->options.raw_tables = true;
    if (import->options.loss) set_losses(description, import->options.loss);
    if (!status) status = frl_set_saved_options(description, import->model_options);
    if (!status) status = frl_model_new(&import->model, description);
    frl_description_free(description);
    ferrule_model *model = import->model;
    if (!status) status = frl_model_check_complete(model);
    if (!status) status = frl_model_own_weights(model);
    if (status) return status;
    memset(model->weights->values, 0,
           (size_t)frl_parameters_elements(&model->parameters) *
               frl_dtype_size(frl_model_dtype(model)));
    import->bound = frl_allocate(import->context, model->parameters.count + 1, sizeof(bool));
    return import->bound ? FERRULE_OK : FERRULE_E_MEMORY;
}

ferrule_status frl_import_bind(frl_import *import, const char *name, const frl_strided *from) {
    const ferrule_model *model = import->model;
    const frl_parameters *table = &model->parameters;
    const frl_parameter *item = frl_parameters_find(table, name);
    if (!item)
        return frl_fail(FERRULE_E_FORMAT, "it holds a tensor for '%s', which its layers lack",
                        name);
    if (!frl_shape_equal(&item->shape, &from->shape))
        return frl_fail(FERRULE_E_FORMAT, "its tensor for '%s' has shape %s, but must have %s",
                        name, frl_shape_text(&from->shape).chars,
                        frl_shape_text(&item->shape).chars);
    ferrule_dtype dtype = frl_model_dtype(model);
    frl_strided_copy(
        dtype, frl_element(dtype, model->weights->values, frl_parameter_start(table, item)), from);
    import->bound[item - table->items] = true;
    return FERRULE_OK;
}

ferrule_status frl_import_finish(frl_import *import) {
    ferrule_model *model = import->model;
    for (int64_t i = 0; i < model->parameters.count; i++)
        if (!import->bound[i])
            return frl_fail(FERRULE_E_FORMAT, "it holds no tensor for '%s'",
                            model->parameters.items[i].name);
    ferrule_status status = frl_model_check_storable(model);
    if (!status && !frl_model_has_masters(model)) frl_model_round(model, model->weights->values);
    return status;
}

void frl_import_free(frl_import *import) {
    ferrule_model_free(import->model);
    frl_release(import->context, import->bound);
    frl_release(import->context, import->uses);
    frl_names_free(&import->lacks);
    frl_names_free(&import->places);
}
