// The formats of data files. To add one, define its frl_data_format and list it in open.c.
#ifndef FRL_IO_FORMAT_H
#define FRL_IO_FORMAT_H

#include "data/feed.h"
#include "io/input.h"

#include <ferrule/model.h>

typedef enum { FRL_HEADER_AUTO, FRL_HEADER_YES, FRL_HEADER_NO } frl_header_choice;

typedef enum { FRL_STOP_AT_UNREADABLE, FRL_SKIP_UNREADABLE } frl_unreadable_policy;

typedef struct {
    int64_t height, width; // A size of 0 is left to the model or the images.
    int channels;
    frl_unreadable_policy unreadable;
    bool must_be_remembered; // The model takes any size, so nothing else records this one.
} frl_image_options;

extern const frl_field frl_image_fields[];

typedef ferrule_status frl_piece_function(void *user, ferrule_data *piece);

// The options of ferrule_data_open.
typedef struct {
    frl_purpose purpose;
    char labels[FRL_PATH_SIZE];
    int separator, decimal; // A character, or 0 to detect it.
    frl_header_choice header;
    unsigned dates; // An frl_date_order, or 0.
    int64_t data_megabytes;
    bool strict;
    frl_tokens tokens;
    frl_table_options table;
    frl_stretch_options stretch;
    frl_image_options image;
    const ferrule_model *model; // That the data is for, or NULL.

    // If this is set, a table from a pipe is handed to it a piece at a time, as it arrives. Only
    // the last piece, which may have no rows, is what the reader gives.
    frl_piece_function *take_piece;
    void *user;
} frl_open_options;

// The most of one table or array that is kept in memory.
static inline int64_t frl_most_data_bytes(const frl_open_options *options) {
    return options->data_megabytes * 1000000;
}

// As ferrule_data_open_for, and with `take` for predicting, as `take_piece` says.
ferrule_status frl_data_open_in_pieces(ferrule_data **out, const ferrule_model *model,
                                       const char *path, frl_piece_function *take, void *user,
                                       const char *options, va_list arguments);

typedef struct {
    const char *noun;           // For messages: "an .npz file".
    const char *const *options; // Those that it takes beside the general ones, ending with NULL.

    // Looks at the head alone. NULL for text and tables, which have no signature.
    bool (*recognize)(const frl_input *input);

    // For a folder that only a search can tell; or NULL.
    ferrule_status (*search)(bool *found, const frl_input *folder);

    // Failures name the file. The caller frees whatever is left in `*out`.
    ferrule_status (*read)(ferrule_data **out, frl_input *input, const frl_open_options *options);

    // NULL if the format has no room for one.
    bool (*has_test_set)(frl_input *input);
} frl_data_format;

extern const frl_data_format frl_format_array, frl_format_array_folder, frl_format_data_set,
    frl_format_images, frl_format_npz, frl_format_table, frl_format_text, frl_format_ts;

#endif
