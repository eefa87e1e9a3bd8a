#include "op/lookup.h"

#define UPDATED                                                                                    \
    (FRL_OPERAND(FRL_UPDATE_WEIGHTS) | FRL_OPERAND(FRL_UPDATE_FIRST) |                             \
     FRL_OPERAND(FRL_UPDATE_SECOND) | FRL_OPERAND(FRL_UPDATE_THIRD))

const frl_op frl_op_update = {
    .name = "update",
    .attributes_size = sizeof(frl_update_rule),
    .mutates = UPDATED,
};

const frl_op frl_op_product_update = {
    .name = "product_update",
    .attributes_size = sizeof(frl_update_rule),
    .mutates = UPDATED,
};

const frl_op frl_op_rows_update = {
    .name = "rows_update",
    .attributes_size = sizeof(frl_update_rule),
    .mutates = UPDATED,
};

const frl_op frl_op_track = {
    .name = "track",
    .attributes_size = sizeof(frl_track_attributes),
    .shape_only = FRL_OPERAND(2),
    .mutates = FRL_OPERAND(0),
};

double frl_track_correction(const frl_track_attributes *attributes, int64_t rows) {
    return attributes->unbiased && rows > 1 ? (double)rows / (double)(rows - 1) : 1;
}
