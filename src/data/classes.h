// Arrays of classes that have names, as a folder of images gives. A model keeps the names as it
// keeps those of a table's target, and later data is matched to them.
#ifndef FRL_DATA_CLASSES_H
#define FRL_DATA_CLASSES_H

#include "data/feed.h"

// Gives the data's class names to an output that has a loss.
ferrule_status frl_classes_fit(frl_port *port, const ferrule_data *data);

// Sets a target's `positions`: the model's index for each of the data's classes.
ferrule_status frl_classes_connect(const frl_feed *feed, frl_channel *channel);

#endif
