#include "io/keras/keras.h"

#include "base/number.h"

static ferrule_status translate(frl_keras *keras) {
    keras->layer_count = keras->calls = 0;
    ferrule_status status = frl_keras_list_layers(keras);
    if (status) return status;
    frl_keras_translate(keras);
    return keras->to.status ? keras->to.status : frl_import_check(keras->to.import);
}

// Keras 2 saves a model whose input is too small for its layers. Larger ones would do.
static ferrule_status translate_for_any_size(frl_keras *keras) {
    char misfit[FRL_MESSAGE_SIZE];
    frl_format(misfit, sizeof misfit, "%s", ferrule_last_error());
    frl_import *import = keras->to.import;
    frl_translation_free(&keras->to);
    keras->to = frl_translation_start(import);
    keras->to.frees_positions = true;
    ferrule_status status = translate(keras);
    if (status) return status == FERRULE_E_MEMORY ? status : frl_fail(status, "%s", misfit);
    frl_log(import->context, FERRULE_LOG_WARNING,
            "the model cannot run on inputs of the size that it states, so that is left free: %s",
            misfit);
    return FERRULE_OK;
}

ferrule_status frl_keras_read_model(frl_import *import) {
    frl_keras keras = {.to = frl_translation_start(import), .paths.text.context = import->context};
    ferrule_status status = frl_keras_source_open(&keras.source, import);
    if (!status) status = translate(&keras);
    if (keras.to.has_misfit && keras.source.major == 2 && !*import->options.input_shapes)
        status = translate_for_any_size(&keras);
    if (!status) status = frl_keras_find_weights(&keras);
    if (!status) status = frl_keras_create(&keras);
    frl_names_free(&keras.paths);
    frl_release(import->context, keras.variables);
    frl_release(import->context, keras.layers);
    frl_translation_free(&keras.to);
    frl_keras_source_close(&keras.source);
    return status;
}
