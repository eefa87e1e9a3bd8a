#include "message.h"

#include "plain.h"
#include "signals.h"

#include <stdlib.h>

static struct {
    bool holds_errors, is_silent;
    plain_text error;
} held;

void hold_messages(bool is_silent) {
    held.holds_errors = true;
    held.is_silent = is_silent;
}

const char *release_error(void) {
    held.holds_errors = false;
    return held.error.chars;
}

exit_status fail(exit_status status, const char *format, ...) {
    plain_text message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.chars, sizeof message.chars, format, arguments);
    va_end(arguments);
    if (!held.holds_errors) fprintf(stderr, "ferrule: %s\n", plain(message.chars).chars);
    if (!*held.error.chars) held.error = message;
    return status;
}

exit_status check(ferrule_status status) {
    if (status == FERRULE_E_SYSTEM && end_if_unread()) return FAILURE;
    return status ? fail(FAILURE, "%s", ferrule_last_error()) : SUCCESS;
}

exit_status check_flags(ferrule_status status) {
    return status == FERRULE_E_OPTION ? fail(WRONG_CALL, "%s", ferrule_last_error())
                                      : check(status);
}

void print_log(void *user, ferrule_log_level level, const char *message) {
    (void)user;
    if (held.is_silent) return;
    fprintf(stderr, "%s: %s\n", level == FERRULE_LOG_NOTE ? "note" : "warning",
            plain(message).chars);
}

void *allocated(void *block) {
    if (block) return block;
    release_error();
    exit((int)fail(FAILURE, "out of memory"));
}
