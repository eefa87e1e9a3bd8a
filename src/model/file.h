// What saving and loading agree on. docs/model-file.md describes the format.
#ifndef FRL_MODEL_FILE_H
#define FRL_MODEL_FILE_H

#include "model/model.h"
#include "model/safetensors.h"

#define FRL_FORMAT_VERSION 1

// The checksum is written in the header that it covers, and counts there as zeros.
#define FRL_CHECKSUM_KEY "\"checksum\":\"xxh64:"
#define FRL_CHECKSUM_ZEROS "0000000000000000"
#define FRL_CHECKSUM_DIGITS (sizeof FRL_CHECKSUM_ZEROS - 1)

typedef struct {
    const void *bytes;
    size_t size_bytes;
} frl_span;

// Where the checksum's digits are in a header, or 0 if there is no room for them.
size_t frl_checksum_place(const frl_span *header);

// The digits for a file made of `header`, which has a place for them, and `count` spans of data.
void frl_checksum(char digits[FRL_CHECKSUM_DIGITS + 1], const frl_span *header,
                  const frl_span *data, int count);

// The file's runs of values: the weights, then each slot of the training state.
static inline int frl_file_run_count(const ferrule_model *model) {
    return 1 + model->training.slot_count;
}

typedef ferrule_status frl_tensor_visitor(void *user, const char *name, const frl_tensor *tensor);

// Visits every tensor of the file, in the order of their bytes, until one visit fails.
ferrule_status frl_file_visit(const ferrule_model *model, frl_tensor_visitor *visit, void *user);

#endif
