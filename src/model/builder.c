#include "model/builder.h"

#include "base/number.h"

ferrule_builder *ferrule_builder_new(ferrule_context *context) {
    ferrule_builder *builder = frl_allocate(context, 1, sizeof *builder);
    if (builder) builder->description = frl_description_empty(context);
    return builder;
}

void ferrule_builder_free(ferrule_builder *builder) {
    if (!builder) return;
    frl_legacy_free(&builder->legacy, builder->description.context);
    frl_description_free(&builder->description);
    frl_release(builder->description.context, builder);
}

ferrule_node frl_builder_conclude(ferrule_builder *builder, ferrule_status status, int64_t index) {
    builder->status = status;
    if (status) frl_format(builder->message, sizeof builder->message, "%s", ferrule_last_error());
    return (ferrule_node){status ? 0 : (int32_t)index + 1};
}

static ferrule_node conclude(ferrule_builder *builder, ferrule_status status) {
    return frl_builder_conclude(builder, status, builder->description.count - 1);
}

ferrule_node ferrule_input(ferrule_builder *builder, const char *name, ferrule_shape shape) {
    if (!builder || builder->status) return (ferrule_node){0};
    if (shape.rank == 1 && shape.sizes[0] == 0) shape.rank = 0;
    return conclude(builder, name ? frl_description_add_input(&builder->description, name, &shape)
                                  : frl_fail_null());
}

static ferrule_node add_layer(ferrule_builder *builder, const char *type,
                              const ferrule_node *inputs, size_t count, const char *options,
                              va_list arguments) {
    if (!builder || builder->status) return (ferrule_node){0};
    if (!type || !inputs)
        return conclude(builder, frl_fail(FERRULE_E_USAGE, "a layer needs a type and its inputs"));
    int32_t entries[FRL_MOST_LAYER_INPUTS + 1];
    if (count > FRL_COUNT(entries)) count = FRL_COUNT(entries); // Still too many for any layer.
    for (size_t i = 0; i < count; i++) entries[i] = inputs[i].id > 0 ? inputs[i].id - 1 : -1;
    frl_text text = {.context = builder->description.context};
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    if (!status)
        status = frl_description_add_layer(&builder->description, type, entries, (int64_t)count,
                                           frl_text_string(&text));
    frl_text_free(&text);
    return conclude(builder, status);
}

ferrule_node ferrule_layer(ferrule_builder *builder, const char *type, ferrule_node input,
                           const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_node node = add_layer(builder, type, &input, 1, options, arguments);
    va_end(arguments);
    return node;
}

ferrule_node ferrule_join(ferrule_builder *builder, const char *type, const ferrule_node *inputs,
                          size_t count, const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_node node = add_layer(builder, type, inputs, count, options, arguments);
    va_end(arguments);
    return node;
}

ferrule_status ferrule_model_build(ferrule_model **out, const ferrule_builder *builder,
                                   const char *options, ...) {
    if (!out) return frl_fail_null();
    *out = NULL;
    if (!builder) return frl_fail(FERRULE_E_MEMORY, "out of memory: there is no builder");
    if (builder->status) return frl_fail(builder->status, "%s", builder->message);
    frl_text text = {.context = builder->description.context};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    frl_description description = frl_description_empty(text.context);
    if (!status) status = frl_description_copy(&description, &builder->description);
    if (!status) status = frl_model_create(out, &description, frl_text_string(&text));
    if (!status) status = frl_model_inherit(*out, &builder->legacy);
    if (status) {
        ferrule_model_free(*out);
        *out = NULL;
    }
    frl_description_free(&description);
    frl_text_free(&text);
    return status;
}
