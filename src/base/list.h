// The option type for a list of numbers.
#ifndef FRL_BASE_LIST_H
#define FRL_BASE_LIST_H

#include "base/fields.h"

// The member for a list of up to `capacity` numbers. Left open, it has none.
#define FRL_LIST_OF(capacity)                                                                      \
    struct {                                                                                       \
        int64_t count;                                                                             \
        double values[capacity];                                                                   \
    }

// A lone number is a list of one, and lists within a list are read as one.
extern const frl_field_type frl_type_integers, frl_type_reals;

// clang-format off
#define FRL_INTEGERS(from, to) {.type = &frl_type_integers, .lowest = (from), .highest = (to)}
#define FRL_REALS(from, to) {.type = &frl_type_reals, .lowest = (from), .highest = (to)}
// clang-format on

#endif
