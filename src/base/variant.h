// The option type for a choice that has options of its own: `step`, or `step[every=10,
// factor=0.5]`. Its member is a struct that starts with an enum, which gets the choice's place in
// the list.
#ifndef FRL_BASE_VARIANT_H
#define FRL_BASE_VARIANT_H

#include "base/fields.h"

typedef struct {
    const char *name;
    const frl_field *fields; // Of the same struct; NULL for none. Other members are zero.
} frl_variant;

// The list ends with {0}. A choice named FRL_AUTO is open only to fields that default to it.
struct frl_variants {
    const char *noun; // Completes "'name' must be ...".
    const frl_variant *list;
};

extern const frl_field_type frl_type_variant;

// clang-format off
#define FRL_VARIANT(set) {.type = &frl_type_variant, .variants = &(set)}
// clang-format on

#endif
