// Messages wait here until the call that logged them has returned. Python then gives each as a
// warning at the user's own line, and can turn one into an exception.
#include "glue.h"

#include <stdlib.h>
#include <string.h>

typedef struct message {
    struct message *next;
    ferrule_log_level level;
    char text[];
} message;

static _Thread_local message *oldest, *newest, *taken;

static void enqueue(void *user, ferrule_log_level level, const char *text) {
    (void)user;
    size_t size_bytes = strlen(text) + 1;
    message *added = malloc(sizeof *added + size_bytes);
    if (!added) return;
    *added = (message){.level = level};
    memcpy(added->text, text, size_bytes);
    *(oldest ? &newest->next : &oldest) = added;
    newest = added;
}

void ferrule_python_queue_log(ferrule_context *context) {
    ferrule_context_set_log(context, enqueue, NULL);
}

const char *ferrule_python_take_message(ferrule_log_level *level) {
    free(taken);
    taken = oldest;
    if (!taken) return NULL;
    oldest = taken->next;
    *level = taken->level;
    return taken->text;
}
