// Reads a delimited table in two passes: the first checks its shape and finds how its numbers are
// written, and the second stores its cells.
#include "io/format.h"

#include "base/number.h"
#include "io/encoding.h"
#include "io/table/header.h"
#include "io/table/notation.h"

#include <string.h>

typedef struct {
    const frl_input *input;
    const frl_open_options *options;
    frl_table_start start;
    frl_scanner body;
    frl_record first, record; // The header or else the first row; and the row in hand.
    int64_t usual_count;      // Of a row's cells, blank ones at the end included.
    int64_t width, rows;
    frl_column_notation *columns;
} reader;

static ferrule_status find_start(reader *in) {
    frl_scanner top = {in->input->bytes.chars, 1, (char)in->options->separator};
    frl_sample *sample = frl_sample_new(in->input->context);
    ferrule_status status = sample ? frl_find_separator(&top, sample) : FERRULE_E_MEMORY;
    in->start.scanner = top;
    if (!status && sample->count) {
        in->usual_count = sample->width;
        status = frl_find_header(&in->start, sample, in->options->header);
    }
    frl_sample_free(sample);
    in->body = in->start.scanner;
    if (!status) status = frl_scan(&in->first, &in->body);
    if (!status && !in->first.count)
        return frl_fail(FERRULE_E_DATA, "the file is empty; export the table again");
    if (!in->start.has_header) in->body = in->start.scanner;
    return status;
}

static ferrule_status refuse_row(const reader *in, int64_t column) {
    const frl_record *row = &in->record;
    const char *fix = row->count < in->first.count
                          ? "add the missing cells, even if they are blank"
                          : "put quotes around any cell that holds the separator";
    return frl_fail(FERRULE_E_FORMAT,
                    "line %lld, column %lld: this row has %lld cell%s, but %s, on line %lld, has "
                    "%lld; %s",
                    (long long)row->start.line, (long long)column, (long long)row->count,
                    row->count == 1 ? "" : "s", in->start.has_header ? "the header" : "the first",
                    (long long)in->first.start.line, (long long)in->first.count, fix);
}

// Rows may differ from the header only by a separator at their end, and only if most of them do.
static ferrule_status check_row(const reader *in) {
    const frl_record *row = &in->record, *first = &in->first;
    if (row->count == first->count || (row->count == in->usual_count &&
                                       row->count >= first->extent && row->extent <= first->count))
        return FERRULE_OK;
    return refuse_row(in, frl_min(row->count, first->count) + 1);
}

static bool is_total(const char *cell) {
    static const char *const words[] = {"total", "totals", "grand total", "total:"};
    for (size_t i = 0; i < FRL_COUNT(words); i++)
        if (frl_loosely_equal(cell, strlen(cell), words[i], strlen(words[i]))) return true;
    return false;
}

static ferrule_status survey_rows(reader *in) {
    const frl_record *row = &in->record;
    int64_t comments = 0, totals = 0, total_line = 0;
    in->width = in->first.extent;
    for (frl_scanner scanner = in->body;; in->rows++) {
        ferrule_status status = frl_scan(&in->record, &scanner);
        if (!status && row->count) status = check_row(in);
        if (status) return status;
        comments += row->comments;
        if (!row->count) break;
        in->width = frl_max(in->width, row->extent);
        for (int64_t i = 0; i < row->extent; i++)
            frl_notation_vote(&in->columns[i], row->cells[i], row->start.line);
        total_line = is_total(row->cells[0]) ? row->start.line : 0;
        totals += total_line > 0;
    }
    if (comments)
        frl_log(in->input->context, FERRULE_LOG_NOTE, "%s: comment lines left out: %lld",
                in->input->path, (long long)comments);
    if (total_line && totals == 1 && in->rows > 2) {
        in->rows--;
        frl_log(in->input->context, FERRULE_LOG_WARNING, "%s: line %lld is left out, as a total",
                in->input->path, (long long)total_line);
    }
    if (in->rows) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA, "there is a header but no rows; add some or, if that line is "
                                    "a row, set the option 'header' to no");
}

static ferrule_status store_rows(reader *in, frl_table *table) {
    frl_record *row = &in->record;
    ferrule_status status = frl_table_reserve(table, in->rows);
    for (frl_scanner scanner = in->body; !status && table->rows < in->rows;) {
        status = frl_scan(row, &scanner);
        if (status) break;
        if (row->count < in->width) return refuse_row(in, row->count + 1);
        for (int64_t i = 0; i < in->width; i++) {
            frl_column_notation *column = &in->columns[i];
            if (column->decimal &&
                frl_notation_rewrite(&column->plain, row->cells[i], column->decimal))
                row->cells[i] = column->plain.chars;
        }
        status = frl_table_append(table, row->cells, row->start.line);
    }
    return status;
}

static void note_start(const reader *in) {
    const frl_input *input = in->input;
    long long line = in->first.start.line;
    if (in->start.titles)
        frl_log(input->context, FERRULE_LOG_NOTE,
                "%s: the table starts on line %lld, and what is above that is left out",
                input->path, line);
    int64_t number = 0; // A target that is given by name vouches for the header.
    const char *target = in->options->table.target;
    if (in->start.is_guess && (!*target || frl_parse_integer(&number, target)))
        frl_log(
            input->context, FERRULE_LOG_WARNING,
            "%s: line %lld is taken as the header; if it is a row, set the option 'header' to no",
            input->path, line);
    if (!in->start.has_header && in->options->header == FRL_HEADER_AUTO)
        frl_log(input->context, FERRULE_LOG_NOTE,
                "%s: there is no header, so columns go by their numbers", input->path);
}

static ferrule_status survey(reader *in, frl_text *bytes) {
    ferrule_status status = frl_text_normalize(bytes, in->input->path);
    if (!status) status = find_start(in);
    if (status) return status;
    in->columns = frl_allocate(in->input->context, in->first.count, sizeof *in->columns);
    status = in->columns ? survey_rows(in) : FERRULE_E_MEMORY;
    if (!status) note_start(in);
    return status;
}

// pandas and R write row labels under no name. In a sorted table those give the answer away.
static void ignore_row_labels(const reader *in, frl_table *table) {
    const char *name = in->first.cells[0];
    if (!in->start.has_header || (*name && strcmp(name, "Unnamed: 0") != 0) || in->width < 3 ||
        table->target == 0 || table->roles[0] != FRL_ROLE_AUTO)
        return;
    table->roles[0] = FRL_ROLE_IGNORED;
    if (in->options->purpose == FRL_FOR_TRAINING)
        frl_log(in->input->context, FERRULE_LOG_NOTE,
                "%s: column 1 is left out, as the labels of the rows; name it to learn from it",
                in->input->path);
}

// What a file that is no table seems to be, or NULL. It would fail with some puzzling remark on its
// cells, or not at all.
static const char *find_other_kind(const frl_text *head, bool has_separator) {
    static const struct {
        const char *start, *kind;
    } kinds[] = {
        {"{", "JSON"},
        {"[{", "JSON"},
        {"[\n", "JSON"},
        {"<!", "HTML or XML"},
        {"<?", "HTML or XML"},
        {"<html", "HTML or XML"},
        {"version https://git-lfs", "a Git LFS pointer"},
    };
    if (!frl_looks_like_text(head)) return "binary data, or UTF-16 with no byte order mark";
    const char *start = head->chars + strspn(head->chars, " \t\r\n");
    for (size_t i = 0; i < FRL_COUNT(kinds) && !has_separator; i++)
        if (strncmp(start, kinds[i].start, strlen(kinds[i].start)) == 0) return kinds[i].kind;
    return NULL;
}

// A model remembers its column of weights, which only a table to train on must have.
static bool needs_weights(const frl_open_options *options, const frl_header *header) {
    int64_t number = 0;
    if (options->purpose != FRL_FOR_EVALUATION) return options->purpose == FRL_FOR_TRAINING;
    return frl_header_find(header, options->table.weight) >= 0 ||
           (frl_parse_integer(&number, options->table.weight) && number <= header->width);
}

static ferrule_status read_table(ferrule_data **out, frl_input *input,
                                 const frl_open_options *options) {
    const char *kind = find_other_kind(&input->bytes, options->separator);
    if (kind)
        return frl_fail(FERRULE_E_FORMAT,
                        "%s: this looks like %s; give a delimited table such as a CSV file in "
                        "UTF-8, or an .npy, .npz or IDX file",
                        input->path, kind);
    ferrule_status status = frl_input_load(input);
    if (status) return status;
    reader in = {input, options, .first.text.context = input->context,
                 .record.text.context = input->context};
    status = survey(&in, &input->bytes);
    const char *dot = strrchr(input->path, '.');
    if (status == FERRULE_E_FORMAT && dot && strcmp(dot, ".txt") == 0)
        frl_error_set("%s; or, if this is plain text, set the option 'tokens'",
                      ferrule_last_error());
    if (status) frl_error_prefix("%s", input->path);
    frl_header header = {in.start.has_header ? in.first.cells : NULL, in.width};
    frl_table_options chosen = options->table;
    if (!status && !needs_weights(options, &header)) chosen.weight[0] = '\0';
    if (!status) status = frl_data_new(out, input->context, input->path, &header, &chosen);
    if (!status) {
        ignore_row_labels(&in, &(*out)->source->table);
        status = frl_notation_settle(in.columns, *out, in.body.separator, (char)options->decimal);
        if (!status) status = store_rows(&in, &(*out)->source->table);
        if (!status)
            status =
                frl_stretches_cut_table(&(*out)->source->stretches, &(*out)->source->table,
                                        &options->stretch, options->purpose == FRL_FOR_PREDICTION);
        if (status) frl_error_prefix("%s", input->path);
    }
    frl_release(input->context, in.columns);
    frl_record_free(&in.first);
    frl_record_free(&in.record);
    return status;
}

const frl_data_format frl_format_table = {
    .noun = "a table",
    .options = (const char *const[]){"separator", "header", "decimal", "target", "ignore",
                                     "categorical", "missing", "weight", "route", "hiding",
                                     "sequence", "window", "horizon", "stride", NULL},
    .read = read_table,
};
