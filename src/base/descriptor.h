// An open file, pipe or terminal. After a failure, errno says why.
#ifndef FRL_BASE_DESCRIPTOR_H
#define FRL_BASE_DESCRIPTOR_H

#include "base/common.h"

#include <stdio.h>

enum { FRL_STANDARD_INPUT = 0 };

// These two give a descriptor for the caller to close, or -1.
int frl_descriptor_open(const char *path); // For reading.
int frl_descriptor_copy(int descriptor);
void frl_descriptor_close(int descriptor);

// Waits for at least a byte, and returns how many it has read: 0 at the end, or -1.
int64_t frl_descriptor_read(void *out, int descriptor, int64_t room);

// Reads `size_bytes` from `offset` on. Returns that, less if the file ends first, or -1.
int64_t frl_descriptor_read_at(void *out, int descriptor, int64_t offset, int64_t size_bytes);

// Whether nothing comes to be read for so long.
bool frl_descriptor_is_idle(int descriptor, int milliseconds);

bool frl_descriptor_truncate(int descriptor, int64_t size_bytes);

bool frl_descriptor_is_terminal(int descriptor);
bool frl_stream_is_terminal(FILE *stream);

#endif
