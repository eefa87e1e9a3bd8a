// Opens a model's files, and finds which Keras wrote them.
#include "io/keras/keras.h"

#include "base/number.h"
#include "io/translate/packed.h"

#include <stdlib.h>

// What an object stands for, if it only wraps a tuple, an array or a reference to a layer's output.
static json_t *unwrapped(json_t *value) {
    const char *kind = frl_text_of(frl_member(value, "class_name"));
    json_t *config = frl_member(value, "config"), *items = frl_member(value, "items");
    if (frl_is(kind, "__keras_tensor__")) return frl_member(config, "keras_history");
    if (!frl_is_among(kind, "__tuple__ __numpy__ __tensor__")) return NULL;
    return items ? items : frl_member(config, "value");
}

// Replacing a member allocates nothing, so it cannot fail.
// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
static void unwrap_all(json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = json_array_get(value, i);
        unwrap_all(item);
        if (unwrapped(item)) json_array_set(value, i, unwrapped(item));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *member = json_object_iter_value(at);
        unwrap_all(member);
        if (unwrapped(member)) json_object_iter_set(value, at, unwrapped(member));
    }
}

static ferrule_status parse(json_t **out, const frl_text *text, const char *what) {
    ferrule_status status = frl_config_parse(out, text);
    if (status) return what ? frl_fail_in(status, "%s", what) : status;
    unwrap_all(*out);
    return FERRULE_OK;
}

// Leaves `out` as it is if there is no such attribute.
static ferrule_status read_attribute(frl_text *out, const frl_hdf5 *file, const char *name) {
    frl_names texts = {.text.context = out->context};
    ferrule_status status = frl_hdf5_texts(&texts, file, "/", name);
    if (!status && texts.count) {
        frl_text_clear(out);
        frl_text_append(out, frl_names_get(&texts, 0));
        status = out->status;
    }
    frl_names_free(&texts);
    return status;
}

static ferrule_status parse_attribute(json_t **out, const frl_hdf5 *file, const char *name) {
    frl_text text = {.context = file->bytes->context};
    ferrule_status status = read_attribute(&text, file, name);
    if (!status && text.length) status = parse(out, &text, name);
    frl_text_free(&text);
    return status;
}

static ferrule_status note_origin(frl_keras_source *source, const char *version,
                                  const char *backend) {
    if (!*source->version) frl_format(source->version, sizeof source->version, "%s", version);
    if (version[0] == '0' || version[0] == '1')
        return frl_fail(FERRULE_E_FORMAT,
                        "it is from Keras 1 (%.20s), which is not supported; load it in Keras 2, "
                        "and save it again",
                        version);
    if (!frl_is(backend, "theano")) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT, "it is from Keras on Theano, which is not supported; load it "
                                      "in Keras 2 on TensorFlow, and save it again");
}

static ferrule_status open_weights(frl_keras_source *source, const frl_text *bytes) {
    static const char *const roots[] = {"model_weights", "_layer_checkpoint_dependencies",
                                        "layers"};
    frl_hdf5 *file = &source->weights;
    frl_hdf5_close(file);
    if (!frl_hdf5_recognize(bytes))
        return frl_fail(FERRULE_E_FORMAT, "the weights are not an HDF5 file; save them with "
                                          "model.save_weights(\"NAME.weights.h5\")");
    frl_text version = {.context = bytes->context}, backend = version, listed = version;
    ferrule_status status = frl_hdf5_open(file, bytes);
    if (!status) status = read_attribute(&version, file, "keras_version");
    if (!status) status = read_attribute(&backend, file, "backend");
    if (!status) status = read_attribute(&listed, file, "layer_names");
    if (!status) status = note_origin(source, frl_text_string(&version), frl_text_string(&backend));
    source->root = "/";
    source->storage = FRL_KERAS_BY_NAME;
    for (size_t i = 0; i < FRL_COUNT(roots) && !status && !listed.length; i++) {
        if (!frl_hdf5_has(file, roots[i])) continue;
        source->root = roots[i];
        source->storage = i == 0 ? FRL_KERAS_BY_NAME : FRL_KERAS_BY_CLASS;
        break;
    }
    frl_text_free(&version);
    frl_text_free(&backend);
    frl_text_free(&listed);
    return status;
}

static ferrule_status open_hdf5(frl_keras_source *source, const frl_text *bytes) {
    ferrule_status status = open_weights(source, bytes);
    if (!status) status = parse_attribute(&source->model, &source->weights, "model_config");
    if (!status) status = parse_attribute(&source->training, &source->weights, "training_config");
    if (status || source->model) return status;
    return frl_fail(FERRULE_E_FORMAT,
                    "this HDF5 file describes no model; if it holds weights, open the JSON from "
                    "model.to_json(), and name this file in the option 'weights'");
}

static ferrule_status note_origin_in(frl_keras_source *source, const json_t *object) {
    return note_origin(source, frl_text_of(frl_member(object, "keras_version")),
                       frl_text_of(frl_member(object, "backend")));
}

static ferrule_status open_archive(frl_keras_source *source, frl_import *import) {
    frl_packed packed;
    frl_text config = {.context = import->context}, about = config;
    json_t *metadata = NULL;
    ferrule_status status = frl_packed_open(&packed, import);
    if (!status) status = frl_packed_read(&config, &packed, "config.json");
    if (!status) status = frl_packed_read(&about, &packed, "metadata.json");
    if (!status) status = parse(&source->model, &config, "config.json");
    if (!status) status = parse(&metadata, &about, "metadata.json");
    if (!status) status = note_origin_in(source, metadata);
    if (!status && !import->options.weights[0]) {
        status = frl_packed_read(&source->bytes, &packed, "model.weights.h5");
        if (!status) status = open_weights(source, &source->bytes);
    }
    json_decref(metadata);
    frl_text_free(&about);
    frl_text_free(&config);
    frl_packed_close(&packed);
    return status;
}

static ferrule_status open_other_weights(frl_keras_source *source, const char *path) {
    ferrule_status status = frl_file_read(&source->bytes, path);
    if (status) return status;
    status = open_weights(source, &source->bytes);
    return status ? frl_fail_in(status, "%s", path) : status;
}

// Keras 3 leaves its version out of JSON, and the first releases left it out of everything.
static ferrule_status read_version(frl_keras_source *source) {
    ferrule_status status = FERRULE_OK;
    if (!*source->version)
        status = note_origin(source, frl_member(source->model, "module") ? "3.99" : "1.0", "");
    char *rest = NULL;
    source->major = (int)frl_clamp(strtol(source->version, &rest, 10), 0, 99);
    source->minor = *rest ? (int)frl_clamp(strtol(rest + 1, NULL, 10), 0, 99) : 0;
    source->is_standalone = !frl_keras_is_from(source, 2, 4) && !strstr(source->version, "tf");
    if (status || source->major == 2 || source->major == 3) return status;
    return frl_fail(FERRULE_E_FORMAT, "it is from Keras %s, but only 2 and 3 are supported",
                    source->version);
}

ferrule_status frl_keras_source_open(frl_keras_source *source, frl_import *import) {
    const frl_text *bytes = &import->input->bytes;
    *source = (frl_keras_source){.bytes.context = import->context};
    ferrule_status status = frl_hdf5_recognize(bytes) ? open_hdf5(source, bytes)
                            : frl_archive_recognize(import->input)
                                ? open_archive(source, import)
                                : parse(&source->model, bytes, NULL);
    if (!status) status = note_origin_in(source, source->model);
    if (!status && import->options.weights[0])
        status = open_other_weights(source, import->options.weights);
    if (!source->training)
        source->training = json_incref(frl_member(source->model, "compile_config"));
    return status ? status : read_version(source);
}

void frl_keras_source_close(frl_keras_source *source) {
    frl_hdf5_close(&source->weights);
    frl_text_free(&source->bytes);
    json_decref(source->model);
    json_decref(source->training);
}
