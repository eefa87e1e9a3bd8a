// Cells, tables and arrays in memory, and splitting them.
#include "data/fixtures.h"

#include "data/data.h"

TEST(a_cell_is_a_number_a_word_or_missing) {
    static const struct {
        const char *text;
        frl_cell_kind kind;
        double number;
    } cases[] = {
        {" -.5 ", FRL_CELL_NUMBER, -0.5}, {"+1E3", FRL_CELL_NUMBER, 1000},
        {"007", FRL_CELL_NUMBER, 7},      {NULL, FRL_CELL_MISSING},
        {"  ", FRL_CELL_MISSING},         {" ?", FRL_CELL_MISSING},
        {"NaN", FRL_CELL_MISSING},        {"#N/A", FRL_CELL_MISSING},
        {"***", FRL_CELL_MARK},           {"-", FRL_CELL_MARK},
        {"None", FRL_CELL_MARK},          {"inf", FRL_CELL_TEXT},
        {"1e999", FRL_CELL_TEXT},         {"1,5", FRL_CELL_TEXT},
        {"Nancy", FRL_CELL_TEXT},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        frl_cell cell = frl_cell_parse(cases[i].text);
        EXPECT(cell.kind == cases[i].kind &&
                   (cell.kind != FRL_CELL_NUMBER || cell.number == cases[i].number),
               "case %zu is of kind %d", i, (int)cell.kind);
    }
}

TEST(cells_are_ordered_by_value_and_then_by_bytes) {
    static const char *const order[] = {"-1", "2", "10", "-", "B", "a", "ab"};
    for (size_t i = 0; i < COUNT(order) * COUNT(order); i++) {
        size_t left = i / COUNT(order), right = i % COUNT(order);
        frl_cell a = frl_cell_parse(order[left]), b = frl_cell_parse(order[right]);
        int sign = frl_cell_compare(&a, &b);
        EXPECT((sign < 0) == (left < right) && (sign > 0) == (left > right), "%s, %s", a.text,
               b.text);
    }
}

TEST(options_find_columns_by_name_and_then_by_number) {
    const char *names[] = {"id", "Size ", "1", "a,b"};
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new_table(&data, NULL, names, 4,
                                     "target=size, categorical=1, ignore=\"id, a,b\""));
    const frl_table *table = &data->source->table;
    assert_int_equal(table->target, 1);
    assert_memory_equal(
        table->roles,
        ((frl_role[]){FRL_ROLE_IGNORED, FRL_ROLE_AUTO, FRL_ROLE_CATEGORICAL, FRL_ROLE_IGNORED}),
        4 * sizeof(frl_role));
    EXPECT_ERROR("bytes", ferrule_data_add_record(data, (const char *[]){"1", "\xFF", NULL, ""}),
                 FERRULE_E_DATA, "column 'Size' is not UTF-8");
    assert_int_equal(ferrule_data_count(data), 0);
    ferrule_data_free(data);
    EXPECT_ERROR("number", ferrule_data_new_table(&data, NULL, names, 4, "target=5"),
                 FERRULE_E_DATA, "'5'");
    EXPECT_ERROR("name", ferrule_data_new_table(&data, NULL, names, 4, "ignore=sise"),
                 FERRULE_E_DATA, "did you mean 'Size'");
}

TEST(arrays_must_agree_with_each_other) {
    static const float values[6];
    ferrule_data *data = NULL, *kept = NULL, *held = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_ERROR("empty", ferrule_data_split(&kept, &held, data, 0.5, 0), FERRULE_E_DATA,
                 "too few");
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 2), values));
    const struct {
        const char *name;
        ferrule_shape shape;
        ferrule_dtype dtype;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"x", FERRULE_SHAPE(3), FERRULE_FLOAT32, FERRULE_E_USAGE, "that name is taken"},
        {"y", FERRULE_SHAPE(2), FERRULE_FLOAT32, FERRULE_E_SHAPE, "2 examples, but 'x' has 3"},
        {"y", FERRULE_SHAPE(3, -1), FERRULE_FLOAT32, FERRULE_E_SHAPE, "at least 1"},
        {"y", {0}, FERRULE_FLOAT32, FERRULE_E_SHAPE, "needs a first axis"},
        {"y", FERRULE_SHAPE(3), (ferrule_dtype)9, FERRULE_E_USAGE, "not an element type"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_ERROR(
            cases[i].says,
            ferrule_data_add_array(data, cases[i].name, cases[i].dtype, cases[i].shape, values),
            cases[i].status, cases[i].says);
    EXPECT_ERROR("record", ferrule_data_add_record(data, (const char *[]){""}), FERRULE_E_USAGE,
                 "not both");
    EXPECT_ERROR("percent", ferrule_data_split(&kept, &held, data, 20, 0), FERRULE_E_USAGE,
                 "between 0 and 1");
    EXPECT_OK(ferrule_data_split(&kept, &held, data, 0.01, 0));
    assert_int_equal(ferrule_data_count(held), 1);
    EXPECT_ERROR("split",
                 ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(3), values),
                 FERRULE_E_USAGE, "once it is split");
    ferrule_data_free(data);
    ferrule_data_free(kept);
    ferrule_data_free(held);
}

// A bit for each of the source's rows. Frees the data set.
static uint32_t rows_of(ferrule_data *data) {
    uint32_t rows = 0;
    for (int64_t i = 0; i < ferrule_data_count(data); i++) rows |= 1U << frl_data_row(data, i);
    ferrule_data_free(data);
    return rows;
}

TEST(a_split_is_a_fair_partition_that_follows_its_seed) {
    enum { ROWS = 20, SEEDS = 4000 };
    static const float values[ROWS];
    int times_held[ROWS] = {0};
    ferrule_data *data = NULL, *rest = NULL, *parts[3];
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(ROWS), values));
    for (int64_t seed = 0; seed < SEEDS; seed++) {
        EXPECT_OK(ferrule_data_split(&rest, &parts[0], data, 0.25, seed));
        EXPECT_OK(ferrule_data_split(&parts[1], &parts[2], rest, 0.2, seed));
        ferrule_data_free(rest);
        assert_true(ferrule_data_count(parts[0]) == 5 && ferrule_data_count(parts[1]) == 12 &&
                    ferrule_data_count(parts[2]) == 3);
        uint32_t held = rows_of(parts[0]);
        assert_int_equal(held | rows_of(parts[1]) | rows_of(parts[2]), (1U << ROWS) - 1);
        for (int i = 0; i < ROWS; i++) times_held[i] += (int)(held >> i & 1);
        EXPECT_OK(ferrule_data_split(&rest, &parts[0], data, 0.25, seed));
        assert_int_equal(rows_of(parts[0]), held);
        ferrule_data_free(rest);
    }
    for (int i = 0; i < ROWS; i++) EXPECT_NEAR("times held", times_held[i], SEEDS / 4.0, 0.14);
    ferrule_data_free(data);
}

static ferrule_status make_and_split(ferrule_context *context, const void *text) {
    ferrule_data *data = NULL, *kept = NULL, *held = NULL;
    ferrule_status status = make_table(&data, context, text, "target=2");
    if (!status) status = ferrule_data_split(&kept, &held, data, 0.5, 0);
    ferrule_data_free(data);
    if (!status) assert_int_equal(frl_table_cell(&held->source->table, 0, 0).number, 1);
    ferrule_data_free(kept);
    ferrule_data_free(held);
    return status;
}

TEST(a_table_survives_a_refused_allocation) {
    expect_survives_refusals(make_and_split, "a,a,/1,two,3/4,five,6/7,eight,9");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cell_is_a_number_a_word_or_missing),
        cmocka_unit_test(cells_are_ordered_by_value_and_then_by_bytes),
        cmocka_unit_test(options_find_columns_by_name_and_then_by_number),
        cmocka_unit_test(arrays_must_agree_with_each_other),
        cmocka_unit_test(a_split_is_a_fair_partition_that_follows_its_seed),
        cmocka_unit_test(a_table_survives_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
