// Training's progress, on standard error: a line for each epoch and, on a terminal, a bar below.
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "command.h"

typedef struct {
    double time, examples;
} milestone;

typedef struct {
    const ferrule_trainer *trainer;
    bool on_terminal, may_stop_early;
    milestone start, epoch_start;
    double next_time; // When to show an unfinished epoch again.
} progress;

progress progress_start(const ferrule_trainer *trainer, bool may_stop_early);

// Call it after each step.
void progress_update(progress *shown);

// Takes the bar off the terminal.
void progress_clear(const progress *shown);

#endif
