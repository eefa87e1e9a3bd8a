// The pixels that image files give, and what becomes of bad files.
#include "io/files.h"
#include "io/pictures.h"

#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

enum { GREY = 0, COLOR = 2, PALETTE = 3, GREY_ALPHA = 4, COLOR_ALPHA = 6 };

TEST(every_kind_of_png_gives_its_pixels) {
    static const struct {
        picture image;
        const char *options, *expected;
    } cases[] = {
        {{1, 3, "\xA0", GREY, 1}, "", "x [1, 1, 3, 1] 255 0 255"},
        {{1, 2, "\x5F", GREY, 4}, "", "x [1, 1, 2, 1] 85 255"},
        {{1, 2, "\x80\x01\xFF\xFF", GREY, 16}, "", "x [1, 1, 2, 1] 128 255"},
        {{1, 1, "\x10\x10\x20\x20\x30\x30", COLOR, 16}, "", "x [1, 1, 1, 3] 16 32 48"},
        {{1, 3, "\x18", PALETTE, 2}, "", "x [1, 1, 3, 3] 255 0 0 127 127 255 0 255 0"},
        {{1, 2, "\0\0\0\xFF", GREY_ALPHA}, "", "x [1, 1, 2, 1] 255 0"},
        {{1, 1, "\0\xFF\x64\x33", COLOR_ALPHA}, "", "x [1, 1, 1, 3] 204 255 224"},
        {{3, 3, "\1\2\3\4\5\6\7\10\11", GREY, .in_passes = true},
         "",
         "x [1, 3, 3, 1] 1 2 3 4 5 6 7 8 9"},
        {{1, 3, "\xFF\0\0\0\xFF\0\0\0\xFF", COLOR}, "channels=1", "x [1, 1, 3, 1] 76 150 29"},
        {{1, 1, "\7", GREY}, "channels=3", "x [1, 1, 1, 3] 7 7 7"},
        // As torch.nn.functional.interpolate gives them, with bilinear and antialias.
        {{1, 5, "\2\xC8\x28\xFF\x0A", GREY}, "height=1, width=2", "x [1, 1, 2, 1] 103 126"},
        {{2, 1, "\0\xC8", GREY}, "height=5, width=1", "x [1, 5, 1, 1] 0 20 100 180 200"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char options[64];
        frl_format(options, sizeof options, "purpose=predict, %s", cases[i].options);
        expect_reads_as(cases[i].expected, write_png("kind", cases[i].image).chars, options,
                        cases[i].expected, NULL);
    }
}

static void expect_pixels(const char *path, const char *options, const uint8_t *expected,
                          size_t count) {
    ferrule_data *data = NULL;
    uint8_t pixels[16];
    EXPECT_OK(ferrule_data_open(&data, NULL, path, "purpose=predict, %s", options));
    EXPECT_OK(ferrule_data_get_example(pixels, data, "x", 0, count));
    for (size_t i = 0; i < count; i++)
        EXPECT(abs(pixels[i] - expected[i]) <= 2, "%s: byte %zu is %d, not %d", path, i, pixels[i],
               expected[i]);
    ferrule_data_free(data);
}

TEST(every_kind_of_jpeg_gives_its_color) {
    static const struct {
        const char *name;
        int kind;
        bool in_passes;
        uint8_t stored[4], expected[3];
    } cases[] = {
        {"grey", JCS_GRAYSCALE, false, {90}, {90, 90, 90}},
        {"color", JCS_RGB, false, {200, 100, 30}, {200, 100, 30}},
        {"progressive", JCS_RGB, true, {10, 150, 240}, {10, 150, 240}},
        {"inks", JCS_CMYK, false, {255, 100, 0, 204}, {204, 80, 0}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint8_t rows[21 * 37 * 4];
        size_t samples = cases[i].kind == JCS_GRAYSCALE ? 1 : cases[i].kind == JCS_RGB ? 3 : 4;
        for (size_t j = 0; j < sizeof rows; j++) rows[j] = cases[i].stored[j % samples];
        picture image = {21, 37, rows, cases[i].kind, .in_passes = cases[i].in_passes};
        expect_pixels(write_jpeg(cases[i].name, image).chars, "height=1, width=1, channels=3",
                      cases[i].expected, 3);
    }
}

TEST(images_are_turned_upright) {
    static const char *const upright[] = {
        "2, 3, 1] 1 2 3 4 5 6", "2, 3, 1] 3 2 1 6 5 4", "2, 3, 1] 6 5 4 3 2 1",
        "2, 3, 1] 4 5 6 1 2 3", "3, 2, 1] 1 4 2 5 3 6", "3, 2, 1] 4 1 5 2 6 3",
        "3, 2, 1] 6 3 5 2 4 1", "3, 2, 1] 3 6 2 5 1 4", "2, 3, 1] 1 2 3 4 5 6"};
    for (size_t i = 0; i < COUNT(upright); i++) {
        char expected[64];
        frl_format(expected, sizeof expected, "x [1, %s", upright[i]);
        picture image = {2, 3, "\1\2\3\4\5\6", GREY, .orientation = (uint8_t)(i + 1)};
        expect_reads_as(expected, write_png("turned.png", image).chars, "purpose=predict", expected,
                        NULL);
    }
    picture image = {2, 3, "\x14\x28\x3C\x50\x64\x78", JCS_GRAYSCALE, .orientation = 6};
    expect_pixels(write_jpeg("turned.jpg", image).chars, "height=3, width=2",
                  (uint8_t[]){80, 20, 100, 40, 120, 60}, 6);
}

static void write_dot(const char *name, uint8_t value) {
    write_png(name, (picture){1, 1, &value, GREY});
}

TEST(folders_name_the_classes) {
    const char *const names[] = {
        "set/2/a.PNG",   "set/10/misnamed.jpg", "set/greek/a/no-ending", "set/latin/a/1.png",
        "set/loose.png", "set/2/.hidden.png",   "set/.cache/a.png"};
    for (size_t i = 0; i < COUNT(names); i++) write_dot(names[i], (uint8_t)i);
    temporary_file("set/LICENSE", BYTES("Free to all."));
    temporary_file("set/2/Thumbs.db", BYTES(""));
    EXPECT(symlink("..", temporary_path("set/greek/back").chars) == 0, "cannot link");
    path_text set = temporary_path("set/");
    expect_reads_as("classes", set.chars, "", "x [4, 1, 1, 1] 1 0 2 3; y [4] 1 0 2 3",
                    "no class folder: 1");
    expect_reads_as("predict", set.chars, "purpose=predict", "x [5, 1, 1, 1] 4 1 0 2 3", NULL);
    expect_refused(temporary_path("set/2").chars, "", FERRULE_E_DATA, "one for each class");
    expect_reads_as("on disk", set.chars, "data_megabytes=0",
                    "x [4, 1, 1, 1] 1 0 2 3; y [4] 1 0 2 3", "no class folder: 1");
    expect_refused(set.chars, "target=2", FERRULE_E_OPTION, "a set of images");
    write_dot("set/02/a.png", 0);
    expect_refused(set.chars, "", FERRULE_E_DATA, "name one class");
}

TEST(a_split_folder_has_its_own_test_set) {
    write_dot("split/train/cat/a.png", 1);
    write_dot("split/test/unlabelled.png", 2);
    path_text set = temporary_path("split");
    assert_false(ferrule_data_has_test_set(set.chars));
    write_dot("split/val/cat/a.png", 3);
    assert_true(ferrule_data_has_test_set(set.chars));
    expect_reads_as("train", set.chars, "", "x [1, 1, 1, 1] 1; y [1] 0", "split/train");
    expect_reads_as("test", set.chars, "purpose=test", "x [1, 1, 1, 1] 3; y [1] 0", NULL);
    expect_reads_as("predict", set.chars, "purpose=predict", "x [1, 1, 1, 1] 2", NULL);
}

static frl_text noise_file(bool as_jpeg, bool in_passes) {
    uint8_t rows[24 * 24 * 3];
    for (size_t i = 0; i < sizeof rows; i++) rows[i] = (uint8_t)frl_random_bits(1, i);
    picture image = {24, 24, rows, as_jpeg ? JCS_RGB : COLOR, 8, 6, in_passes};
    return bytes_of((as_jpeg ? write_jpeg : write_png)("noise", image).chars);
}

static ferrule_status open_folder(ferrule_context *context, const void *path) {
    ferrule_data *data = NULL;
    ferrule_status status = ferrule_data_open(&data, context, path, "unreadable=skip");
    ferrule_data_free(data);
    return status;
}

TEST(each_unreadable_image_is_named_and_counted) {
    write_dot("bad/a/0.png", 5);
    write_dot("bad/b/9.png", 6);
    frl_text jpeg = noise_file(true, false), png = noise_file(false, false);
    temporary_file("bad/a/1.jpg", jpeg.chars, (size_t)jpeg.length - 200);
    temporary_file("bad/a/2.png", png.chars, (size_t)png.length - 200);
    temporary_file("bad/b/3.JPG", BYTES("<html>Not found</html>"));
    temporary_file("bad/b/4.png", BYTES(""));
    frl_text_free(&jpeg);
    frl_text_free(&png);
    path_text set = temporary_path("bad");
    expect_refused(set.chars, "", FERRULE_E_FORMAT, "4 of 6 images cannot be read");
    const char *const logs[] = {"1.jpg': this JPEG is cut off", "2.png': this PNG is cut off",
                                "3.JPG': it is neither", "4.png': it is empty", "read: 4 of 6"};
    for (size_t i = 0; i < COUNT(logs); i++)
        expect_reads_as("skip", set.chars, "unreadable=skip, height=1, channels=1",
                        "x [2, 1, 1, 1] 5 6; y [2] 0 1", logs[i]);
    expect_survives_refusals(open_folder, set.chars);
}

TEST(a_huge_declared_size_is_refused) {
    frl_text jpeg = noise_file(true, false);
    char *frame = jpeg.chars;
    while (memcmp(frame, "\xFF\xC0", 2) != 0) frame++;
    for (int i = 0; i < 2; i++) {
        frame[5] = frame[7] = i ? '\x7F' : '\x2A';
        expect_refused(temporary_file("huge", jpeg.chars, (size_t)jpeg.length).chars,
                       "purpose=predict", FERRULE_E_FORMAT,
                       i ? "over the limit" : "so short a file");
    }
    frl_text_free(&jpeg);
}

TEST(damage_gives_an_image_or_a_message) {
    for (uint64_t kind = 0; kind < 4; kind++) {
        frl_text bytes = noise_file(kind & 1, kind & 2);
        for (uint64_t i = 0; i < 150; i++) {
            uint64_t bits = frl_random_bits(kind, i);
            char *at = bytes.chars + 8 + bits % (i % 2 ? 250 : (uint64_t)bytes.length - 8),
                 was = *at;
            *at = (char)(bits >> 32);
            path_text path = temporary_file("damaged", bytes.chars, (size_t)bytes.length);
            *at = was;
            ferrule_data *data = NULL;
            ferrule_status status = ferrule_data_open(&data, NULL, path.chars, "purpose=predict");
            EXPECT(!status ||
                       (status == FERRULE_E_FORMAT && strstr(ferrule_last_error(), path.chars)),
                   "%s", ferrule_last_error());
            ferrule_data_free(data);
        }
        frl_text_free(&bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_png_gives_its_pixels),
        cmocka_unit_test(every_kind_of_jpeg_gives_its_color),
        cmocka_unit_test(images_are_turned_upright),
        cmocka_unit_test(folders_name_the_classes),
        cmocka_unit_test(a_split_folder_has_its_own_test_set),
        cmocka_unit_test(each_unreadable_image_is_named_and_counted),
        cmocka_unit_test(a_huge_declared_size_is_refused),
        cmocka_unit_test(damage_gives_an_image_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
