// The model file: what is saved comes back whole, and nothing else loads.
#include "support/models.h"

#include "base/file.h"
#include "base/random.h"
#include "model/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// It has weights, preprocessing, class names and optimizer state.
static ferrule_model *trained_on_fruit(void) {
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 30));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_model_fit(model, table, "epochs=2"));
    ferrule_data_free(table);
    return model;
}

static model_file fruit_file(void) {
    ferrule_model *model = trained_on_fruit();
    model_file file = file_of(model);
    ferrule_model_free(model);
    return file;
}

// Loads from a block of just that size, so that the sanitizer sees any read past it.
static ferrule_status try_loading(const void *bytes, size_t size_bytes) {
    void *copy = malloc(size_bytes ? size_bytes : 1);
    EXPECT(copy, "out of memory");
    ferrule_model *model = NULL;
    ferrule_status status =
        ferrule_model_load_memory(&model, NULL, memcpy(copy, bytes, size_bytes), size_bytes, NULL);
    free(copy);
    EXPECT(!status == !!model, "the status and the handle disagree");
    ferrule_model_free(model);
    return status;
}

static frl_span header_of(const model_file *file) {
    uint64_t size_bytes = 0;
    memcpy(&size_bytes, file->bytes, sizeof size_bytes);
    return (frl_span){file->bytes + sizeof size_bytes, (size_t)size_bytes};
}

// Replaces text in the header with text of the same length, and makes the checksum agree.
static void rewrite(model_file *file, const char *old, const char *replacement) {
    frl_span header = header_of(file);
    char *text = (char *)header.bytes, digits[FRL_CHECKSUM_DIGITS + 1];
    size_t at = 0, length = strlen(old);
    while (at + length <= header.size_bytes && memcmp(text + at, old, length) != 0) at++;
    EXPECT(at + length <= header.size_bytes && strlen(replacement) == length, "no '%s'", old);
    for (size_t i = 0; i < length; i++) text[at + i] = replacement[i];
    frl_span data = {text + header.size_bytes, file->size_bytes - 8 - header.size_bytes};
    frl_checksum(digits, &header, &data, 1);
    memcpy(text + frl_checksum_place(&header), digits, FRL_CHECKSUM_DIGITS);
}

TEST(a_loaded_model_predicts_the_same_bits) {
    image_set images = new_images(NULL, 8, 4);
    ferrule_model *model = model_of(NULL, image_network), *loaded = NULL;
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=2, batch=4"));
    path_text path = temporary_path("images.safetensors");
    EXPECT_OK(ferrule_model_save(model, path.chars));
    EXPECT_OK(ferrule_model_load(&loaded, NULL, path.chars, NULL));
    float before[8 * IMAGE_CLASSES], after[8 * IMAGE_CLASSES];
    predict_images(before, model, &images, 8);
    predict_images(after, loaded, &images, 8);
    assert_memory_equal(before, after, sizeof before);

    frl_text disk = {0};
    EXPECT_OK(frl_file_read(&disk, path.chars));
    model_file file = {(unsigned char *)disk.chars, (size_t)disk.length};
    assert_true(saves_as(model, &file) && saves_as(loaded, &file));
    assert_int_equal((8 + header_of(&file).size_bytes) % 64, 0);
    frl_text_free(&disk);
    ferrule_model_free(loaded);
    ferrule_model_free(model);
    free_images(&images);
}

TEST(memory_may_have_any_alignment_and_be_freed_at_once) {
    model_file file = fruit_file();
    for (size_t shift = 0; shift < 9; shift++) {
        unsigned char *block = malloc(shift + file.size_bytes);
        EXPECT(block, "out of memory");
        memcpy(block + shift, file.bytes, file.size_bytes);
        ferrule_model *model = NULL;
        EXPECT_OK(ferrule_model_load_memory(&model, NULL, block + shift, file.size_bytes, NULL));
        free(block);
        assert_true(saves_as(model, &file));
        ferrule_model_free(model);
    }
    free(file.bytes);
}

TEST(float32_goes_to_float64_and_back_unchanged) {
    model_file file = fruit_file();
    ferrule_model *wide = NULL, *narrow = NULL;
    EXPECT_OK(ferrule_model_load_memory(&wide, NULL, file.bytes, file.size_bytes, "dtype=float64"));
    model_file wide_file = file_of(wide);
    assert_true(wide_file.size_bytes > file.size_bytes);
    EXPECT_OK(ferrule_model_load_memory(&narrow, NULL, wide_file.bytes, wide_file.size_bytes,
                                        "dtype=float32"));
    assert_true(saves_as(narrow, &file));
    ferrule_model_free(narrow);
    ferrule_model_free(wide);
    free(wide_file.bytes);
    free(file.bytes);
}

TEST(weights_too_large_for_float32_are_not_converted) {
    ferrule_model *wide = model_of(
        NULL,
        "{'dtype': 'float64', 'inputs': {'x': [1]}, 'layers': [{'type': 'dense', 'units': 1}]}");
    EXPECT_OK(ferrule_model_set_tensor(wide, "dense_1.bias", FERRULE_FLOAT64, 1, &(double){1e60}));
    model_file file = file_of(wide);
    ferrule_model *narrow = NULL;
    EXPECT_ERROR(
        "load",
        ferrule_model_load_memory(&narrow, NULL, file.bytes, file.size_bytes, "dtype=float32"),
        FERRULE_E_NUMERIC, "'dense_1.bias'");
    free(file.bytes);
    ferrule_model_free(wide);
}

TEST(every_cut_off_file_is_refused) {
    model_file file = fruit_file();
    for (size_t size = 0; size < file.size_bytes; size++)
        EXPECT_ERROR("cut", try_loading(file.bytes, size), FERRULE_E_FORMAT,
                     size > 8 ? "cut off"
                     : size   ? "whole saved model"
                              : "empty");
    free(file.bytes);
}

TEST(a_change_to_any_byte_is_refused) {
    model_file file = fruit_file();
    for (size_t at = 0; at < file.size_bytes; at++) {
        unsigned char flip = (unsigned char)(1U << frl_random_bits(3, at) % 8);
        file.bytes[at] ^= flip;
        EXPECT(try_loading(file.bytes, file.size_bytes) == FERRULE_E_FORMAT,
               "byte %zu, changed by %d: %s", at, flip, ferrule_last_error());
        file.bytes[at] ^= flip;
    }
    EXPECT_OK(try_loading(file.bytes, file.size_bytes));
    unsigned char *longer = calloc(file.size_bytes + 1, 1);
    EXPECT(longer, "out of memory");
    memcpy(longer, file.bytes, file.size_bytes);
    EXPECT_ERROR("a byte more", try_loading(longer, file.size_bytes + 1), FERRULE_E_FORMAT,
                 "checksum");
    free(longer);
    free(file.bytes);
}

TEST(a_sound_checksum_does_not_excuse_wrong_contents) {
    static const struct {
        const char *old, *replacement, *says;
    } cases[] = {
        {"\"ferrule_format\":\"1\"", "\"ferrule_format\":\"2\"", "format 2, but this build reads"},
        {"ferrule_format", "another_format", "not a Ferrule model"},
        {"\"description\"", "\"inscription\"", "no description"},
        {"\"dense_1.bias\"", "\"dense_1.bean\"", "no tensor 'dense_1.bias'"},
        {"\"F32\"", "\"I32\"", "not floating-point"},
        {"\"shape\":[3,8]", "\"shape\":[8,3]", "of shape [3, 8]"},
        {"\\\"units\\\":8", "\\\"units\\\":9", "of shape [3, 9]"},
        {"apple", "peach", "preprocessing"},
        {"has_statistics", "has_statistixx", "training state"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        model_file file = fruit_file();
        rewrite(&file, cases[i].old, cases[i].replacement);
        EXPECT_ERROR(cases[i].replacement, try_loading(file.bytes, file.size_bytes),
                     FERRULE_E_FORMAT, cases[i].says);
        free(file.bytes);
    }
}

TEST(a_small_buffer_is_left_alone) {
    ferrule_model *model = trained_on_fruit();
    char buffer[16] = "untouched";
    size_t size_bytes = 0;
    EXPECT_ERROR("save", ferrule_model_save_memory(&size_bytes, model, buffer, sizeof buffer),
                 FERRULE_E_USAGE, "the buffer has 16");
    assert_true(size_bytes > sizeof buffer);
    assert_string_equal(buffer, "untouched");
    ferrule_model_free(model);
}

TEST(a_failed_save_keeps_the_old_file) {
    ferrule_model *model = trained_on_fruit(), *loaded = NULL;
    model_file file = file_of(model);
    path_text path = temporary_path("kept.safetensors"), lost = temporary_path("no/such/folder");
    EXPECT_OK(ferrule_model_save(model, path.chars));
    EXPECT_ERROR("no folder", ferrule_model_save(model, lost.chars), FERRULE_E_SYSTEM, lost.chars);
    EXPECT_ERROR("no file", ferrule_model_load(&loaded, NULL, lost.chars, NULL), FERRULE_E_SYSTEM,
                 lost.chars);
    EXPECT_OK(
        ferrule_model_set_tensor(model, "output_1.bias", FERRULE_FLOAT32, 3, (float[]){0, NAN, 0}));
    EXPECT_ERROR("NaN", ferrule_model_save(model, path.chars), FERRULE_E_NUMERIC, "output_1.bias");
    EXPECT_OK(ferrule_model_load(&loaded, NULL, path.chars, NULL));
    assert_true(saves_as(loaded, &file));
    assert_int_not_equal(access(temporary_path("kept.safetensors.partial").chars, F_OK), 0);
    free(file.bytes);
    ferrule_model_free(loaded);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_model_predicts_the_same_bits),
        cmocka_unit_test(memory_may_have_any_alignment_and_be_freed_at_once),
        cmocka_unit_test(float32_goes_to_float64_and_back_unchanged),
        cmocka_unit_test(weights_too_large_for_float32_are_not_converted),
        cmocka_unit_test(every_cut_off_file_is_refused),
        cmocka_unit_test(a_change_to_any_byte_is_refused),
        cmocka_unit_test(a_sound_checksum_does_not_excuse_wrong_contents),
        cmocka_unit_test(a_small_buffer_is_left_alone),
        cmocka_unit_test(a_failed_save_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
