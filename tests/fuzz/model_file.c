// The parts are a safetensors header, bytes that are repeated to make its data, and option text for
// loading and for training. Metadata may be written as JSON rather than as strings that hold it.
// The checksum is repaired. A file with no metadata is taken as the weights of a description.
#include "fuzz/harness.h"

#include "model/file.h"

#include <stdlib.h>

enum { MOST_DATA_BYTES = 1 << 16 };

static const char description[] =
    "{\"inputs\": {\"x\": [4, 2]}, \"layers\": ["
    "{\"type\": \"conv1d\", \"name\": \"a\", \"filters\": 2, \"kernel\": 2},"
    "{\"type\": \"batch_norm\", \"name\": \"b\"}, {\"type\": \"attention\", \"name\": \"c\"},"
    "{\"type\": \"bidirectional\", \"name\": \"d\", \"layer\": \"gru\", \"units\": 2},"
    "{\"type\": \"output\", \"name\": \"e\", \"units\": 2}]}";

// Returns the size of the data that it declares.
static int64_t write_header(frl_text *out, const frl_text *given) {
    json_t *header = json_loadb(frl_text_string(given), (size_t)given->length, 0, NULL);
    json_t *metadata = json_object_get(header, "__metadata__"), *entry = NULL;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        if (json_is_object(entry = json_object_iter_value(at)))
            json_object_iter_set_new(metadata, at, frl_json_as_string(json_incref(entry)));
    int64_t data_bytes = 0;
    const char *name = NULL;
    json_object_foreach(header, name, entry) {
        json_t *end = json_array_get(json_object_get(entry, "data_offsets"), 1);
        data_bytes = frl_max(data_bytes, frl_min(json_integer_value(end), MOST_DATA_BYTES));
    }
    if (header) EXPECT_OK(frl_json_write(out, header));
    if (!header) frl_text_append_bytes(out, frl_text_string(given), (size_t)given->length);
    while (out->length % FRL_ALIGNMENT) frl_text_append(out, " ");
    return data_bytes;
}

static frl_text assemble(const fuzz_input *input) {
    frl_text file = {0};
    frl_text_append_bytes(&file, "\0\0\0\0\0\0\0", FRL_SAFETENSORS_PREFIX_BYTES);
    int64_t data_bytes = write_header(&file, &input->parts[0]), start = file.length;
    const frl_text *pattern =
        input->parts[1].length ? &input->parts[1] : &(frl_text){.chars = "=", .length = 1};
    for (int64_t left = data_bytes; left > 0; left -= pattern->length)
        frl_text_append_bytes(&file, pattern->chars, (size_t)frl_min(left, pattern->length));
    uint64_t header_bytes = (uint64_t)start - FRL_SAFETENSORS_PREFIX_BYTES;
    memcpy(file.chars, &header_bytes, sizeof header_bytes);
    frl_span header = {file.chars + FRL_SAFETENSORS_PREFIX_BYTES, header_bytes};
    size_t place = frl_checksum_place(&header);
    if (!place) return file;
    char digits[FRL_CHECKSUM_DIGITS + 1];
    frl_checksum(digits, &header, &(frl_span){file.chars + start, (size_t)data_bytes}, 1);
    memcpy(file.chars + FRL_SAFETENSORS_PREFIX_BYTES + place, digits, FRL_CHECKSUM_DIGITS);
    return file;
}

bool fuzz_model_file(const fuzz_input *input) {
    frl_text file = assemble(input), options = {0};
    path_text path = file_holding("model.safetensors", &file);
    ferrule_model *model = NULL;
    if (strstr(frl_text_string(&input->parts[0]), "__metadata__")) {
        (void)ferrule_model_load(&model, input->context, path.chars, "%s", options_in(input, 2));
    } else {
        frl_text_format(&options, "weights=\"%s\", %s", path.chars, options_in(input, 2));
        model = open_once(input, temporary_file("model.json", description, sizeof description - 1),
                          options.chars);
    }
    assert_int_equal(remove(path.chars), 0);
    frl_text_free(&options);
    frl_text_free(&file);
    return use_model(input, model, options_in(input, 3));
}
