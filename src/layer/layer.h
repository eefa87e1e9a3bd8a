// A layer type is a field table and a `build` function that emits ops. It touches no data and has
// no backward pass.
#ifndef FRL_LAYER_LAYER_H
#define FRL_LAYER_LAYER_H

#include "layer/carry.h"
#include "layer/conduct.h"
#include "layer/parameters.h"
#include "op/ops.h"

typedef enum {
    FRL_LOSS_AUTO,
    FRL_CROSS_ENTROPY,
    FRL_BINARY_CROSS_ENTROPY,
    FRL_SQUARED_ERROR,
    FRL_ABSOLUTE_ERROR,
    FRL_L1,
    FRL_L2,
    FRL_HUBER,
    FRL_PERCENTAGE_ERROR,
    FRL_LOGARITHMIC_ERROR,
    FRL_POISSON,
    FRL_KL_DIVERGENCE,
    FRL_HINGE,
    FRL_SQUARED_HINGE,
    FRL_COSINE_SIMILARITY,
    FRL_WASSERSTEIN,
    FRL_F_MEASURE,
    FRL_MULTI_LABEL,
    FRL_MIXTURE_DENSITY,
} frl_loss;

// What a head is trained towards, which also decides its metric.
typedef enum {
    FRL_NO_LOSS,
    FRL_TARGET_NONE,     // The loss needs none. No metric.
    FRL_TARGET_AMOUNTS,  // They may be standardised. Root mean squared error.
    FRL_TARGET_UNSCALED, // Amounts whose zero and sign matter to the loss, so they never are.
    FRL_TARGET_CLASSES,  // One of the last axis's. Accuracy.
    FRL_TARGET_BINARY,   // Between 0 and 1 for each value. Accuracy.
    FRL_TARGET_SIGNS,    // The same, but "no" may also be -1.
    FRL_TARGET_OTHER,    // Numbers of any shape, fed as they are. No metric.
} frl_target_kind;

// A value that the trainer sets, after each epoch, to a quantile of that epoch's latest scores.
typedef struct {
    frl_value scores; // Of a batch, with the shape of its losses; none if there is no such value.
    frl_value store, stored; // Statistics: room for scores, and their count.
    frl_value shift;         // The statistic that is set: the value less `start`.
    double share, start;
} frl_threshold;

// What an output layer leaves behind.
typedef struct {
    frl_target_kind kind;
    ferrule_shape target_shape; // As given to frl_head_target.
    frl_loss loss;              // Of an `output` or a `loss`.
    bool is_provisional;        // Nothing in the description decides the loss, so the data may.
    bool gives_logits;   // The prediction of a cross-entropy output is not yet a probability.
    bool sums_positions; // The mean's divisor is the number of examples, masked or not.
    bool is_smoothed, weighs_classes;              // It has heeded those parts of its conduct.
    double weight;                                 // Of this loss in the model's.
    frl_value target, target_mask, sample_weights; // These are fed.
    frl_value losses;  // Over the prediction's first axes, times the sample weights.
    frl_value counted; // A mask of the losses' shape, or none if they all count.
    frl_value mean;    // Of those that count, times `weight`.
    frl_threshold threshold;
} frl_objective;

// What an input or a layer gives to those after it.
typedef struct frl_result {
    frl_value value, mask;
    frl_value states[2][2]; // A recurrent layer's last: forward or backward, then hidden or cell.

    // Sets of the model's inputs that come in pieces: those whose steps it has, and those whose end
    // it depends on.
    uint64_t follows, sums_up;
    bool has_own_steps; // A layer made them, so they are not an input's, though as many.
    bool gathers_steps; // A layer has moved the real ones to the front.
} frl_result;

// What a layer needs of the data, if its first input is one of the model's.
typedef struct {
    int64_t index_limit; // If above 0, the values are whole numbers below this.
    bool is_whole;       // They are whole numbers, which must arrive unscaled.
    bool has_padding;    // A step that is all `padding` is masked, so it must arrive unscaled.
    double padding;
} frl_reading;

// Where one layer is being built. A description is built anew for training and for prediction.
typedef struct frl_site {
    frl_graph *graph;
    const char *name;
    const char *owner;  // The layer whose tensors it uses: itself, unless it shares another's.
    int variant;        // That of its type.
    const char *prefix; // Goes before the role of each tensor; empty but in a wrapper's copies.
    ferrule_dtype dtype;
    const frl_result *sources;
    int input_count;
    bool training, runs_backward;
    bool is_check;        // Of gradients, so a step must change nothing that the loss reads.
    frl_value clock;      // In training only.
    frl_carries *carries; // NULL while sequences arrive whole.

    const frl_conduct *conduct;
    const frl_weight_noise *weight_noises; // For each of `parameters`, or NULL.
    frl_initializer bias_initializer;      // Unless it is left open, it replaces the layer's own.

    const frl_parameters *parameters;
    frl_parameters *declared; // The same table, while a new model is filling it.

    bool wants_loss, target_is_distribution;
    int target_mask_rank, sample_weight_rank; // 0 for none.

    // What `build` leaves besides its value. The mask and the steps start as the first input's.
    frl_value mask, states[2][2];
    bool has_own_steps, gathers_steps;
    bool refuses_padding; // It fails if it is given a mask of steps.
    frl_reading reading;
    frl_objective objective;
} frl_site;

enum { FRL_MOST_LAYER_INPUTS = 256 };

typedef struct {
    const char *name, *summary;
    int least_inputs, most_inputs;
    size_t config_size;
    const frl_field *fields;

    // On failure it records the error in the graph; the caller adds the layer's name.
    frl_value (*build)(frl_site *site, const void *config, const frl_value *inputs);

    // A head has a loss, and its config starts with an frl_head.
    enum { FRL_NOT_A_HEAD, FRL_HEAD, FRL_HEAD_WITH_UNITS } head;

    // Sets of inputs, made with FRL_OPERAND: those that are int32 indices, and so must be inputs of
    // the model; and those of which only the shape and the mask matter.
    unsigned index_inputs, shape_inputs;

    bool is_recurrent; // It honours `runs_backward`, and its further inputs are initial states.
    bool wraps;        // Its config starts with an frl_wrapped, and that type's config follows it.
    int variant;       // Tells apart the types that share a `build`.

    // It has a loss of its own, which needs no target. That counts where the layer is an output, or
    // is being pretrained.
    bool pretrains;
} frl_layer_type;

// A type of one input.
// clang-format off
#define FRL_DEFINE_LAYER(type, config, fields, build, which, summary) \
    const frl_layer_type frl_layer_##type = { \
        #type, summary, 1, 1, sizeof(config), fields, build, .variant = (which)}
// clang-format on

typedef struct {
    const frl_layer_type *type;
} frl_wrapped;

extern const frl_field_type frl_type_layer;
// clang-format off
#define FRL_LAYER_TYPE {.type = &frl_type_layer} // An frl_wrapped.
// clang-format on

static inline void *frl_wrapped_config(const void *config, size_t config_size) {
    return (char *)config + config_size;
}

// Every type, then NULL.
extern const frl_layer_type *const frl_layer_types[];

ferrule_status frl_layer_type_find(const frl_layer_type **out, const char *name);

// The layer's trainable tensor "NAME.role".
frl_value frl_weight(frl_site *site, const char *role, ferrule_shape shape,
                     frl_initializer initializer);

// A tensor that is saved with the weights, but which no optimizer changes.
frl_value frl_statistic(frl_site *site, const char *role, ferrule_shape shape,
                        frl_initializer initializer);

// One value everywhere. In `shape`, 0 copies that axis of `like`.
frl_value frl_constant(frl_site *site, frl_value like, ferrule_shape shape, double value);

// The size of the last axis, which a layer with weights needs to be fixed.
int64_t frl_channels(frl_site *site, frl_value x);

#define FRL_ACTIVATION_AUTO (-1)
extern const frl_choice frl_activations_or_auto[];
#define frl_activations (frl_activations_or_auto + 1)

// How layers with a weight matrix or kernel start, and what follows their product.
typedef struct {
    frl_activation activation;
    bool bias;
    frl_initializer initializer;
} frl_linear_config;

// clang-format off
#define FRL_WEIGHT_FIELDS(type) \
    {FRL_NAMED_FIELD("bias", type, linear.bias), FRL_BOOLEAN, "true", \
     "Whether to add a learned bias."}, \
    {FRL_NAMED_FIELD("initializer", type, linear.initializer), FRL_INITIALIZER, \
     "glorot_uniform", "How the weights start."}
#define FRL_LINEAR_FIELDS(type) \
    {FRL_NAMED_FIELD("activation", type, linear.activation), FRL_CHOICE(frl_activations), \
     "identity", "Applied after the bias."}, \
    FRL_WEIGHT_FIELDS(type)
// clang-format on

// Adds the bias, if there is one, and applies the activation.
frl_value frl_finish_linear(frl_site *site, const frl_linear_config *config, frl_value product);

// The same with a bias for each position.
frl_value frl_finish_unshared(frl_site *site, const frl_linear_config *config, frl_value product);

// A whole dense layer over the last axis.
frl_value frl_dense(frl_site *site, const frl_linear_config *config, int64_t units, frl_value x);

#endif
