// Data that is kept on disk gives what it gives in memory, and takes no more as it grows.
#include "io/files.h"
#include "support/dice.h"
#include "support/models.h"

static const char description[] =
    "{\"layers\": [{\"type\": \"flatten\"}, {\"type\": \"dense\", \"units\": 4}, {\"type\": "
    "\"output\"}], \"train\": {\"batch\": 64, \"epochs\": 2, \"validation\": 0.1}}";

// Sorted by class, with what must be respelt, and line breaks and letters that span a reader's
// pieces.
static frl_text table_of(int rows) {
    test_dice dice = {1};
    frl_text text = {0};
    frl_text_append(&text, "when;size;town;kind\r\n");
    for (int row = 0; row < rows; row++)
        frl_text_format(&text, "%d.03.2024;%d,%d;\"K\xC3\xB6ln\r\n\"\"%d\"\"\";k%d\r\n",
                        (int)roll(&dice, 1, 31), (int)roll(&dice, 0, 999), row % 7,
                        (int)roll(&dice, 0, 5), 3 * row / rows);
    return text;
}

static path_text table_file(int rows) {
    frl_text text = table_of(rows);
    path_text path = temporary_file("t.csv", text.chars, (size_t)text.length);
    frl_text_free(&text);
    return path;
}

static ferrule_data *opened(ferrule_context *context, const char *path, bool on_disk) {
    ferrule_data *data = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_data_open(&data, context, path, "data_megabytes=%d", on_disk ? 0 : 64));
    EXPECT_OK(ferrule_data_inspect(&report, data, "sample=10"));
    EXPECT(strstr(ferrule_report_json(report), on_disk ? "\"on_disk\":true" : "\"on_disk\":false"),
           "%s: %s", path, ferrule_report_json(report));
    ferrule_report_free(report);
    return data;
}

// The run on disk is also broken off in its second epoch, saved, and resumed.
static void expect_same_training(const char *path) {
    ferrule_data *data = opened(NULL, path, false);
    ferrule_model *model = model_of(NULL, description);
    EXPECT_OK(ferrule_model_fit(model, data, NULL));
    model_file expected = file_of(model);
    const double loss = evaluated(model, data, "loss");
    ferrule_model_free(model);
    ferrule_data_free(data);

    data = opened(NULL, path, true);
    model = model_of(NULL, description);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, NULL));
    while (ferrule_trainer_figure(trainer, "epoch") < 1) EXPECT_OK(ferrule_trainer_step(trainer));
    EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
    model = reloaded(model, NULL);
    EXPECT_OK(ferrule_model_fit(model, data, "resume=true"));
    EXPECT(saves_as(model, &expected), "%s", path);
    EXPECT_NEAR(path, evaluated(model, data, "loss"), loss, 0);
    free(expected.bytes);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_table_trains_alike) {
    expect_same_training(table_file(5000).chars);
}

// An IDX file's bytes are read in place; its integers, and any gzipped file's, are copied first.
TEST(arrays_train_alike) {
    enum { ROWS = 300, WIDTH = 8 };
    static unsigned char bytes[12 + ROWS * WIDTH] = {0,         0,          0x08, 2, 0, 0,
                                                     ROWS >> 8, ROWS & 255, 0,    0, 0, WIDTH};
    static unsigned char labels[8 + ROWS] = {0, 0, 0x08, 1, 0, 0, ROWS >> 8, ROWS & 255};
    test_dice dice = {2};
    for (size_t i = 12; i < sizeof bytes; i++) bytes[i] = (unsigned char)roll(&dice, 0, 255);
    for (size_t i = 8; i < sizeof labels; i++) labels[i] = (unsigned char)roll(&dice, 0, 2);
    temporary_file("train-labels-idx1-ubyte", labels, sizeof labels);
    expect_same_training(temporary_file("train-images-idx3-ubyte", bytes, sizeof bytes).chars);
    expect_same_training(gzipped_file("train-images-idx3-ubyte", bytes, sizeof bytes).chars);
    bytes[2] = 0x0B;
    bytes[11] = WIDTH / 2;
    expect_same_training(temporary_file("train-images-idx3-ubyte", bytes, sizeof bytes).chars);
}

TEST(images_read_alike) {
    ferrule_data *data[2];
    const path_text path = shared_path("data/sign-digits");
    static uint8_t images[2][8 * 8 * 3];
    for (int i = 0; i < 2; i++) {
        ferrule_status status = ferrule_data_open(&data[i], NULL, path.chars,
                                                  "height=8, width=8, data_megabytes=%d", i);
        if (status && is_left_out(ferrule_last_error())) skip();
        EXPECT_OK(status);
    }
    assert_true(data[0]->source->arrays[0].store.is_on_disk);
    for (int64_t row = 0; row < ferrule_data_count(data[1]); row++) {
        for (int i = 0; i < 2; i++)
            EXPECT_OK(ferrule_data_get_example(images[i], data[i], "x", row, sizeof images[i]));
        assert_memory_equal(images[0], images[1], sizeof images[0]);
    }
    for (int i = 0; i < 2; i++) ferrule_data_free(data[i]);
}

TEST(a_long_table_reads_the_same_in_every_encoding) {
    frl_text text = table_of(60000), wide = {0}, narrow = {0};
    frl_text_append_bytes(&wide, BYTES("\xFF\xFE"));
    for (const char *at = text.chars; *at; at++) {
        const char letter = (char)(*at == '\xC3' ? *++at + 0x40 : *at);
        frl_text_append_bytes(&wide, (const char[]){letter, 0}, 2);
        frl_text_append_bytes(&narrow, &letter, 1);
    }
    ferrule_data *data = opened(NULL, table_file(60000).chars, false);
    assert_int_equal(ferrule_data_count(data), 60000);
    assert_int_equal(frl_table_line(&data->source->table, 59999), 120000);
    frl_text expected = spell_data(data);
    expect_reads_as("UTF-16", gzipped_file("w", wide.chars, (size_t)wide.length).chars,
                    "data_megabytes=0", frl_text_string(&expected), NULL);
    expect_reads_as("Latin-1", temporary_file("n", narrow.chars, (size_t)narrow.length).chars,
                    "data_megabytes=1", frl_text_string(&expected), NULL);
    ferrule_data_free(data);
    frl_text_free(&expected);
    frl_text_free(&narrow);
    frl_text_free(&wide);
    frl_text_free(&text);
}

static size_t largest_block_to_read(int rows) {
    test_witness witness;
    witness_open(&witness);
    ferrule_data_free(opened(witness.context, table_file(rows).chars, true));
    witness_close(&witness);
    return witness.largest;
}

TEST(reading_takes_no_more_for_a_longer_table) {
    assert_int_equal(largest_block_to_read(200000), largest_block_to_read(100000));
}

static ferrule_status train_from_disk(ferrule_context *context, const void *path) {
    ferrule_data *data = NULL;
    ferrule_model *model = NULL;
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_data_open(&data, context, path, "data_megabytes=0");
    if (!status) status = ferrule_data_inspect(&report, data, NULL);
    if (!status) status = load_description(&model, context, description);
    if (!status) status = ferrule_model_fit(model, data, NULL);
    ferrule_report_free(report);
    ferrule_model_free(model);
    ferrule_data_free(data);
    return status;
}

TEST(any_allocation_may_fail) {
    expect_survives_refusals(train_from_disk, table_file(30).chars);
}

TEST(a_temporary_folder_that_cannot_be_written_is_named) {
    const path_text path = table_file(30), absent = temporary_path("absent");
    ferrule_data *data = NULL;
    setenv("TMPDIR", absent.chars, 1);
    ferrule_status status = ferrule_data_open(&data, NULL, path.chars, "data_megabytes=0");
    unsetenv("TMPDIR");
    EXPECT_ERROR("no folder", status, FERRULE_E_SYSTEM, "TMPDIR");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_trains_alike),
        cmocka_unit_test(arrays_train_alike),
        cmocka_unit_test(images_read_alike),
        cmocka_unit_test(a_long_table_reads_the_same_in_every_encoding),
        cmocka_unit_test(reading_takes_no_more_for_a_longer_table),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_temporary_folder_that_cannot_be_written_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
