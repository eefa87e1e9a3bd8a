// The solvers: each step chooses a direction for the flat vector of all that learns, and searches
// along it. Every point of a step is tried on the same rows, with the same random draws.
#ifndef FRL_TRAIN_SOLVER_H
#define FRL_TRAIN_SOLVER_H

#include "train/trainer.h"

typedef struct frl_solver frl_solver;

// Asks for what the settings' solver, if there is one, remembers of a tensor.
ferrule_status frl_solver_want_slots(frl_slots *slots, const ferrule_model *model,
                                     const frl_train_settings *settings, int64_t tensor);

// What a solver for the program would take besides its slots, or 0 if it has none.
int64_t frl_solver_bytes(const frl_program *program);

// For the trainer's program. Free the solver even if this fails.
ferrule_status frl_solver_new(frl_solver **out, const ferrule_trainer *trainer,
                              const frl_feed *feed);
void frl_solver_free(frl_solver *solver, const ferrule_context *context);

// As frl_pass_rows, at the point where a step starts.
ferrule_status frl_solver_begin(bool *counted, frl_loss_sum *sum, frl_solver *solver,
                                ferrule_trainer *trainer, const frl_feed *feed, const int64_t *rows,
                                int64_t count);

// The rest of that step. If it fails, the weights are as they were.
ferrule_status frl_solver_search(frl_solver *solver, ferrule_trainer *trainer);

#endif
