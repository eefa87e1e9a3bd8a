// The table that --profile prints.
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include <jansson.h>

void print_profile(const json_t *profile);

#endif
