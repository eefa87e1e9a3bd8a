// A data set's inspection, for people.
#ifndef CLI_INSPECTION_H
#define CLI_INSPECTION_H

#include "command.h"

void print_inspection(const json_t *inspection);

// The short form, for a table: a note, and warnings of doubtful columns.
exit_status note_inspection(const ferrule_data *data);

#endif
