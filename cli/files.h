// The files that a command names: opening its inputs, and keeping its output off them.
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "command.h"

// Loads `call->model`.
exit_status open_model(invocation *call, const char *path);

// Loads MODEL for its answers, with a warning if it can have learnt nothing.
exit_status open_trained_model(invocation *call);

// Loads MODEL and, if there is --data, settles by it what a description left open.
exit_status open_adapted_model(invocation *call);

// Reads --data into `call->data`. `purpose` is that of ferrule_data_open.
exit_status open_data(invocation *call, const char *purpose);

// As check_flags, for a call that also reads the "train" section of the model.
exit_status check_training(const invocation *call, ferrule_status status);

// The model's description, with its seed and training options.
exit_status describe_model(json_t **out, const invocation *call);

// Whether the file starts as a saved model does.
bool is_saved_model(const char *path);
bool is_description(const char *path);

bool is_same_file(const char *a, const char *b);

// Refuses an output that would replace the data or, unless `may_replace_model`, MODEL.
exit_status protect_inputs(const invocation *call, const char *out, bool may_replace_model);

// The same for the file that another flag names, if it was given.
exit_status protect_inputs_from(const invocation *call, const char *name);

#endif
