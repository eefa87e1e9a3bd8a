// Printing a report of ferrule_model_evaluate.
#ifndef CLI_EVALUATION_H
#define CLI_EVALUATION_H

#include "command.h"

// The loss, and the accuracy or error, of each output.
void print_evaluation(const char *label, const json_t *evaluation);

// The tables that follow. Unless `lists_all`, long ones are left out or cut short.
void print_evaluation_tables(const json_t *evaluation, bool lists_all);

#endif
