// A layer type is a field table and a `build` function that emits ops. It touches no data and has
// no backward pass.
#ifndef FRL_LAYER_LAYER_H
#define FRL_LAYER_LAYER_H

#include "layer/parameters.h"
#include "op/ops.h"

typedef enum {
    FRL_LOSS_AUTO,
    FRL_CROSS_ENTROPY,
    FRL_BINARY_CROSS_ENTROPY,
    FRL_SQUARED_ERROR
} frl_loss;

// What an output layer leaves behind.
typedef struct {
    frl_loss loss;
    bool is_provisional; // Nothing in the description decides the loss, so the data may.
    bool gives_logits;   // The prediction of a cross-entropy output is not yet a probability.
    frl_value target;
    frl_value losses; // One for each row of the prediction.
} frl_objective;

// Where one layer is being built. A description is built anew for training and for prediction.
typedef struct {
    frl_graph *graph;
    const char *name;
    ferrule_dtype dtype;
    int input_count;
    bool training;
    frl_value clock; // In training only.

    const frl_parameters *parameters;
    frl_parameters *declared; // The same table, while a new model is filling it.

    bool wants_loss, target_is_distribution;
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
} frl_layer_type;

// Every type, then NULL.
extern const frl_layer_type *const frl_layer_types[];

ferrule_status frl_layer_type_find(const frl_layer_type **out, const char *name);

// The layer's trainable tensor "NAME.role".
frl_value frl_weight(frl_site *site, const char *role, ferrule_shape shape,
                     frl_initializer initializer);

// A tensor that is saved with the weights, but which no optimizer changes.
frl_value frl_statistic(frl_site *site, const char *role, ferrule_shape shape,
                        frl_initializer initializer);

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
    {FRL_NAMED_FIELD("initializer", type, linear.initializer), FRL_CHOICE(frl_initializers), \
     "glorot_uniform", "How the weights start. The bias starts at zero."}
#define FRL_LINEAR_FIELDS(type) \
    {FRL_NAMED_FIELD("activation", type, linear.activation), FRL_CHOICE(frl_activations), \
     "identity", "Applied after the bias."}, \
    FRL_WEIGHT_FIELDS(type)
// clang-format on

// Adds the bias, if there is one, and applies the activation.
frl_value frl_finish_linear(frl_site *site, const frl_linear_config *config, frl_value product);

// A whole dense layer over the last axis.
frl_value frl_dense(frl_site *site, const frl_linear_config *config, int64_t units, frl_value x);

#endif
