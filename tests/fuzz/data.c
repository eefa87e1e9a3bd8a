// The parts are a data file and option text for opening it. Any further parts are the names and the
// bytes of more members, with which the file goes into a valid .npz as x.npy. It is read into
// memory and onto disk, which must lead to the same predictions.
#include "fuzz/harness.h"

#include "io/image/image.h"

#include <stdlib.h>

enum { MOST_EXAMPLES = 1000 };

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

// Cells are parsed, and their encoders fitted, only once there is a model. A chosen network would
// spend most of the time on its arithmetic.
static void use_data(FILE *out, ferrule_context *context, const ferrule_data *data) {
    static const char description[] = "{\"layers\": [{\"type\": \"output\"}]}";
    ferrule_report *report = NULL;
    ferrule_model *model = NULL;
    ferrule_trainer *trainer = NULL;
    fprintf(out, "%lld examples\n", (long long)ferrule_data_count(data));
    (void)ferrule_data_inspect(&report, data, NULL);
    ferrule_report_free(report);
    if (ferrule_data_count(data) > MOST_EXAMPLES) return;
    if (!ferrule_model_load_memory(&model, context, description, sizeof description - 1, NULL) &&
        !ferrule_trainer_new(&trainer, model, data, "batch=4") && !ferrule_trainer_step(trainer))
        (void)ferrule_predictions_write(model, data, out);
    ferrule_trainer_free(trainer);
    if (trainer) expect_loads_what_it_saves(context, model);
    ferrule_model_free(model);
}

// What the file leads to, or NULL if it is refused. Free it.
static char *outcome_of(const fuzz_input *input, const char *path, int megabytes) {
    ferrule_data *data = NULL;
    ferrule_status status = ferrule_data_open(&data, input->context, path, "%s , data_megabytes=%d",
                                              options_in(input, 1), megabytes);
    EXPECT(!status == !!data, "the status and the data set disagree");
    if (status) return NULL;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    EXPECT(out, "out of memory");
    use_data(out, input->context, data);
    assert_int_equal(fclose(out), 0);
    ferrule_data_free(data);
    return text;
}

bool fuzz_data(const fuzz_input *input) {
    read_as_exif(&input->parts[0]);
    path_text path = file_of_parts(input);
    char *in_memory = outcome_of(input, path.chars, 1), *on_disk = outcome_of(input, path.chars, 0);
    bool agree = in_memory && on_disk ? strcmp(in_memory, on_disk) == 0 : in_memory == on_disk;
    EXPECT(agree || input->refusals, "in memory it gives\n%s\nbut on disk\n%s\n%s",
           in_memory ? in_memory : "", on_disk ? on_disk : "", ferrule_last_error());
    bool accepted = in_memory != NULL;
    free(in_memory);
    free(on_disk);
    assert_int_equal(remove(path.chars), 0);
    return accepted;
}
