// Our outputs are the layers that have a loss, and those that no other reads. So an output that is
// read needs a layer after it, and layers that the source does not use must go.
#include "io/translate/translation.h"

#include "base/number.h"

// The first of the remaining entries that share a removed one's tensors takes them over.
static void find_heir(int32_t *heirs, const frl_description *description, int32_t index) {
    frl_entry *entry = &description->entries[index];
    if (!entry->type) return;
    if (heirs[entry->owner] < 0) heirs[entry->owner] = index;
    entry->owner = heirs[entry->owner];
}

static void renumber(frl_translation *to, const int32_t *places, const int32_t *heirs) {
    frl_description *description = &to->description;
    for (frl_entry *entry = description->entries; entry < description->entries + description->count;
         entry++) {
        entry->is_read = false;
        if (entry->type) entry->owner = places[entry->owner];
        for (int i = 0; i < entry->input_count; i++) {
            entry->inputs[i] = places[entry->inputs[i]];
            description->entries[entry->inputs[i]].is_read = true;
        }
    }
    for (frl_parameter *tensor = to->tensors.items; tensor < to->tensors.items + to->tensors.count;
         tensor++)
        tensor->layer = heirs[tensor->layer] < 0 ? -1 : places[heirs[tensor->layer]];
}

static void prune(frl_translation *to, const int32_t *outputs, int64_t count) {
    if (!frl_translation_is_sound(to)) return;
    frl_description *description = &to->description;
    int32_t total = (int32_t)description->count;
    frl_description unused = frl_description_empty(description->context);
    unused.entries = frl_allocate(description->context, total, sizeof(frl_entry));
    int32_t *places = frl_allocate(description->context, 2 * description->count, sizeof *places);
    if (unused.entries && places) {
        int32_t *heirs = places + total;
        for (int64_t i = 0; i < count; i++) places[outputs[i]] = true;
        for (int32_t i = total - 1; i >= 0; i--) {
            heirs[i] = -1;
            for (int j = 0; places[i] && j < description->entries[i].input_count; j++)
                places[description->entries[i].inputs[j]] = true;
        }
        description->count = 0;
        for (int32_t i = 0; i < total; i++) {
            frl_description *home = places[i] ? description : &unused;
            if (places[i]) find_heir(heirs, description, i);
            places[i] = (int32_t)home->count;
            home->entries[home->count++] = description->entries[i];
        }
        renumber(to, places, heirs);
    } else {
        to->status = FERRULE_E_MEMORY;
    }
    frl_release(description->context, places);
    frl_description_free(&unused);
}

void frl_translation_finish(frl_translation *to, int32_t *outputs, const char *const *names,
                            int count) {
    for (int i = 0; i < count && frl_translation_is_sound(to); i++) {
        const frl_entry *entry = &to->description.entries[outputs[i]];
        bool is_own = frl_entry_is_output(entry);
        for (int j = 0; j < i; j++) is_own &= outputs[j] != outputs[i];
        frl_format(to->name, sizeof to->name, "%s", names[i]);
        // Its shape is of no more use, so any will do.
        frl_flow flow = {outputs[i], .shape = FERRULE_SHAPE(FERRULE_FREE, 1)};
        if (!is_own)
            outputs[i] = frl_translate(to, "activation", flow, "activation=identity").entry;
        bool is_repeat = false;
        for (int j = 0; j < i; j++) is_repeat |= strcmp(names[j], names[i]) == 0;
        if (count > 1 && !is_repeat) frl_translation_rename(to, outputs[i], names[i]);
    }
    to->name[0] = '\0';
    prune(to, outputs, count);
}
