// What saving and loading agree on. docs/model-file.md describes the format.
#ifndef FRL_MODEL_FILE_H
#define FRL_MODEL_FILE_H

#include "model/model.h"
#include "model/safetensors.h"

#define FRL_FORMAT_VERSION 1

#define FRL_MASTER_PREFIX "training/master/"

// The checksum is written in the header that it covers, and counts there as zeros.
#define FRL_CHECKSUM_KEY "\"checksum\":\"xxh64:"
#define FRL_CHECKSUM_ZEROS "0000000000000000"
#define FRL_CHECKSUM_DIGITS (sizeof FRL_CHECKSUM_ZEROS - 1)

typedef struct {
    const void *bytes;
    size_t size_bytes;
    ferrule_dtype narrows_to; // If this has 16 bits, `bytes` are floats, each of which gives two.
} frl_span;

// Applies a caller's options to a model whose weights are settled, so that another layout changes
// only how the data meets them.
ferrule_status frl_set_saved_options(frl_description *description, const char *options);

// Refuses a file with too much JSON, going by its first bytes and its size, or as much of
// that as is known.
ferrule_status frl_model_check_head(frl_span head, int64_t size_bytes);

// As ferrule_model_load_memory, with nothing put before a message.
ferrule_status frl_model_read(ferrule_model **out, const ferrule_context *context, frl_span file,
                              const char *options);

typedef void frl_sink(void *user, const void *bytes, size_t size_bytes);

// Passes the bytes of `count` spans to `sink`, in pieces.
void frl_spans_write(const frl_span *spans, int count, frl_sink *sink, void *user);

// Where the checksum's digits are in a header, or 0 if there is no room for them.
size_t frl_checksum_place(const frl_span *header);

// The digits for a file made of `header`, which has a place for them, and `count` spans of data.
void frl_checksum(char digits[FRL_CHECKSUM_DIGITS + 1], const frl_span *header,
                  const frl_span *data, int count);

enum { FRL_FILE_NAME_SIZE = 3 * FRL_NAME_SIZE };

// The name in the file of a slot's values for a tensor.
void frl_slot_tensor_name(char name[FRL_FILE_NAME_SIZE], const frl_slot *slot,
                          const frl_parameter *item);

// A parameter of a 16-bit model is in the file rounded and, with a training state, as a master too.
typedef enum { FRL_AS_IS, FRL_AS_MASTER, FRL_AS_ROUNDED } frl_tensor_role;

// The tensor is as it is in memory.
typedef ferrule_status frl_tensor_visitor(void *user, const char *name, const frl_tensor *tensor,
                                          frl_tensor_role role);

// Visits every tensor of the file, in the order of their bytes, until one visit fails. Rounded
// parameters come last, so that no wider tensor is misaligned; masters take their place in front.
ferrule_status frl_file_visit(const ferrule_model *model, frl_tensor_visitor *visit, void *user);

#endif
