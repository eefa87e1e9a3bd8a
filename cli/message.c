#include "message.h"

#include "plain.h"
#include "signals.h"

#include <stdlib.h>

exit_status fail(exit_status status, const char *format, ...) {
    plain_text message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.chars, sizeof message.chars, format, arguments);
    va_end(arguments);
    fprintf(stderr, "ferrule: %s\n", plain(message.chars).chars);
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
    fprintf(stderr, "%s: %s\n", level == FERRULE_LOG_NOTE ? "note" : "warning",
            plain(message).chars);
}

void *allocated(void *block) {
    if (!block) exit((int)fail(FAILURE, "out of memory"));
    return block;
}
