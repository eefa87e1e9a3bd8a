#include "io/table/scanner.h"

#include "data/table.h"

#include <string.h>

enum { LONGEST_SPLIT = 1 << 16 }; // split_cells takes room for a cell at every byte.

static const char *skip_padding(const char *at, char separator) {
    while (*at == ' ' || (*at == '\t' && separator != '\t')) at++;
    return at;
}

static bool ends_cell(char letter, char separator) {
    return !letter || letter == '\n' || letter == separator || (separator == ' ' && letter == '\t');
}

// "#ff0000,red" and "#,name" are records. A code fence comes along with a table that was pasted.
static bool is_comment(const frl_scanner *scanner) {
    const char *at = scanner->at;
    if (at[0] != '#') return strncmp(at, "```", 3) == 0;
    const char *after = at + strspn(at, "#");
    if (*after == ' ') return true;
    // In a table of one column, that would take "#N/A" for a comment.
    const char stops[] = {scanner->separator, '\n', '\0'};
    return after[strcspn(after, stops)] != scanner->separator && strncmp(at, "#N/A", 4) != 0;
}

static void skip_comments(frl_record *record, frl_scanner *scanner) {
    for (; is_comment(scanner); scanner->line++) {
        record->comments++;
        record->last_comment = *scanner;
        record->last_comment.at += strspn(scanner->at, "#`");
        scanner->at += strcspn(scanner->at, "\n");
        scanner->at += *scanner->at != '\0';
    }
}

// The quote that closes the one at `open`, or NULL.
static const char *find_closing_quote(const char *open) {
    const char *at = strchr(open + 1, '"');
    while (at && at[1] == '"') at = strchr(at + 2, '"');
    return at;
}

static void append_quoted(frl_text *text, frl_scanner *scanner, const char *close) {
    for (const char *at = scanner->at + 1; at < close; at++) {
        frl_text_append_bytes(text, at, 1);
        scanner->line += *at == '\n';
        at += *at == '"';
    }
    scanner->at = close + 1;
}

// Appends the cell that the scanner is at, and leaves the scanner at its end.
static ferrule_status scan_cell(frl_record *record, frl_scanner *scanner) {
    const char *start = scanner->at, *end = start;
    char separator = scanner->separator;
    if (*start == '"') {
        const char *close = find_closing_quote(start);
        if (close && ends_cell(*(separator == ' ' ? close + 1 : skip_padding(close + 1, separator)),
                               separator)) {
            append_quoted(&record->text, scanner, close);
            return FERRULE_OK;
        }
        // Within a line, as in `"Big" Joe`, quotes are mere text. Across lines they would eat rows.
        record->is_open = !close;
        if (!close || memchr(start, '\n', (size_t)(close - start)))
            return frl_fail(FERRULE_E_FORMAT,
                            "line %lld, column %lld: the quote that opens this cell is not closed; "
                            "close it, and double each quote inside it",
                            (long long)scanner->line, (long long)record->count + 1);
    }
    while (!ends_cell(*end, separator)) end++;
    frl_text_append_bytes(&record->text, start, (size_t)(end - start));
    scanner->at = end;
    return FERRULE_OK;
}

// Text copied from a page has no-break spaces, which no one can tell from the others.
static void unify_spaces(frl_text *text, int64_t start) {
    int64_t length = start;
    for (int64_t from = start; from < text->length; from++) {
        bool no_break = text->chars[from] == '\xC2' && text->chars[from + 1] == '\xA0';
        text->chars[length++] = (char)(no_break ? ' ' : text->chars[from]);
        from += no_break;
    }
    text->length = length;
}

static void count_cell(frl_record *record, const char *cell) {
    while (*cell == ' ' || *cell == '\t' || *cell == '\n') cell++;
    record->count++;
    record->filled += *cell != '\0';
    if (*cell) record->extent = record->count;
}

static ferrule_status reserve_cells(frl_record *record, int64_t count) {
    return frl_reserve(record->text.context, &record->cells, &record->capacity, count + 1,
                       sizeof *record->cells);
}

static ferrule_status scan_cells(frl_record *record, frl_scanner *scanner) {
    frl_text *text = &record->text;
    char separator = scanner->separator;
    for (bool more = true; more && record->count <= FRL_MOST_COLUMNS;) {
        int64_t start = text->length;
        scanner->at = skip_padding(scanner->at, separator);
        ferrule_status status = scan_cell(record, scanner);
        frl_text_append_bytes(text, "", 1);
        if (status || text->status) return status ? status : text->status;
        unify_spaces(text, start);
        count_cell(record, text->chars + start);
        scanner->at = skip_padding(scanner->at, separator);
        more = *scanner->at && *scanner->at != '\n';
        scanner->at += more && separator != ' ';
    }
    ferrule_status status = reserve_cells(record, record->count);
    const char *cell = text->chars;
    for (int64_t i = 0; i < record->count && !status; i++, cell += strlen(cell) + 1)
        record->cells[i] = cell;
    if (!status) record->cells[record->count] = cell;
    return status;
}

// Most lines have no quotes and no odd spaces, and are cut where they lie. Padding stays on.
static ferrule_status split_cells(frl_record *record, frl_scanner *scanner, size_t length) {
    frl_text_append_bytes(&record->text, scanner->at, length + 1);
    ferrule_status status =
        record->text.status ? record->text.status : reserve_cells(record, (int64_t)length + 1);
    if (status) return status;
    char *text = record->text.chars;
    const char **cells = record->cells, **last = cells, separator = scanner->separator;
    text[length] = separator;
    // With no branch, since where a cell ends cannot be predicted.
    for (char *at = text; at <= text + length; at++) {
        last[1] = at + 1;
        last += *at == separator;
    }
    for (cells[0] = text; cells < last; cells++) {
        text[cells[1] - text - 1] = '\0';
        count_cell(record, cells[0]);
    }
    scanner->at += length;
    return FERRULE_OK;
}

static ferrule_status scan_line(frl_record *record, frl_scanner *scanner) {
    frl_text_clear(&record->text);
    record->start = *scanner;
    record->count = record->filled = record->extent = 0;
    size_t length = strcspn(scanner->at, "\n\"\xC2");
    bool is_simple = length < LONGEST_SPLIT && scanner->separator != ' ' &&
                     (!scanner->at[length] || scanner->at[length] == '\n');
    ferrule_status status =
        is_simple ? split_cells(record, scanner, length) : scan_cells(record, scanner);
    if (status) return status;
    if (record->count > FRL_MOST_COLUMNS)
        return frl_fail(FERRULE_E_DATA,
                        "line %lld has more columns than the limit of %d; give such data as an "
                        "array",
                        (long long)record->start.line, FRL_MOST_COLUMNS);
    record->blanks += !record->filled && (*scanner->at || record->start.at < scanner->at);
    scanner->at += *scanner->at != '\0';
    scanner->line += scanner->at > record->start.at;
    return FERRULE_OK;
}

ferrule_status frl_scan(frl_record *record, frl_scanner *scanner) {
    ferrule_status status = FERRULE_OK;
    record->comments = record->blanks = record->filled = 0;
    record->is_open = false;
    while (!status && !record->filled && *scanner->at) {
        skip_comments(record, scanner);
        status = scan_line(record, scanner);
    }
    if (status || !record->filled) record->count = 0;
    return status;
}

void frl_record_free(frl_record *record) {
    frl_release(record->text.context, record->cells);
    frl_text_free(&record->text);
}
