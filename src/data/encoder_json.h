// The stored form of an encoder.
#ifndef FRL_DATA_ENCODER_JSON_H
#define FRL_DATA_ENCODER_JSON_H

#include "base/json.h"
#include "data/encoder.h"

// NULL if memory runs out.
json_t *frl_encoder_to_json(const frl_encoder *encoder);

// Reads the port's encoder, and checks that it fits the port. Free it even if this fails.
ferrule_status frl_encoder_from_json(frl_port *port, const ferrule_context *context,
                                     json_t *object);

#endif
