#include "model/slots.h"

#include "base/number.h"

#include <string.h>

const frl_slot *frl_slots_find(const frl_slots *slots, const char *name) {
    for (int64_t i = 0; i < slots->count; i++)
        if (strcmp(slots->items[i].name, name) == 0) return &slots->items[i];
    return NULL;
}

int64_t frl_slots_start(const frl_slots *slots, const char *name, int64_t tensor) {
    const frl_slot *slot = frl_slots_find(slots, name);
    return slot ? slot->starts[tensor] : -1;
}

ferrule_status frl_slots_want(frl_slots *slots, const ferrule_context *context,
                              const frl_parameters *table, const char *name, int64_t tensor) {
    const frl_slot *slot = frl_slots_find(slots, name);
    if (!slot) {
        frl_slot added = {.starts = frl_allocate_raw(context, table->count, sizeof(int64_t))};
        if (!added.starts ||
            frl_reserve(context, &slots->items, &slots->capacity, slots->count + 1, sizeof added)) {
            frl_release(context, added.starts);
            return FERRULE_E_MEMORY;
        }
        frl_format(added.name, sizeof added.name, "%s", name);
        for (int64_t i = 0; i < table->count; i++) added.starts[i] = -1;
        slots->items[slots->count] = added;
        slot = &slots->items[slots->count++];
    }
    if (tensor >= 0) slot->starts[tensor] = 0;
    return FERRULE_OK;
}

void frl_slots_lay_out(frl_slots *slots, const frl_parameters *table) {
    slots->elements = 0;
    for (int64_t slot = 0; slot < slots->count; slot++) {
        int64_t *starts = slots->items[slot].starts;
        for (int trainable = 1; trainable >= 0; trainable--) {
            for (int64_t i = 0; i < table->count; i++) {
                if (starts[i] < 0 || table->items[i].trainable != trainable) continue;
                starts[i] = slots->elements;
                slots->elements += frl_shape_count(&table->items[i].shape);
            }
        }
    }
}

ferrule_status frl_slots_allocate(frl_slots *slots, const ferrule_context *context,
                                  ferrule_dtype dtype) {
    slots->values = frl_allocate(context, slots->elements, frl_dtype_size(dtype));
    return slots->values ? FERRULE_OK : frl_fail_in(FERRULE_E_MEMORY, "the optimizer's state");
}

void frl_slots_free(frl_slots *slots, const ferrule_context *context) {
    for (int64_t i = 0; i < slots->count; i++) frl_release(context, slots->items[i].starts);
    frl_release(context, slots->items);
    frl_release(context, slots->values);
    *slots = (frl_slots){0};
}

bool frl_slot_has_statistics(const frl_slot *slot, const frl_parameters *table) {
    for (int64_t i = 0; i < table->count; i++)
        if (slot->starts[i] >= 0 && !table->items[i].trainable) return true;
    return false;
}
