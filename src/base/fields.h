// Field tables. One table gives a struct its parsing, defaults, checks, saved form and reference.
#ifndef FRL_BASE_FIELDS_H
#define FRL_BASE_FIELDS_H

#include "base/options.h"

typedef struct frl_field frl_field;
typedef struct frl_variants frl_variants;

// A list of these ends with {0}. A later name for a value already named is an alias.
typedef struct {
    const char *name;
    int value;
} frl_choice;

typedef struct {
    bool (*parse)(void *member, const frl_field *field, const char *text);
    void (*write)(frl_text *out, const void *member, const frl_field *field);
    void (*describe)(frl_text *out, const frl_field *field); // Completes "'name' must be ...".
    bool explains;                                           // A failed `parse` sets the message.
} frl_field_type;

// A table of these ends with {0}.
struct frl_field {
    const char *name;
    size_t offset, size;
    struct {
        const frl_field_type *type;
        double lowest, highest;
        bool below_highest;
        const frl_choice *choices;
        const frl_variants *variants;
    } kind;
    const char *fallback; // NULL makes the option required. FRL_AUTO lets it be left open.
    const char *help;
};

// A number left open holds 0 if it is an integer, and NaN if it is real.
#define FRL_AUTO "auto"

// Bounds sizes so that sums and pairwise products of them cannot overflow.
#define FRL_LARGEST_SIZE 1000000000

extern const frl_field_type frl_type_integer, frl_type_real, frl_type_boolean, frl_type_choice,
    frl_type_text;

// clang-format off
#define FRL_NAMED_FIELD(name, type, member) name, offsetof(type, member), sizeof(((type *)0)->member)
#define FRL_FIELD(type, member) FRL_NAMED_FIELD(#member, type, member)
#define FRL_INTEGER(from, to) {.type = &frl_type_integer, .lowest = (from), .highest = (to)} // int64_t
#define FRL_POSITIVE FRL_INTEGER(1, FRL_LARGEST_SIZE)
#define FRL_SEED FRL_INTEGER(0, 0x1p53) // JSON carries no larger integer exactly.
#define FRL_REAL(from, to) {.type = &frl_type_real, .lowest = (from), .highest = (to)} // double
#define FRL_FRACTION {.type = &frl_type_real, .highest = 1, .below_highest = true}
#define FRL_BOOLEAN {.type = &frl_type_boolean}
#define FRL_CHOICE(list) {.type = &frl_type_choice, .choices = (list)} // An enum.
#define FRL_TEXT {.type = &frl_type_text} // An array of char.
// clang-format on

// A struct and its table.
typedef struct {
    const frl_field *fields;
    void *values;
} frl_settings;

// Fills `count` structs from their defaults and one option text. Any other name is an error.
ferrule_status frl_settings_read(const frl_settings *settings, size_t count, const char *text);

// Sets one field, and leaves the rest as they are.
ferrule_status frl_settings_set(const frl_settings *settings, size_t count, const char *name,
                                const char *value);

// As frl_settings_read, from the options of a public call.
ferrule_status frl_settings_vread(const ferrule_context *context, const frl_settings *settings,
                                  size_t count, const char *format, va_list arguments);

// Appends every field as option text that frl_settings_read takes back.
void frl_settings_write(frl_text *out, const frl_field *fields, const void *values);

// NULL if the table has none by that name.
const frl_field *frl_field_find(const frl_field *fields, const char *name);

// Whether `text` is FRL_AUTO, and the field allows that.
bool frl_field_is_left_open(const frl_field *field, const char *text);

const char *frl_choice_name(const frl_choice *choices, int value);

#endif
