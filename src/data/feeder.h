// What a feed does differently for each kind of data.
#ifndef FRL_DATA_FEEDER_H
#define FRL_DATA_FEEDER_H

#include "data/feed.h"

typedef struct frl_feeder {
    // Sets up a channel whose `port` is set. Inputs come before targets.
    ferrule_status (*connect)(frl_feed *feed, frl_channel *channel);

    // Looks through the feed's rows, once every channel is connected.
    ferrule_status (*check)(frl_feed *feed, frl_channel *channel);

    // The steps of one row, up to its last real one.
    ferrule_status (*extent)(int64_t *out, const frl_feed *feed, frl_channel *channel, int64_t row);

    // Writes one row, as frl_example_write does.
    ferrule_status (*fill)(const frl_feed *feed, frl_channel *channel, int64_t row,
                           const frl_place *place);
} frl_feeder;

extern const frl_feeder frl_array_feeder, frl_table_feeder, frl_series_feeder, frl_text_feeder;

// What a series shares with a plain table. Rows here are the table's own.
ferrule_status frl_table_connect(const frl_feed *feed, frl_channel *channel);
frl_cell frl_feed_cell(const frl_feed *feed, int64_t row, int64_t column);
bool frl_table_has_target(const frl_feed *feed, const frl_channel *channel, int64_t row);
ferrule_status frl_table_check_rows(const frl_feed *feed, const frl_channel *channel,
                                    const frl_rows *rows);
void frl_table_write_row(const frl_feed *feed, const frl_channel *channel, int64_t row,
                         const frl_tensor *to, int64_t index);

// Finishes a set of the examples that have a target, makes it the feed's, and tells of the rest.
void frl_feed_keep(frl_feed *feed, frl_rows *kept, const frl_channel *target, const char *noun,
                   int64_t first_line);

// Connects the inputs and one port of arrays, and checks nothing, so that the data can be looked at
// while the model is still being settled. A target keeps the shape that it has in the data.
ferrule_status frl_feed_preview(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                                int64_t port);

// Points the example of a channel of arrays at one of the source's rows.
ferrule_status frl_channel_read(const frl_feed *feed, frl_channel *channel, int64_t row);

#endif
