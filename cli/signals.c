#include "signals.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

static atomic_int noted; // Any thread may take the signal.
static atomic_bool has_broken_pipe;

static void note(int number) {
    noted = number;
}

static void note_broken_pipe(int number) {
    (void)number;
    has_broken_pipe = true;
}

static void set_action(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

void ignore_write_signals(void) {
    set_action(SIGPIPE, note_broken_pipe);
    set_action(SIGXFSZ, SIG_IGN);
}

bool end_if_unread(void) {
    struct pollfd results = {STDOUT_FILENO, POLLOUT};
    if (!has_broken_pipe || poll(&results, 1, 0) != 1 || !(results.revents & (POLLERR | POLLHUP)))
        return false;
    noted = SIGPIPE;
    return true;
}

void defer_stop_requests(bool deferred) {
    void (*handler)(int) = deferred ? note : SIG_DFL;
    set_action(SIGINT, handler);
    set_action(SIGTERM, handler);
    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) // As under nohup.
        set_action(SIGHUP, handler);
}

bool stop_requested(void) {
    return noted != 0;
}

void pass_on_stop_request(void) {
    if (!noted) return;
    set_action(noted, SIG_DFL);
    (void)raise(noted);
}
