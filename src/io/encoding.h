// Text files, in the encodings that people save them in.
#ifndef FRL_IO_ENCODING_H
#define FRL_IO_ENCODING_H

#include "base/text.h"

// Whether the head of a file could be text in one of those encodings.
bool frl_looks_like_text(const frl_text *bytes);

// Rewrites UTF-8, UTF-16 with its mark, or Windows-1252 as UTF-8 with no mark and no NUL, in which
// every line ends in "\n". `path` is for the warning that the last of those is a guess.
ferrule_status frl_text_normalize(frl_text *text, const char *path);

#endif
