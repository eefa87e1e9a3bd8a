// Matches stored arrays with our tensors. Each of our layers declares those in Keras's order.
#include "io/keras/keras.h"

#include "base/number.h"
#include "io/translate/builder.h"
#include "io/translate/packed.h"

#include <math.h>

#define LEAST_DEVIATION 1e-7

static ferrule_status add_variable(frl_keras *keras, frl_keras_variable variable) {
    ferrule_status status =
        frl_reserve(keras->to.import->context, &keras->variables, &keras->variable_capacity,
                    keras->variable_count + 1, sizeof variable);
    if (!status) keras->variables[keras->variable_count++] = variable;
    return status;
}

static int64_t outermost(const frl_keras *keras, int64_t layer) {
    while (keras->layers[layer].parent) layer = keras->layers[layer].parent;
    return layer;
}

static ferrule_status list_variables(frl_keras *keras, int64_t index) {
    const frl_keras_layer *layer = &keras->layers[keras->layers[index].original];
    bool is_repeat = layer != &keras->layers[index];
    // A shared layer is stored again only under another outer layer of an .h5 file.
    if (layer->given[0] ||
        (is_repeat && (keras->source.storage != FRL_KERAS_BY_NAME ||
                       outermost(keras, index) == outermost(keras, layer - keras->layers))))
        return FERRULE_OK;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = layer->first_tensor; i < layer->end_tensor && !status; i++) {
        const frl_parameter *tensor = &keras->to.tensors.items[i];
        if (!layer->is_custom && strstr(tensor->name, "recurrent_bias")) {
            keras->variables[keras->variable_count - 1].parts += !is_repeat;
        } else {
            status = add_variable(
                keras, (frl_keras_variable){index, is_repeat ? -1 : i, 1, tensor->trainable});
        }
    }
    // The count of what it was adapted to.
    if (!status && layer->holds_variance)
        status = add_variable(keras, (frl_keras_variable){index, -1});
    return status;
}

// A long list is cut into NAME0, NAME1 and so on.
static ferrule_status read_list(frl_names *out, const frl_hdf5 *file, const char *group,
                                const char *name) {
    ferrule_status status = frl_hdf5_texts(out, file, group, name);
    for (int64_t part = 0, before = -1; !status && out->count > before; part++) {
        char piece[FRL_NAME_SIZE];
        frl_format(piece, sizeof piece, "%s%lld", name, (long long)part);
        before = out->count;
        status = frl_hdf5_texts(out, file, group, piece);
    }
    return status;
}

ferrule_status frl_keras_list_arrays(frl_names *out, const frl_keras_source *source,
                                     const char *group) {
    char path[FRL_PATH_SIZE];
    ferrule_status status = FERRULE_OK;
    for (int i = 0; source->storage == FRL_KERAS_BY_CLASS && !status; i++) {
        frl_format(path, sizeof path, "%s/vars/%d", group, i);
        if (!frl_hdf5_has(&source->weights, path)) return FERRULE_OK;
        status = frl_names_add(out, path);
    }
    frl_names listed = {.text.context = out->text.context};
    if (!status && frl_hdf5_has(&source->weights, group))
        status = read_list(&listed, &source->weights, group, "weight_names");
    for (int64_t i = 0; i < listed.count && !status; i++) {
        const char *name = frl_names_get(&listed, i);
        frl_format(path, sizeof path, "%s/%s", group, name);
        if (!strstr(name, "StateVar")) status = frl_names_add(out, path); // A random generator's.
    }
    frl_names_free(&listed);
    return status;
}

// Those of a layer, then those of the layers within it. `budget` bounds a file whose groups loop.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `budget`.
static ferrule_status list_nested(frl_names *out, const frl_keras_source *source, const char *group,
                                  int *budget) {
    static const char *const firsts[] = {"forward_layer", "query_dense", "_query_dense",
                                         "key_dense",     "_key_dense",  "value_dense",
                                         "_value_dense"};
    if (--*budget < 0 || strlen(group) > FRL_PATH_SIZE / 8)
        return frl_fail(FERRULE_E_FORMAT, "its groups are nested too deeply, or in a cycle");
    frl_names members = {.text.context = out->text.context};
    ferrule_status status = frl_keras_list_arrays(out, source, group);
    if (!status) status = frl_hdf5_members(&members, &source->weights, group);
    for (size_t turn = 0; turn <= FRL_COUNT(firsts); turn++) {
        for (int64_t i = 0; i < members.count && !status; i++) {
            const char *name = frl_names_get(&members, i);
            size_t place = 0;
            while (place < FRL_COUNT(firsts) && !frl_is(name, firsts[place])) place++;
            if (place != turn || frl_is(name, "vars")) continue;
            char path[FRL_PATH_SIZE / 4];
            frl_format(path, sizeof path, "%s/%s", group, name);
            status = list_nested(out, source, path, budget);
        }
    }
    frl_names_free(&members);
    return status;
}

static bool is_upper(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter) {
    return letter >= 'a' && letter <= 'z';
}

// "Conv2DTranspose" is conv2d_transpose, and the next of its class conv2d_transpose_1.
static void append_group(frl_text *out, const frl_keras *keras, int64_t index) {
    const frl_keras_layer *layer = &keras->layers[index];
    const char *name = frl_short_class_name(layer->class_name);
    for (const char *at = name; *at; at++) {
        bool starts_word = at > name && is_upper(*at) && (is_lower(at[-1]) || is_lower(at[1]));
        frl_text_format(out, "%s%c", starts_word ? "_" : "", is_upper(*at) ? *at - 'A' + 'a' : *at);
    }
    int number = 0;
    for (int64_t i = layer->parent + 1; i < index; i = keras->layers[i].end)
        number += !keras->layers[i].is_operation &&
                  frl_is(frl_short_class_name(keras->layers[i].class_name), name);
    if (number) frl_text_format(out, "_%d", number);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the models are nested.
static void append_path(frl_text *out, const frl_keras *keras, int64_t index) {
    int64_t parent = keras->layers[index].parent;
    if (parent) append_path(out, keras, parent);
    if (!keras->layers[parent].is_model) {
        frl_text_append(out, "/layer");
        return;
    }
    frl_text_format(out, "/%s/", keras->source.root);
    append_group(out, keras, index);
}

// The variables [first, end) take the paths from `start` on: in an .h5 file, the trained ones
// first.
static ferrule_status deal(frl_keras *keras, int64_t layer, int64_t first, int64_t end,
                           int64_t start) {
    if (keras->paths.count - start != end - first)
        return frl_fail(FERRULE_E_FORMAT,
                        "layer '%s' has %lld stored arrays, but %s %lld; check that the weights "
                        "are this model's",
                        keras->layers[layer].name, (long long)(keras->paths.count - start),
                        keras->layers[layer].is_custom ? "its builder asks for" : "needs",
                        (long long)(end - first));
    for (int turn = 0; turn < 2; turn++) {
        for (int64_t i = first; i < end; i++) {
            frl_keras_variable *variable = &keras->variables[i];
            bool is_late =
                keras->source.storage == FRL_KERAS_BY_NAME &&
                (!variable->is_trained || keras->layers[variable->layer].is_listed_as_frozen);
            if (is_late == turn) variable->path = start++;
        }
    }
    return FERRULE_OK;
}

static ferrule_status find_by_class(frl_keras *keras) {
    frl_text path = {.context = keras->to.import->context};
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 1; i < keras->layer_count && !status; i++) {
        frl_keras_layer *layer = &keras->layers[i];
        int64_t first = keras->variable_count, start = keras->paths.count;
        status = list_variables(keras, i);
        if (status || (keras->variable_count == first && !layer->is_custom)) continue;
        frl_text_clear(&path);
        append_path(&path, keras, i);
        status = path.status
                     ? path.status
                     : list_nested(&keras->paths, &keras->source, path.chars + 1, &(int){1000});
        if (!status) status = deal(keras, i, first, keras->variable_count, start);
        // The first of each group is number 0.
        for (int64_t j = start + 1; j < keras->paths.count && layer->is_custom; j++)
            layer->has_sublayers |= frl_is(strrchr(frl_names_get(&keras->paths, j), '/'), "/0");
    }
    frl_text_free(&path);
    return status;
}

// As Keras does, it goes by the order of the layers that have weights, whatever their names.
static ferrule_status find_by_name(frl_keras *keras) {
    const frl_keras_source *source = &keras->source;
    frl_names groups = {.text.context = keras->to.import->context};
    ferrule_status status = read_list(&groups, &source->weights, source->root, "layer_names");
    int64_t next = 0;
    for (int64_t i = 1; i <= keras->layer_count && !status;) {
        int64_t first = keras->variable_count, start = keras->paths.count;
        bool is_past = i == keras->layer_count;
        int64_t end = is_past ? i + 1 : keras->layers[i].end;
        for (int64_t j = i; j < end && !is_past && !status; j++) status = list_variables(keras, j);
        bool wants = is_past || keras->variable_count > first;
        while (wants && keras->paths.count == start && next < groups.count && !status) {
            char group[FRL_PATH_SIZE];
            frl_format(group, sizeof group, "%s/%s", source->root, frl_names_get(&groups, next++));
            status = frl_keras_list_arrays(&keras->paths, source, group);
        }
        if (!status && is_past && keras->paths.count > start)
            status =
                frl_fail(FERRULE_E_FORMAT,
                         "no layer takes the stored array '%.200s'; check that the weights are "
                         "this model's, and that each builder asks for all of its own",
                         frl_names_get(&keras->paths, start));
        if (!status && !is_past) status = deal(keras, i, first, keras->variable_count, start);
        i = end;
    }
    frl_names_free(&groups);
    return status;
}

static ferrule_shape wanted_shape(const frl_keras *keras, const frl_keras_variable *variable) {
    const ferrule_shape *shape = &keras->to.tensors.items[variable->tensor].shape;
    return variable->parts > 1 ? frl_shape_batched(variable->parts, shape) : *shape;
}

// Ours may join neighbouring axes, such as heads and their width, and have more of size 1.
ferrule_status frl_keras_fits(bool *fits, const frl_keras *keras,
                              const frl_keras_variable *variable, const char *path) {
    ferrule_shape stored, wanted = wanted_shape(keras, variable);
    ferrule_status status = frl_hdf5_shape(&stored, &keras->source.weights, path);
    *fits = !status && frl_shape_count(&stored) == frl_shape_count(&wanted);
    for (int axis = 0, next = 0; axis < wanted.rank && *fits; axis++) {
        int64_t size = 1;
        while (size < wanted.sizes[axis] && next < stored.rank) size *= stored.sizes[next++];
        *fits = size == wanted.sizes[axis];
    }
    return status;
}

static ferrule_status check_shape(const frl_keras *keras, const frl_keras_variable *variable) {
    const char *path = frl_names_get(&keras->paths, variable->path);
    bool fits = false;
    ferrule_shape stored, wanted = wanted_shape(keras, variable);
    ferrule_status status = frl_keras_fits(&fits, keras, variable, path);
    if (!status && !fits) status = frl_hdf5_shape(&stored, &keras->source.weights, path);
    if (status || fits) return status;
    return frl_fail(
        FERRULE_E_FORMAT, "layer '%s': its '%s' has shape %s, but the stored array '%.200s' has %s",
        keras->layers[variable->layer].name, keras->to.tensors.items[variable->tensor].name,
        frl_shape_text(&wanted).chars, path, frl_shape_text(&stored).chars);
}

ferrule_status frl_keras_find_weights(frl_keras *keras) {
    const frl_keras_source *source = &keras->source;
    if (source->storage == FRL_KERAS_NO_WEIGHTS) return FERRULE_OK;
    ferrule_status status =
        (source->storage == FRL_KERAS_BY_NAME ? find_by_name : find_by_class)(keras);
    for (int64_t i = 0; i < keras->variable_count && !status; i++)
        if (keras->variables[i].tensor >= 0) status = check_shape(keras, &keras->variables[i]);
    // HDF5 can compress an array, or claim one that it does not hold.
    int64_t bytes = (int64_t)sizeof(float) * frl_parameters_elements(&keras->to.tensors);
    if (status || bytes / 2 <= source->weights.bytes->length) return status;
    return frl_check_inflation(keras->to.import, (double)bytes);
}

ferrule_status frl_keras_read(frl_tensor place, const frl_keras *keras,
                              const frl_keras_variable *variable, const char *path) {
    if (!place.data) return FERRULE_OK;
    place.shape = wanted_shape(keras, variable);
    return frl_hdf5_read(&place, &keras->source.weights, path);
}

// Writes the numbers of nested lists from `index` on, as far as there is room, and counts them all.
// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
static int64_t write_numbers(const frl_tensor *to, json_t *numbers, int64_t index) {
    for (size_t i = 0; i < json_array_size(numbers); i++)
        index = write_numbers(to, json_array_get(numbers, i), index);
    if (json_is_number(numbers) && index < frl_tensor_count(to))
        frl_set(to, index, json_number_value(numbers));
    return index + json_is_number(numbers);
}

static ferrule_status finish_normalization(frl_keras *keras, const frl_keras_layer *layer) {
    frl_tensor place = {0};
    for (int i = 0; i < 2; i++) {
        place = frl_translation_bind(&keras->to, layer->first_tensor + i);
        if (!place.data) return FERRULE_OK;
        int64_t size = frl_tensor_count(&place);
        int64_t count = layer->given[0] ? write_numbers(&place, layer->given[i], 0) : size;
        if (count != 1 && count != size)
            return frl_fail(FERRULE_E_FORMAT, "layer '%s' lists %lld numbers, but needs 1 or %lld",
                            layer->name, (long long)count, (long long)size);
        for (; count < size; count++) frl_set(&place, count, frl_get(&place, 0));
    }
    for (int64_t i = 0; layer->holds_variance && i < frl_tensor_count(&place); i++)
        frl_set(&place, i, fmax(sqrt(frl_get(&place, i)), LEAST_DEVIATION));
    return FERRULE_OK;
}

ferrule_status frl_keras_bind_weights(frl_keras *keras) {
    ferrule_status status = keras->source.storage == FRL_KERAS_NO_WEIGHTS
                                ? frl_translation_draw_weights(&keras->to)
                                : FERRULE_OK;
    for (int64_t i = 0; i < keras->variable_count && !status; i++) {
        const frl_keras_variable *variable = &keras->variables[i];
        if (variable->parts > 1) frl_translation_bind(&keras->to, variable->tensor + 1);
        status = frl_keras_read(frl_translation_bind(&keras->to, variable->tensor), keras, variable,
                                frl_names_get(&keras->paths, variable->path));
    }
    for (int64_t i = 0; i < keras->layer_count && !status; i++)
        if (keras->layers[i].given[0] || keras->layers[i].holds_variance)
            status = finish_normalization(keras, &keras->layers[i]);
    return status;
}
