// Slots: named values that training keeps for some of a model's tensors, such as Adam's means. All
// lie in one buffer, slot after slot, each in the order of the weights.
#ifndef FRL_MODEL_SLOTS_H
#define FRL_MODEL_SLOTS_H

#include "layer/parameters.h"

enum { FRL_MOST_SLOTS = 128, FRL_STATE_NAME_SIZE = 32 };

typedef struct {
    char name[FRL_STATE_NAME_SIZE];
    int64_t *starts; // For each tensor, its first element in the buffer; -1 if it has none here.
} frl_slot;

// Start one as zeros, say what is wanted, lay it out, and then allocate it.
typedef struct {
    frl_slot *items;
    int64_t count, capacity, elements;
    void *values;
} frl_slots;

// Adds the slot if need be, and gives it room for the table's tensor number `tensor`, unless -1.
ferrule_status frl_slots_want(frl_slots *slots, const ferrule_context *context,
                              const frl_parameters *table, const char *name, int64_t tensor);
void frl_slots_lay_out(frl_slots *slots, const frl_parameters *table);

// The values start as zeros.
ferrule_status frl_slots_allocate(frl_slots *slots, const ferrule_context *context,
                                  ferrule_dtype dtype);
void frl_slots_free(frl_slots *slots, const ferrule_context *context);

// NULL if there is none by that name.
const frl_slot *frl_slots_find(const frl_slots *slots, const char *name);

// Where a slot's values for a tensor start, or -1.
int64_t frl_slots_start(const frl_slots *slots, const char *name, int64_t tensor);

bool frl_slot_has_statistics(const frl_slot *slot, const frl_parameters *table);

#endif
