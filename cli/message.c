#include "message.h"

#include <stdlib.h>

exit_status fail(exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("ferrule: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

exit_status check(ferrule_status status) {
    return status ? fail(FAILURE, "%s", ferrule_last_error()) : SUCCESS;
}

exit_status check_flags(ferrule_status status) {
    return status == FERRULE_E_OPTION ? fail(WRONG_CALL, "%s", ferrule_last_error())
                                      : check(status);
}

void print_log(void *user, ferrule_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "%s: %s\n", level == FERRULE_LOG_NOTE ? "note" : "warning", message);
}

void *allocated(void *block) {
    if (!block) exit((int)fail(FAILURE, "out of memory"));
    return block;
}
