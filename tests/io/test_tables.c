// Delimited tables, as people and programs save them.
#include "io/files.h"

#include <unistd.h>

#define PLAIN "name|size|kind / 'ant'|1.5|'a' / 'bee'|20|'b' / 'cat'|-3|'a'"
#define ROWS "ant,1.5,a\nbee,20,b\ncat,-3,a\n"
#define BARE "'ant'|1.5|'a' / 'bee'|20|'b' / 'cat'|-3|'a'"

typedef struct {
    const char *label, *text, *expected, *options, *logs;
} table_case;

static void expect_cases(const table_case *cases, size_t count) {
    for (const table_case *row = cases; row < cases + count; row++) {
        const path_text path = temporary_file("t.csv", row->text, strlen(row->text));
        char on_disk[256];
        frl_format(on_disk, sizeof on_disk, "data_megabytes=0, %s",
                   row->options ? row->options : "");
        expect_reads_as(row->label, path.chars, row->options, row->expected, row->logs);
        expect_reads_as(row->label, path.chars, on_disk, row->expected, row->logs);
    }
}

TEST(every_way_to_save_a_table_reads_alike) {
    static const table_case cases[] = {
        {"plain", "name,size,kind\n" ROWS, PLAIN},
        {"mixed line ends", "name,size,kind\r\nant,1.5,a\rbee,20,b\ncat,-3,a", PLAIN},
        {"mark", "\xEF\xBB\xBF\"name\",size,kind\n" ROWS "\x1A", PLAIN},
        {"tabs", "name\tsize\tkind\nant\t1.5\ta\nbee\t20\tb\ncat\t-3\ta\n", PLAIN},
        {"bars", "name|size|kind\nant|1.5|a\nbee|20|b\ncat|-3|a\n", PLAIN},
        {"aligned", " name size  kind\n ant   1.5\ta \n\"bee\" 20 b\n cat    -3 a\n", PLAIN},
        {"padded", "name , size, kind\nant, 1.5 , \"a\" \n bee, 20, b\ncat, -3, a\n", PLAIN},
        {"decimal comma", "name;size;kind\nant;1,5;a\nbee;20;b\ncat;-3;a\n", PLAIN, NULL,
         "decimal comma"},
        {"sep line", "sep=:\nname:size:kind\nant:1.5:a\nbee:20:b\ncat:-3:a\n", PLAIN},
        {"blank lines", "\n\nname,size,kind\n  \nant,1.5,a\n,,\nbee,20,b\ncat,-3,a\n\n,,\n", PLAIN},
        {"empty columns", "name,size,kind,,\nant,1.5,a,,\nbee,20,b,,\ncat,-3,a,,\n", PLAIN},
        {"rows end in a comma", "name,size,kind\nant,1.5,a,\nbee,20,b,\ncat,-3,a,\n", PLAIN},
        {"header ends in a comma", "name,size,kind,\n" ROWS, PLAIN},
        {"title", "Insects, and a cat\n\nname,size,kind\n" ROWS, PLAIN, NULL, "starts on line 3"},
        {"padded title", "Insects,,\n,,\nname,size,kind\n" ROWS, PLAIN},
        {"details", "By,Ann\nRows,3\nname,size,kind\n" ROWS, PLAIN},
        {"groups", "what,how,\nname,size,kind\n" ROWS, PLAIN},
        {"comments", "# a, \"b\n#c\nname,size,kind\n# d\n" ROWS, PLAIN, NULL, "left out: 1"},
        {"code fence", "```csv\nname,size,kind\n" ROWS "```\n", PLAIN},
        {"savetxt", "# name size kind\nant 1.5 a\nbee 20 b\ncat -3 a\n", PLAIN},
        {"total", "name,size,kind\n" ROWS "Total,18.5,\n", PLAIN, NULL, "line 5 is left out"},
        {"no header", ROWS, BARE, NULL, "no header"},
        {"title and no header", "|1x3 Cross validator\n" ROWS, BARE},
        {"padded title and no header", "Report,\n1,x\n2,y\n", "1|'x' / 2|'y'"},
        {"comment and no header", "# made by hand\n" ROWS, BARE},
    };
    expect_cases(cases, COUNT(cases));
}

TEST(cells_keep_what_they_hold) {
    static const table_case cases[] = {
        {"quotes", "a,b\n\"x,\"\"y\"\"\r\nz\",1\n\"\",2\n", "a|b / 'x,\"y\"\nz'|1 / |2"},
        {"inches", "a,b\n5\" nail,1\n\"Big\" Joe,2\n", "a|b / '5\" nail'|1 / '\"Big\" Joe'|2"},
        {"hashes", "#,b\n#ff0000,1\n#N/A,2\n", "#|b / '#ff0000'|1 / |2"},
        {"commas in tabs", "a\tb\nx, y\t1\nz, w\t\n", "a|b / 'x, y'|1 / 'z, w'|"},
        {"names", "a,a,,a_2\n1,2,3,4\n", "a|a_2|3|a_2_4 / 1|2|3|4"},
        {"no-break spaces", "a,b\nx\xC2\xA0y,1\xC2\xA0\n", "a|b / 'x y'|1"},
        {"one column", "size\n1\n2\n", "size / 1 / 2"},
        {"Windows-1252", "a,b\nJos\xE9 \x80,1\nJos\xC3\xA9,2\n",
         "a|b / 'Jos\xC3\xA9 \xE2\x82\xAC'|1 / 'Jos\xC3\xA9'|2", NULL, "line 2 is not UTF-8"},
        {"totals as a class", "a,b\ntotal,1\npart,2\ntotal,3\n",
         "a|b / 'total'|1 / 'part'|2 / 'total'|3"},
        {"separator given", "a;b,c\n1;2,3\n", "a;b|c / '1;2'|3", "separator=comma"},
    };
    expect_cases(cases, COUNT(cases));
}

TEST(numbers_are_read_at_their_full_value) {
    static const table_case cases[] = {
        {"thousands", "a,b\n\"1,234\",\"1,234,567.5\"\n5,6\n", "a|b / 1234|1234567.5 / 5|6"},
        {"points", "a;b\n1.234;1.234,5\n5;6\n", "a|b / 1234|1234.5 / 5|6"},
        {"spaces",
         "a;b\n1 234;1\xC2\xA0"
         "234,5\n1'000;\xE2\x88\x92,5e1\n",
         "a|b / 1234|1234.5 / 1000|-5"},
        {"column decides", "a;b\n1,234;1.234\n0,5;0.5\n", "a|b / 1.234|1.234 / 0.5|0.5"},
        {"a point by default", "a;b\n1.234;5\n", "a|b / 1.234|5", NULL,
         "line 2: '1.234' is read as having a fraction"},
        {"at odds with the table", "a;b\n1,360;0,5\n955;1\n", "a|b / 1.36|0.5 / 955|1", NULL,
         "'1,360' is read as having a fraction; if that is wrong, set the option 'decimal' to "
         "point"},
        {"given comma", "a;b\n1,234;1.234\n", "a|b / 1.234|1234", "decimal=comma"},
        {"given point", "a;b\n1,234;1.234\n", "a|b / 1234|1.234", "decimal=point"},
        {"no header", "1,5;2,5\n3,5;4,5\n", "1.5|2.5 / 3.5|4.5"},
        {"between spaces", "1,5 2,5\n3,5 4,5\n", "1.5|2.5 / 3.5|4.5"},
        {"not groups", "a;b\n1,23,4;1\n10.03.2004;2\n", "a|b / '1,23,4'|1 / '10.03.2004'|2"},
        {"percentages", "a;b\n12,5 %;1\n-3%;2\n", "a|b / 0.125|1 / -0.03|2"},
        {"money", "a,b\n\"$1,200.50\",1\n($3),2\n-$4,3\n5,4\n",
         "a|b / 1200.5|1 / -3|2 / -4|3 / 5|4"},
        {"euros", "a;b\n1.200,50 \xE2\x82\xAC;1\n", "a|b / 1200.5|1"},
        {"among text", "a;b\n1,5;1\nx;2\ny;3\n", "a|b / '1,5'|1 / 'x'|2 / 'y'|3"},
    };
    expect_cases(cases, COUNT(cases));
}

TEST(dates_are_read_in_the_order_that_their_column_shows) {
    static const table_case cases[] = {
        {"day first", "a,b\n5/3/2024,1\n13/3/2024,2\n", "a|b / '2024-03-05'|1 / '2024-03-13'|2",
         NULL, "read as day_first"},
        {"month first", "a,b\n5/3/99 2:30 PM,1\n3/13/24 12:05 am,2\n",
         "a|b / '1999-05-03 14:30:00'|1 / '2024-03-13 00:05:00'|2"},
        {"given", "a,b\n5/3/2024,1\n", "a|b / '2024-05-03'|1", "dates=month_first"},
        {"another column decides", "a,b,c\n5/3/2024,13/3/2024,1\n",
         "a|b|c / '2024-03-05'|'2024-03-13'|1"},
        {"names", "a;b\nMar 5, 2024;1\nTue, 05-Mar-2024;2\n",
         "a|b / '2024-03-05'|1 / '2024-03-05'|2"},
        {"times", "a;b\n18.00.00;1\n09.30.00;2\n", "a|b / '18:00:00'|1 / '09:30:00'|2"},
        {"versions", "a,b\n1.2.10,1\n3.1.12,2\n", "a|b / '1.2.10'|1 / '3.1.12'|2"},
        {"categories", "a,b\n5/3/2024,1\n", "a|b / '5/3/2024'|1", "categorical=a"},
    };
    expect_cases(cases, COUNT(cases));
}

TEST(what_can_be_read_two_ways_is_refused) {
    static const char *const cases[][2] = {
        {"a,b\n5/3/2024,1\n",
         "line 2, column 1: '5/3/2024' could be more than one date; set the option 'dates'"},
        {"a,b\n13/3/2024,1\n3/13/2024,2\n", "line 3, column 1: '3/13/2024' has its day and month"},
        {"a,b\n$5,1\n\xC2\xA3 5,2\n", "has another sign"},
        {"a,b\n5%,1\n50,2\n", "give all or none of them the sign"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refused(temporary_file("t.csv", cases[i][0], strlen(cases[i][0])).chars, NULL,
                       FERRULE_E_DATA, cases[i][1]);
}

TEST(a_header_is_told_from_a_row) {
    static const table_case cases[] = {
        {"years", "land,1990,1995,2000\nx,2.5,3,4\n", "land|1990|1995|2000 / 'x'|2.5|3|4", NULL,
         "taken as the header"},
        {"pandas", "0,1,2\n.5,1,2\n3,4,5\n", "0|1|2 / 0.5|1|2 / 3|4|5"},
        {"whole numbers", "0,1,2\n5,1,2\n", "0|1|2 / 5|1|2", NULL, "no header"},
        {"one row", "x,2.5,7\n", "'x'|2.5|7"},
        {"first row missing", "x,NA\ny,1\nz,2\n", "'x'| / 'y'|1 / 'z'|2", "header=no"},
        {"first row half missing", "x,NA,u\ny,1,v\n", "'x'||'u' / 'y'|1|'v'"},
        {"first row ends blank", "x,\ny,1\nx,2\n", "'x'| / 'y'|1 / 'x'|2"},
        {"words that recur", "p,x\ne,x\np,y\n", "'p'|'x' / 'e'|'x' / 'p'|'y'"},
        {"words that do not", "a,b\ne,x\ne,y\n", "a|b / 'e'|'x' / 'e'|'y'", NULL,
         "line 1 is taken as the header"},
        {"told no", "a,b\n1,2\n", "'a'|'b' / 1|2", "header=no"},
        {"told yes", "7,3\n1,2\n", "7|3 / 1|2", "header=yes"},
        {"row labels", ",a,b\n0,5,6\n1,7,8\n", "1|a|b / 0|5|6 / 1|7|8", NULL,
         "column 1 is left out"},
    };
    expect_cases(cases, COUNT(cases));
}

TEST(utf16_and_gzip_and_pipes_are_read) {
    static const char expected[] = "a|b / '\xF0\x9F\x90\x9D'|1";
    expect_reads_as("little-endian",
                    temporary_file("t.txt", BYTES("\xFF\xFE"
                                                  "a\0\t\0b\0\r\0\n\0\x3D\xD8\x1D\xDC\t\0"
                                                  "1\0"))
                        .chars,
                    NULL, expected, NULL);
    expect_reads_as("big-endian",
                    temporary_file("t.txt", BYTES("\xFE\xFF\0a\0,\0b\0\n\xD8\x3D\xDC\x1D\0,\0"
                                                  "1"))
                        .chars,
                    NULL, expected, NULL);
    expect_reads_as("gzip", gzipped_file("t.bin", BYTES("name,size,kind\n" ROWS)).chars, NULL,
                    PLAIN, NULL);
    int ends[2];
    EXPECT(pipe(ends) == 0 && write(ends[1], BYTES(ROWS)) > 0 && close(ends[1]) == 0, "no pipe");
    path_text path;
    frl_format(path.chars, sizeof path.chars, "/dev/fd/%d", ends[0]);
    assert_false(ferrule_data_has_test_set(path.chars));
    expect_reads_as("pipe", path.chars, NULL, BARE, NULL);
    close(ends[0]);
}

TEST(a_bad_table_is_refused_with_its_place) {
    static const struct {
        const char *bytes;
        size_t size_bytes;
        ferrule_status status;
        const char *says, *options;
    } cases[] = {
        {BYTES(""), FERRULE_E_DATA, "t.csv: the file is empty"},
        {BYTES("\xFF\xFE"), FERRULE_E_DATA, "the file is empty"},
        {BYTES("a,b\n"), FERRULE_E_DATA, "a header but no rows"},
        {BYTES("a,b,c\n\"1\n\",2,3\n4,5\n6,7,8\n"), FERRULE_E_FORMAT,
         "t.csv: line 4, column 3: this row has 2 cells, but the header, on line 1, has 3"},
        {BYTES("a,b\n1,2\n3,4,5\n6,7\n"), FERRULE_E_FORMAT, "line 3, column 3: this row has 3"},
        {BYTES("a,b\n1,2\n3,4,\n6,7\n"), FERRULE_E_FORMAT, "line 3, column 3: this row has 3"},
        {BYTES("a,b\n1,2,3\n4,5,6\n"), FERRULE_E_FORMAT, "line 2, column 3"},
        {BYTES("a,b,c\n1,2\n4,5\n"), FERRULE_E_FORMAT, "line 2, column 3"},
        {BYTES("1,2\n3,4,5\n6,7,8\n"), FERRULE_E_FORMAT, "line 2, column 3"},
        {BYTES("a,b\n1,2\n3,4\n5"), FERRULE_E_FORMAT, "line 4, column 2: this row has 1 cell,"},
        {BYTES("a;b\n1;\"x\n2;y\n"), FERRULE_E_FORMAT, "line 2, column 2: the quote"},
        {BYTES("a,b\n1,\"x\n2,\"y\"\n"), FERRULE_E_FORMAT, "line 2, column 2: the quote"},
        {BYTES("a;b\n5;1,234\n"), FERRULE_E_DATA, "line 2, column 2: '1,234' may have thousands"},
        {BYTES("a;b\n1;1.5\n2;2,5\n3;1.234\n"), FERRULE_E_DATA, "line 4, column 2: '1.234' may"},
        {BYTES("a,b\nx\0,1\n"), FERRULE_E_FORMAT, "line 2 holds a NUL"},
        {BYTES("\xFF\xFE"
               "a\0b"),
         FERRULE_E_FORMAT, "UTF-16 text, but is cut off"},
        {BYTES("\x89HDF\r\n\x1A\n\0\0\0\rIHDR"), FERRULE_E_FORMAT, "looks like binary data"},
        {BYTES("[{\"a\": 1, \"b\": 2}]"), FERRULE_E_FORMAT, "looks like JSON"},
        {BYTES("<!DOCTYPE html>\n<p>Not found"), FERRULE_E_FORMAT, "looks like HTML"},
        {BYTES("size,b\n1,2\n"), FERRULE_E_DATA, "did you mean 'size'", "target=sise"},
        {BYTES("1,2\n3,4\n"), FERRULE_E_DATA, "give a number from 1 to 2", "target=size"},
        {BYTES("a,b\n1,2\n"), FERRULE_E_OPTION, "'labels' does not apply", "labels=y.npy"},
        {BYTES("a,b\n1,2\n"), FERRULE_E_OPTION, "did you mean 'separator'", "seperator=tab"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_refused(temporary_file("t.csv", cases[i].bytes, cases[i].size_bytes).chars,
                       cases[i].options, cases[i].status, cases[i].says);
    expect_refused(temporary_path("absent.csv").chars, NULL, FERRULE_E_SYSTEM,
                   "absent.csv': No such");
}

// The counts are those that the publishers give.
TEST(published_tables_have_their_rows_and_columns) {
    static const struct {
        const char *name;
        int64_t rows, width;
        const char *first_name;
        int64_t column;
        double number; // In that column of the first row.
    } cases[] = {
        {"data/penguins/penguins.csv", 344, 8, "species", 2, 39.1},
        {"data/penguins/penguins_raw.csv", 344, 17, "studyName", 9, 39.1},
        {"data/adult/adult.data", 32561, 15, "1", 2, 77516},
        {"data/adult/adult.test", 16281, 15, "1", 2, 226802},
        {"data/wine-quality/winequality-red.csv", 1599, 12, "fixed acidity", 7, 0.9978},
        {"data/wine-quality/winequality-white.csv", 4898, 12, "fixed acidity", 7, 1.001},
        {"data/movielens-small/ratings.csv", 100836, 4, "userId", 3, 964982703},
        {"data/synthetic-control/synthetic_control.data", 600, 60, "1", 13, 32.337},
        {"data/tables/AirQualityUCI.csv", 9357, 15, "Date", 14, 0.7578},
        {"data/tables/gistemp-global-means.csv", 143, 19, "Year", 1, -0.18},
        {"data/tables/worldbank-country-metadata.csv", 263, 5, "Country Code", -1},
        {"data/tables/gapminder.tsv", 1704, 6, "country", 3, 28.801},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_data *data = NULL;
        EXPECT_OK(ferrule_data_open(&data, NULL, shared_path(cases[i].name).chars, NULL));
        const frl_table *table = &data->source->table;
        EXPECT(table->rows == cases[i].rows && table->header.width == cases[i].width,
               "%s has %lld rows of %lld", cases[i].name, (long long)table->rows,
               (long long)table->header.width);
        assert_string_equal(table->names[0], cases[i].first_name);
        if (cases[i].column >= 0)
            EXPECT_NEAR(cases[i].name, frl_table_cell(table, 0, cases[i].column).number,
                        cases[i].number, 0);
        ferrule_data_free(data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_save_a_table_reads_alike),
        cmocka_unit_test(cells_keep_what_they_hold),
        cmocka_unit_test(numbers_are_read_at_their_full_value),
        cmocka_unit_test(dates_are_read_in_the_order_that_their_column_shows),
        cmocka_unit_test(what_can_be_read_two_ways_is_refused),
        cmocka_unit_test(a_header_is_told_from_a_row),
        cmocka_unit_test(utf16_and_gzip_and_pipes_are_read),
        cmocka_unit_test(a_bad_table_is_refused_with_its_place),
        cmocka_unit_test(published_tables_have_their_rows_and_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
