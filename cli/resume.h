// Finding the checkpoint that --resume goes on from.
#ifndef CLI_RESUME_H
#define CLI_RESUME_H

#include "command.h"

// Loads `call->model` from `path`, or leaves it NULL if nothing has been saved there yet. The
// checkpoint must be of the network that MODEL describes, if there is a MODEL.
exit_status open_checkpoint(invocation *call, const char *path);

#endif
