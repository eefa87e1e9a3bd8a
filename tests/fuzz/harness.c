#include "fuzz/harness.h"

#include "io/archive.h"

#include <stdlib.h>

const fuzzer fuzzers[] = {
    {"data", fuzz_data, IN_BYTES, 8 << 20},
    {"description", fuzz_description, IN_JSON, 1 << 20},
    {"dl4j", fuzz_dl4j, IN_JSON, 1 << 20},
    {"keras", fuzz_keras, IN_JSON, 1 << 20},
    {"model_file", fuzz_model_file, IN_JSON, 1 << 20},
    {"onnx", fuzz_onnx, IN_PROTOBUF, 1 << 20},
};
const size_t fuzzer_count = COUNT(fuzzers);

enum { MOST_HELD_BYTES = 64 << 20 };

// Each block is preceded by its size.
static void *allocate(void *user, size_t size_bytes) {
    fuzz_input *input = user;
    bool fits = size_bytes <= input->largest_bytes && input->held_bytes <= MOST_HELD_BYTES;
    max_align_t *block = fits ? malloc(sizeof *block + size_bytes) : NULL;
    input->refusals += !block;
    if (!block) return NULL;
    memcpy(block, &size_bytes, sizeof size_bytes);
    input->held_bytes += size_bytes;
    return block + 1;
}

static void release(void *user, void *given) {
    max_align_t *block = (max_align_t *)given - 1;
    size_t size_bytes = 0;
    memcpy(&size_bytes, block, sizeof size_bytes);
    ((fuzz_input *)user)->held_bytes -= size_bytes;
    free(block);
}

// With no log, messages would not be formatted.
static void read_message(void *user, ferrule_log_level level, const char *message) {
    (void)user, (void)level;
    EXPECT(*message, "an empty message was logged");
}

size_t first_part_bytes(const void *bytes, size_t size_bytes) {
    const char *start = bytes, *end = start + size_bytes;
    for (const char *at = start; (at = memchr(at, *PART_MARK, (size_t)(end - at))); at++)
        if ((size_t)(end - at) >= strlen(PART_MARK) && !memcmp(at, PART_MARK, strlen(PART_MARK)))
            return (size_t)(at - start);
    return size_bytes;
}

bool run_fuzzer(const fuzzer *chosen, const void *bytes, size_t size_bytes) {
    fuzz_input input = {.largest_bytes = chosen->largest_bytes};
    for (size_t at = 0; at < size_bytes && input.count < MOST_PARTS; input.count++) {
        size_t length = first_part_bytes((const char *)bytes + at, size_bytes - at);
        frl_text_append_bytes(&input.parts[input.count], (const char *)bytes + at, length);
        at += length + strlen(PART_MARK);
    }
    EXPECT_OK(ferrule_context_new_with_allocator(&input.context, allocate, release, &input, NULL));
    ferrule_context_set_log(input.context, read_message, NULL);
    bool accepted = chosen->run(&input);
    ferrule_context_free(input.context);
    for (int i = 0; i < input.count; i++) frl_text_free(&input.parts[i]);
    EXPECT(input.held_bytes == 0, "%zu bytes were not released", input.held_bytes);
    return accepted;
}

const char *options_in(const fuzz_input *input, int part) {
    static const char *const paths[] = {"checkpoint", "labels", "weights"};
    const char *text = frl_text_string(&input->parts[part]), *cursor = text;
    for (frl_option option; !frl_option_next(&option, &cursor) && option.name[0];)
        for (size_t i = 0; i < COUNT(paths); i++)
            if (strcmp(option.name, paths[i]) == 0) return "";
    return text;
}

path_text file_holding(const char *name, const frl_text *bytes) {
    return temporary_file(name, frl_text_string(bytes), (size_t)bytes->length);
}

path_text archive_holding(const char *const *names, const frl_text *members, int count) {
    path_text path = temporary_path("archive");
    frl_archive archive;
    frl_output output;
    EXPECT_OK(frl_archive_create(&archive));
    // A name may be a repeat, or not be UTF-8, and an archive may be left with no members.
    for (int i = 0; i < count; i++)
        if (members[i].length) (void)frl_archive_add(&archive, names[i], &members[i]);
    EXPECT_OK(frl_output_open_growing(&output, path.chars, false));
    (void)frl_archive_write(&output, &archive);
    EXPECT_OK(frl_output_commit(&output));
    frl_archive_close(&archive);
    return path;
}

ferrule_model *open_once(const fuzz_input *input, path_text path, const char *options) {
    ferrule_model *model = NULL;
    ferrule_status status = ferrule_model_open(&model, input->context, path.chars, "%s", options);
    EXPECT(!status == !!model, "the status and the model disagree");
    EXPECT(!status || status == FERRULE_E_MEMORY || strstr(ferrule_last_error(), path.chars),
           "the file is not named in: %s", ferrule_last_error());
    assert_int_equal(remove(path.chars), 0);
    return model;
}
