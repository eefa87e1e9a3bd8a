#include "../message.h"
#include "../transport.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

// The one beside this program is of the same release.
exit_status transport_start(placement *out, char **arguments) {
    static const char suffix[] = "-mpi";
    char path[PATH_MAX + sizeof suffix] = "ferrule";
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    memcpy(path + (length > 0 ? (size_t)length : strlen(path)), suffix, sizeof suffix);
    (void)out;
    execvp(path, arguments);
    return fail(FAILURE,
                "this is one of several ranks, but '%s' cannot be run: %s; build Ferrule where MPI "
                "is installed, or add --alone to let each process work by itself",
                path, strerror(errno));
}

exit_status transport_join(ferrule_context *context, double timeout_seconds) {
    (void)context, (void)timeout_seconds;
    return SUCCESS;
}

void transport_end(exit_status status) {
    (void)status;
}
