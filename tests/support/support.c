#include "support/support.h"

#include "base/number.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort(); // Not reached: cmocka jumps out of the test.
}

void expect_error_at(const char *file, int line, const char *label, ferrule_status actual,
                     ferrule_status expected, const char *says) {
    if (actual != expected || !strstr(ferrule_last_error(), says))
        fail_at(file, line, "%s: wanted status %d saying \"%s\", but got %d saying \"%s\"", label,
                (int)expected, says, (int)actual, actual ? ferrule_last_error() : "");
}

void expect_near_at(const char *file, int line, const char *label, double actual, double expected,
                    double tolerance) {
    if (!(fabs(actual - expected) <= tolerance * fmax(1, fabs(expected))))
        fail_at(file, line, "%s: wanted %.12g within %g, but got %.12g", label, expected, tolerance,
                actual);
}

int run_rows(CMUnitTestFunction test, const void *rows, size_t count, size_t row_size) {
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    EXPECT(tests, "out of memory");
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){*(const char **)row, test, .initial_state = row};
    }
    int failures = _cmocka_run_group_tests("rows", tests, count, NULL, NULL);
    free(tests);
    return failures;
}

bool is_real_device(void) {
    return getenv("FERRULE_TEST_DEVICE") != NULL;
}

const char *device_under_test(void) {
    return is_real_device() ? getenv("FERRULE_TEST_DEVICE")
                            : BUILD_FOLDER "/tests/device/test_device.so";
}

bool is_long_form(void) {
    return getenv("FERRULE_LONG_TESTS") != NULL;
}

bool is_left_out(const char *message) {
#ifdef HAS_EVERY_PART
    (void)message;
    return false;
#else
    return strstr(message, "build it with -DFERRULE_") != NULL;
#endif
}

static path_text folder;

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder.chars, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

path_text temporary_path(const char *name) {
    if (!folder.chars[0]) {
        const char *parent = getenv("TMPDIR");
        frl_format(folder.chars, sizeof folder.chars, "%s/ferrule-test-XXXXXX",
                   parent ? parent : "/tmp");
        EXPECT(mkdtemp(folder.chars) && atexit(remove_folder) == 0, "cannot make %s", folder.chars);
    }
    path_text path;
    frl_format(path.chars, sizeof path.chars, "%s/%s", folder.chars, name);
    return path;
}

path_text temporary_file(const char *name, const void *bytes, size_t size_bytes) {
    path_text path = temporary_path(name);
    FILE *file = fopen(path.chars, "wb");
    EXPECT(file && fwrite(bytes, 1, size_bytes, file) == size_bytes && fclose(file) == 0,
           "cannot write %s", path.chars);
    return path;
}

path_text shared_path(const char *name) {
    path_text path;
    frl_format(path.chars, sizeof path.chars, "%s/../shared/%s", SOURCE_FOLDER, name);
    if (access(path.chars, R_OK) != 0) {
        print_message("skipped, because ../shared/%s is absent\n", name);
        skip();
    }
    return path;
}
