// Tells the formats of model files apart, and hands each to its reader.
#include "io/import.h"
#include "io/translate/packed.h"
#include "io/weights.h"
#include "layer/losses.h"
#include "model/file.h"

#include <ferrule/io.h>

// The first to recognise a file reads it. What none recognises is taken for our own.
static const frl_model_format *const formats[] = {
    &frl_format_dl4j,
    &frl_format_keras,
    &frl_format_onnx,
    NULL,
};

static const frl_choice releases[] = {{FRL_AUTO, FRL_RELEASE_UNKNOWN},
                                      {"beta", FRL_RELEASE_BETA},
                                      {"milestone", FRL_RELEASE_MILESTONE},
                                      {0}};
static const frl_choice conventions[] = {
    {FRL_AUTO, FRL_FROM_EITHER}, {"ferrule", FRL_FROM_FERRULE}, {"pytorch", FRL_FROM_PYTORCH}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(frl_import_options, weights), FRL_TEXT, "", "A file with the model's weights."},
    {FRL_FIELD(frl_import_options, weights_from), FRL_CHOICE(conventions), FRL_AUTO,
     "Whose names and layouts a safetensors file has."},
    {FRL_FIELD(frl_import_options, partial_weights), FRL_BOOLEAN, "false",
     "Whether that file may fit only some of the tensors."},
    {FRL_FIELD(frl_import_options, loss), FRL_CHOICE(frl_losses), FRL_AUTO, "That of each output."},
    {FRL_FIELD(frl_import_options, inflated_megabytes), FRL_POSITIVE, "4000",
     "The most that an archive or a gzipped file may unpack to."},
    {FRL_FIELD(frl_import_options, input_shapes), FRL_TEXT, "", "Replaces those in the file."},
    {FRL_FIELD(frl_import_options, dl4j_release), FRL_CHOICE(releases), FRL_AUTO,
     "Whether DL4J was 1.0.0-beta7, or 1.0.0-M1 or later."},
    {FRL_FIELD(frl_import_options, input_mean), FRL_REALS(-1e30, 1e30), FRL_AUTO,
     "Taken from each channel of the input."},
    {FRL_FIELD(frl_import_options, input_deviation), FRL_REALS(1e-30, 1e30), FRL_AUTO,
     "What each is then divided by."},
    {0},
};

static const frl_model_format *find_format(const frl_input *input) {
    if (frl_safetensors_recognize(input->bytes.chars, (size_t)input->bytes.length)) return NULL;
    const frl_model_format *const *format = formats;
    while (*format && !(*format)->recognize(input)) format++;
    return *format;
}

// Checks all of `text`, and leaves in `rest` the options that are the model's.
static ferrule_status read_options(frl_import_options *out, frl_text *rest, const char *text) {
    frl_model_options checked;
    const frl_settings settings[] = {{fields, out}, {frl_model_fields, &checked}};
    ferrule_status status = frl_settings_read(settings, FRL_COUNT(settings), text);
    for (frl_option option; !status && !frl_option_next(&option, &text) && option.name[0];) {
        const frl_field *field = fields;
        while (field->name && strcmp(field->name, option.name) != 0) field++;
        if (!field->name) frl_option_append(rest, option.name, option.value);
    }
    return status ? status : rest->status;
}

static ferrule_status read_own(frl_import *import) {
    const frl_text *bytes = &import->input->bytes;
    if (import->options.loss)
        return frl_fail(FERRULE_E_OPTION, "'loss' is for another framework's model; set the "
                                          "\"loss\" of the output layer instead");
    ferrule_status status =
        frl_model_read(&import->model, import->context,
                       (frl_span){bytes->chars, (size_t)bytes->length}, import->model_options);
    return status || !import->options.weights[0] ? status : frl_weights_load(import);
}

static ferrule_status read_file(frl_import *import) {
    const frl_model_format *format = find_format(import->input);
    if (import->options.weights[0] && format && !format->takes_weights)
        return frl_fail(FERRULE_E_OPTION,
                        "this is %s, to which the option 'weights' does not apply; leave it out",
                        format->noun);
    if ((import->options.input_mean.count || import->options.input_deviation.count) &&
        !(format && format->scales_input))
        return frl_fail(FERRULE_E_OPTION,
                        "'input_mean' and 'input_deviation' apply only to an ONNX "
                        "model; leave them out");
    if (!format) return read_own(import);
    ferrule_status status = format->read(import);
    return status ? status : frl_import_finish(import);
}

// A gzipped file or a pipe has no size to go by, so it is checked as it comes.
static ferrule_status load_within_limits(frl_input *input, const frl_import *import) {
    enum { PIECE_BYTES = 1 << 20 };
    for (const frl_text *bytes = &input->bytes;;) {
        frl_span head = {frl_text_string(bytes), (size_t)frl_min(bytes->length, FRL_HEAD_SIZE)};
        ferrule_status status =
            frl_model_check_head(head, frl_max(input->plain_size, bytes->length));
        if (!status && input->gzip) status = frl_check_inflation(import, (double)bytes->length);
        if (status) return frl_fail_in(status, "%s", input->path);
        if (input->plain_size >= 0 || input->has_ended || input->is_folder)
            return frl_input_load(input);
        status = frl_input_read(input, PIECE_BYTES);
        if (status) return status;
    }
}

static ferrule_status open_model(ferrule_model **out, const ferrule_context *context,
                                 const char *path, const char *options) {
    frl_input input = {0};
    frl_text rest = {.context = context};
    frl_import import = {context, &input, .lacks.text.context = context,
                         .places.text.context = context};
    ferrule_status status = frl_input_open(&input, context, path);
    if (!status && (status = read_options(&import.options, &rest, options)))
        status = frl_fail_in(status, "%s", path);
    import.model_options = frl_text_string(&rest);
    if (!status) status = load_within_limits(&input, &import);
    if (!status && (status = read_file(&import))) status = frl_fail_in(status, "%s", path);
    if (!status) {
        *out = import.model;
        import.model = NULL;
    }
    frl_import_free(&import);
    frl_text_free(&rest);
    frl_input_close(&input);
    return status;
}

ferrule_status ferrule_model_open(ferrule_model **out, ferrule_context *context, const char *path,
                                  const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !path) return frl_fail_null();
    frl_text text = {.context = context};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    if (!status) status = open_model(out, context, path, frl_text_string(&text));
    frl_text_free(&text);
    return status;
}
