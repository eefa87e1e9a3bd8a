#include "model/file.h"

#include "base/number.h"

#include <string.h>

#define XXH_INLINE_ALL
// At -O3, GCC 12 warns of a branch in xxHash that an input as short as the checksum cannot take.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#include <xxhash.h>
#pragma GCC diagnostic pop

enum { PIECE_ELEMENTS = 8192 };

void frl_spans_write(const frl_span *spans, int count, frl_sink *sink, void *user) {
    for (const frl_span *span = spans; span < spans + count; span++) {
        if (!frl_dtype_is_half(span->narrows_to)) {
            sink(user, span->bytes, span->size_bytes);
            continue;
        }
        uint16_t piece[PIECE_ELEMENTS];
        int64_t elements = (int64_t)(span->size_bytes / sizeof *piece);
        for (int64_t first = 0; first < elements; first += PIECE_ELEMENTS) {
            int64_t length = frl_min(PIECE_ELEMENTS, elements - first);
            frl_convert(span->narrows_to, piece, FERRULE_FLOAT32,
                        (const float *)span->bytes + first, length);
            sink(user, piece, (size_t)length * sizeof *piece);
        }
    }
}

static void hash(void *state, const void *bytes, size_t size_bytes) {
    XXH64_update(state, bytes, size_bytes);
}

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
    frl_spans_write(data, count, hash, &state);
    frl_format(digits, FRL_CHECKSUM_DIGITS + 1, "%016llx",
               (unsigned long long)XXH64_digest(&state));
}

void frl_slot_tensor_name(char name[FRL_FILE_NAME_SIZE], const frl_slot *slot,
                          const frl_parameter *item) {
    frl_format(name, FRL_FILE_NAME_SIZE, "training/%s/%s", slot->name, item->name);
}

// The parameters or the statistics, of the weights or of a slot.
typedef struct {
    const char *prefix;
    bool trainable;
    frl_tensor_role role;
    const frl_slot *slot;
} run;

static ferrule_status visit_run(const ferrule_model *model, run part, frl_tensor_visitor *visit,
                                void *user) {
    const frl_parameters *table = &model->parameters;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < table->count && !status; i++) {
        const frl_parameter *item = &table->items[i];
        if (item->trainable != part.trainable || (part.slot && part.slot->starts[i] < 0)) continue;
        char name[FRL_FILE_NAME_SIZE];
        frl_tensor tensor = frl_model_tensor_in(model, model->weights->values, i);
        if (part.slot) {
            frl_slot_tensor_name(name, part.slot, item);
            tensor.data =
                frl_element(tensor.dtype, model->training.slots.values, part.slot->starts[i]);
        } else {
            frl_format(name, sizeof name, "%s%s", part.prefix, item->name);
        }
        status = visit(user, name, &tensor, part.role);
    }
    return status;
}

ferrule_status frl_file_visit(const ferrule_model *model, frl_tensor_visitor *visit, void *user) {
    const frl_slots *slots = &model->training.slots;
    run parameters = {"", true, frl_model_is_half(model) ? FRL_AS_ROUNDED : FRL_AS_IS};
    ferrule_status status = FERRULE_OK;
    if (!frl_model_is_half(model)) status = visit_run(model, parameters, visit, user);
    if (frl_model_has_masters(model))
        status = visit_run(model, (run){FRL_MASTER_PREFIX, true, FRL_AS_MASTER}, visit, user);
    if (!status) status = visit_run(model, (run){"", false, FRL_AS_IS}, visit, user);
    for (int64_t i = 0; i < 2 * slots->count && !status; i++)
        status =
            visit_run(model, (run){"", i % 2 == 0, FRL_AS_IS, &slots->items[i / 2]}, visit, user);
    return status || !frl_model_is_half(model) ? status : visit_run(model, parameters, visit, user);
}
