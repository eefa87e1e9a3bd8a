// Tells the formats of data files apart, and hands each to its reader.
#include "io/format.h"

#include <ferrule/io.h>

#include <string.h>
#include <sys/stat.h>

// The first to recognise an input reads it. A table has no signature, so it comes last.
static const frl_data_format *const formats[] = {
    &frl_format_array_folder,
    &frl_format_npz,
    &frl_format_array,
    &frl_format_table,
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
    {0},
};

static const frl_data_format *find_format(const frl_input *input) {
    size_t index = 0;
    while (index + 1 < FRL_COUNT(formats) && !formats[index]->recognize(input)) index++;
    return formats[index];
}

static bool takes(const frl_data_format *format, const char *option) {
    for (const char *const *name = format->options; *name; name++)
        if (strcmp(*name, option) == 0) return true;
    return false;
}

// To pass over an option in silence would train on something that the user did not ask for.
static ferrule_status check_options(const frl_data_format *format, const char *path,
                                    const frl_open_options *options) {
    const struct {
        const char *name;
        bool given;
    } uses[] = {
        {"labels", options->labels[0]},
        {"separator", options->separator},
        {"header", options->header},
        {"decimal", options->decimal},
        {"target", options->table.target[0]},
        {"ignore", options->table.ignore[0]},
        {"categorical", options->table.categorical[0]},
    };
    for (size_t i = 0; i < FRL_COUNT(uses); i++)
        if (uses[i].given && !takes(format, uses[i].name))
            return frl_fail(FERRULE_E_OPTION,
                            "%s: this is %s, to which the option '%s' does not apply; leave it out",
                            path, format->noun, uses[i].name);
    return FERRULE_OK;
}

ferrule_status ferrule_data_open(ferrule_data **out, ferrule_context *context, const char *path,
                                 const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !path) return frl_fail_null();
    frl_open_options chosen;
    const frl_settings settings[] = {{fields, &chosen}, {frl_table_fields, &chosen.table}};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(context, settings, FRL_COUNT(settings), options, arguments);
    va_end(arguments);
    if (status) return status;
    frl_input input;
    status = frl_input_open(&input, context, path);
    const frl_data_format *format = find_format(&input);
    if (!status) status = check_options(format, path, &chosen);
    if (!status) status = format->read(out, &input, &chosen);
    frl_input_close(&input);
    if (status) {
        ferrule_data_free(*out);
        *out = NULL;
    }
    return status;
}

bool ferrule_data_has_test_set(const char *path) {
    struct stat about;
    // To look into a pipe would use it up.
    if (!path || stat(path, &about) != 0 || !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode)))
        return false;
    frl_input input;
    const frl_data_format *format = frl_input_open(&input, NULL, path) ? NULL : find_format(&input);
    bool has = format && format->has_test_set && format->has_test_set(&input);
    frl_input_close(&input);
    return has;
}
