// The library is linked whole into this module, for binding.py to load.
#include "support/catalogue.h"

// The model of a row of the catalogue. Returns its type and options, or NULL past the last.
FERRULE_API const layer_case *catalogue_model(ferrule_model **out, size_t row, const char *options);

const layer_case *catalogue_model(ferrule_model **out, size_t row, const char *options) {
    if (row >= layer_case_count) return NULL;
    const layer_case *found = &layer_cases[row];
    build_layer(out, NULL, found->type, found->options, found->inputs, options);
    return found;
}
