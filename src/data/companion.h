// Arrays that say which values of another are real: NAME_mask, NAME_lengths and NAME_starts.
#ifndef FRL_DATA_COMPANION_H
#define FRL_DATA_COMPANION_H

#include "data/feed.h"

// Where the suffix of such a name starts, underscore and all; or NULL. A bare "lengths" is all
// suffix.
const char *frl_companion_suffix(const char *name);

// The companion of `array`, which feeds the port of this name, or NULL. `role` is "mask",
// "lengths" or "weight".
const frl_array *frl_companion_find(const ferrule_data *data, const frl_array *array,
                                    const char *port, bool is_input, const char *role);

// Refuses a companion that belongs to nothing: to pass over it would train on padding.
ferrule_status frl_companions_check(const frl_feed *feed);

#endif
