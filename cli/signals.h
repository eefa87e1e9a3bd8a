// The tool's signal handling. The library has none.
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <stdbool.h>

// Makes a closed pipe or a limit on file size an error of the write that meets it.
void ignore_write_signals(void);

// Whether a write has failed because nobody reads the results any more, as after `| head`. That is
// no error to tell of: the process will end by SIGPIPE, as other tools do.
bool end_if_unread(void);

// While `deferred`, Ctrl-C, SIGTERM and a hang-up are only noted.
void defer_stop_requests(bool deferred);

bool stop_requested(void);

// Ends the process by the signal noted, if any, so that a calling shell stops its script too.
void pass_on_stop_request(void);

#endif
