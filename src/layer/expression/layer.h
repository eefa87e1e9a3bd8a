// Layers that are expressions. A program's function is called once, and its calls are recorded;
// every network is then built from that record, which is also what a model file holds.
#ifndef FRL_LAYER_EXPRESSION_LAYER_H
#define FRL_LAYER_EXPRESSION_LAYER_H

#include "base/json.h"
#include "layer/output.h"

#include <ferrule/ops.h>

// A layer type that a program has added to a context.
typedef struct {
    frl_extension extension;
    ferrule_layer_function *build;
    void *user;
    int64_t inputs; // 0 for any number.
    bool stepwise;
    frl_target_kind labels;
} frl_added_type;

typedef struct {
    frl_head head;
    frl_weighing weighing;
    char origin[FRL_NAME_SIZE];
    bool stepwise;
    frl_target_kind labels;
    const frl_added_type *added; // NULL if the programs were read.
    frl_text options;            // For the added type's function.
    bool has_spare_options;      // They came from another framework, so need not all be read.
    frl_text programs[2];        // For prediction, then for training unless that is the same.
} frl_expression_config;

extern const frl_choice frl_label_kinds[];

// These two are not in the registry: their programs are not options.
extern const frl_layer_type frl_layer_expression, frl_layer_expression_loss;

static inline bool frl_is_expression(const frl_layer_type *type) {
    return type == &frl_layer_expression || type == &frl_layer_expression_loss;
}

// As frl_layer_type_find, but also finds those two, and the context's own types as one of them.
ferrule_status frl_layer_type_resolve(const frl_layer_type **out, const ferrule_context *context,
                                      const char *name);

// Reads the options that all layers have, and the config. `type_name` is as it was resolved. Free
// the config even if this fails.
ferrule_status frl_expression_config_read(frl_expression_config *config,
                                          const ferrule_context *context, const char *type_name,
                                          const frl_settings *common, const char *options);

// Gives a bytewise copy texts of its own. Free it even if this fails.
ferrule_status frl_expression_config_detach(frl_expression_config *config);
void frl_expression_config_free(frl_expression_config *config);

// The members of a layer's JSON object that hold the programs, as lists of lines.
#define FRL_PROGRAM_KEYS "program", "training_program"

ferrule_status frl_expression_programs_read(frl_expression_config *config, json_t *layer);

// Sets the members that follow a layer's name and inputs. One that is yet to be recorded keeps the
// type and the options that it was given.
void frl_expression_config_write(json_t **layer, const frl_layer_type *type,
                                 const frl_expression_config *config);

// Adds to a context, under a name that is free. `extension` starts `size_bytes`, which are copied.
ferrule_status frl_extension_add(ferrule_context *context, const char *name,
                                 frl_extension *extension, size_t size_bytes);

#endif
