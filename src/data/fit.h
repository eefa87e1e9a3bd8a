// Looking at training data: fitting encoders, and finding out what a target is like.
// An encoder must be freed even if fitting it fails.
#ifndef FRL_DATA_FIT_H
#define FRL_DATA_FIT_H

#include "data/feed.h"
#include "data/route.h"
#include "data/running.h"

// Fits the columns that go to one input. Here and below, a table is the set that
// frl_data_table_rows gives.
ferrule_status frl_fit_table_route(frl_encoder *out, const ferrule_data *data,
                                   const frl_route *route);

// The same for the only input, of values.
ferrule_status frl_fit_table_inputs(frl_encoder *out, const ferrule_data *data);

// Fits the target column: as classes if it holds text or `as_classes` is set, or else as a number.
// Where there are `units` > 0 and every class is a whole number below that, each is its own index.
ferrule_status frl_fit_table_target(frl_encoder *out, const ferrule_data *data, bool as_classes,
                                    int64_t units);

// Fits a mean and a deviation to each channel of a port, over real values alone.
ferrule_status frl_fit_array(frl_encoder *out, const ferrule_data *data, const frl_ports *ports,
                             int64_t port);

// Adds the real values of a port that an array feeds to the figures of each of its channels.
ferrule_status frl_measure_array(frl_running *channels, const frl_feed *feed, int64_t port);

typedef struct {
    ferrule_shape shape;  // Of one example.
    bool names_classes;   // Text, two different numbers in a table, or an array of an integer type.
    bool is_whole;        // Every value could be a class's index.
    bool is_distribution; // Each row of the last axis sums to 1.
    int64_t classes;      // How many there are, taken as classes.
} frl_survey;

ferrule_status frl_survey_table(frl_survey *out, const ferrule_data *data);
ferrule_status frl_survey_array(frl_survey *out, const ferrule_data *data, const frl_ports *ports,
                                int64_t port);

// One more than the highest index in each channel of an input.
ferrule_status frl_survey_fields(double *sizes, const ferrule_data *data, const frl_ports *ports,
                                 int64_t port);

// Whether the target changes within any of a table's sequences.
bool frl_labels_vary(const ferrule_data *data);

// The shape that suits an input which is left to the data, in the data's layout.
ferrule_shape frl_input_shape_for(const ferrule_data *data, const frl_array *array,
                                  const char *name, bool as_indices, bool channels_first);

// Finds the array for a port: that of its name or, if it is the `only` one of its side, "x" or "y".
ferrule_status frl_find_array(const frl_array **out, const ferrule_data *data, const char *name,
                              bool is_input, bool only);

#endif
