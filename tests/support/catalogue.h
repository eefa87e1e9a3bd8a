// A row for every layer type and option, which tests/layer/test_contract.c takes through all that
// must hold for any layer.
#ifndef TESTS_SUPPORT_CATALOGUE_H
#define TESTS_SUPPORT_CATALOGUE_H

#include "support/support.h"

enum { MOST_LAYER_INPUTS = 3 };

typedef struct {
    const char *type, *options;
    ferrule_shape inputs[MOST_LAYER_INPUTS]; // They end at the first with no axes.
    const char *shape;
    int64_t parameters;
} layer_case;

extern const layer_case layer_cases[];
extern const size_t layer_case_count;
extern const char *const layer_input_names[MOST_LAYER_INPUTS];

// clang-format off
#define ANY FERRULE_FREE
#define VECTOR {{1, {5}}}
#define SEQUENCE {{2, {ANY, 3}}}
#define IMAGE {{3, {7, 6, 4}}}
#define VOLUME {{4, {3, 4, 5, 2}}}
#define PADDING(text) "filters=2, kernel=3, padding=" text
// clang-format on

// A model of the one layer, after whatever it needs before it.
ferrule_status build_layer(ferrule_model **out, ferrule_context *context, const char *type,
                           const char *options, const ferrule_shape inputs[MOST_LAYER_INPUTS],
                           const char *model_options);

#endif
