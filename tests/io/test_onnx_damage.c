// ONNX files that are cut off or altered, and an allocator that refuses.
#include "support/dice.h"
#include "support/models.h"
#include "support/witness.h"

#include "base/file.h"

static const char *const descriptions[] = {
    "{'inputs': {'x': [6, 6, 2]}, 'layers': [{'type': 'conv2d', 'filters': 2, 'kernel': 2}, "
    "{'type': 'batch_norm'}, {'type': 'max_pool2d'}, {'type': 'upsample2d'}, "
    "{'type': 'conv_transpose2d', 'filters': 1, 'kernel': 2}, {'type': 'flatten'}, "
    "{'type': 'output', 'units': 2, 'activation': 'softmax'}]}",
    "{'inputs': {'x': [null]}, 'layers': [{'type': 'embedding', 'vocabulary': 3, 'units': 2}, "
    "{'type': 'position_embedding', 'length': 9}, {'type': 'attention', 'causal': true}, "
    "{'type': 'layer_norm'}, {'type': 'lstm', 'units': 1, 'return_sequences': true}, "
    "{'type': 'last_step'}]}",
};

static frl_text export_of(const char *description) {
    ferrule_model *model = model_of(NULL, description);
    frl_text bytes = {0};
    EXPECT_OK(ferrule_model_save_onnx(model, temporary_path("whole.onnx").chars));
    EXPECT_OK(frl_file_read(&bytes, temporary_path("whole.onnx").chars));
    ferrule_model_free(model);
    return bytes;
}

// Whatever opens must also plan, or say why not.
static ferrule_status try_opening(ferrule_context *context, const void *path) {
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status status = ferrule_model_open(&model, context, path, NULL);
    if (!status) status = ferrule_predictor_new(&predictor, model, "length=3");
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return status;
}

TEST(a_file_that_is_cut_off_anywhere_is_refused) {
    frl_text bytes = export_of(descriptions[0]);
    for (int64_t size = 0; size < bytes.length;
         size += size < 40 || size > bytes.length - 40 ? 1 : 37) {
        path_text path = temporary_file("cut.onnx", bytes.chars, (size_t)size);
        EXPECT_ERROR("cut off", try_opening(NULL, path.chars), FERRULE_E_FORMAT,
                     size > 2 ? "cut off" : "cut.onnx");
    }
    frl_text_free(&bytes);
}

// Small numbers are the likeliest to leave it a valid message, with a wrong size or axis.
TEST(a_file_with_altered_bytes_is_opened_or_refused) {
    test_dice dice = {1};
    for (size_t i = 0; i < COUNT(descriptions); i++) {
        frl_text bytes = export_of(descriptions[i]);
        int opened = 0;
        for (int trial = 0; trial < 600; trial++) {
            char *at = bytes.chars + roll(&dice, 0, bytes.length - 1);
            while (at > bytes.chars && (*at < 0 || *at > 8)) at--;
            char before = *at;
            *at = (char)roll(&dice, -2, 9);
            path_text path = temporary_file("altered.onnx", bytes.chars, (size_t)bytes.length);
            opened += !try_opening(NULL, path.chars);
            *at = before;
        }
        EXPECT(opened > 30 && opened < 570, "%d were opened, so little was tried", opened);
        frl_text_free(&bytes);
    }
}

static ferrule_status try_writing(ferrule_context *context, const void *description) {
    ferrule_model *model = NULL;
    ferrule_status status = load_description(&model, context, description);
    if (!status) status = ferrule_model_save_onnx(model, temporary_path("written.onnx").chars);
    ferrule_model_free(model);
    return status;
}

static ferrule_status try_weights(ferrule_context *context, const void *path) {
    ferrule_model *model = NULL;
    ferrule_status status =
        ferrule_model_open(&model, context, path, "weights=%s", (const char *)path);
    ferrule_model_free(model);
    return status;
}

TEST(reading_and_writing_survive_a_refused_allocation) {
    for (size_t i = 0; i < COUNT(descriptions); i++) {
        expect_survives_refusals(try_writing, descriptions[i]);
        expect_survives_refusals(try_opening, temporary_path("written.onnx").chars);
    }
    ferrule_model *model = model_of(NULL, descriptions[0]);
    EXPECT_OK(ferrule_model_save(model, temporary_path("weights").chars));
    ferrule_model_free(model);
    expect_survives_refusals(try_weights, temporary_path("weights").chars);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_is_cut_off_anywhere_is_refused),
        cmocka_unit_test(a_file_with_altered_bytes_is_opened_or_refused),
        cmocka_unit_test(reading_and_writing_survive_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
