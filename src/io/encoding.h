// Text files, in the encodings that people save them in.
#ifndef FRL_IO_ENCODING_H
#define FRL_IO_ENCODING_H

#include "base/text.h"

// Whether the head of a file could be text in one of those encodings.
bool frl_looks_like_text(const frl_text *bytes);

// Rewrites UTF-8, UTF-16 with its mark, or Windows-1252 as UTF-8 with no mark and no NUL, in which
// every line ends in "\n". `path` is for the warning that the last of those is a guess.
ferrule_status frl_text_normalize(frl_text *text, const char *path);

// The same for a text that comes in pieces.
typedef struct {
    const char *path;
    const char *name; // Of the encoding, once it has begun.
    bool is_utf16;
    frl_text decoded; // From UTF-16.
    int64_t lines;    // That have been given out.
    int64_t waiting;  // The bytes after those.
} frl_decoder;

static inline frl_decoder frl_decoder_for(const ferrule_context *context, const char *path) {
    return (frl_decoder){path, .decoded.context = context};
}

// Moves the whole lines that `raw` starts with, or at the end all of it, to the end of `out`.
ferrule_status frl_decode_lines(frl_text *out, frl_decoder *decoder, frl_text *raw, bool is_end);

void frl_decoder_free(frl_decoder *decoder);

#endif
