#include "table.h"

#include "message.h"
#include "plain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void table_start_row(table *cells) {
    if (!cells->rows) cells->rows = allocated(json_array());
    json_array_append_new(cells->rows, allocated(json_array()));
}

void table_add(table *cells, const char *format, ...) {
    short_text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.chars, sizeof text.chars, format, arguments);
    va_end(arguments);
    json_array_append_new(json_array_get(cells->rows, json_array_size(cells->rows) - 1),
                          allocated(json_string_nocheck(plain(text.chars).chars)));
}

void table_add_number(table *cells, double value, int decimals) {
    if (isnan(value)) {
        table_add(cells, "-");
    } else {
        table_add(cells, decimals < 0 ? "%.*g" : "%.*f", abs(decimals), value);
    }
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text++) width += !continues_character(*text);
    return width;
}

static const char *cell_at(const table *cells, size_t row, size_t column) {
    return json_string_value(json_array_get(json_array_get(cells->rows, row), column));
}

void table_print(table *cells) {
    size_t rows = json_array_size(cells->rows);
    size_t columns = json_array_size(json_array_get(cells->rows, 0));
    int *widths = allocated(calloc(columns + 1, sizeof *widths));
    const char *text = NULL;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < columns && (text = cell_at(cells, row, i)); i++)
            if (text_width(text) > widths[i]) widths[i] = text_width(text);
    putchar('\n');
    for (size_t row = 0; row < rows; row++) {
        int gap = 0; // Left unwritten at the end of a line.
        for (size_t i = 0; i < columns && (text = cell_at(cells, row, i)); i++) {
            int padding = widths[i] - text_width(text);
            bool is_left = i == 0 || (i < 32 && cells->words >> i & 1);
            gap += (i ? 2 : 0) + (is_left ? 0 : padding);
            if (*text) printf("%*s%s", gap, "", text);
            gap = (*text ? 0 : gap) + (is_left ? padding : 0);
        }
        putchar('\n');
    }
    free(widths);
    json_decref(cells->rows);
    cells->rows = NULL;
}

short_text name_text(const char *name) {
    enum { WIDEST = 24 };
    short_text text = {0};
    if (!name[strspn(name, " ")]) {
        append(&text, "'%.*s'", WIDEST, name);
        return text;
    }
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (!continues_character((char)*at) && text_width(text.chars) >= WIDEST) {
            append(&text, "...");
            break;
        }
        bool is_high_control = at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0;
        at += is_high_control;
        if (*at == '\n' || *at == '\t') {
            append(&text, "\\%c", *at == '\n' ? 'n' : 't');
        } else {
            append(&text, is_high_control || *at < ' ' || *at == 0x7F ? "\\x%02X" : "%c", *at);
        }
    }
    return text;
}
