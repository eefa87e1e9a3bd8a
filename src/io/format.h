// The formats of data files. To add one, define its frl_data_format and list it in open.c.
#ifndef FRL_IO_FORMAT_H
#define FRL_IO_FORMAT_H

#include "data/feed.h"
#include "io/input.h"

typedef enum { FRL_HEADER_AUTO, FRL_HEADER_YES, FRL_HEADER_NO } frl_header_choice;

// The options of ferrule_data_open.
typedef struct {
    frl_purpose purpose;
    char labels[FRL_PATH_SIZE];
    int separator, decimal; // A character, or 0 to detect it.
    frl_header_choice header;
    bool strict;
    frl_tokens tokens;
    frl_table_options table;
    frl_stretch_options stretch;
} frl_open_options;

typedef struct {
    const char *noun; // For messages: "an .npz file".
    const char *const
        *options; // Those that it takes beside `purpose` and `strict`, ending with NULL.

    // Looks at the head alone. NULL for text and tables, which have no signature.
    bool (*recognize)(const frl_input *input);

    // Failures name the file. The caller frees whatever is left in `*out`.
    ferrule_status (*read)(ferrule_data **out, frl_input *input, const frl_open_options *options);

    // NULL if the format has no room for one.
    bool (*has_test_set)(frl_input *input);
} frl_data_format;

extern const frl_data_format frl_format_array, frl_format_array_folder, frl_format_npz,
    frl_format_table, frl_format_text, frl_format_ts;

#endif
