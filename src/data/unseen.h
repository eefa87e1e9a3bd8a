// Cells of a table that are not among their column's categories, as the model knows them.
#ifndef FRL_DATA_UNSEEN_H
#define FRL_DATA_UNSEEN_H

#include "data/feed.h"

// How many there were of one kind, and the first.
typedef struct {
    int64_t count, line;
    char text[64];
} frl_sightings;

// There is one for each column of each port, in order.
typedef struct frl_unseen {
    frl_sightings unknown;
    frl_sightings respelt; // Taken for a category that they loosely equal.
} frl_unseen;

// NULL if memory runs out. Release it afterwards.
frl_unseen *frl_unseen_new(const ferrule_context *context, const frl_ports *ports);

// That of the first column of a port.
frl_unseen *frl_unseen_of(frl_unseen *all, const frl_ports *ports, int64_t port);

void frl_unseen_note(frl_unseen *unseen, const frl_column *column, const frl_cell *cell,
                     int64_t line);

void frl_unseen_log(const frl_unseen *unseen, const frl_port *port, const ferrule_context *context);

#endif
