// A run is recorded as a series of JSON objects, each with its `step` and its `event`, which
// docs/watching.md lists. A writer puts those in one format.
#ifndef FRL_IO_REPORT_WRITER_H
#define FRL_IO_REPORT_WRITER_H

#include "base/json.h"

#include <math.h>
#include <string.h>

typedef struct {
    const ferrule_context *context;
    const char *path, *title; // These outlive the writer.
    int64_t step;             // Above 0 if the run is resumed, after so many.
    double refresh_seconds;
} frl_destination;

typedef struct {
    size_t size; // Of its state, which starts as zeros.
    ferrule_status (*open)(void *state, const frl_destination *to);
    ferrule_status (*write)(void *state, json_t *record);
    void (*close)(void *state); // Even if `open` failed.
} frl_writer;

extern const frl_writer frl_page_writer, frl_event_writer, frl_line_writer;

// A member of an object: NaN or "" if there is none of that type.
static inline double frl_member_number(const json_t *object, const char *name) {
    const json_t *member = json_object_get(object, name);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

static inline const char *frl_member_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline bool frl_record_is(const json_t *record, const char *event) {
    return strcmp(frl_member_text(record, "event"), event) == 0;
}

#endif
