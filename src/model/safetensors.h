// The safetensors container: an 8-byte header length, a JSON header, then the tensors' bytes.
#ifndef FRL_MODEL_SAFETENSORS_H
#define FRL_MODEL_SAFETENSORS_H

#include "base/json.h"
#include "tensor/tensor.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error                                                                                             \
    "Model files are read and written in the processor's byte order, which must be little-endian."
#endif

#define FRL_SAFETENSORS_PREFIX_BYTES 8

typedef struct {
    json_t *header;
    const char *header_text;
    size_t header_bytes;
    const unsigned char *data; // At any alignment.
    size_t data_bytes;
} frl_safetensors;

// Whether the bytes start as such a file does. No text does.
bool frl_safetensors_recognize(const void *bytes, size_t size_bytes);

// The archive points into `bytes`. Close it even if this fails.
ferrule_status frl_safetensors_open(frl_safetensors *archive, const void *bytes, size_t size_bytes);
void frl_safetensors_close(frl_safetensors *archive);

// A string of the metadata, or NULL.
const char *frl_safetensors_metadata(const frl_safetensors *archive, const char *key);

// Whether there is such a tensor, and it has 16 bits.
bool frl_safetensors_is_half(const frl_safetensors *archive, const char *name);

// The named tensor, at any alignment, which must have the shape that is wanted.
ferrule_status frl_safetensors_find(frl_tensor *out, const frl_safetensors *archive,
                                    const char *name, const ferrule_shape *wanted);

// Copies the named tensor into `to`, whose shape it must have, converting its type.
ferrule_status frl_safetensors_read(const frl_safetensors *archive, const char *name,
                                    const frl_tensor *to);

// Adds a tensor to a header, at `*offset_bytes` in the data, and moves that past it.
void frl_safetensors_declare(json_t **header, const char *name, const frl_tensor *tensor,
                             int64_t *offset_bytes);

#endif
