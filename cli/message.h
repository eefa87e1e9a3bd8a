// Errors, warnings and notes, all of which go to standard error.
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include "command.h"

// Prints an error and returns `status`.
exit_status fail(exit_status status, const char *format, ...) FERRULE_FORMAT(2);

// Prints the library's error, if `status` is one.
exit_status check(ferrule_status status);

// The same for a call whose options all came from flags, so that a bad one is a wrong call.
exit_status check_flags(ferrule_status status);

void print_log(void *user, ferrule_log_level level, const char *message);

// Ranks agree on one error to print, so until it is released, `fail` only keeps the first. A rank
// that `is_silent` prints no notes or warnings either.
void hold_messages(bool is_silent);
const char *release_error(void);

// Returns `block`, or ends the process if it is NULL.
void *allocated(void *block);

#endif
