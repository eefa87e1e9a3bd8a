// The flags with which `train` records a run.
#ifndef CLI_RECORDING_H
#define CLI_RECORDING_H

#include "command.h"

extern const flag recording_flags[];

// Refuses paths that are those of the run's inputs.
exit_status check_recording(const invocation *call);

// Does nothing unless one of the flags was given. `test` may be NULL.
exit_status start_recording(const invocation *call, ferrule_trainer *trainer,
                            const ferrule_data *test);

#endif
