// The parts are a configuration, option text for opening it, normalizer.bin, coefficients.bin and
// updaterState.bin, which go into a valid archive. The last two, if empty, are made to measure.
#include "fuzz/harness.h"

#include <stdlib.h>

enum { CONFIGURATION, NORMALIZER, COEFFICIENTS, STATE, MEMBERS, MOST_NUMBERS = 1 << 14 };

static void append_big_endian(frl_text *out, int64_t value, int size_bytes) {
    for (int i = size_bytes - 1; i >= 0; i--)
        frl_text_append_bytes(out, &(char){(char)(value >> 8 * i)}, 1);
}

static void start_buffer(frl_text *out, const char *type, int64_t count) {
    append_big_endian(out, 4, 2);
    frl_text_append(out, "HEAP");
    append_big_endian(out, count, 4);
    append_big_endian(out, (int64_t)strlen(type), 2);
    frl_text_append(out, type);
}

static void write_row(frl_text *out, int64_t count) {
    const int64_t about[] = {2, 1, count, count, 1, 0, 1, 'c'}, one_eighth = 0x3E000000;
    frl_text_clear(out);
    start_buffer(out, "INT", COUNT(about));
    for (size_t i = 0; i < COUNT(about); i++) append_big_endian(out, about[i], 4);
    start_buffer(out, "FLOAT", count);
    for (int64_t i = 0; i < count; i++) append_big_endian(out, one_eighth, 4);
}

// The number after `words` in the latest message, or 0.
static int64_t number_wanted(const char *words) {
    const char *found = strstr(ferrule_last_error(), words);
    int64_t count = found ? strtoll(found + strlen(words), NULL, 10) : 0;
    return count <= MOST_NUMBERS ? count : 0;
}

bool fuzz_dl4j(const fuzz_input *input) {
    static const char *const names[MEMBERS] = {"configuration.json", "normalizer.bin",
                                               "coefficients.bin", "updaterState.bin"};
    static const char *const asks[MEMBERS] = {
        [COEFFICIENTS] = "its layers have ", [STATE] = "its updaters keep "};
    frl_text members[MEMBERS] = {input->parts[0], input->parts[2]}, made[MEMBERS] = {0};
    for (int i = COEFFICIENTS; i < MEMBERS; i++) {
        write_row(&made[i], 1);
        members[i] = input->parts[i + 1].length ? input->parts[i + 1] : made[i];
    }
    const char *options = options_in(input, 1);
    ferrule_model *model = open_once(input, archive_holding(names, members, MEMBERS), options);
    for (int i = COEFFICIENTS; i < MEMBERS && !model; i++) {
        if (!strstr(ferrule_last_error(), asks[i]) || input->parts[i + 1].length) continue;
        write_row(&made[i], number_wanted(asks[i]));
        members[i] = made[i];
        if (number_wanted(asks[i]) <= 0) members[i].length = 0;
        model = open_once(input, archive_holding(names, members, MEMBERS), options);
    }
    for (int i = 0; i < MEMBERS; i++) frl_text_free(&made[i]);
    // With no parameters there is no archive to make, and a configuration may come alone.
    if (!model && strstr(ferrule_last_error(), "has no coefficients.bin"))
        model = open_once(input, file_holding("configuration.json", &input->parts[0]), options);
    return use_model(input, model, "");
}
