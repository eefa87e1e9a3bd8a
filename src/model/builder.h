// The inside of a builder. builder.c adds to one, and surgery.c changes what it has.
#ifndef FRL_MODEL_BUILDER_H
#define FRL_MODEL_BUILDER_H

#include "model/model.h"

// A node's id is its entry's index plus 1, so that a zeroed node is never valid.
struct ferrule_builder {
    frl_description description;
    frl_legacy legacy;
    ferrule_status status;
    char message[FRL_MESSAGE_SIZE]; // Other calls may fail before the build reports this one.
};

// Keeps a failure, or else gives the node of entry `index`.
ferrule_node frl_builder_conclude(ferrule_builder *builder, ferrule_status status, int64_t index);

#endif
