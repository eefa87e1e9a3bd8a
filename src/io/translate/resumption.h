// Carrying another framework's training over: its options, and then its optimizer's state.
#ifndef FRL_IO_TRANSLATE_RESUMPTION_H
#define FRL_IO_TRANSLATE_RESUMPTION_H

#include "io/translate/translation.h"
#include "train/recipe.h"

// Appends options, formatted as those of a public call, to `text` or to an entry's training.
void frl_append_options(frl_text *text, const char *options, ...) FERRULE_FORMAT(2);
void frl_train_entry(frl_translation *to, int32_t entry, const char *options, ...)
    FERRULE_FORMAT(3);

// Appends the options `at` and `factors` of a piecewise schedule, and frees the two lists.
void frl_append_lists(frl_text *text, json_t *starts, json_t *factors);

typedef struct {
    frl_translation *to;
    frl_train_settings settings;
    frl_recipe recipe; // With no rules if the options are not ones that we can train with.
} frl_resumption;

// Settles the options of the model, which has been created. End it even if this fails.
ferrule_status frl_resumption_begin(frl_resumption *resumption, frl_translation *to);

// How many vectors of state the model's own optimizer keeps for a tensor.
int frl_resumption_count(const frl_resumption *resumption);

// Gives the model room for the state, for the caller to fill.
ferrule_status frl_resumption_allocate(frl_resumption *resumption);

// Vector `number` of the state of one of the translation's tensors, in the order that both Keras
// and DL4J keep them; no data if it has no such vector.
frl_tensor frl_resumption_vector(const frl_resumption *resumption, int64_t tensor, int number);

// Notes the `steps` that have been taken, and what training lacks.
ferrule_status frl_resumption_end(frl_resumption *resumption, int64_t steps);

#endif
