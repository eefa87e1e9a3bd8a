// The options of training that are about classes: their weights, and label smoothing.
#ifndef FRL_TRAIN_BALANCE_H
#define FRL_TRAIN_BALANCE_H

#include "train/program.h"

// Settles which outputs have class weights, and gives those with `balance_classes` room for theirs.
ferrule_status frl_balances_allocate(frl_program *program);
void frl_balances_free(frl_program *program);

// Refuses such an option if no output of the built network has heeded it.
ferrule_status frl_class_options_check(const frl_program *program);

// Counts the classes of some of a feed's rows. Each then weighs in inverse proportion to its count,
// and the mean weight of an example is 1.
ferrule_status frl_balances_find(const frl_program *program, const frl_feed *feed,
                                 const frl_rows *rows);

#endif
