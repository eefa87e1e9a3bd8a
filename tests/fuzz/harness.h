// What the fuzzers share. Each takes any bytes, and fails the test if the library crashes, leaks,
// or refuses them without a message. docs/fuzzing.md has the form of each one's input.
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "support/support.h"

#include "base/file.h"
#include "base/json.h"

#include <string.h>

#define PART_MARK "\n@@@@\n"
enum { MOST_PARTS = 12 };

// An input, cut at each PART_MARK. A part that it lacks is empty.
typedef struct {
    ferrule_context *context; // Refuses large blocks, so that no input takes long.
    frl_text parts[MOST_PARTS];
    int count;
    size_t largest_bytes, held_bytes;
    int64_t refusals;
} fuzz_input;

// Each returns whether the library accepted the input.
typedef bool fuzz_function(const fuzz_input *input);
fuzz_function fuzz_data, fuzz_description, fuzz_dl4j, fuzz_keras, fuzz_model_file, fuzz_onnx;

// What an input's first part is written in.
typedef enum { IN_BYTES, IN_JSON, IN_PROTOBUF } fuzz_syntax;

typedef struct {
    const char *name;
    fuzz_function *run;
    fuzz_syntax syntax;
    size_t largest_bytes; // Of the blocks that the context gives.
} fuzzer;

extern const fuzzer fuzzers[];
extern const size_t fuzzer_count;

bool run_fuzzer(const fuzzer *chosen, const void *bytes, size_t size_bytes);

// The size of the first part of so many bytes.
size_t first_part_bytes(const void *bytes, size_t size_bytes);

// A part as option text; none if it has an option that names a file to read or write.
const char *options_in(const fuzz_input *input, int part);

// Writes a temporary file. Remove it afterwards: some file systems flush one that is overwritten.
path_text file_holding(const char *name, const frl_text *bytes);

// The same for a zip archive of the members that are not empty.
path_text archive_holding(const char *const *names, const frl_text *members, int count);

// Opens a model of any format, and removes its file. If it is refused, the message must name that.
ferrule_model *open_once(const fuzz_input *input, path_text path, const char *options);

void expect_loads_what_it_saves(ferrule_context *context, const ferrule_model *model);

// Summarizes, predicts, trains, saves and frees a model, as far as it will go. False for NULL.
bool use_model(const fuzz_input *input, ferrule_model *model, const char *training);

#endif
