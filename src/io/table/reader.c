// Reads a delimited table in one pass, which checks its shape, stores its cells, and finds how its
// numbers and dates are written. Only if some must be respelt is there another, over the store.
#include "io/format.h"

#include "base/number.h"
#include "io/table/header.h"
#include "io/table/lines.h"
#include "io/table/notation.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    const frl_input *input;
    const frl_open_options *options;
    bool is_in_pieces;
    frl_lines lines;
    frl_table_start start;
    frl_record first, record; // The header or else the first row; and the row in hand.
    int64_t usual_count;      // Of a row's cells, blank ones at the end included.
    int64_t width, rows, totals, pieces;
    int64_t least_count, least_line; // Of the shortest row.
    frl_column_notation *columns;
    frl_dialect dialect;
    frl_records records;
} reader;

static ferrule_status fail_in_input(ferrule_status status, const reader *in) {
    return status ? frl_fail_in(status, "%s", in->input->path) : status;
}

static ferrule_status find_start(reader *in) {
    frl_scanner *top = &in->lines.scanner;
    top->separator = (char)in->options->separator;
    frl_sample *sample = frl_sample_new(in->input->context);
    ferrule_status status = sample ? frl_find_separator(top, sample) : FERRULE_E_MEMORY;
    in->start.scanner = *top;
    if (!status && sample->count) {
        in->usual_count = sample->width;
        status = frl_find_header(&in->start, sample, in->options->header);
    }
    frl_sample_free(sample);
    *top = in->start.scanner;
    if (status) return fail_in_input(status, in);
    status = frl_lines_next(&in->first, &in->lines);
    if (!status && !in->first.count)
        return frl_fail(FERRULE_E_DATA, "%s: the file is empty; export the table again",
                        in->input->path);
    in->width = in->first.extent;
    in->least_count = in->first.count;
    in->dialect = (frl_dialect){top->separator, .is_gzipped = in->input->gzip,
                                .first_line = in->first.start.line};
    return status;
}

static ferrule_status refuse_row(const reader *in, int64_t line, int64_t count) {
    const char *fix = count < in->first.count
                          ? "add the missing cells, even if they are blank"
                          : "put quotes around any cell that holds the separator";
    return frl_fail(
        FERRULE_E_FORMAT,
        "%s: line %lld, column %lld: this row has %lld cell%s, but %s, on line %lld, has "
        "%lld; %s",
        in->input->path, (long long)line, (long long)frl_min(count, in->first.count) + 1,
        (long long)count, count == 1 ? "" : "s", in->start.has_header ? "the header" : "the first",
        (long long)in->first.start.line, (long long)in->first.count, fix);
}

// Rows may differ from the header only by a separator at their end, and only if most of them do.
static ferrule_status check_row(const reader *in, const frl_record *row) {
    const frl_record *first = &in->first;
    if (row->count == first->count || (row->count == in->usual_count &&
                                       row->count >= first->extent && row->extent <= first->count))
        return FERRULE_OK;
    return refuse_row(in, row->start.line, row->count);
}

static bool is_total(const char *cell) {
    static const char *const words[] = {"total", "totals", "grand total", "total:"};
    for (size_t i = 0; i < FRL_COUNT(words); i++)
        if (frl_loosely_equal(cell, strlen(cell), words[i], strlen(words[i]))) return true;
    return false;
}

static ferrule_status add_row(reader *in, const frl_record *row) {
    const int64_t line = row->start.line;
    ferrule_status status = check_row(in, row);
    if (status) return status;
    in->rows++;
    in->width = frl_max(in->width, row->extent);
    if (row->count < in->least_count) in->least_line = line;
    in->least_count = frl_min(in->least_count, row->count);
    if (in->least_count < in->width) return refuse_row(in, in->least_line, in->least_count);
    frl_records_begin_row(&in->records, line);
    for (int64_t i = 0; i < row->extent; i++) {
        frl_cell cell =
            frl_cell_parse_span(row->cells[i], (size_t)(row->cells[i + 1] - row->cells[i]) - 1);
        frl_notation_vote(&in->columns[i], &cell, line);
        frl_records_add_cell(&in->records, &cell);
    }
    in->dialect.total_line = is_total(row->cells[0]) ? line : 0;
    in->totals += in->dialect.total_line > 0;
    return fail_in_input(frl_records_end_row(&in->records), in);
}

// Reads to the end, which it tells of, or to that of a piece.
static ferrule_status add_rows(bool *has_ended, reader *in) {
    const frl_record *row = &in->record;
    while (!in->is_in_pieces || !in->records.count ||
           (in->records.cells.size_bytes < PIECE_BYTES && !frl_lines_are_idle(&in->lines))) {
        ferrule_status status = frl_lines_next(&in->record, &in->lines);
        in->dialect.comment_lines += row->comments;
        in->dialect.blank_lines += row->blanks;
        *has_ended = row->count == 0;
        if (!status && row->count) status = add_row(in, row);
        if (status || *has_ended) return status;
    }
    return FERRULE_OK;
}

static ferrule_status note_end(reader *in) {
    const frl_input *input = in->input;
    frl_dialect *dialect = &in->dialect;
    if (dialect->comment_lines)
        frl_log(input->context, FERRULE_LOG_NOTE, "%s: comment lines left out: %lld", input->path,
                (long long)dialect->comment_lines);
    if (in->totals != 1 || in->rows <= 2 || !in->records.count) dialect->total_line = 0;
    if (dialect->total_line)
        frl_log(input->context, FERRULE_LOG_WARNING, "%s: line %lld is left out, as a total",
                input->path, (long long)dialect->total_line);
    if (in->rows) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "%s: there is a header but no rows; add some or, if that line is a row, set "
                    "the option 'header' to no",
                    input->path);
}

// Sequences are gathered and cut in memory.
static frl_records new_records(const reader *in) {
    const frl_stretch_options *stretch = &in->options->stretch;
    bool stays = in->is_in_pieces || stretch->window || stretch->sequence[0];
    return frl_records_empty(in->input->context,
                             stays ? INT64_MAX : frl_most_data_bytes(in->options));
}

static ferrule_status respell(frl_table *table, const reader *in) {
    bool is_needed = false;
    for (int64_t i = 0; i < in->width; i++) is_needed |= frl_notation_respells(&in->columns[i]);
    if (!is_needed) return FERRULE_OK;
    frl_records plain = new_records(in);
    frl_cursor cursor;
    ferrule_status status = frl_table_cursor(&cursor, table);
    for (int64_t row = 0; row < table->rows && !status; row++) {
        frl_records_begin_row(&plain, frl_cursor_line(&cursor, row));
        for (int64_t i = 0; i < in->width; i++) {
            frl_respelling room;
            frl_cell cell =
                frl_notation_respell(&room, &in->columns[i], frl_cursor_cell(&cursor, row, i));
            frl_records_add_cell(&plain, &cell);
        }
        status = cursor.status ? cursor.status : frl_records_end_row(&plain);
    }
    frl_cursor_free(&cursor);
    frl_records_free(&table->records);
    table->records = plain;
    return status ? status : frl_records_finish(&table->records);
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

// pandas and R write row labels under no name. In a sorted table those give the answer away.
static void ignore_row_labels(const reader *in, frl_table *table) {
    const char *name = in->first.cells[0] + strspn(in->first.cells[0], " \t");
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

// Makes a table of the rows that have been added since the last.
static ferrule_status make_table(ferrule_data **out, reader *in, bool is_last) {
    const frl_open_options *options = in->options;
    frl_header header = {in->start.has_header ? in->first.cells : NULL, in->width};
    frl_table_options chosen = options->table;
    if (!needs_weights(options, &header)) chosen.weight[0] = '\0';
    ferrule_status status =
        frl_data_new(out, in->input->context, in->input->path, &header, &chosen);
    if (status) return status;
    frl_table *table = &(*out)->source->table;
    table->records = in->records;
    in->records = new_records(in);
    table->rows = table->records.count - (is_last && in->dialect.total_line);
    table->dialect = in->dialect;
    table->dialect.encoding = in->lines.decoder.name;
    ignore_row_labels(in, table);
    status = frl_records_finish(&table->records);
    if (!status) status = frl_notation_settle(in->columns, *out, options, in->pieces++ > 0);
    if (!status) status = respell(table, in);
    if (!status)
        status = frl_stretches_cut_table(&(*out)->source->stretches, table, &options->stretch,
                                         options->purpose == FRL_FOR_PREDICTION);
    return fail_in_input(status, in);
}

static ferrule_status read_pieces(ferrule_data **out, reader *in) {
    in->columns = frl_allocate(in->input->context, in->first.count, sizeof *in->columns);
    if (!in->columns) return FERRULE_E_MEMORY;
    ferrule_status status = in->start.has_header ? FERRULE_OK : add_row(in, &in->first);
    for (bool has_ended = false; !status && !has_ended;) {
        status = add_rows(&has_ended, in);
        if (!status && has_ended) status = note_end(in);
        if (!status && in->pieces == 0) note_start(in);
        if (!status) status = make_table(out, in, has_ended);
        if (status || has_ended) break;
        status = in->options->take_piece(in->options->user, *out);
        ferrule_data_free(*out);
        *out = NULL;
    }
    return status;
}

static ferrule_status read_table(ferrule_data **out, frl_input *input,
                                 const frl_open_options *options) {
    const char *kind = find_other_kind(&input->bytes, options->separator);
    if (kind)
        return frl_fail(FERRULE_E_FORMAT,
                        "%s: this looks like %s; give a delimited table such as a CSV file in "
                        "UTF-8, or an .npy, .npz or IDX file",
                        input->path, kind);
    reader in = {input, options,
                 options->take_piece && input->is_pipe && !options->stretch.window &&
                     !options->stretch.sequence[0],
                 .first.text.context = input->context, .record.text.context = input->context};
    in.records = new_records(&in);
    ferrule_status status = frl_lines_open(&in.lines, input, in.is_in_pieces);
    if (!status) status = find_start(&in);
    if (!status) status = read_pieces(out, &in);
    const char *dot = strrchr(input->path, '.');
    if (status == FERRULE_E_FORMAT && dot && strcmp(dot, ".txt") == 0)
        frl_error_set("%s; or, if this is plain text, set the option 'tokens'",
                      ferrule_last_error());
    frl_lines_free(&in.lines);
    frl_records_free(&in.records);
    frl_release(input->context, in.columns);
    frl_record_free(&in.first);
    frl_record_free(&in.record);
    return status;
}

const frl_data_format frl_format_table = {
    .noun = "a table",
    .options = (const char *const[]){"separator", "header", "decimal", "dates", "target", "ignore",
                                     "categorical", "missing", "weight", "route", "hiding",
                                     "sequence", "window", "horizon", "stride", NULL},
    .read = read_table,
};
