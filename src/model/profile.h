// Where the time of timed plans went, op by op, beside what the machine could do.
#ifndef FRL_MODEL_PROFILE_H
#define FRL_MODEL_PROFILE_H

#include "model/network.h"

// Makes a report of `object`, with "ops" and "peak" added. It measures the machine, which takes a
// moment. The plans are of `description`; those that were never made are passed over.
ferrule_status frl_profile_report(ferrule_report **out, json_t *object,
                                  const frl_description *description, const frl_plan *const *plans,
                                  int count);

#endif
