// What a description holds of an expression, and its JSON.
#include "layer/expression/layer.h"

#include "base/suggest.h"
#include "layer/expression/expression.h"

static const char *const program_keys[] = {FRL_PROGRAM_KEYS};

static const frl_field weighing_fields[] = {
    FRL_WEIGHING_FIELDS(frl_expression_config, weighing, "mean"), {0}};

ferrule_status frl_layer_type_resolve(const frl_layer_type **out, const ferrule_context *context,
                                      const char *name) {
    const frl_added_type *added = frl_extension_find(context, FRL_EXTENSION_LAYER, name);
    bool is_loss = added ? added->labels : strcmp(name, frl_layer_expression_loss.name) == 0;
    *out = is_loss ? &frl_layer_expression_loss : &frl_layer_expression;
    if (added || strcmp(name, (*out)->name) == 0) return FERRULE_OK;
    ferrule_status status = frl_layer_type_find(out, name);
    frl_suggestion suggestion = {.given = name};
    for (const frl_extension *own = frl_context_or_default(context)->extensions; own && status;
         own = own->next)
        if (own->kind == FRL_EXTENSION_LAYER) frl_suggestion_offer(&suggestion, own->name);
    if (!suggestion.nearest) return status;
    return frl_fail(status, "unknown layer type '%s'; %s", name, frl_suggestion_hint(&suggestion));
}

// The options that the library does not know are left for the type's function.
static ferrule_status read_added(frl_expression_config *config, const frl_settings *common,
                                 const char *options) {
    const frl_added_type *added = config->added;
    memcpy(config->origin, added->extension.name, sizeof config->origin);
    config->stepwise = added->stepwise;
    config->labels = added->labels;
    frl_text known = {.context = config->options.context};
    frl_option option;
    ferrule_status status = frl_option_next(&option, &options);
    for (; !status && option.name[0]; status = frl_option_next(&option, &options)) {
        bool is_known = frl_field_find(common->fields, option.name) ||
                        (added->labels && frl_field_find(weighing_fields, option.name));
        frl_option_append(is_known ? &known : &config->options, option.name, option.value);
    }
    if (!status) status = known.status ? known.status : config->options.status;
    frl_settings settings[] = {*common, {weighing_fields, config}};
    if (!status) status = frl_settings_read(settings, 2, frl_text_string(&known));
    frl_text_free(&known);
    return status;
}

ferrule_status frl_expression_config_read(frl_expression_config *config,
                                          const ferrule_context *context, const char *type_name,
                                          const frl_settings *common, const char *options) {
    config->options = config->programs[0] = config->programs[1] = (frl_text){.context = context};
    config->added = frl_extension_find(context, FRL_EXTENSION_LAYER, type_name);
    if (config->added) return read_added(config, common, options);
    const frl_layer_type *type = NULL;
    ferrule_status status = frl_layer_type_resolve(&type, context, type_name);
    if (status) return status;
    status = frl_settings_read((frl_settings[]){{type->fields, config}, *common}, 2, options);
    if (status || !*config->origin || frl_is_word(config->origin)) return status;
    *config->origin = '\0';
    return frl_fail(FERRULE_E_OPTION, "'origin' must be letters, digits and underscores");
}

ferrule_status frl_expression_config_detach(frl_expression_config *config) {
    frl_text *texts[] = {&config->options, &config->programs[0], &config->programs[1]};
    ferrule_status status = FERRULE_OK;
    for (size_t i = 0; i < FRL_COUNT(texts); i++) {
        frl_text shared = *texts[i];
        *texts[i] = (frl_text){.context = shared.context};
        if (shared.length) frl_text_append(texts[i], shared.chars);
        if (!status) status = texts[i]->status;
    }
    return status;
}

void frl_expression_config_free(frl_expression_config *config) {
    frl_text_free(&config->options);
    frl_text_free(&config->programs[0]);
    frl_text_free(&config->programs[1]);
}

ferrule_status frl_expression_programs_read(frl_expression_config *config, json_t *layer) {
    for (size_t form = 0; form < FRL_COUNT(program_keys); form++) {
        json_t *lines = json_object_get(layer, program_keys[form]);
        if (lines && config->added)
            return frl_fail(FERRULE_E_OPTION, "unknown option '%s'", program_keys[form]);
        bool valid = !lines || json_array_size(lines) > 0;
        for (size_t i = 0; valid && i < json_array_size(lines); i++) {
            const char *line = json_string_value(json_array_get(lines, i));
            valid = line && !strchr(line, '\n');
            if (valid) frl_text_format(&config->programs[form], "%s\n", line);
        }
        if (!valid)
            return frl_fail(FERRULE_E_OPTION,
                            "\"%s\" must be a list of lines, such as \"x = input(index=0)\"",
                            program_keys[form]);
        if (config->programs[form].status) return config->programs[form].status;
    }
    return FERRULE_OK;
}

void frl_expression_config_write(json_t **layer, const frl_layer_type *type,
                                 const frl_expression_config *config) {
    if (config->added && !config->programs[0].length) {
        frl_json_set(layer, "type", json_string(config->origin));
        if (config->labels) frl_json_set_fields(layer, weighing_fields, config);
        frl_json_set_options(layer, frl_text_string(&config->options));
        return;
    }
    frl_json_set_fields(layer, type->fields, config);
    for (size_t form = 0; form < FRL_COUNT(program_keys); form++) {
        if (!config->programs[form].length) continue;
        json_t *lines = json_array();
        for (const char *at = config->programs[form].chars; *at; at += strcspn(at, "\n") + 1)
            frl_json_append(&lines, json_stringn(at, strcspn(at, "\n")));
        frl_json_set(layer, program_keys[form], lines);
    }
}
