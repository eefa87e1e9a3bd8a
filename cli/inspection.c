#include "inspection.h"

#include "message.h"
#include "plain.h"
#include "table.h"

#include <math.h>
#include <string.h>
#include <time.h>

static bool is_set(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

static bool has(const json_t *object, const char *name, const char *value) {
    return strcmp(text_in(object, name), value) == 0;
}

static void append_count(short_text *text, double count, const char *noun) {
    append(text, "%s %s%s", count_text(count).chars, noun, count == 1 ? "" : "s");
}

static void print_dialect(const json_t *dialect) {
    printf("%s-separated %s%s, with %s header", text_in(dialect, "separator"),
           text_in(dialect, "encoding"), is_set(dialect, "gzip") ? ", gzipped" : "",
           is_set(dialect, "header") ? "a" : "no");
    if (*text_in(dialect, "decimal")) printf("; decimal %s", text_in(dialect, "decimal"));
    if (*text_in(dialect, "dates")) printf("; dates %s", text_in(dialect, "dates"));
    const double counts[] = {number_in(dialect, "first_line") - 1,
                             number_in(dialect, "comment_lines"), number_in(dialect, "blank_lines"),
                             is_set(dialect, "total_row")};
    static const char *const nouns[] = {"opening line", "comment", "blank row", "total"};
    short_text left_out = {0};
    for (size_t i = 0; i < COUNT(counts); i++) {
        if (counts[i] == 0) continue;
        append(&left_out, "%s", *left_out.chars ? ", " : "\nleft out: ");
        append_count(&left_out, counts[i], nouns[i]);
    }
    puts(left_out.chars);
}

static void append_moment(short_text *text, double days, bool has_day) {
    time_t seconds = (time_t)llround(days * 86400);
    struct tm parts;
    if (!gmtime_r(&seconds, &parts)) return;
    if (has_day)
        append(text, "%04d-%02d-%02d", 1900 + parts.tm_year, parts.tm_mon + 1, parts.tm_mday);
    if (!has_day) append(text, "%02d:%02d", parts.tm_hour, parts.tm_min);
}

static short_text values_text(const json_t *column) {
    const json_t *commonest = json_object_get(column, "commonest");
    double lowest = number_in(column, "min"), highest = number_in(column, "max");
    short_text text = {0};
    if (commonest) {
        append(&text, "%s%s, most often %s", is_set(column, "has_more") ? "over " : "",
               count_text(number_in(column, "distinct")).chars,
               name_text(text_in(commonest, "name")).chars);
    } else if (has(column, "kind", "numbers") && !isnan(lowest)) {
        append(&text, "%.10g to %.10g, mean %.6g", lowest, highest, number_in(column, "mean"));
    } else if (!isnan(lowest)) {
        append_moment(&text, lowest, has(column, "kind", "dates"));
        append(&text, " to ");
        append_moment(&text, highest, has(column, "kind", "dates"));
    }
    return text;
}

static void print_columns(const json_t *columns) {
    static const char *const titles[] = {"column", "role", "kind", "missing", "values"};
    table cells = {.words = 1 << 1 | 1 << 2 | 1 << 4};
    table_start_row(&cells);
    for (size_t i = 0; i < COUNT(titles); i++) table_add(&cells, "%s", titles[i]);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        table_start_row(&cells);
        table_add(&cells, "%s", name_text(text_in(column, "name")).chars);
        table_add(&cells, "%s", text_in(column, "role"));
        table_add(&cells, "%s", text_in(column, "kind"));
        table_add(&cells, "%s", count_text(number_in(column, "missing")).chars);
        table_add(&cells, "%s", values_text(column).chars);
    }
    table_print(&cells);
}

static void print_arrays(const json_t *arrays) {
    table cells = {.words = 1 << 1 | 1 << 2};
    table_start_row(&cells);
    table_add(&cells, "array");
    table_add(&cells, "type");
    table_add(&cells, "each example");
    for (size_t i = 0; i < json_array_size(arrays); i++) {
        const json_t *array = json_array_get(arrays, i);
        table_start_row(&cells);
        table_add(&cells, "%s", name_text(text_in(array, "name")).chars);
        table_add(&cells, "%s", text_in(array, "dtype"));
        table_add(&cells, "%s", shape_text(json_object_get(array, "shape")).chars);
    }
    table_print(&cells);
}

static void print_classes(const json_t *classes) {
    enum { MOST_SHOWN = 30 };
    double total = 0;
    for (size_t i = 0; i < json_array_size(classes); i++)
        total += number_in(json_array_get(classes, i), "count");
    table cells = {0};
    table_start_row(&cells);
    table_add(&cells, "class");
    table_add(&cells, "examples");
    table_add(&cells, "share");
    for (size_t i = 0; i < json_array_size(classes) && i < MOST_SHOWN; i++) {
        const json_t *class = json_array_get(classes, i);
        table_start_row(&cells);
        table_add(&cells, "%s", name_text(text_in(class, "name")).chars);
        table_add(&cells, "%s", count_text(number_in(class, "count")).chars);
        table_add(&cells, "%.1f%%", 100 * number_in(class, "count") / total);
    }
    table_print(&cells);
    if (json_array_size(classes) > MOST_SHOWN)
        printf("and %zu more, which --json lists\n", json_array_size(classes) - MOST_SHOWN);
}

static bool gives_away(const json_t *column) {
    return has(column, "role", "input") && is_set(column, "gives_target_away");
}

static bool identifies(const json_t *column) {
    return has(column, "role", "input") && is_set(column, "identifier") && !gives_away(column);
}

// Training itself says what it makes of a column of names.
static bool identifies_by_number(const json_t *column) {
    return identifies(column) && has(column, "kind", "numbers");
}

static bool has_odd_value(const json_t *column) {
    return !has(column, "role", "ignored") && !isnan(number_in(column, "odd_value"));
}

// Names the first few columns of which `is_doubtful` holds.
static void print_doubt(FILE *stream, const char *lead, const json_t *columns,
                        bool (*is_doubtful)(const json_t *), const char *doubt) {
    enum { MOST_NAMED = 6 };
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (!is_doubtful(column) || ++count > MOST_NAMED) continue;
        if (count == 1) fprintf(stream, "%s%s: ", lead, doubt);
        fprintf(stream, "%s'%s'", count > 1 ? ", " : "", name_text(text_in(column, "name")).chars);
        if (is_doubtful == has_odd_value) fprintf(stream, " (%g)", number_in(column, "odd_value"));
    }
    if (count > MOST_NAMED) fprintf(stream, " and %zu more", count - MOST_NAMED);
    if (count) fputc('\n', stream);
}

static void print_doubts(FILE *stream, const char *lead, const json_t *columns,
                         bool (*is_identifier)(const json_t *)) {
    print_doubt(stream, lead, columns, has_odd_value,
                "a common value far from the others may be a code for none, which --missing takes");
    print_doubt(stream, lead, columns, gives_away,
                "these almost give the target away; --ignore any that will not be known in use");
    print_doubt(stream, lead, columns, is_identifier,
                "these look like identifiers; --ignore any that is one");
}

static short_text size_text(const json_t *inspection) {
    short_text text = {0};
    double rows = number_in(inspection, "rows"), examples = number_in(inspection, "examples");
    if (!isnan(rows)) append_count(&text, rows, "row");
    if (rows != examples) {
        append(&text, "%s", *text.chars ? " in " : "");
        append_count(&text, examples, "example");
    }
    if (json_object_get(inspection, "tokens"))
        append(&text, " of %s tokens in all, %s different",
               count_text(number_in(inspection, "tokens")).chars,
               count_text(number_in(inspection, "different_tokens")).chars);
    if (is_set(inspection, "on_disk")) append(&text, ", kept on disk");
    return text;
}

void print_inspection(const json_t *inspection) {
    const json_t *columns = json_object_get(inspection, "columns");
    puts(size_text(inspection).chars);
    if (json_object_get(inspection, "dialect"))
        print_dialect(json_object_get(inspection, "dialect"));
    if (columns) print_columns(columns);
    if (json_object_get(inspection, "arrays")) print_arrays(json_object_get(inspection, "arrays"));
    if (json_object_get(inspection, "classes"))
        print_classes(json_object_get(inspection, "classes"));
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        if (*text_in(column, "fault") && !has(column, "role", "ignored"))
            printf("\n%s\n", plain(text_in(column, "fault")).chars);
    }
    print_doubts(stdout, "\n", columns, identifies);
}

static void append_inputs(short_text *text, const json_t *columns) {
    static const char *const kinds[] = {"numbers", "categories", "dates", "times"};
    for (size_t kind = 0, listed = 0; kind < COUNT(kinds); kind++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(columns); i++)
            count += has(json_array_get(columns, i), "role", "input") &&
                     has(json_array_get(columns, i), "kind", kinds[kind]);
        if (count)
            append(text, "%s %zu%s of %s", listed ? "," : "; inputs:", count,
                   listed       ? ""
                   : count == 1 ? " column"
                                : " columns",
                   kinds[kind]);
        listed += count;
    }
}

exit_status note_inspection(const ferrule_data *data) {
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_data_inspect(&report, data, "sample=10000");
    json_t *inspection = report_take(report);
    const json_t *columns = json_object_get(inspection, "columns");
    short_text text = size_text(inspection);
    append_inputs(&text, columns);
    for (size_t i = 0; i < json_array_size(columns); i++)
        if (has(json_array_get(columns, i), "role", "target"))
            fprintf(stderr, "note: %s; target: '%s'; 'ferrule inspect' shows more\n", text.chars,
                    name_text(text_in(json_array_get(columns, i), "name")).chars);
    print_doubts(stderr, "warning: ", columns, identifies_by_number);
    json_decref(inspection);
    return check(status);
}
