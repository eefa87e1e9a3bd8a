// Tells the formats of data files apart, and hands each to its reader.
#include "io/format.h"

#include "base/path.h"
#include "io/table/dates.h"
#include "model/model.h"

#include <ferrule/io.h>

#include <string.h>

// The first to recognise an input reads it.
static const frl_data_format *const formats[] = {
    &frl_format_npz, &frl_format_array,  &frl_format_data_set,
    &frl_format_ts,  &frl_format_images, &frl_format_array_folder,
};

static const frl_choice purposes[] = {{"train", FRL_FOR_TRAINING},
                                      {"test", FRL_FOR_EVALUATION},
                                      {"predict", FRL_FOR_PREDICTION},
                                      {0}};
static const frl_choice separators[] = {
    {"auto", 0}, {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '},
    {",", ','},  {";", ';'},     {"\t", '\t'},       {"|", '|'},    {" ", ' '},   {0}};
static const frl_choice headers[] = {{"auto", FRL_HEADER_AUTO}, {"yes", FRL_HEADER_YES},
                                     {"no", FRL_HEADER_NO},     {"true", FRL_HEADER_YES},
                                     {"false", FRL_HEADER_NO},  {0}};
static const frl_choice decimals[] = {{"auto", 0}, {"point", '.'}, {"comma", ','}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(frl_open_options, purpose), FRL_CHOICE(purposes), "train", "What the data is for."},
    {FRL_FIELD(frl_open_options, labels), FRL_TEXT, "", "A file with an array's targets."},
    {FRL_FIELD(frl_open_options, separator), FRL_CHOICE(separators), "auto", "Between cells."},
    {FRL_FIELD(frl_open_options, header), FRL_CHOICE(headers), "auto", "Whether row 1 is names."},
    {FRL_FIELD(frl_open_options, decimal), FRL_CHOICE(decimals), "auto", "The decimal mark."},
    {FRL_FIELD(frl_open_options, dates), FRL_CHOICE(frl_date_orders), "auto", "Their order."},
    {FRL_FIELD(frl_open_options, data_megabytes), FRL_INTEGER(0, 1e9), "64", "The most to hold."},
    {FRL_FIELD(frl_open_options, tokens), FRL_CHOICE(frl_token_kinds), "none", "Those of a text."},
    {FRL_FIELD(frl_open_options, strict), FRL_BOOLEAN, "true", "Whether all options must apply."},
    {0},
};

static ferrule_status find_format(const frl_data_format **out, const frl_input *input,
                                  frl_tokens tokens) {
    for (size_t i = 0; i < FRL_COUNT(formats); i++) {
        *out = formats[i];
        bool found = (*out)->recognize(input);
        ferrule_status status =
            input->is_folder && (*out)->search ? (*out)->search(&found, input) : FERRULE_OK;
        if (status || found) return status;
    }
    *out = tokens ? &frl_format_text : &frl_format_table;
    return FERRULE_OK;
}

static ferrule_status read_options(frl_open_options *out, const char *text) {
    const frl_settings settings[] = {{fields, out},
                                     {frl_table_fields, &out->table},
                                     {frl_stretch_fields, &out->stretch},
                                     {frl_image_fields, &out->image}};
    return frl_settings_read(settings, FRL_COUNT(settings), text);
}

static bool is_one_of(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0) names++;
    return *names != NULL;
}

// To pass over an option in silence would train on something that the user did not ask for.
static ferrule_status check_options(const frl_data_format *format, const char *path,
                                    const char *text, bool strict) {
    static const char *const general[] = {"purpose", "strict", "data_megabytes", NULL};
    static const char *const unset[] = {"", FRL_AUTO, "none", NULL};
    for (frl_option option; !frl_option_next(&option, &text) && option.name[0];)
        if (!is_one_of(option.name, general) && !is_one_of(option.name, format->options) &&
            !is_one_of(option.value, unset) && (strict || strcmp(option.name, "labels") == 0))
            return frl_fail(FERRULE_E_OPTION,
                            "%s: this is %s, to which the option '%s' does not apply; leave it out",
                            path, format->noun, option.name);
    return FERRULE_OK;
}

// A fitted model knows its columns, which a later file need not all have.
static ferrule_status add_defaults(frl_text *out, const ferrule_model *model) {
    static const char *const fitted[] = {"target", "ignore", "categorical", "labels", NULL};
    const char *text = frl_text_string(&model->description.data);
    frl_open_options checked;
    ferrule_status status = read_options(&checked, text);
    if (status) return frl_fail_in(status, "the model's \"data\" section");
    for (frl_option option; !frl_option_next(&option, &text) && option.name[0];)
        if (!model->adapted || !is_one_of(option.name, fitted))
            frl_option_append(out, option.name, option.value);
    return out->status;
}

// These change what an example is or how much it counts, and no encoder records them. The order of
// dates settles the doubts of a later file, which may have too few to tell by.
static ferrule_status remember(frl_source *source, const frl_data_format *format,
                               const char *text) {
    static const char *const shaping[] = {"tokens",   "window",  "horizon", "stride",
                                          "sequence", "missing", "weight",  NULL};
    frl_text *out = &source->options;
    for (frl_option option; !frl_option_next(&option, &text) && option.name[0];)
        if (is_one_of(option.name, shaping) && is_one_of(option.name, format->options))
            frl_option_append(out, option.name, option.value);
    if (source->table.dialect.date_order)
        frl_option_append(out, "dates", source->table.dialect.date_order);
    return out->status;
}

// `all` is the model's defaults, and then the options that were `given`.
static ferrule_status read_path(ferrule_data **out, const ferrule_context *context,
                                frl_open_options *chosen, const char *path, const char *all,
                                const char *given) {
    ferrule_status status = read_options(chosen, all);
    if (status) return status;
    frl_input input;
    status = frl_input_open(&input, context, path);
    const frl_data_format *format = NULL;
    if (!status) status = find_format(&format, &input, chosen->tokens);
    if (!status) status = check_options(format, input.path, given, chosen->strict);
    if (!status) status = format->read(out, &input, chosen);
    if (!status) status = remember((*out)->source, format, all);
    frl_input_close(&input);
    return status;
}

static ferrule_status open_data(ferrule_data **out, const ferrule_context *context,
                                frl_open_options *chosen, const char *path, const char *options,
                                va_list arguments) {
    frl_text all = {.context = context};
    ferrule_status status = chosen->model ? add_defaults(&all, chosen->model) : FERRULE_OK;
    int64_t given = all.length;
    if (!status) status = frl_options_vformat(&all, options, arguments);
    if (!status && chosen->take_piece) frl_text_append(&all, ", purpose=predict");
    if (!status) status = all.status;
    if (!status)
        status = read_path(out, context, chosen, path, frl_text_string(&all),
                           frl_text_string(&all) + given);
    frl_text_free(&all);
    if (status) {
        ferrule_data_free(*out);
        *out = NULL;
    }
    return status;
}

ferrule_status frl_data_open_in_pieces(ferrule_data **out, const ferrule_model *model,
                                       const char *path, frl_piece_function *take, void *user,
                                       const char *options, va_list arguments) {
    frl_open_options chosen = {.model = model, .take_piece = take, .user = user};
    return open_data(out, model->context, &chosen, path, options, arguments);
}

ferrule_status ferrule_data_open(ferrule_data **out, ferrule_context *context, const char *path,
                                 const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !path) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        open_data(out, context, &(frl_open_options){0}, path, options, arguments);
    va_end(arguments);
    return status;
}

ferrule_status ferrule_data_open_for(ferrule_data **out, const ferrule_model *model,
                                     const char *path, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !path) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_data_open_in_pieces(out, model, path, NULL, NULL, options, arguments);
    va_end(arguments);
    return status;
}

bool ferrule_data_has_test_set(const char *path) {
    frl_file_kind kind = path ? frl_path_facts(path).kind : FRL_NO_FILE;
    // To look into a pipe would use it up.
    if (kind != FRL_REGULAR_FILE && kind != FRL_FOLDER) return false;
    frl_input input;
    const frl_data_format *format = NULL;
    bool has = !frl_input_open(&input, NULL, path) &&
               !find_format(&format, &input, FRL_NO_TOKENS) && format->has_test_set &&
               format->has_test_set(&input);
    frl_input_close(&input);
    return has;
}
