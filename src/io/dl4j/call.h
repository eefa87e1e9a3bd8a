// One layer or vertex on its way to being ours, and the rules that translate each class.
#ifndef FRL_IO_DL4J_CALL_H
#define FRL_IO_DL4J_CALL_H

#include "io/dl4j/dl4j.h"

typedef struct {
    frl_dl4j *network;
    frl_translation *to;
    frl_dl4j_vertex *vertex;
    frl_dl4j_object object; // The layer or the vertex; within a wrapper, what that holds.
    const struct frl_dl4j_rule *rule;
    frl_flow in[FRL_MOST_LAYER_INPUTS];
    int count;
    int64_t first_tensor; // Its own start here, among the translation's.
    json_t *trained_by;   // The fields that say how it is trained.
    bool is_frozen, stops_gradient;
} frl_dl4j_call;

// A table of these ends with {0}.
typedef struct frl_dl4j_rule {
    const char *classes; // Their names, old and new, with spaces between.
    frl_flow (*translate)(frl_dl4j_call *call);
    const char *type;    // Ours.
    const char *options; // Each of ours, set to the name of DL4J's field.
    const char *pieces;  // As for frl_dl4j_take.
    int rank;            // Of its input, with the batch; 0 if any will do.
    bool keeps_channels; // It has as many as its input.
    bool drops_input;    // It heeds its dropout.
} frl_dl4j_rule;

extern const frl_dl4j_rule frl_dl4j_core_rules[], frl_dl4j_window_rules[],
    frl_dl4j_sequence_rules[], frl_dl4j_output_rules[], frl_dl4j_vertex_rules[],
    frl_dl4j_autoencoder_rules[];

// NULL if there is none, or if a builder takes its place.
const frl_dl4j_rule *frl_dl4j_find_rule(const frl_translation *to, frl_dl4j_object object);

// What a wrapper holds, or else NULL.
json_t *frl_dl4j_wrapped(frl_dl4j_object layer);

// Whether its fields put the channels last.
bool frl_dl4j_is_channels_last(json_t *fields);

// Translates a layer, a vertex or what a wrapper holds.
frl_flow frl_dl4j_apply(frl_dl4j_call *call, json_t *json);
frl_flow frl_dl4j_apply_builder(frl_dl4j_call *call, const char *kind, frl_dl4j_object object);

// `features` is the width that the next layer expects, or 0.
frl_flow frl_dl4j_preprocess(frl_dl4j_call *call, json_t *preprocessor, frl_flow x,
                             int64_t features);

// Makes one vector of each image, in DL4J's order.
frl_flow frl_dl4j_flatten(frl_translation *to, frl_flow x, int64_t features);

static inline json_t *frl_dl4j_get(const frl_dl4j_call *call, const char *name) {
    return frl_dl4j_field(call->object.fields, name);
}

static inline long long frl_dl4j_size(const frl_dl4j_call *call, const char *name) {
    return frl_integer_or(frl_dl4j_get(call, name), 0);
}

// The first input with its channels last, checked against the layer's "nin".
frl_flow frl_dl4j_input(frl_dl4j_call *call);

// Gives options to the next entry, as those of a rule are.
void frl_dl4j_give(frl_dl4j_call *call, const char *options);

// Adds the rule's type, with its options and its pieces. The second also applies the activation.
frl_flow frl_dl4j_add(frl_dl4j_call *call, frl_flow x);
frl_flow frl_dl4j_add_activated(frl_dl4j_call *call, frl_flow x);

// ---- Activations

// The layer's own, in either of its forms.
json_t *frl_dl4j_activation_of(const frl_dl4j_call *call);

// Our name for one that layers take as an option, or NULL.
const char *frl_dl4j_plain_activation(json_t *activation);

// The slope of a leaky ReLU, or else 0.
double frl_dl4j_leak(json_t *activation);

// Adds any activation as a layer of its own.
frl_flow frl_dl4j_activate(frl_dl4j_call *call, json_t *activation, frl_flow x);

// ---- Training

// A dropout, as our training option names it and as a layer of ours. A `level` of 0 is none.
typedef struct {
    const char *kind, *type;
    double level;
} frl_dl4j_noise;

frl_dl4j_noise frl_dl4j_dropout_of(frl_dl4j_call *call);

// Gives a vertex's entries, from `first_entry` on, their options; and the model its own.
void frl_dl4j_give_training(frl_dl4j_call *call, int32_t first_entry);
void frl_dl4j_give_network_training(frl_dl4j *network);

// Appends the options for the updater of a layer's weights, or of its biases.
void frl_dl4j_append_updater(frl_text *out, frl_dl4j *network, json_t *layer, bool is_bias);

// ---- Parameters

// Takes the next pieces of the flat array for the layer's latest tensors of these roles, passing
// over any that it lacks. "weight:10" lists our axes from the one that DL4J varies slowest, and
// "bias/1032" its block for each of ours. `prefix` goes before each role.
void frl_dl4j_take(frl_dl4j_call *call, const char *prefix, const char *pieces);

// The latest piece, to be adjusted; or NULL if the translation has stopped.
frl_dl4j_piece *frl_dl4j_latest(const frl_dl4j_call *call);

// Takes one piece for each tensor from `first` on, in row-major order.
void frl_dl4j_take_all(frl_dl4j_call *call, int64_t first);

#endif
