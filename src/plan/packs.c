#include "plan/packs.h"

#include "base/context.h"
#include "base/system.h"

#include <string.h>

int64_t frl_packed_bytes(const frl_call *call) {
    if (!call->kernel->pack) return 0;
    for (int i = 1; i <= call->kernel->packed_operands; i++)
        if (call->inputs[i] && !(call->stored & FRL_OPERAND(i))) return 0;
    return call->kernel->packed_bytes(call);
}

static frl_pack_key key_of(const frl_call *call) {
    frl_pack_key key = {call->kernel, frl_packed_bytes(call)};
    memcpy(key.attributes, call->attributes, call->kernel->op->attributes_size);
    for (int i = 0; i < call->kernel->packed_operands; i++) {
        if (!call->inputs[i + 1]) continue;
        key.sources[i] = call->inputs[i + 1]->data;
        key.shapes[i] = call->inputs[i + 1]->shape;
    }
    return key;
}

static const frl_pack_entry *find(const frl_pack_entry *pack, const frl_pack_key *key) {
    for (; pack; pack = pack->next) {
        bool same = pack->key.kernel == key->kernel && pack->key.size_bytes == key->size_bytes;
        for (int i = 0; i < FRL_MOST_PACKED && same; i++)
            same = pack->key.sources[i] == key->sources[i] &&
                   frl_shape_equal(&pack->key.shapes[i], &key->shapes[i]);
        if (same && memcmp(pack->key.attributes, key->attributes, sizeof key->attributes) == 0)
            return pack;
    }
    return NULL;
}

const frl_pack_entry *frl_packs_get(frl_packs *packs, const ferrule_context *context,
                                    const frl_call *call) {
    frl_pack_key key = key_of(call);
    frl_pack_entry *first = atomic_load(&packs->first);
    const frl_pack_entry *found = find(first, &key);
    if (found) return found;
    frl_pack_entry *fresh = frl_allocate_raw(context, (int64_t)sizeof *fresh + key.size_bytes, 1);
    if (!fresh) return NULL;
    fresh->key = key;
    frl_call alone = *call;
    alone.pool = NULL;
    frl_float_mode mode = frl_float_mode_enter();
    call->kernel->pack(&alone, fresh->values);
    frl_float_mode_leave(mode);
    do { // Another thread may have made the same meanwhile.
        fresh->next = first;
        if (atomic_compare_exchange_strong(&packs->first, &first, fresh)) return fresh;
    } while (!(found = find(first, &key)));
    frl_release(context, fresh);
    return found;
}

void frl_packs_clear(frl_packs *packs, const ferrule_context *context) {
    for (frl_pack_entry *pack = atomic_exchange(&packs->first, NULL), *next; pack; pack = next) {
        next = pack->next;
        frl_release(context, pack);
    }
}
