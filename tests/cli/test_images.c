// Folders of images, from the command line.
#include "io/pictures.h"
#include "support/shell.h"

#include "base/number.h"
#include "base/random.h"

#define LAYERS                                                                                     \
    "\"layers\": [{\"type\": \"conv2d\", \"filters\": 4, \"kernel\": 3}, {\"type\": "              \
    "\"global_pool\"}, {\"type\": \"output\"}], \"train\": {\"learning_rate\": 0.1, \"batch\": "   \
    "8}}"

static void write_file(const char *name, const char *text) {
    temporary_file(name, text, strlen(text));
}

// Noise in which one colour is the brightest, in several sizes and both formats.
static int write_files(void **state) {
    (void)state;
    static const char *const classes[] = {"warm/red", "green", "NA"};
    for (uint32_t i = 0; i < 36; i++) {
        uint8_t rows[14 * 12 * 3];
        for (size_t j = 0; j < sizeof rows; j++)
            rows[j] = (uint8_t)(frl_random_bits(i, j) % 128 + (j % 3 == i % 3 ? 128 : 0));
        char name[64];
        frl_format(name, sizeof name, "set/%s/%d.%s", classes[i % 3], (int)i,
                   i % 2 ? "JPG" : "png");
        (i % 2 ? write_jpeg : write_png)(name, (picture){10 + i % 5, 12, rows, JCS_RGB});
    }
    write_file("fixed.json", "{\"inputs\": {\"image\": [8, 6, 3]}, " LAYERS);
    write_file("turned.json", "{\"inputs\": {\"image\": [3, 8, 6]}, " LAYERS);
    write_file("free.json", "{\"inputs\": {\"image\": [null, null, 3]}, " LAYERS);
    return 0;
}

TEST(a_network_is_chosen_and_names_its_answers) {
    outcome done = shell_ok("ferrule train --data set --holdout 0.25 --epochs 40 --json");
    EXPECT_CONTAINS(done.err, "chose 3x3 convolutions");
    EXPECT(result_number(done, "test.accuracy") == 1, "%s", done.out);
    done = shell_ok("mkdir new; cp set/green/1.JPG 'new/=a,b.jpg'; cp set/NA/2.png new\n"
                    "ferrule predict model.safetensors --data new");
    EXPECT_CONTAINS(done.out,
                    "file,class,probability_NA,probability_green,probability_warm/red\n2.png,NA,");
    EXPECT_CONTAINS(done.out, "\n\"'=a,b.jpg\",green,");
    done = shell_ok("ferrule predict model.safetensors --data set/warm/red/0.png");
    EXPECT_CONTAINS(done.out, "\n0.png,warm/red,");
    done = shell("ferrule predict model.safetensors --data set --out set/NA/2.png");
    EXPECT_CONTAINS(done.err, "would replace the data");
}

TEST(classes_are_matched_by_name) {
    outcome done =
        shell_ok("ferrule train fixed.json --data set >&2; mkdir some; cp -r set/warm some\n"
                 "ferrule eval model.safetensors --data some --json");
    EXPECT(result_number(done, "accuracy") == 1, "%s", done.out);
    done = shell("cp -r set/NA some/blue; ferrule eval model.safetensors --data some");
    EXPECT_CONTAINS(done.err, "'blue' is not one of the model's 3 classes");
    EXPECT_CONTAINS(shell("ferrule train --data set/warm").err, "'red' is the only class");
    EXPECT_CONTAINS(shell("ferrule train fixed.json --data set --height 9").err, "option 'height'");
}

TEST(layout_and_free_sizes_change_no_answer) {
    shell_ok("answer() { ferrule train \"$@\" --data set >&2 &&\n"
             "           ferrule predict model.safetensors --data set; }\n"
             "answer fixed.json > a && answer turned.json --layout channels_first > b &&\n"
             "answer free.json --height 8 --width 6 > c && cmp a b && cmp a c");
}

TEST(threads_and_resuming_change_no_byte) {
    shell_ok(
        "run() { ferrule train fixed.json --data set --flip both --shift 0.2 --crop 0.3 \"$@\"; }\n"
        "run --epochs 3 --threads 1 --out whole && run --epochs 1 --threads 3 --out parts &&\n"
        "run --epochs 3 --threads 2 --out parts --resume && cmp whole parts");
}

TEST(the_decoders_print_nothing) {
    outcome done = shell_ok("ferrule train fixed.json --data set --epochs 0 > log 2>&1\n"
                            "mkdir cut; cp set/NA/2.png cut; head -c 700 set/NA/5.JPG > cut/5.JPG\n"
                            "ferrule predict model.safetensors --data cut --unreadable skip");
    assert_string_equal(done.err, "warning: cannot read 'cut/5.JPG': this JPEG is cut off\n"
                                  "warning: images left out because they cannot be read: 1 of 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_network_is_chosen_and_names_its_answers),
        cmocka_unit_test(classes_are_matched_by_name),
        cmocka_unit_test(layout_and_free_sizes_change_no_answer),
        cmocka_unit_test(threads_and_resuming_change_no_byte),
        cmocka_unit_test(the_decoders_print_nothing),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
