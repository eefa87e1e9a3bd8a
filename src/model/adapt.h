// What adapting does differently for each kind of data. Each fills in a draft, a copy of `model`
// that has no ports yet.
#ifndef FRL_MODEL_ADAPT_H
#define FRL_MODEL_ADAPT_H

#include "data/fit.h"
#include "model/model.h"

ferrule_status frl_adapt_to_arrays(ferrule_model *draft, const ferrule_model *model,
                                   const ferrule_data *data);
ferrule_status frl_adapt_to_table(ferrule_model *draft, const ferrule_model *model,
                                  const ferrule_data *data);
ferrule_status frl_adapt_to_text(ferrule_model *draft, const ferrule_model *model,
                                 const ferrule_data *data);

// Fits an encoder for each input to the rows of a table, and settles the sizes of the layers that
// take identifiers. Free the encoders even if this fails.
ferrule_status frl_draft_fit_routes(frl_encoder *encoders, ferrule_model *draft,
                                    const ferrule_data *data);

// Sets a layer's open size: for all of its fields, if it has any.
void frl_entry_settle(const frl_entry *entry, int64_t size);

// Lays the draft out with a stand-in for each size that is still open, once its inputs have shapes.
ferrule_status frl_draft_try(ferrule_model *draft);

// Whether the data has a say in an output's units or its loss.
bool frl_draft_needs_survey(const ferrule_model *model, const frl_port *port);

// Settles those. `port` is as the trial gave it.
void frl_draft_settle_head(ferrule_model *draft, const ferrule_model *model, const frl_port *port,
                           const frl_survey *target);

int64_t frl_description_count_inputs(const frl_description *description);

// The index of the only input of a model that has at most one loss. `what` is the data, for the
// message if it has more.
ferrule_status frl_draft_find_input(int32_t *out, const ferrule_model *draft,
                                    const ferrule_data *data, const char *what);

#endif
