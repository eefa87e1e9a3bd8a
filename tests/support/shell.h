// Runs shell commands as a user would: in the temporary folder, with the built tool on the PATH.
#ifndef TESTS_SUPPORT_SHELL_H
#define TESTS_SUPPORT_SHELL_H

#include "support/support.h"

#include <jansson.h>
#include <sys/types.h>

// Its members last until the next command.
typedef struct {
    int status; // As a shell gives it: 128 more than the number of a signal that ended it.
    const char *out, *err;
    json_t *results; // The last line of `out`, if that is JSON.
} outcome;

outcome shell(const char *format, ...) FERRULE_FORMAT(1);

// The same, for a command that must succeed.
outcome shell_ok(const char *format, ...) FERRULE_FORMAT(1);

// The two halves of `shell`. A descriptor of -1 captures that stream.
pid_t shell_start(const char *command, int out_descriptor, int err_descriptor);
outcome shell_finish(pid_t process);

// A number in the results, by a path such as "test.accuracy". Fails the test if there is none.
double result_number(outcome done, const char *path);

// The whole of a file, which the caller frees.
char *read_text(const char *path);

#define EXPECT_CONTAINS(text, part) EXPECT(strstr(text, part), "wanted \"%s\" in:\n%s", part, text)

#endif
