// All parameters are one flat array. Each layer's pieces follow those of the one before.
#include "io/dl4j/call.h"

#include "base/number.h"

#include <math.h>

static void add_piece(frl_dl4j_call *call, frl_dl4j_piece piece) {
    frl_dl4j *network = call->network;
    if (!frl_translation_is_sound(call->to)) return;
    call->to->status =
        frl_reserve(call->to->import->context, &network->pieces, &network->piece_capacity,
                    network->piece_count + 1, sizeof piece);
    if (call->to->status) return;
    piece.start = network->length;
    if (call->is_frozen) piece.layer = NULL;
    network->pieces[network->piece_count++] = piece;
    network->length = frl_min(network->length + piece.count, FRL_MOST_ELEMENTS);
}

static frl_dl4j_piece piece_for(const frl_dl4j_call *call, int64_t index, const char *axes) {
    const frl_parameter *tensor = &call->to->tensors.items[index];
    frl_dl4j_piece piece = {.count = 1,
                            .tensor = index,
                            .shape = tensor->shape,
                            .layer = tensor->trainable ? call->trained_by : NULL,
                            .is_bias = strstr(tensor->name, "bias") != NULL};
    for (int i = piece.shape.rank - 1; i >= 0; i--) {
        int axis = axes ? axes[i] - '0' : i;
        piece.strides[axis] = piece.count;
        piece.count *= piece.shape.sizes[axis];
    }
    return piece;
}

void frl_dl4j_take(frl_dl4j_call *call, const char *prefix, const char *pieces) {
    const frl_parameters *tensors = &call->to->tensors;
    for (const char *at = pieces; at && *at; at += strspn(at, " ")) {
        const char *end = at + strcspn(at, " "), *mark = at + strcspn(at, ":/ ");
        char role[FRL_NAME_SIZE];
        frl_format(role, sizeof role, "%s%.*s", prefix, (int)(mark - at), at);
        int64_t index = tensors->count - 1;
        while (index >= call->first_tensor && !frl_is(tensors->items[index].name, role)) index--;
        if (index >= call->first_tensor) {
            frl_dl4j_piece piece = piece_for(call, index, *mark == ':' ? mark + 1 : NULL);
            const char *blocks = memchr(mark, '/', (size_t)(end - mark));
            piece.blocks = blocks ? blocks + 1 : NULL;
            piece.joins_previous = strstr(role, "peephole") || strstr(role, "recurrent_gain");
            add_piece(call, piece);
        }
        at = end;
    }
}

void frl_dl4j_take_all(frl_dl4j_call *call, int64_t first) {
    for (int64_t i = first; i < call->to->tensors.count; i++)
        add_piece(call, piece_for(call, i, NULL));
}

frl_dl4j_piece *frl_dl4j_latest(const frl_dl4j_call *call) {
    const frl_dl4j *network = call->network;
    return frl_translation_is_sound(call->to) ? &network->pieces[network->piece_count - 1] : NULL;
}

ferrule_status frl_dl4j_check_length(const frl_dl4j *network) {
    const frl_tensor *flat = &network->parameters;
    if ((!flat->data && !flat->shape.rank) || frl_tensor_count(flat) == network->length)
        return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "its layers have %lld parameters, but it holds %lld; check that they are this "
                    "network's, and that each builder asks for all of its own",
                    (long long)network->length, (long long)frl_tensor_count(flat));
}

void frl_dl4j_gather(const frl_tensor *to, const frl_dl4j_piece *piece, const frl_tensor *flat,
                     int64_t start) {
    const ferrule_shape *shape = &piece->shape;
    int last = shape->rank - 1;
    int64_t width = shape->sizes[last];
    int64_t block = piece->blocks ? width / (int64_t)strcspn(piece->blocks, " ") : width;
    for (int64_t row = 0; row < piece->count / width; row++) {
        int64_t first = start;
        for (int64_t axis = last - 1, rest = row; axis >= 0; rest /= shape->sizes[axis--])
            first += rest % shape->sizes[axis] * piece->strides[axis];
        for (int64_t i = 0; i < width; i++) {
            int64_t column =
                piece->blocks ? (piece->blocks[i / block] - '0') * block + i % block : i;
            double value = frl_get(flat, first + column * piece->strides[last]);
            frl_set(to, row * width + i, piece->is_log_deviation ? pow(10, 2 * value) : value);
        }
    }
}

ferrule_status frl_dl4j_bind(frl_dl4j *network) {
    // Tensors with no piece are ours alone, and start as zeros.
    for (int64_t i = 0; i < network->to.tensors.count; i++) frl_translation_bind(&network->to, i);
    if (!network->parameters.data) return frl_translation_draw_weights(&network->to);
    for (const frl_dl4j_piece *piece = network->pieces;
         piece < network->pieces + network->piece_count; piece++) {
        frl_tensor to = frl_translation_bind(&network->to, piece->tensor);
        if (to.data) frl_dl4j_gather(&to, piece, &network->parameters, piece->start);
    }
    return FERRULE_OK;
}
