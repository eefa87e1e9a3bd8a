// Editions: the sets of weights that a model has published for its live predictors.
//
// Only the training thread writes one, and only while it is not the latest and has no readers.
// Editions are reused rather than freed, so a reader may always touch the count of one, and there
// are at most two more of them than there are live predictors.
#ifndef FRL_MODEL_EDITION_H
#define FRL_MODEL_EDITION_H

#include "data/scaling.h"
#include "model/model.h"

typedef struct frl_edition {
    struct frl_edition *next;
    atomic_int readers;
    frl_ports ports; // A mirror of the model's.
    alignas(FRL_ALIGNMENT) unsigned char values[];
} frl_edition;

// Becomes a reader of the latest edition, and leaves `held` if that is another. Both may be NULL.
// It takes no lock, and tries again only if an edition came out in the very moment.
frl_edition *frl_edition_take(const ferrule_model *model, frl_edition *held);
void frl_edition_leave(frl_edition *edition);

void frl_editions_free(ferrule_model *model);

#endif
