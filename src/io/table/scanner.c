#include "io/table/scanner.h"

#include <string.h>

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

static ferrule_status scan_line(frl_record *record, frl_scanner *scanner) {
    frl_text *text = &record->text;
    char separator = scanner->separator;
    frl_text_clear(text);
    record->start = *scanner;
    record->count = record->filled = record->extent = 0;
    for (bool more = true; more;) {
        int64_t start = text->length;
        scanner->at = skip_padding(scanner->at, separator);
        ferrule_status status = scan_cell(record, scanner);
        frl_text_append_bytes(text, "", 1);
        if (status || text->status) return status ? status : text->status;
        unify_spaces(text, start);
        record->count++;
        if (text->chars[start + (int64_t)strspn(text->chars + start, " \t\n")]) {
            record->filled++;
            record->extent = record->count;
        }
        scanner->at = skip_padding(scanner->at, separator);
        more = *scanner->at && *scanner->at != '\n';
        scanner->at += more && separator != ' ';
    }
    scanner->at += *scanner->at != '\0';
    scanner->line++;
    return FERRULE_OK;
}

ferrule_status frl_scan(frl_record *record, frl_scanner *scanner) {
    ferrule_status status = FERRULE_OK;
    record->comments = record->filled = 0;
    while (!status && !record->filled && *scanner->at) {
        skip_comments(record, scanner);
        status = scan_line(record, scanner);
    }
    if (!status && record->filled)
        status = frl_reserve(record->text.context, &record->cells, &record->capacity, record->count,
                             sizeof *record->cells);
    if (status || !record->filled) record->count = 0;
    const char *cell = record->text.chars;
    for (int64_t i = 0; i < record->count; i++, cell += strlen(cell) + 1) record->cells[i] = cell;
    return status;
}

void frl_record_free(frl_record *record) {
    frl_release(record->text.context, record->cells);
    frl_text_free(&record->text);
}
