#include "flags.h"
#include "help.h"
#include "message.h"
#include "plain.h"
#include "ranks.h"
#include "signals.h"
#include "suggest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static exit_status find_command(invocation *call, const char *name) {
    suggestion best = {.given = name};
    for (const command *const *each = commands; *each; each++) {
        if (strcmp((*each)->name, name) == 0) call->command = *each;
        suggestion_offer(&best, (*each)->name);
    }
    if (call->command) return SUCCESS;
    if (name[0] == '-')
        return fail(WRONG_CALL, "a command must come before %s; see 'ferrule --help'", name);
    return best.nearest
               ? fail(WRONG_CALL, "unknown command '%s'; did you mean '%s'?", name, best.nearest)
               : fail(WRONG_CALL, "unknown command '%s'; see 'ferrule --help'", name);
}

static exit_status run_command(invocation *call, char **arguments) {
    exit_status status = start_context(call, arguments);
    if (status) return status;
    ferrule_context_set_log(call->context, print_log, NULL);
    status = conclude_ranks(call, call->command->run(call));
    if (!is_first_rank() || (status && rank_count() > 1)) return status;
    if (call->results && given(call, "json")) {
        print_json(call->results);
    } else if (call->results) {
        call->command->print(call);
    }
    return status;
}

static exit_status dispatch(invocation *call, char **all_arguments) {
    char *const *arguments = all_arguments + (*all_arguments != NULL);
    const char *first = arguments[0];
    if (!first) {
        print_overview(stderr);
        return WRONG_CALL;
    }
    if (strcmp(first, "--version") == 0) {
        printf("ferrule %s\n", ferrule_version());
        return SUCCESS;
    }
    bool helps = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (helps && !arguments[1]) {
        print_overview(stdout);
        return SUCCESS;
    }
    exit_status status = find_command(call, helps ? arguments[1] : first);
    if (!status && !helps) status = parse_arguments(call, arguments + 1);
    if (status) return status;
    if (!helps && !given(call, "help")) return run_command(call, all_arguments);
    print_help(call->command);
    return SUCCESS;
}

static void invocation_free(invocation *call) {
    json_decref(call->results);
    ferrule_model_free(call->model);
    ferrule_data_free(call->data);
    ferrule_context_free(call->context);
    for (int to = 0; to < DESTINATIONS; to++) {
        json_decref(call->given[to]);
        free(call->options[to]);
    }
}

// A closed standard stream would give its number to the next file opened, and messages would land
// in that file. Its stand-in still refuses writes.
static void occupy_standard_streams(void) {
    int descriptor = 0;
    while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDONLY);
    if (descriptor >= 0) close(descriptor);
}

static exit_status flush_results(void) {
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout)) return SUCCESS;
    if (end_if_unread()) return FAILURE;
    return fail(FAILURE, "cannot write to standard output%s%s", errno ? ": " : "",
                errno ? strerror(errno) : "");
}

int main(int count, char **arguments) {
    (void)count;
    occupy_standard_streams();
    ignore_write_signals();
    invocation call = {0};
    exit_status status = dispatch(&call, arguments);
    if (!status) status = flush_results();
    invocation_free(&call);
    leave_ranks();
    pass_on_stop_request();
    return (int)status;
}
