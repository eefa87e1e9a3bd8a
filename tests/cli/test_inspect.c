// `inspect`, its short form in `train`, and the tool in a pipe.
#include "tables.h"

#include <time.h>

static const json_t *find(outcome done, const char *list, const char *name) {
    const json_t *items = json_object_get(done.results, list);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!strcmp(json_string_value(json_object_get(json_array_get(items, i), "name")), name))
            return json_array_get(items, i);
    fail_at(__FILE__, __LINE__, "no '%s' in %s", name, done.out);
}

static json_int_t count_in(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

// The figures are those of SOURCES.md.
TEST(the_shared_tables_have_their_published_counts) {
    static const struct {
        const char *file, *flags;
        int rows, columns;
        struct {
            const char *name;
            int64_t count;
        } missing, class;
    } cases[] = {
        {"penguins/penguins.csv", "--target species", 344, 8, {"sex", 11}, {"Gentoo", 124}},
        {"penguins/penguins_raw.csv",
         "--target Species",
         344,
         17,
         {"Body Mass (g)", 2},
         {"Gentoo penguin (Pygoscelis papua)", 124}},
        {"adult/adult.data", "", 32561, 15, {"1", 0}, {">50K", 7841}},
        {"adult/adult.test", "", 16281, 15, {"1", 0}, {">50K.", 3846}},
        {"wine-quality/winequality-red.csv", "", 1599, 12, {"fixed acidity", 0}},
        {"wine-quality/winequality-white.csv", "", 4898, 12, {"quality", 0}},
        {"movielens-small/ratings.csv", "--target rating", 100836, 4, {"rating", 0}},
        {"synthetic-control/synthetic_control.data", "", 600, 60, {"60", 0}},
        {"tables/AirQualityUCI.csv", "--missing -200", 9357, 15, {"CO(GT)", 1683}},
        {"tables/gistemp-global-means.csv", "--target J-D", 143, 19, {"DJF", 1}},
        {"tables/worldbank-country-metadata.csv",
         "--target IncomeGroup",
         263,
         5,
         {"IncomeGroup", 46}},
        {"tables/gapminder.tsv", "--target lifeExp", 1704, 6, {"country", 0}},
    };
    const path_text folder = shared_path("data");
    for (size_t i = 0; i < COUNT(cases); i++) {
        outcome done = shell_ok("ferrule inspect --data '%s/%s' %s --json", folder.chars,
                                cases[i].file, cases[i].flags);
        EXPECT(result_number(done, "rows") == cases[i].rows &&
                   json_array_size(json_object_get(done.results, "columns")) ==
                       (size_t)cases[i].columns &&
                   count_in(find(done, "columns", cases[i].missing.name), "missing") ==
                       cases[i].missing.count &&
                   (!cases[i].class.name || count_in(find(done, "classes", cases[i].class.name),
                                                     "count") == cases[i].class.count) &&
                   !strstr(done.out, "\"fault\""),
               "%s: %s", cases[i].file, done.out);
    }
}

TEST(the_census_test_file_is_used_as_it_is) {
    const path_text folder = shared_path("data/adult");
    outcome done = shell_ok("ferrule train small.json --epochs 1 --data '%s/adult.data' --test "
                            "'%s/adult.test' --json",
                            folder.chars, folder.chars);
    EXPECT_CONTAINS(done.err, "adult.test: the table starts on line 2");
    EXPECT_CONTAINS(done.err, "'<=50K.' at line 2, which is taken as '<=50K'");
    EXPECT_NEAR("rows", result_number(done, "test.examples"), 16281, 0);
    assert_true(result_number(done, "test.accuracy") > 0.8);
}

TEST(doubtful_columns_are_pointed_out) {
    shell_ok("awk -F, 'NR == 1 { print \"id,depth,code,\" $0; next } { print NR \",\" (NR %% 9 ? "
             "NR %% 7 : -999) \",x\" $4 \",\" $0 }' parcels.csv >doubts.csv");
    outcome done = shell_ok("ferrule inspect --data doubts.csv");
    EXPECT_CONTAINS(done.out, "200 rows\ncomma-separated UTF-8, with a header");
    EXPECT_CONTAINS(done.out, "\nzone    input   categories        0  2, most often near\n");
    EXPECT_CONTAINS(done.out, "\nlarge         66  33.0%\n");
    EXPECT_CONTAINS(done.out, "takes: 'depth' (-999)\n");
    EXPECT_CONTAINS(done.out, "in use: 'code', 'weight'");
    EXPECT_CONTAINS(done.out, "any that is one: 'id'\n");
    done = shell_ok("ferrule train small.json --data doubts.csv --epochs 1 --ignore code,weight "
                    "--missing -999");
    EXPECT_CONTAINS(done.err,
                    "200 rows; inputs: 3 columns of numbers, 1 of categories; target: 'size'");
    EXPECT_CONTAINS(done.err, "warning: these look like identifiers");
    EXPECT(!strstr(done.err, "'code'") && !strstr(done.err, "-999"), "%s", done.err);
}

TEST(a_fault_is_shown_with_the_rest) {
    outcome done = shell_ok("sed '5s/^[0-9.]*/l2/' parcels.csv | ferrule inspect --data -");
    EXPECT_CONTAINS(done.out, "line 5, column 1 ('weight'): 'l2' is not a number");
}

TEST(standard_input_is_a_file_like_any_other) {
    shell_ok("ferrule train small.json --data parcels.csv --epochs 2 --out file && "
             "gzip <parcels.csv | ferrule train small.json --data - --epochs 2 --out pipe && "
             "cmp file pipe");
    shell_ok("(cat parcels.csv; for i in $(seq 400); do tail -n +2 parcels.csv; done) >long.csv && "
             "ferrule predict file --data long.csv >whole && "
             "cat long.csv | ferrule predict file --data - | cmp - whole");
}

// Each row is sent only once the last has been answered.
TEST(a_row_is_answered_while_the_pipe_is_still_open) {
    shell_ok("ferrule train small.json --data parcels.csv --out sizes && mkfifo rows answers");
    outcome done = shell_ok(
        "timeout 60 ferrule predict sizes --data - <rows >answers & exec 3>rows 4<answers; "
        "printf 'zone,price,weight\\nnear,23,1\\n' >&3; read -r header <&4; read -r first <&4; "
        "echo 'moon,86,22' >&3; read -r second <&4; exec 3>&-; wait $! && "
        "echo \"${first%%%%,*} ${second%%%%,*}\"");
    assert_string_equal(done.out, "small large\n");
    EXPECT_CONTAINS(done.err, "'moon'");
}

TEST(a_weekly_pattern_is_learnt_from_dates) {
    FILE *table = fopen(temporary_path("days.csv").chars, "w");
    EXPECT(table, "cannot write");
    fputs("day,shop\n", table);
    for (time_t day = 19723; day < 19723 + 300; day++) { // From 1 January 2024.
        struct tm date;
        gmtime_r(&(time_t){day * 86400}, &date);
        fprintf(table, "%d/%d/2024,%s\n", date.tm_mday, date.tm_mon + 1,
                date.tm_wday % 6 ? "open" : "shut");
    }
    assert_int_equal(fclose(table), 0);
    outcome done = shell_ok("ferrule train small.json --data days.csv --out days --epochs 60");
    EXPECT_CONTAINS(done.err, "dates are read as day_first");
    done = shell_ok(
        "printf 'day\\n2024-06-08\\n\"Jun 11, 2024\"\\n' | ferrule predict days --data - | "
        "cut -d, -f1");
    assert_string_equal(done.out, "shop\nshut\nopen\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shared_tables_have_their_published_counts),
        cmocka_unit_test(the_census_test_file_is_used_as_it_is),
        cmocka_unit_test(doubtful_columns_are_pointed_out),
        cmocka_unit_test(a_fault_is_shown_with_the_rest),
        cmocka_unit_test(standard_input_is_a_file_like_any_other),
        cmocka_unit_test(a_row_is_answered_while_the_pipe_is_still_open),
        cmocka_unit_test(a_weekly_pattern_is_learnt_from_dates),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
