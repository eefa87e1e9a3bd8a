// The parts are a data file and option text for opening it. Any further parts are the names and the
// bytes of more members, with which the file goes into a valid .npz as x.npy.
#include "fuzz/harness.h"

#include "io/image/image.h"

#include <stdlib.h>

// In a block of its very size, where a read past the end shows.
static void read_as_exif(const frl_text *bytes) {
    uint8_t *block = bytes->length ? malloc((size_t)bytes->length) : NULL;
    if (!block) return;
    memcpy(block, bytes->chars, (size_t)bytes->length);
    int orientation = frl_exif_orientation(block, (size_t)bytes->length);
    free(block);
    EXPECT(orientation >= 1 && orientation <= 8, "the orientation is %d", orientation);
}

static path_text file_of_parts(const fuzz_input *input) {
    if (input->count < 4) return file_holding("data", &input->parts[0]);
    const char *names[MOST_PARTS / 2] = {"x.npy"};
    frl_text members[MOST_PARTS / 2] = {input->parts[0]};
    for (int part = 2; part + 1 < input->count; part += 2) {
        names[part / 2] = frl_text_string(&input->parts[part]);
        members[part / 2] = input->parts[part + 1];
    }
    return archive_holding(names, members, input->count / 2);
}

// Cells are parsed, and their encoders fitted, only once there is a model.
static void use_data(ferrule_context *context, const ferrule_data *data) {
    static const char description[] = "{\"layers\": [{\"type\": \"output\"}]}";
    ferrule_model *model = NULL;
    ferrule_trainer *trainer = NULL;
    ferrule_status status = ferrule_model_choose(&model, context, data, NULL);
    ferrule_model_free(model);
    model = NULL;
    if (status == FERRULE_E_MEMORY) return;
    // The chosen network would spend most of the time on its arithmetic.
    if (!ferrule_model_load_memory(&model, context, description, sizeof description - 1, NULL) &&
        !ferrule_trainer_new(&trainer, model, data, "batch=4"))
        (void)ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
    FILE *sink = fopen("/dev/null", "w");
    EXPECT(sink, "cannot open /dev/null");
    if (trainer && ferrule_data_count(data) <= 1000)
        (void)ferrule_predictions_write(model, data, sink);
    (void)fclose(sink);
    ferrule_model_free(model);
}

bool fuzz_data(const fuzz_input *input) {
    read_as_exif(&input->parts[0]);
    path_text path = file_of_parts(input);
    ferrule_data *data = NULL;
    ferrule_status status =
        ferrule_data_open(&data, input->context, path.chars, "%s", options_in(input, 1));
    EXPECT(!status == !!data, "the status and the data set disagree");
    if (data) use_data(input->context, data);
    ferrule_data_free(data);
    assert_int_equal(remove(path.chars), 0);
    return !status;
}
