// The .ts files of sktime and the UEA archive: tags that start with @, then a case on each line.
// Colons part its dimensions and its label, and commas its steps. A file becomes a table with a row
// for each step, and the label on each case's last.
#include "io/format.h"

#include "base/folder.h"
#include "base/number.h"
#include "base/unicode.h"
#include "io/encoding.h"

#include <string.h>

typedef struct {
    const frl_input *input;
    const frl_open_options *options;
    char *rest; // Of the file, which is cut up in place.
    int64_t line;
    enum { NO_LABEL, CLASS_LABEL, NUMBER_LABEL } label;
    const char *classes; // Those that the header lists, with spaces between them.
    int64_t dimensions;
    char **cursors; // The steps left in each dimension, and then room for a row's cells.
} reader;

// Cuts the next piece off `*rest`, which is NULL after the last.
static char *take(char **rest, char separator) {
    char *piece = *rest, *end = piece ? strchr(piece, separator) : NULL;
    if (end) *end = '\0';
    *rest = end ? end + 1 : NULL;
    return piece;
}

// The next line that is neither blank nor a comment, or NULL.
static char *next_line(reader *in) {
    while (in->rest) {
        char *line = take(&in->rest, '\n');
        in->line++;
        line += strspn(line, " \t");
        if (*line && *line != '#' && *line != '%') return line;
    }
    return NULL;
}

// Whether the text goes on with this word, in any letter case. If so, moves past it.
static bool takes_word(const char **text, const char *word) {
    size_t length = strcspn(*text, " \t\n\r");
    if (!frl_loosely_equal(*text, length, word, strlen(word))) return false;
    *text += length + strspn(*text + length, " \t");
    return true;
}

static ferrule_status read_header(reader *in) {
    for (const char *at; (at = next_line(in)) && *at == '@';) {
        if (takes_word(&at, "@data")) return FERRULE_OK;
        if (takes_word(&at, "@timestamps") && takes_word(&at, "true"))
            return frl_fail(FERRULE_E_FORMAT,
                            "time stamps are not read; save the series without them, or as a "
                            "table with a column that names the sequence");
        if (takes_word(&at, "@targetlabel") && takes_word(&at, "true")) in->label = NUMBER_LABEL;
        if (takes_word(&at, "@classlabel") && takes_word(&at, "true")) {
            in->label = CLASS_LABEL;
            in->classes = at;
        }
        if (takes_word(&at, "@dimensions") || takes_word(&at, "@dimension")) {
            frl_cell count = frl_cell_parse(at);
            if (count.kind != FRL_CELL_NUMBER || count.number < 1 ||
                count.number > FRL_LARGEST_SIZE)
                return frl_fail(FERRULE_E_FORMAT, "@dimensions must be a whole number from 1");
            in->dimensions = (int64_t)count.number;
        }
    }
    return frl_fail(FERRULE_E_FORMAT, "the header ends with no @data; put that before the cases");
}

static ferrule_status count_dimensions(reader *in, const char *line) {
    int64_t count = in->label == NO_LABEL;
    for (; *line; line++) count += *line == ':';
    if (!in->dimensions) in->dimensions = frl_max(count, 1);
    if (count == in->dimensions) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "this case has %lld dimensions%s, but there should be %lld; check its colons",
                    (long long)count, in->label ? " before its label" : "",
                    (long long)in->dimensions);
}

static ferrule_status start_table(ferrule_data **out, reader *in) {
    const ferrule_context *context = in->input->context;
    int64_t width = in->dimensions + 1;
    in->cursors = frl_allocate(context, 2 * width, sizeof *in->cursors);
    frl_number_text *names = frl_allocate(context, width, sizeof *names);
    ferrule_status status = in->cursors && names ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < width && !status; i++) {
        frl_format(names[i].chars, sizeof names[i].chars, "dimension_%lld", (long long)i + 1);
        in->cursors[i] = i < in->dimensions          ? names[i].chars
                         : in->label == NUMBER_LABEL ? "target"
                                                     : "class";
    }
    if (!status)
        status = frl_data_new(out, context, in->input->path,
                              &(frl_header){(const char *const *)in->cursors, width},
                              &(frl_table_options){0});
    frl_release(context, names);
    if (status) return status;
    frl_table *table = &(*out)->source->table;
    table->is_positional = true;
    table->target = in->dimensions;
    if (in->label == CLASS_LABEL) table->roles[table->target] = FRL_ROLE_CATEGORICAL;
    return frl_table_set_missing(table, in->options->table.missing);
}

static ferrule_status check_label(const reader *in, const char *label) {
    frl_cell cell = frl_cell_parse(label);
    if (cell.kind == FRL_CELL_MISSING ||
        (in->label == NUMBER_LABEL && cell.kind == FRL_CELL_NUMBER))
        return FERRULE_OK;
    if (in->label == NUMBER_LABEL)
        return frl_fail(FERRULE_E_DATA, "the target '%.*s' is not a number; correct it",
                        FRL_CELL_ARGUMENTS(cell));
    for (const char *at = in->classes; *at; at += strspn(at, " \t")) {
        char name[FRL_NAME_SIZE];
        size_t length = strcspn(at, " \t");
        frl_format(name, sizeof name, "%.*s", (int)length, at);
        frl_cell listed = frl_cell_parse(name);
        if (frl_loosely_equal(at, length, cell.text, cell.length) ||
            frl_cell_compare(&listed, &cell) == 0)
            return FERRULE_OK;
        at += length;
    }
    if (!*in->classes) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "the label '%.*s' is not among those of @classLabel; correct one or the other",
                    FRL_CELL_ARGUMENTS(cell));
}

// Writers pad a case to the longest with missing values, so those at its end are no steps.
static ferrule_status count_steps(int64_t *out, const reader *in) {
    *out = 0;
    for (int64_t i = 0; i < in->dimensions; i++) {
        int64_t step = 1;
        for (char *at = in->cursors[i]; at; step++) {
            frl_cell cell = frl_cell_parse(take(&at, ','));
            if (cell.kind == FRL_CELL_NUMBER) *out = frl_max(*out, step);
            if (cell.kind == FRL_CELL_TEXT)
                return frl_fail(FERRULE_E_DATA,
                                "'%.*s', step %lld of dimension %lld, is not a number; correct it, "
                                "or write ? if it is missing",
                                FRL_CELL_ARGUMENTS(cell), (long long)step, (long long)i + 1);
            if (at) at[-1] = ',';
        }
    }
    return *out ? FERRULE_OK : frl_fail(FERRULE_E_DATA, "this case has no values; remove it");
}

static ferrule_status read_case(reader *in, frl_source *source, char *line) {
    frl_table *table = &source->table;
    for (int64_t i = 0; i < in->dimensions; i++) in->cursors[i] = take(&line, ':');
    char **cells = in->cursors + in->dimensions + 1;
    int64_t first = table->rows, steps = 0;
    ferrule_status status = in->label ? check_label(in, line) : FERRULE_OK;
    if (!status) status = count_steps(&steps, in);
    for (int64_t step = 0; step < steps && !status; step++) {
        for (int64_t i = 0; i < in->dimensions; i++) cells[i] = take(&in->cursors[i], ',');
        cells[in->dimensions] = step == steps - 1 ? line : NULL;
        status = frl_table_append(table, (const char *const *)cells, in->line);
    }
    return status ? status
                  : frl_stretches_add(&source->stretches, in->input->context,
                                      (frl_stretch){first, steps, first, first + steps});
}

static ferrule_status read_cases(ferrule_data **out, reader *in) {
    ferrule_status status = read_header(in);
    if (!status && !in->label && in->options->purpose != FRL_FOR_PREDICTION)
        return frl_fail(FERRULE_E_DATA, "the header declares no @classLabel or @targetLabel, so "
                                        "these cases can only be predicted");
    for (char *line; !status && (line = next_line(in));) {
        status = count_dimensions(in, line);
        if (!status && !*out) status = start_table(out, in);
        if (!status) status = read_case(in, (*out)->source, line);
    }
    return status || *out ? status : frl_fail(FERRULE_E_DATA, "there are no cases after @data");
}

static ferrule_status read_file(ferrule_data **out, frl_input *input,
                                const frl_open_options *options) {
    ferrule_status status = frl_input_load(input);
    if (status) return status;
    status = frl_text_normalize(&input->bytes, input->path);
    if (status) return frl_fail_in(status, "%s", input->path);
    reader in = {input, options, input->bytes.chars};
    status = read_cases(out, &in);
    frl_release(input->context, in.cursors);
    return status ? frl_fail_in(status, "%s: line %lld", input->path, (long long)in.line) : status;
}

// With or without ".gz".
static bool has_ending(const char *name, const char *ending) {
    size_t length = strlen(name), size = strlen(ending);
    if (length > 3 && strcmp(name + length - 3, ".gz") == 0) length -= 3;
    return length >= size && frl_loosely_equal(name + length - size, size, ending, size);
}

typedef struct {
    const char *ending;
    int64_t count;
    char name[FRL_PATH_SIZE / 8];
} folder_part;

static void consider_file(void *user, const char *name) {
    folder_part *part = user;
    if (*name == '.' || !has_ending(name, part->ending)) return;
    size_t length = strlen(name), best = strlen(part->name);
    if (part->count++ == 0 || length < best || (length == best && strcmp(name, part->name) < 0))
        frl_format(part->name, sizeof part->name, "%s", name);
}

// Counts a folder's training or test files, and picks the one with the shortest name: the archives
// keep altered copies, such as NAME_eq_TRAIN.ts, beside the originals.
static folder_part find_part(const frl_input *input, bool for_test) {
    folder_part part = {for_test ? "_test.ts" : "_train.ts"};
    if (input->is_folder) frl_folder_visit(input->path, consider_file, &part);
    return part;
}

static ferrule_status read_ts(ferrule_data **out, frl_input *input,
                              const frl_open_options *options) {
    if (!input->is_folder) return read_file(out, input, options);
    bool wants_test = options->purpose != FRL_FOR_TRAINING;
    bool for_test = wants_test && find_part(input, true).count;
    folder_part part = find_part(input, for_test);
    frl_text path = {.context = input->context};
    frl_text_format(&path, "%s/%s", input->path, part.name);
    frl_input file = {0};
    ferrule_status status =
        path.status ? path.status : frl_input_open(&file, input->context, path.chars);
    if (!status && (part.count > 1 || for_test != wants_test))
        frl_log(input->context, FERRULE_LOG_WARNING, "%s has %s, so %s is used", input->path,
                part.count > 1 ? "several such files" : "no test set", path.chars);
    if (!status) status = read_file(out, &file, options);
    frl_input_close(&file);
    frl_text_free(&path);
    return status;
}

static bool recognize(const frl_input *input) {
    if (input->is_folder) return find_part(input, false).count;
    for (const char *at = frl_text_string(&input->bytes); (at = strchr(at, '@')); at++)
        if ((at == input->bytes.chars || at[-1] == '\n') && takes_word(&at, "@problemname"))
            return true;
    return has_ending(input->path, ".ts");
}

static bool has_test_set(frl_input *input) {
    return find_part(input, true).count;
}

const frl_data_format frl_format_ts = {
    .noun = "a .ts file",
    .options = (const char *const[]){"missing", NULL},
    .recognize = recognize,
    .read = read_ts,
    .has_test_set = has_test_set,
};
