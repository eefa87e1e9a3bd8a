// Every format, cut off, altered, and read with too little memory.
#include "io/files.h"
#include "support/dice.h"

#include <stdlib.h>

typedef struct {
    path_text path;
    bool knows_its_length, has_checksum;
} specimen;

enum { SPECIMENS = 10 };

static void make_specimens(specimen out[SPECIMENS]) {
    static const char table[] =
        "sep=;\nTitle\n# note\nname;size;kind;\n\"a;\"\"\r\nb\";1.234,5;x;\n"
        "Jos\xE9;NA;y;\nc;-2,5e3;x;\n;;;\n";
    static const char idx[] = "\0\0\x0B\x02\0\0\0\x02\0\0\0\x02\0\1\0\2\0\3\0\4";
    const specimen made[SPECIMENS] = {
        {temporary_file("table.csv", BYTES(table))},
        {temporary_file("spaces.txt", BYTES("# a b\n1 \"x y\"\n2\tz\n"))},
        {temporary_file("wide.txt", BYTES("\xFE\xFF\0a\0,\0b\0\n\xD8\x3D\xDC\x1D\0,\0"
                                          "1\0\n"))},
        {gzipped_file("table.gz", BYTES(table)), true, true},
        {temporary_file("plain.idx", BYTES(idx)), true},
        {gzipped_file("idx.gz", BYTES(idx)), true, true},
        {temporary_file("cases.ts", BYTES("@problemName a\n@dimensions 2\n@classLabel true p q\n"
                                          "@data\n1,2:3,?:p\n# note\n4:5,6:q\n"))},
        {sample_path("matrix.npy"), true},
        {sample_path("keras.npz"), true},
        {sample_path("extras.npz"), true},
    };
    memcpy(out, made, sizeof made);
}

// What the bytes read as, or no text if they are refused. Nothing may leak or grow out of measure.
static frl_text try_bytes(const char *bytes, int64_t length) {
    test_witness witness;
    witness_open(&witness);
    ferrule_data *data = NULL;
    path_text path = temporary_file("damaged", bytes, (size_t)length);
    ferrule_status status = ferrule_data_open(&data, witness.context, path.chars, NULL);
    assert_int_equal(remove(path.chars), 0); // Some file systems flush a file that is overwritten.
    EXPECT(status != FERRULE_E_MEMORY && witness.largest < 4 << 20, "%zu bytes were asked for",
           witness.largest);
    EXPECT(!status || (!data && strstr(ferrule_last_error(), path.chars)),
           "the file is not named in: %s", ferrule_last_error());
    frl_text spelt = status ? (frl_text){0} : spell_data(data);
    ferrule_data_free(data);
    witness_close(&witness);
    return spelt;
}

TEST(a_cut_off_file_is_refused_if_it_can_be_told) {
    enum { SIGNATURE_SIZE = 6 }; // A shorter stump may pass for a table.
    specimen specimens[SPECIMENS];
    make_specimens(specimens);
    for (const specimen *file = specimens; file < specimens + SPECIMENS; file++) {
        frl_text bytes = bytes_of(file->path.chars);
        for (int64_t length = 0; length < bytes.length; length++) {
            frl_text spelt = try_bytes(bytes.chars, length);
            EXPECT(!spelt.chars || !file->knows_its_length || length < SIGNATURE_SIZE,
                   "%s was read from %lld bytes", file->path.chars, (long long)length);
            frl_text_free(&spelt);
        }
        frl_text_free(&bytes);
    }
}

static void alter(char *bytes, int64_t length, test_dice *dice) {
    static const char telling[] = "\0\xFF\x7F\",;\n #9(')";
    for (int64_t count = roll(dice, 1, 3); count > 0; count--) {
        int64_t value =
            one_in(dice, 2) ? roll(dice, 0, 255) : telling[roll(dice, 0, sizeof telling - 2)];
        bytes[roll(dice, 0, length - 1)] = (char)value;
    }
}

TEST(an_altered_file_never_crashes_or_gets_past_a_checksum) {
    specimen specimens[SPECIMENS];
    make_specimens(specimens);
    test_dice dice = {1};
    for (const specimen *file = specimens; file < specimens + SPECIMENS; file++) {
        frl_text bytes = bytes_of(file->path.chars), sound = try_bytes(bytes.chars, bytes.length);
        char *copy = malloc((size_t)bytes.length);
        EXPECT(copy && sound.chars, "%s: %s", file->path.chars, ferrule_last_error());
        for (int trial = 0; trial < 600; trial++) {
            alter(memcpy(copy, bytes.chars, (size_t)bytes.length), bytes.length, &dice);
            frl_text spelt = try_bytes(copy, bytes.length);
            EXPECT(!spelt.chars || !file->has_checksum || strcmp(spelt.chars, sound.chars) == 0,
                   "%s, trial %d, was read as %s", file->path.chars, trial, spelt.chars);
            frl_text_free(&spelt);
        }
        free(copy);
        frl_text_free(&sound);
        frl_text_free(&bytes);
    }
}

// A zip archive has a checksum for the contents of each member, though none for its name.
TEST(an_altered_member_of_an_npz_is_refused) {
    frl_text bytes = bytes_of(sample_path("extras.npz").chars),
             member = bytes_of(sample_path("matrix.npy").chars);
    char *start = bytes.chars;
    while (memcmp(start, member.chars, (size_t)member.length) != 0) start++;
    for (int64_t i = 0; i < member.length; i++) {
        start[i] ^= 1;
        EXPECT(!try_bytes(bytes.chars, bytes.length).chars, "byte %lld went unseen", (long long)i);
        start[i] ^= 1;
    }
    frl_text_free(&bytes);
    frl_text_free(&member);
}

static ferrule_status open_and_free(ferrule_context *context, const void *path) {
    ferrule_data *data = NULL;
    ferrule_status status = ferrule_data_open(&data, context, path, NULL);
    ferrule_data_free(data);
    return status;
}

TEST(every_reader_survives_a_refused_allocation) {
    specimen specimens[SPECIMENS];
    make_specimens(specimens);
    for (int i = 0; i < SPECIMENS; i++)
        expect_survives_refusals(open_and_free, specimens[i].path.chars);
    expect_survives_refusals(open_and_free, sample_path("packed.npz").chars);
    temporary_file("train-labels-idx1-ubyte", BYTES("\0\0\x08\x01\0\0\0\1\5"));
    path_text images = temporary_file("train-images-idx3-ubyte", BYTES("\0\0\x09\x01\0\0\0\1\5"));
    expect_survives_refusals(open_and_free, images.chars);
    expect_survives_refusals(open_and_free, temporary_path("").chars);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_off_file_is_refused_if_it_can_be_told),
        cmocka_unit_test(an_altered_file_never_crashes_or_gets_past_a_checksum),
        cmocka_unit_test(an_altered_member_of_an_npz_is_refused),
        cmocka_unit_test(every_reader_survives_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
