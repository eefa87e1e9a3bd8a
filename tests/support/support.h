// What every test includes: cmocka, the public API, and checks whose failures name their case.
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include <ferrule/ferrule.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// A cmocka test that keeps no state.
#define TEST(name) static void name(void **state __attribute__((unused)))

#define EXPECT(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT_OK(call) EXPECT((call) == FERRULE_OK, "%s: %s", #call, ferrule_last_error())

// The call must fail with `status`, and a message that contains `says`.
#define EXPECT_ERROR(label, call, status, says)                                                    \
    expect_error_at(__FILE__, __LINE__, label, call, status, says)

// Passes if |actual - expected| <= tolerance * max(1, |expected|).
#define EXPECT_NEAR(label, actual, expected, tolerance)                                            \
    expect_near_at(__FILE__, __LINE__, label, actual, expected, tolerance)

_Noreturn void fail_at(const char *file, int line, const char *format, ...) FERRULE_FORMAT(3);
void expect_error_at(const char *file, int line, const char *label, ferrule_status actual,
                     ferrule_status expected, const char *says);
void expect_near_at(const char *file, int line, const char *label, double actual, double expected,
                    double tolerance);

// Runs `test` once for each row of a table, which it gets as its state. A row starts with its name.
int run_rows(CMUnitTestFunction test, const void *rows, size_t count, size_t row_size);

// Whether FERRULE_LONG_TESTS is set, as by `make test-faults`. Otherwise a long test takes a
// sample.
bool is_long_form(void);

// The value for a context's option `device`: the test device, or what FERRULE_TEST_DEVICE names.
const char *device_under_test(void);
bool is_real_device(void);

// Whether a message says that this build was made without the part that a case needs.
bool is_left_out(const char *message);

typedef struct {
    char chars[4096];
} path_text;

// A path in a folder of this process's own, which is removed when the process exits.
path_text temporary_path(const char *name);

// Writes a file in that folder.
path_text temporary_file(const char *name, const void *bytes, size_t size_bytes);

// A file of the data sets kept in ../shared, beside the checkout. Skips the test if it is absent.
path_text shared_path(const char *name);

#endif
