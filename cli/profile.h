// The table that --profile prints.
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include <jansson.h>

void print_profile(const json_t *profile);

// Its slowest ops alone, with their share of the machine's peak.
void print_ops(const json_t *profile);

#endif
