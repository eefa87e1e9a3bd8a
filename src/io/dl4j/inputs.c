// A file does not say what shape its inputs have, so that is worked out from what takes them.
#include "io/dl4j/call.h"

#include "data/layout.h"

typedef struct {
    ferrule_shape shape; // Of an example, with channels last. They are 0 while unknown.
    bool is_channels_last, is_indices;
} guess;

static void set_rank(guess *known, int rank, json_t *fields) {
    if (known->shape.rank || rank < 2) return;
    known->shape.rank = rank - 1;
    for (int axis = 0; axis < rank - 2; axis++) known->shape.sizes[axis] = FERRULE_FREE;
    known->is_channels_last = frl_dl4j_is_channels_last(fields);
}

static bool set_channels(guess *known, int64_t channels) {
    if (channels < 1) return false;
    if (!known->shape.rank) known->shape.rank = 1;
    known->shape.sizes[known->shape.rank - 1] = channels;
    return true;
}

// Each of the functions below returns whether the shape is settled.
static bool read_preprocessor(guess *known, const frl_dl4j *network, json_t *json) {
    frl_dl4j_object object = frl_dl4j_object_of(json);
    if (frl_dl4j_is(object, "RnnToFeedForwardPreProcessor rnnToFeedForward"))
        set_rank(known, 3, object.fields);
    if (!frl_dl4j_field(object.fields, "numChannels") || object.is_foreign) return false;
    ferrule_shape image = {0};
    static const char *const names[] = {"inputDepth", "inputHeight", "inputWidth", "numChannels"};
    for (size_t i = !frl_dl4j_field(object.fields, names[0]); i < FRL_COUNT(names); i++)
        image.sizes[image.rank++] = frl_integer_or(frl_dl4j_field(object.fields, names[i]), 0);
    if (frl_shape_check(&image, false)) return false;
    bool is_flat = strstr(object.name, "eedForwardToCnn");
    if (frl_dl4j_is(object, "RnnToCnnPreProcessor rnnToCnn")) set_rank(known, 3, object.fields);
    // An image can be given flat, so it may as well be one, unless each value has its own scaling.
    if (known->shape.rank || (is_flat && network->scaled_features > frl_shape_channels(&image)))
        return set_channels(known, is_flat || known->shape.rank < 3 ? frl_shape_count(&image)
                                                                    : frl_shape_channels(&image));
    *known = (guess){image, frl_dl4j_is_channels_last(object.fields)};
    return true;
}

static bool read_layer(guess *known, bool *passes, const frl_dl4j *network,
                       frl_dl4j_object object) {
    if (frl_dl4j_is(object, "TimeDistributed")) set_rank(known, 3, object.fields);
    while (frl_dl4j_wrapped(object)) object = frl_dl4j_object_of(frl_dl4j_wrapped(object));
    const frl_dl4j_rule *rule = frl_dl4j_find_rule(&network->to, object);
    if (strstr(object.name, "mbedding") && rule) {
        known->is_indices = true;
        known->is_channels_last = frl_dl4j_is_channels_last(object.fields);
        known->shape = known->shape.rank                 ? FERRULE_SHAPE(1, FERRULE_FREE)
                       : strstr(object.name, "Sequence") ? FERRULE_SHAPE(FERRULE_FREE)
                                                         : FERRULE_SHAPE(1);
        return true;
    }
    set_rank(known, rule ? rule->rank : 0, object.fields);
    json_t *size = frl_dl4j_field(object.fields, "inputSize");
    if (json_is_integer(size) && known->shape.rank == 2)
        known->shape.sizes[0] = frl_integer_or(size, 0);
    *passes = rule && rule->keeps_channels;
    json_t *channels = frl_dl4j_field(object.fields, "nin");
    if (!channels) channels = frl_dl4j_field(object.fields, "inputChannels");
    // A batch norm takes any number of axes, which a later layer may tell.
    return (!*passes || known->shape.rank) && set_channels(known, frl_integer_or(channels, 0));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `budget`.
static bool follow(guess *known, const frl_dl4j *network, int64_t source, int *budget) {
    for (int64_t i = source + 1; i < network->vertex_count; i++) {
        const frl_dl4j_vertex *vertex = &network->vertices[i];
        bool takes_it = false, passes = false;
        for (int64_t j = 0; j < vertex->input_count; j++)
            takes_it |= network->edges[vertex->first_input + j] == source;
        if (!takes_it || (vertex->conf && vertex->input_count > 1) || --*budget < 0) continue;
        json_t *preprocessor =
            vertex->conf ? vertex->preprocessor : frl_member(vertex->vertex.fields, "preProcessor");
        frl_dl4j_object object =
            vertex->conf ? frl_dl4j_object_of(frl_member(vertex->conf, "layer")) : vertex->vertex;
        guess tried = *known;
        if (read_preprocessor(&tried, network, preprocessor) ||
            read_layer(&tried, &passes, network, object) ||
            (passes && follow(&tried, network, i, budget))) {
            *known = tried;
            return true;
        }
    }
    return false;
}

void frl_dl4j_add_inputs(frl_dl4j *network) {
    frl_translation *to = &network->to;
    for (int64_t i = 0; i < network->vertex_count && network->vertices[i].is_input; i++) {
        frl_dl4j_vertex *input = &network->vertices[i];
        guess known = {0};
        if (!follow(&known, network, i, &(int){100})) known.shape.rank = 0;
        if (i == 0 && !known.is_channels_last) to->description.options.layout = FRL_CHANNELS_FIRST;
        bool is_turned = !known.is_channels_last && !known.is_indices && known.shape.rank;
        input->flow = frl_translate_input(
            to, input->name, is_turned ? frl_shape_channels_first(&known.shape) : known.shape);
        input->scale = (frl_dl4j_scale){input->flow.entry, .strides = {1, 1, 1}};
        if (!known.is_indices || !frl_translation_is_sound(to)) continue;
        // Indices are never turned.
        input->flow.shape =
            frl_shape_batched(FERRULE_FREE, &to->description.entries[input->flow.entry].shape);
        input->flow.is_turned = false;
    }
}
