// Which of a table's columns go to which of a model's inputs.
#ifndef FRL_DATA_ROUTE_H
#define FRL_DATA_ROUTE_H

#include "data/data.h"

typedef struct {
    const char *input;
    bool takes_identifiers;
    int64_t *columns, count; // There must be room for all of the table's.
} frl_route;

// Fills in the columns of each route. An input takes those that the option `route` gives it. Else,
// unless it is the only one and takes values, it takes that of its name. One may take all the rest.
ferrule_status frl_routes_find(frl_route *routes, int64_t count, const ferrule_data *data);

#endif
