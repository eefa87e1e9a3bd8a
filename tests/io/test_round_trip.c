// Random tables, written in random dialects, read back as they were with no option given.
#include "io/files.h"
#include "support/dice.h"

typedef struct {
    test_dice dice;
    char separator;
    const char *line_end;
    bool has_header, quotes_all, pads, decimal_comma, ends_in_separator;
    frl_text file, expected;
} writer;

static void write_cell(writer *out, const char *cell, bool first) {
    if (!first) frl_text_format(&out->file, "%c%s", out->separator, out->pads ? " " : "");
    bool quoted = out->quotes_all || strchr(cell, out->separator) || strpbrk(cell, "\"\n") ||
                  (out->separator == ' ' && (!*cell || strchr(cell, '\t')));
    frl_text_append(&out->file, quoted ? "\"" : "");
    for (; *cell; cell++) {
        char letter[2] = {*cell};
        frl_text_append(&out->file, *cell == '"' ? "\"\"" : *cell == '\n' ? out->line_end : letter);
    }
    frl_text_append(&out->file, quoted ? "\"" : "");
}

static void end_line(writer *out) {
    if (out->ends_in_separator) frl_text_format(&out->file, "%c", out->separator);
    frl_text_append(&out->file, out->line_end);
    if (one_in(&out->dice, 20)) frl_text_append(&out->file, out->line_end);
}

static void write_number(writer *out, bool first) {
    // Quarters, since three decimals can be told from thousands only by a guess.
    frl_number_text text = frl_real_text((double)roll(&out->dice, -40000, 40000) / 4);
    frl_text_append(&out->expected, text.chars);
    char *point = strchr(text.chars, '.');
    if (point && out->decimal_comma) *point = ',';
    write_cell(out, text.chars, first);
}

static void write_words(writer *out, bool first) {
    static const char *const pieces[] = {",",  ";",  "\t", "|", " ",
                                         "\"", "\n", "#",  "7", "\xC3\xA9"};
    char text[32] = "w";
    for (int64_t count = roll(&out->dice, -2, 3), length = 1; count > 0; count--)
        length += (int64_t)frl_format(text + length, sizeof text - (size_t)length, "%sz",
                                      pieces[roll(&out->dice, 0, COUNT(pieces) - 1)]);
    frl_text_format(&out->expected, "'%s'", text);
    write_cell(out, text, first);
}

static void write_table(writer *out) {
    int64_t width = roll(&out->dice, 2, 7), rows = roll(&out->dice, 8, 160);
    int64_t numeric = roll(&out->dice, 0, 127) | 2; // A bit for each column.
    for (int64_t column = 0; column < width && out->has_header; column++) {
        char name[16];
        frl_format(name, sizeof name, "name %c", (int)('a' + column));
        frl_text_format(&out->expected, "%s%s", column ? "|" : "", name);
        write_cell(out, name, column == 0);
    }
    if (out->has_header) end_line(out);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < width; column++) {
            frl_text_append(&out->expected, column ? "|" : out->expected.length ? " / " : "");
            if (column != 1 && one_in(&out->dice, 10)) {
                write_cell(out, "", column == 0);
            } else {
                (numeric >> column & 1 ? write_number : write_words)(out, column == 0);
            }
        }
        end_line(out);
    }
}

TEST(a_table_reads_back_as_it_was_written) {
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    for (uint64_t seed = 0; seed < 600; seed++) {
        writer out = {.dice = {seed}};
        out.separator = ",;\t| "[roll(&out.dice, 0, 4)];
        out.line_end = line_ends[roll(&out.dice, 0, 2)];
        out.has_header = !one_in(&out.dice, 3);
        out.quotes_all = one_in(&out.dice, 4);
        out.pads = one_in(&out.dice, 4);
        out.decimal_comma = one_in(&out.dice, 3);
        out.ends_in_separator = one_in(&out.dice, 5);
        if (one_in(&out.dice, 4)) frl_text_append(&out.file, "\xEF\xBB\xBF");
        if (one_in(&out.dice, 4)) frl_text_format(&out.file, "Title%s", out.line_end);
        write_table(&out);
        char label[32];
        frl_format(label, sizeof label, "seed %d", (int)seed);
        path_text path = (seed % 8 ? temporary_file : gzipped_file)("t.csv", out.file.chars,
                                                                    (size_t)out.file.length);
        expect_reads_as(label, path.chars, NULL, out.expected.chars, NULL);
        assert_int_equal(remove(path.chars),
                         0); // Some file systems flush a file that is overwritten.
        frl_text_free(&out.file);
        frl_text_free(&out.expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_reads_back_as_it_was_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
