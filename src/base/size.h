// Sizes in bytes, as people write them: 4096, 200M, 1.5GiB.
#ifndef FRL_BASE_SIZE_H
#define FRL_BASE_SIZE_H

#include "base/fields.h"
#include "base/number.h"

// K, M, G and T are powers of 1024, as are KiB and the like. KB and the like are powers of 1000.
extern const frl_field_type frl_type_size;

// clang-format off
#define FRL_SIZE {.type = &frl_type_size} // int64_t
// clang-format on

// Rounded up, so that what it reads back as is enough.
frl_number_text frl_size_text(int64_t size_bytes);

#endif
