// The three forms of a Keras model: an HDF5 file, a .keras archive, and JSON.
#include "io/archive.h"
#include "io/keras/keras.h"

static bool recognize(const frl_input *input) {
    const frl_text *bytes = &input->bytes;
    if (frl_archive_recognize(input))
        return frl_holds(bytes, 0, 64, "metadata.json") ||
               frl_holds(bytes, bytes->length - FRL_HEAD_SIZE, bytes->length, "config.json");
    return frl_hdf5_recognize(bytes) ||
           (frl_holds(bytes, 0, 8, "{") && frl_holds(bytes, 0, FRL_HEAD_SIZE, "\"class_name\":"));
}

#ifndef FRL_WITH_KERAS
ferrule_status frl_keras_read_model(frl_import *import) {
    (void)import;
    return frl_fail(FERRULE_E_FORMAT,
                    "this build reads no Keras model; build it with -DFERRULE_KERAS=ON");
}
#endif

const frl_model_format frl_format_keras = {"a Keras model", recognize, frl_keras_read_model, true};
