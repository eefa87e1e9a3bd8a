// A model is a zip archive of configuration.json, a flat array of parameters, and perhaps the
// updater's state and a normalizer. The configuration may also come alone.
#include "io/dl4j/dl4j.h"

#include "io/array/layout.h"
#include "io/translate/packed.h"

static bool recognize(const frl_input *input) {
    const frl_text *bytes = &input->bytes;
    if (frl_archive_recognize(input))
        return frl_holds(bytes, 0, 64, "configuration.json") ||
               frl_holds(bytes, bytes->length - FRL_HEAD_SIZE, bytes->length, "configuration.json");
    return frl_holds(bytes, 0, 8, "{") && frl_holds(bytes, 0, FRL_HEAD_SIZE, "\"backpropType\"");
}

// An empty one is left with no data.
static ferrule_status read_flat(frl_tensor *out, const frl_packed *packed, const char *name) {
    frl_text bytes = {.context = packed->names.text.context};
    ferrule_status status = frl_packed_read(&bytes, packed, name);
    if (!status && bytes.length) {
        status = frl_nd4j_read(out, &(frl_java_stream){&bytes});
        if (status) frl_error_prefix("%s", name);
    }
    frl_text_free(&bytes);
    return status;
}

static ferrule_status unpack(frl_dl4j *network, frl_text *normalizer) {
    const frl_import *import = network->to.import;
    frl_packed packed;
    frl_text config = {.context = import->context};
    ferrule_status status = frl_packed_open(&packed, import);
    if (!status) status = frl_packed_read(&config, &packed, "configuration.json");
    if (!status) {
        status = frl_config_parse(&network->config, &config);
        if (status) frl_error_prefix("configuration.json");
    }
    network->parameters.shape = FERRULE_SHAPE(0); // So that a lack of them counts.
    if (!status && !import->options.weights[0])
        status = read_flat(&network->parameters, &packed, "coefficients.bin");
    if (!status && frl_packed_has(&packed, "updaterState.bin"))
        status = read_flat(&network->state, &packed, "updaterState.bin");
    if (!status && frl_packed_has(&packed, "updater.bin"))
        frl_log(import->context, FERRULE_LOG_NOTE,
                "its updater is a Java object, so training would start with fresh state");
    if (!status && frl_packed_has(&packed, "normalizer.bin"))
        status = frl_packed_read(normalizer, &packed, "normalizer.bin");
    if (!status && frl_packed_has(&packed, "preprocessor.bin"))
        frl_log(import->context, FERRULE_LOG_WARNING,
                "its preprocessor.bin is a Java object, and is not applied; prepare the data so");
    frl_text_free(&config);
    frl_packed_close(&packed);
    return status;
}

static ferrule_status read_files(frl_dl4j *network, frl_text *normalizer) {
    const frl_import *import = network->to.import;
    ferrule_status status = frl_archive_recognize(import->input)
                                ? unpack(network, normalizer)
                                : frl_config_parse(&network->config, &import->input->bytes);
    if (!status && import->options.weights[0]) {
        frl_array weights = {0};
        status = frl_array_read_file(&weights, import->context, import->options.weights, INT64_MAX);
        network->parameters = weights.tensor;
    }
    if (status || !network->parameters.data) return status;
    network->to.description.options.stored_dtype = network->parameters.dtype;
    if (frl_dtype_is_real(network->parameters.dtype)) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT, "its parameters are not floating-point numbers");
}

static ferrule_status read_model(frl_import *import) {
    const ferrule_context *context = import->context;
    frl_dl4j network = {frl_translation_start(import), .update.context = context};
    frl_text normalizer = {.context = context};
    ferrule_status status = read_files(&network, &normalizer);
    if (!status) status = frl_dl4j_read_normalizer(&network, &normalizer);
    if (!status) status = frl_dl4j_list_vertices(&network);
    if (!status) {
        frl_dl4j_add_inputs(&network);
        frl_dl4j_translate(&network);
        status = network.to.status ? network.to.status : frl_import_check(import);
    }
    if (!status) status = frl_dl4j_check_length(&network);
    if (!status) status = frl_translation_create(&network.to);
    if (!status) status = frl_dl4j_bind(&network);
    if (!status) status = frl_dl4j_resume(&network);
    if (!status) status = frl_dl4j_read_normalizer(&network, &normalizer);
    frl_text_free(&normalizer);
    frl_text_free(&network.update);
    frl_release(context, network.pieces);
    frl_release(context, network.outputs);
    frl_release(context, network.edges);
    frl_release(context, network.vertices);
    frl_release(context, network.state.data);
    frl_release(context, network.parameters.data);
    json_decref(network.config);
    frl_translation_free(&network.to);
    return status;
}

const frl_model_format frl_format_dl4j = {"a Deeplearning4j model", recognize, read_model, true};
