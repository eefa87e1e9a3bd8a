// .npy, .npz and IDX files, and folders of them.
#include "io/files.h"

#include <sys/stat.h>
#include <unistd.h>

#define MATRIX "[6, 4] 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23"
#define LABELS "[6] 0 1 2 0 1 2"
#define IMAGES "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02"
#define CLASSES "\0\0\x08\x01\0\0\0\x02"

static path_text new_folder(const char *name) {
    path_text path = temporary_path(name);
    assert_int_equal(mkdir(path.chars, 0777), 0);
    return path;
}

static void copy_sample(const char *sample, const char *name) {
    frl_text bytes = bytes_of(sample_path(sample).chars);
    (strstr(name, ".gz") ? gzipped_file : temporary_file)(name, bytes.chars, (size_t)bytes.length);
    frl_text_free(&bytes);
}

static path_text npy_file(const char *header, const char *values, size_t size_bytes) {
    frl_text file = {0};
    frl_text_format(&file, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    frl_text_append_bytes(&file, values, size_bytes);
    path_text path = temporary_file("made.npy", file.chars, (size_t)file.length);
    frl_text_free(&file);
    return path;
}

TEST(every_type_order_and_version_of_numpy_is_read) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_open(&data, NULL, sample_path("types.npz").chars, NULL));
    assert_int_equal(data->source->array_count, 48);
    for (int64_t i = 0; i < data->source->array_count; i++) {
        const frl_array *array = &data->source->arrays[i];
        char kind = array->name[0];
        assert_string_equal(frl_shape_text(&array->tensor.shape).chars, "[2, 3, 4]");
        assert_int_equal(frl_dtype_is_real(array->tensor.dtype), kind == 'f');
        assert_int_equal(array->tensor.dtype == FERRULE_UINT8, strncmp(array->name, "u1", 2) == 0);
        for (int j = 0; j < 24; j++)
            EXPECT_NEAR(array->name, frl_get(&array->tensor, j),
                        kind == 'f'   ? (j - 12) / 8.0
                        : kind == 'i' ? (j - 12) * 10
                        : kind == 'u' ? j * 11
                                      : j % 3 > 0,
                        0);
    }
    ferrule_data_free(data);
    expect_reads_as("halves", sample_path("halves.npy").chars, "purpose=predict",
                    "x [5] 5.96046e-08 6.10352e-05 65504 -0.0999756 inf", NULL);
    expect_reads_as("Python 2",
                    npy_file("{\"shape\":(2L,),'fortran_order':False,'descr':'<u4'}",
                             BYTES("\xFF\xFF\xFF\xFF\1\0\0\0"))
                        .chars,
                    "purpose=predict", "x [2] 4.29497e+09 1", NULL);
}

TEST(a_lone_array_finds_its_targets) {
    path_text matrix = sample_path("matrix.npy"), options;
    expect_reads_as("last", matrix.chars, NULL,
                    "x [6, 3] 0 1 2 4 5 6 8 9 10 12 13 14 16 17 18 20 21 22; y [6] 3 7 11 15 19 23",
                    "the last of its 4 columns");
    expect_reads_as("second", matrix.chars, "target=2",
                    "x [6, 3] 0 2 3 4 6 7 8 10 11 12 14 15 16 18 19 20 22 23; y [6] 1 5 9 13 17 21",
                    NULL);
    expect_reads_as("predict", matrix.chars, "purpose=predict", "x " MATRIX, NULL);
    copy_sample("labels.npy", "labels.gz");
    frl_format(options.chars, sizeof options.chars, "labels=\"%s\"",
               temporary_path("labels.gz").chars);
    expect_reads_as("labels", matrix.chars, options.chars, "x " MATRIX "; y " LABELS, NULL);
    expect_refused(sample_path("halves.npy").chars, options.chars, FERRULE_E_SHAPE,
                   "it has 6 examples, but 'x' has 5");
    expect_refused(matrix.chars, "target=5", FERRULE_E_DATA, "a number from 1 to 4");
    expect_refused(matrix.chars, "ignore=1", FERRULE_E_OPTION, "'ignore' does not apply");
    expect_refused(sample_path("labels.npy").chars, NULL, FERRULE_E_DATA, "option 'labels'");

    ferrule_data *data = NULL;
    path_text flags = npy_file("{'descr':'>f4','fortran_order':False,'shape':(2,2)}",
                               BYTES("\x40\0\0\0\0\0\0\0\x40\0\0\0\x3F\x80\0\0"));
    EXPECT_OK(ferrule_data_open(&data, NULL, flags.chars, NULL));
    assert_int_equal(frl_data_array(data, "y")->tensor.dtype, FERRULE_INT32);
    ferrule_data_free(data);
}

TEST(an_npz_gives_the_part_that_is_asked_for) {
    static const char test[] = "x [2, 4] 16 17 18 19 20 21 22 23; y [2] 1 2";
    path_text keras = sample_path("keras.npz"), extras = sample_path("extras.npz");
    expect_reads_as("train", keras.chars, NULL,
                    "x [4, 4] 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; y [4] 0 1 2 0", NULL);
    expect_reads_as("test", keras.chars, "purpose=test", test, NULL);
    copy_sample("keras.npz", "keras.gz");
    expect_reads_as("gzipped", temporary_path("keras.gz").chars, "purpose=predict", test, NULL);
    expect_reads_as("extras", extras.chars, "purpose=test", "X " MATRIX "; y " LABELS,
                    "array 'names' is left out");
    assert_true(ferrule_data_has_test_set(keras.chars));
    assert_false(ferrule_data_has_test_set(extras.chars));
    assert_false(ferrule_data_has_test_set(temporary_path("absent").chars));
}

TEST(a_folder_of_npy_files_is_like_an_npz) {
    path_text folder = new_folder("npy");
    expect_refused(folder.chars, NULL, FERRULE_E_FORMAT, "has no IDX or .npy files");
    copy_sample("matrix.npy", "npy/age.NPY");
    copy_sample("labels.npy", "npy/test_score.npy.gz");
    temporary_file("npy/._age.npy", BYTES("Finder"));
    temporary_file("npy/README", BYTES("Hello"));
    expect_reads_as("named", folder.chars, "purpose=test", "age " MATRIX "; test_score " LABELS,
                    NULL);
    assert_false(ferrule_data_has_test_set(folder.chars));
    copy_sample("halves.npy", "npy/weight.npy");
    expect_refused(folder.chars, NULL, FERRULE_E_SHAPE, "'weight': it has 5 examples");

    folder = new_folder("contest");
    copy_sample("matrix.npy", "contest/train_images.npy");
    copy_sample("labels.npy", "contest/train_labels.npy");
    copy_sample("matrix.npy", "contest/test_images.npy");
    expect_reads_as("train", folder.chars, NULL, "images " MATRIX "; labels " LABELS, NULL);
    expect_reads_as("predict", folder.chars, "purpose=predict", "images " MATRIX, NULL);
    assert_false(ferrule_data_has_test_set(folder.chars));
}

TEST(idx_files_are_paired_by_their_names) {
    static const char train[] = "x [2, 1, 2] 1 2 3 255; y [2] 7 8";
    path_text folder = new_folder("idx");
    path_text images = temporary_file("idx/train-images.idx3-ubyte", BYTES(IMAGES "\1\2\3\xFF"));
    gzipped_file("idx/train-images-idx3-ubyte.gz", BYTES(IMAGES "\1\2\3\xFF"));
    temporary_file("idx/train-labels.idx1-ubyte", BYTES(CLASSES "\7\10"));
    temporary_file("idx/train-labels-idx1-ubyte.md5", BYTES("0123"));
    expect_reads_as("alone", images.chars, NULL, train, NULL);
    expect_reads_as("no test", folder.chars, "purpose=test", train, "its training set is used");
    assert_false(ferrule_data_has_test_set(folder.chars));
    gzipped_file("idx/t10k-images-idx3-ubyte.gz", BYTES(IMAGES "\4\5\6\7"));
    gzipped_file("idx/t10k-labels-idx1-ubyte.gz", BYTES("\0\0\x0B\x01\0\0\0\x02\1\0\xFF\xFE"));
    expect_reads_as("train", folder.chars, NULL, train, NULL);
    expect_reads_as("test", folder.chars, "purpose=test", "x [2, 1, 2] 4 5 6 7; y [2] 256 -2",
                    NULL);
    assert_true(ferrule_data_has_test_set(folder.chars));
    temporary_file("idx/emnist-letters-train-labels-idx1-ubyte", BYTES(CLASSES "\1\2"));
    expect_refused(folder.chars, NULL, FERRULE_E_FORMAT, "would both be the array 'y'");
}

// The first labels and the mean pixel are those that Keras's and PyTorch's tutorials show.
TEST(fashion_mnist_is_read) {
    static const char folder[] = "/usr/share/datasets/fashion-mnist";
    if (access(folder, R_OK) != 0) {
        print_message("skipped, because dataset-fashion-mnist is not installed\n");
        skip();
    }
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_open(&data, NULL, folder, NULL));
    const frl_tensor *x = &frl_data_array(data, "x")->tensor;
    assert_string_equal(frl_shape_text(&x->shape).chars, "[60000, 28, 28]");
    assert_memory_equal(frl_data_array(data, "y")->tensor.data, "\11\0\0\3\0\2\7\2\5\5", 10);
    int64_t sum = 0, count = frl_tensor_count(x);
    for (int64_t i = 0; i < count; i++) sum += ((const uint8_t *)x->data)[i];
    EXPECT_NEAR("mean", (double)sum / (double)count / 255, 0.2860, 1e-4);
    ferrule_data_free(data);
    EXPECT_OK(ferrule_data_open(&data, NULL, folder, "purpose=test"));
    assert_int_equal(ferrule_data_count(data), 10000);
    ferrule_data_free(data);
}

TEST(a_bad_array_is_refused_before_memory_is_taken_for_it) {
    static const struct {
        const char *type, *shape;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"<f4", "1000000, 1000", FERRULE_E_FORMAT,
         "needs 4000000000 bytes, but it has 8, so it is cut"},
        {"<f4", "4294967296, 4294967296", FERRULE_E_FORMAT, "too large"},
        {"<f4", "99999999999999999999,", FERRULE_E_FORMAT, "header is cut off or damaged"},
        {"<f4", "-1,", FERRULE_E_FORMAT, "header is cut off or damaged"},
        {"<f4", "1,", FERRULE_E_FORMAT, "holds several arrays"},
        {"<f4", "0, 3", FERRULE_E_DATA, "it is empty"},
        {"<f8", "", FERRULE_E_DATA, "it is one number"},
        {"<f8", "1,1,1,1,1,1,1,1,1", FERRULE_E_DATA, "more than 8 axes"},
        {"<c8", "1,", FERRULE_E_DATA, "type 'c8' is not supported"},
        {"<u8", "1,", FERRULE_E_DATA, "2^63 or more"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char header[120];
        frl_format(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s)}",
                   cases[i].type, cases[i].shape);
        expect_refused(npy_file(header, BYTES("\0\0\0\0\0\0\0\x80")).chars, NULL, cases[i].status,
                       cases[i].says);
    }
    expect_refused(sample_path("objects.npy").chars, NULL, FERRULE_E_DATA,
                   "objects.npy: it holds pickled");
    expect_refused(sample_path("records.npy").chars, NULL, FERRULE_E_DATA, "named fields");
    expect_refused(sample_path("text_labels.npz").chars, NULL, FERRULE_E_DATA,
                   "y.npy: it holds text");
    expect_refused(gzipped_file("huge", BYTES("\0\0\x08\x01\xFF\xFF\xFF\xFF\1")).chars, NULL,
                   FERRULE_E_FORMAT, "needs 4294967295 bytes");
    expect_refused(
        temporary_file("empty.xlsx", BYTES("PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")).chars,
        NULL, FERRULE_E_FORMAT, "save it as CSV");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_order_and_version_of_numpy_is_read),
        cmocka_unit_test(a_lone_array_finds_its_targets),
        cmocka_unit_test(an_npz_gives_the_part_that_is_asked_for),
        cmocka_unit_test(a_folder_of_npy_files_is_like_an_npz),
        cmocka_unit_test(idx_files_are_paired_by_their_names),
        cmocka_unit_test(fashion_mnist_is_read),
        cmocka_unit_test(a_bad_array_is_refused_before_memory_is_taken_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
