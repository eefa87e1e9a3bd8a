#include "base/error.h"

#include "base/number.h"
#include "base/unicode.h"

#include <string.h>

static _Thread_local char last_error[FRL_MESSAGE_SIZE];

const char *ferrule_last_error(void) {
    return last_error;
}

void frl_message_format(char message[FRL_MESSAGE_SIZE], const char *format, va_list arguments) {
    frl_vformat(message, FRL_MESSAGE_SIZE, format, arguments);
    for (char *at = message; *at;) {
        size_t length = frl_utf8_length(at);
        if (length && !frl_utf8_is_control(at)) {
            at += length;
        } else {
            *at++ = '?';
        }
    }
}

void frl_error_set(const char *format, ...) {
    char message[FRL_MESSAGE_SIZE]; // An argument may be the old message.
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

void frl_error_prefix(const char *format, ...) {
    char place[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(place, format, arguments);
    va_end(arguments);
    frl_error_set("%s: %s", place, last_error);
}
