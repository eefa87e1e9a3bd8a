// One use of a Keras layer, and the rules that translate each class.
//
// Keras computes padding like anything else, and most of its layers then ignore the mask. So a
// value keeps its mask beside it, and our layers get that only where Keras's would heed it.
#ifndef FRL_IO_KERAS_CALL_H
#define FRL_IO_KERAS_CALL_H

#include "io/keras/keras.h"

typedef struct {
    bool exists;
    frl_flow source; // Something that carries it.

    // A set of the comparisons that it comes from. Keras 3 writes those out as operations, and
    // passes their result to a layer; this tells that from a mask of the user's own.
    uint64_t origins;
} frl_keras_mask;

typedef struct {
    frl_flow flow;
    frl_keras_mask mask;
    bool is_condition;        // It is such an operation's result, and has only `mask.origins`.
    frl_activation squashing; // The softmax or sigmoid that it comes straight from, if any.
} frl_keras_value;

// One of the model's outputs.
typedef struct {
    const char *name;
    json_t *reference, *loss, *weight;
    bool has_head; // Its layer has taken the loss.
} frl_keras_output;

enum { FRL_KERAS_MOST_OUTPUTS = 64 };

typedef struct {
    frl_keras *keras;
    frl_translation *to;
    frl_keras_layer *layer;
    const char *class_name;
    const struct frl_keras_rule *rule;
    json_t *unread;               // What is left of its config.
    json_t *arguments, *keywords; // Those of Keras's call.
    frl_keras_output *output;     // If it is one of the model's.
    bool never_trains;            // It is called with training=False.

    frl_keras_value in[FRL_MOST_LAYER_INPUTS], out[FRL_KERAS_MOST_OUTPUTS];
    int count, out_count;
} frl_keras_call;

// What becomes of the first input's mask.
typedef enum {
    FRL_DROPS_MASK,
    FRL_PASSES_MASK,   // Our layer leaves the padding's values as Keras's does.
    FRL_BYPASSES_MASK, // Ours would not, so it does not see the mask.
    FRL_HANDLES_MASK,
} frl_keras_masking;

// A table of these ends with {0}.
typedef struct frl_keras_rule {
    const char *classes; // With spaces between them.
    frl_flow (*translate)(frl_keras_call *call);
    const char *type;    // Ours. A # stands for the number of axes in the class's name.
    const char *options; // Each of ours, set to the name of Keras's.
    frl_keras_masking masking;
} frl_keras_rule;

extern const frl_keras_rule frl_keras_core_rules[], frl_keras_merge_rules[],
    frl_keras_window_rules[], frl_keras_sequence_rules[], frl_keras_operation_rules[];

// Translates a layer that holds no others, and sets the call's outputs.
void frl_keras_apply(frl_keras_call *call, json_t *config);

// Applies the layer that `json` describes, such as an activation, within another.
frl_flow frl_keras_apply_within(frl_keras_call *call, json_t *json, frl_flow input);

// Adds the members of an object to the options that are unread.
void frl_keras_add_unread(frl_keras_call *call, json_t *config);

// An option, which is then not among the unread. NULL if it is absent.
json_t *frl_keras_take(frl_keras_call *call, const char *key);

// Gives options to the next entry, as those of a rule are.
void frl_keras_give(frl_keras_call *call, const char *options);

// Adds the rule's type, with its options. frl_keras_plain does so for the input as Keras holds it.
frl_flow frl_keras_add(frl_keras_call *call, frl_flow input);
frl_flow frl_keras_plain(frl_keras_call *call);

// A value with its mask on it, if it has one.
frl_flow frl_keras_masked(frl_translation *to, const frl_keras_value *value);

// Says that the call's output has a new mask: where its input differs from `padding`.
frl_flow frl_keras_make_mask(frl_keras_call *call, frl_flow flow, double padding);
uint64_t frl_keras_origin(const frl_flow *compared, double padding);

// Takes a step in working out a mask, if the call is such an operation.
bool frl_keras_is_condition(frl_keras_call *call);

// ---- Activations

// Our name for one that layers take as an option, or NULL. Notes a softmax or a sigmoid.
const char *frl_keras_activation(frl_keras_call *call, json_t *activation);

// Adds any activation as a layer of its own.
frl_flow frl_keras_activate(frl_keras_call *call, json_t *activation, frl_flow flow);

// Adds the rule's type and its "activation", which may take a second layer.
frl_flow frl_keras_add_activated(frl_keras_call *call, frl_flow input);

// ---- Losses

// Finds the loss and its weight for output number `index`.
void frl_keras_find_loss(frl_keras_output *output, const frl_keras *keras, size_t index,
                         const char *layer_name);

// Gives the options of an `output` or a `loss` to the next entry, if ours has this output's loss.
bool frl_keras_give_loss(frl_keras *keras, frl_keras_output *output, const frl_keras_value *value,
                         int64_t channels);

// Ends an output with its loss, or with whatever leaves it as Keras gives it.
frl_flow frl_keras_add_loss(frl_keras *keras, frl_keras_output *output, frl_keras_value value);

// ---- References to a layer's output, which are [layer, call, output]

bool frl_keras_is_reference(const json_t *value);

// Lists all those within `value`, in Keras's order, which for a dictionary is that of its keys.
// Free the list. NULL, with the translation failed, if memory runs out.
json_t *frl_keras_references(frl_translation *to, json_t *value);

// The key under which `value`, if it is a dictionary, holds the reference; or else its layer's
// name.
const char *frl_keras_name_of(json_t *value, const json_t *reference);

// Translates layer number `index`, be it a model, a wrapper or neither.
void frl_keras_call_layer(frl_keras_call *call, int64_t index);

// Calls a model's layers in turn. `outputs` is NULL for one that is nested.
void frl_keras_call_model(frl_keras_call *call, int64_t index, frl_keras_output *outputs);

// NULL, with the translation failed, if memory runs out. Release it.
frl_keras_call *frl_keras_call_new(frl_keras *keras);

#endif
