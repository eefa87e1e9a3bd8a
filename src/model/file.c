#include "model/file.h"

#include "base/number.h"

#include <string.h>

#define XXH_INLINE_ALL
// At -O3, GCC 12 warns of a branch in xxHash that an input as short as the checksum cannot take.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#include <xxhash.h>
#pragma GCC diagnostic pop

size_t frl_checksum_place(const frl_span *header) {
    const size_t key_length = sizeof FRL_CHECKSUM_KEY - 1;
    for (size_t at = 0; at + key_length + FRL_CHECKSUM_DIGITS <= header->size_bytes; at++)
        if (memcmp((const char *)header->bytes + at, FRL_CHECKSUM_KEY, key_length) == 0)
            return at + key_length;
    return 0;
}

void frl_checksum(char digits[FRL_CHECKSUM_DIGITS + 1], const frl_span *header,
                  const frl_span *data, int count) {
    size_t place = frl_checksum_place(header), rest = place + FRL_CHECKSUM_DIGITS;
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    XXH64_update(&state, header->bytes, place);
    XXH64_update(&state, FRL_CHECKSUM_ZEROS, FRL_CHECKSUM_DIGITS);
    XXH64_update(&state, (const char *)header->bytes + rest, header->size_bytes - rest);
    for (int i = 0; i < count; i++) XXH64_update(&state, data[i].bytes, data[i].size_bytes);
    frl_format(digits, FRL_CHECKSUM_DIGITS + 1, "%016llx",
               (unsigned long long)XXH64_digest(&state));
}

static ferrule_status visit_run(const ferrule_model *model, const frl_slot *slot, bool trainable,
                                frl_tensor_visitor *visit, void *user) {
    const frl_parameters *table = &model->parameters;
    ferrule_status status = FERRULE_OK;
    for (const frl_parameter *item = table->items;
         item && item < table->items + table->count && !status; item++) {
        if (item->trainable != trainable) continue;
        char name[sizeof item->name + sizeof slot->name + sizeof "training//"];
        frl_format(name, sizeof name, "%s%s%s%s", slot ? "training/" : "", slot ? slot->name : "",
                   slot ? "/" : "", item->name);
        frl_tensor tensor = {frl_model_dtype(model), item->shape, NULL};
        tensor.data = frl_element(tensor.dtype, slot ? slot->values : model->weights->values,
                                  frl_parameter_start(table, item));
        status = visit(user, name, &tensor);
    }
    return status;
}

ferrule_status frl_file_visit(const ferrule_model *model, frl_tensor_visitor *visit, void *user) {
    ferrule_status status = FERRULE_OK;
    for (int run = 0; run < frl_file_run_count(model) && !status; run++) {
        const frl_slot *slot = run ? &model->training.slots[run - 1] : NULL;
        status = visit_run(model, slot, true, visit, user);
        if (!status && (!slot || slot->has_statistics))
            status = visit_run(model, slot, false, visit, user);
    }
    return status;
}
