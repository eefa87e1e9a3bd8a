// Adding layer types and ops to a context.
#include "layer/expression/layer.h"

#include "base/number.h"
#include "layer/expression/expression.h"
#include "op/foreign.h"

static const frl_field type_fields[] = {
    {FRL_FIELD(frl_added_type, inputs), FRL_INTEGER(1, FRL_MOST_LAYER_INPUTS), FRL_AUTO,
     "How many it takes."},
    {FRL_FIELD(frl_added_type, stepwise), FRL_BOOLEAN, "false", "Whether it can step."},
    {FRL_FIELD(frl_added_type, labels), FRL_CHOICE(frl_label_kinds), FRL_AUTO, "What it learns."},
    {0},
};

static const frl_field op_fields[] = {
    {FRL_FIELD(frl_foreign, operands), FRL_INTEGER(1, FRL_MOST_FOREIGN_OPERANDS), "1",
     "How many it takes."},
    {FRL_FIELD(frl_foreign, float64), FRL_BOOLEAN, "false", "Whether its kernels handle that."},
    {0},
};

static bool is_taken(const ferrule_context *context, frl_extension_kind kind, const char *name) {
    const frl_layer_type *type = NULL;
    frl_public_op op;
    if (kind == FRL_EXTENSION_LAYER) return !frl_layer_type_resolve(&type, context, name);
    return (kind == FRL_EXTENSION_OP && frl_public_op_find(&op, name)) ||
           frl_extension_find(context, kind, name);
}

ferrule_status frl_extension_add(ferrule_context *context, const char *name,
                                 frl_extension *extension, size_t size_bytes) {
    if (!context)
        return frl_fail(FERRULE_E_USAGE, "the default context cannot be added to; make one with "
                                         "ferrule_context_new");
    if (!frl_is_word(name))
        return frl_fail(FERRULE_E_USAGE, "a name must be 1 to %d letters, digits and underscores",
                        FRL_WORD_SIZE - 1);
    if (is_taken(context, extension->kind, name))
        return frl_fail(FERRULE_E_USAGE, "there is one by that name already; choose another");
    frl_extension *copy = frl_allocate(context, 1, size_bytes);
    if (!copy) return FERRULE_E_MEMORY;
    memcpy(copy, extension, size_bytes);
    frl_format(copy->name, sizeof copy->name, "%s", name);
    copy->next = context->extensions;
    context->extensions = copy;
    return FERRULE_OK;
}

ferrule_status ferrule_context_add_layer(ferrule_context *context, const char *type,
                                         ferrule_layer_function *build, void *user,
                                         const char *options, ...) {
    if (!type || !build) return frl_fail_null();
    frl_added_type added = {.extension.kind = FRL_EXTENSION_LAYER, .build = build, .user = user};
    frl_text text = {.context = context};
    frl_text_append(&text, "inputs=1");
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    if (!status) status = frl_settings_read(&(frl_settings){type_fields, &added}, 1, text.chars);
    if (!status) status = frl_extension_add(context, type, (frl_extension *)&added, sizeof added);
    frl_text_free(&text);
    return status ? frl_fail_in(status, "layer type '%.100s'", type) : status;
}

ferrule_status ferrule_context_add_op(ferrule_context *context, const char *op,
                                      ferrule_shape_function *shape,
                                      ferrule_kernel_function *forward,
                                      ferrule_kernel_function *backward, void *user,
                                      const char *options, ...) {
    if (!op || !forward) return frl_fail_null();
    frl_foreign foreign = {{.kind = FRL_EXTENSION_OP}, shape, forward, backward, user};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(context, &(frl_settings){op_fields, &foreign}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = frl_extension_add(context, op, (frl_extension *)&foreign, sizeof foreign);
    return status ? frl_fail_in(status, "op '%.100s'", op) : status;
}
