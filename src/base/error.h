// The message behind ferrule_last_error. Name the place, the cause, then the fix.
#ifndef FRL_BASE_ERROR_H
#define FRL_BASE_ERROR_H

#include "base/common.h"

#include <stdarg.h>

#define FRL_MESSAGE_SIZE 1024

// Formats a message in no locale, as valid UTF-8 free of control characters: it may quote a file.
void frl_message_format(char message[FRL_MESSAGE_SIZE], const char *format, va_list arguments);

void frl_error_set(const char *format, ...) FERRULE_FORMAT(1);
void frl_error_prefix(const char *format, ...) FERRULE_FORMAT(1);

// Sets the message and yields `status`. A macro, so that analysers see that the result is not OK.
#define frl_fail(status, ...) (frl_error_set(__VA_ARGS__), (ferrule_status)(status))

// Puts "PLACE: " before the message of a callee that failed, and yields `status`.
#define frl_fail_in(status, ...) (frl_error_prefix(__VA_ARGS__), (ferrule_status)(status))

// The failure of a public function that was given a NULL which it cannot take.
#define frl_fail_null() frl_fail(FERRULE_E_USAGE, "%s: a required argument is NULL", __func__)

#endif
