// A command is its flag tables, a function that computes its results, and one that prints them.
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <ferrule/ferrule.h>

#include <jansson.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum { SUCCESS = 0, FAILURE = 1, WRONG_CALL = 2 } exit_status;

// Who reads a flag. Each but the first is a call of the library, which gets it as an option.
// FOR_IMPORT goes with FOR_MODEL for MODEL, but not for a checkpoint, which has had it.
typedef enum {
    FOR_TOOL,
    FOR_CONTEXT,
    FOR_MODEL,
    FOR_IMPORT,
    FOR_DATA,
    FOR_WORK,
    DESTINATIONS
} destination;

typedef enum {
    SWITCH,
    TEXT,
    CHOICE,   // One of the words of `value`, which bars separate.
    LIST,     // Text that adds to that of earlier uses, after a comma.
    WHOLE,    // An integer from 0.
    POSITIVE, // An integer from 1.
    REAL,     // A number from 0.
    FRACTION, // A number from 0, below 1.
    NUMBERS,  // Numbers with commas between them, which the library checks.
    SETTING,  // NAME=VALUE, for any training option.
} flag_kind;

// A table of these ends with {0}. The flag --learning-rate becomes the option learning_rate.
typedef struct {
    const char *name, *value;
    flag_kind kind;
    destination to;
    const char *help;
    bool required;
} flag;

typedef struct command command;

// One run of the tool. It owns what its members point to.
typedef struct {
    const command *command;
    const char *operand, *second_operand;
    json_t *given[DESTINATIONS]; // The text of each flag given, by option name.
    char *options[DESTINATIONS]; // The same, as the library takes it.
    ferrule_context *context;
    ferrule_model *model;
    ferrule_data *data;
    json_t *results; // Printed if set, even after a failure.
} invocation;

enum { MOST_FLAG_TABLES = 6 };

struct command {
    const char *name, *summary;
    const char *operand; // As help shows it: in brackets if it is optional, NULL if there is none.
    const char *second_operand; // Required, unless NULL.
    const char *details;
    const flag *flags[MOST_FLAG_TABLES + 1]; // Then NULL.
    exit_status (*run)(invocation *call);
    void (*print)(const invocation *call); // The results, for people.
};

// Every command, then NULL.
extern const command *const commands[];

#endif
