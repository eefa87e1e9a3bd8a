// The bridge to Jansson: option text to and from JSON, and reports. Jansson allocates for itself,
// so its values live only within one call.
#ifndef FRL_BASE_JSON_H
#define FRL_BASE_JSON_H

#include "base/fields.h"

#include <jansson.h>

// Of a description, another framework's configuration, or the header of a model file.
enum { FRL_MOST_JSON_BYTES = 256 << 20 };

// Refuses a text that is longer than that.
ferrule_status frl_json_check_size(int64_t size_bytes);

// Parses an object. A byte order mark is skipped; a syntax error gives its line and column.
ferrule_status frl_json_parse(json_t **out, const char *text, size_t size_bytes);

// Parses any value. Text that is not JSON leaves `*out` NULL; only a lack of memory fails.
ferrule_status frl_json_parse_value(json_t **out, const char *text);

// As json_unpack. A value that does not fit gives FERRULE_E_FORMAT, and the caller says why.
ferrule_status frl_json_unpack(json_t *value, const char *format, ...);

// These add `value` to `*container` and take it over. If either is NULL, or memory runs out, they
// free both and leave `*container` NULL, so that one check at the end covers a whole tree.
void frl_json_set(json_t **object, const char *name, json_t *value);
void frl_json_append(json_t **array, json_t *value);

// The same for the members of `other` that `*object` lacks; `other` stays the caller's. Jansson's
// own functions that merge or copy, and its format "s*", hide a lack of memory.
void frl_json_add_missing(json_t **object, json_t *other);

// A number, or null for NaN and infinity, which JSON lacks.
json_t *frl_json_number(double value);

// Writes `value` on one line and frees it. NULL stands for a tree that ran out of memory.
ferrule_status frl_json_write(frl_text *out, json_t *value);

// The same text as a JSON string, or NULL. Frees `value`.
json_t *frl_json_as_string(json_t *value);

// Appends one member as option text. An object gives its "type" as the value, and its other members
// as further options: "optimizer": {"type": "sgd", "momentum": 0.9} is optimizer=sgd, momentum=0.9.
ferrule_status frl_json_to_option(frl_text *out, const char *name, json_t *value);

// Sets a member of `*object` for each option in `text`.
void frl_json_set_options(json_t **object, const char *text);

// The same for each field of a struct.
void frl_json_set_fields(json_t **object, const frl_field *fields, const void *values);

// The name, type, default and help of each field.
json_t *frl_json_from_fields(const frl_field *fields);

// Makes a report of `object` and frees that. NULL stands for a tree that ran out of memory.
ferrule_status frl_report_new(ferrule_report **out, const ferrule_context *context, json_t *object);

#endif
