// The parts are a description, then option text for loading it and for training it. In place of the
// description there may be a layer's type, with that layer's option text as a fourth part.
#include "fuzz/harness.h"

static ferrule_model *build(const fuzz_input *input) {
    ferrule_model *model = NULL;
    ferrule_builder *builder = ferrule_builder_new(input->context);
    const char *type = frl_text_string(&input->parts[0]);
    ferrule_shape shape = strstr(type, "2d") ? FERRULE_SHAPE(7, 6, 4) : FERRULE_SHAPE(4, 6);
    ferrule_layer(builder, type, ferrule_input(builder, "x", shape), "%s",
                  frl_text_string(&input->parts[3]));
    (void)ferrule_model_build(&model, builder, "%s", options_in(input, 1));
    ferrule_builder_free(builder);
    return model;
}

bool fuzz_description(const fuzz_input *input) {
    ferrule_model *model = NULL;
    if (input->count > 3) {
        model = build(input);
    } else {
        (void)ferrule_model_load_memory(&model, input->context, frl_text_string(&input->parts[0]),
                                        (size_t)input->parts[0].length, "%s", options_in(input, 1));
    }
    return use_model(input, model, options_in(input, 2));
}
