#include "flags.h"

#include "message.h"
#include "report.h"
#include "suggest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *given(const invocation *call, const char *name) {
    for (int to = 0; to < DESTINATIONS; to++) {
        const char *text = json_string_value(json_object_get(call->given[to], name));
        if (text) return text;
    }
    return NULL;
}

double given_number(const invocation *call, const char *name, double fallback) {
    const char *text = given(call, name);
    return text ? strtod(text, NULL) : fallback;
}

// The first `length` bytes of `name`, with each `from` turned into `to`.
static short_text respell(const char *name, size_t length, char from, char to) {
    short_text text = {0};
    append(&text, "%.*s", (int)length, name);
    for (char *at = text.chars; (at = strchr(at, from));) *at = to;
    return text;
}

static short_text option_name(const char *name) {
    return respell(name, strcspn(name, "="), '-', '_');
}

// Unchecked, because a path need not be UTF-8.
static void store(json_t *values, const char *name, const char *value) {
    json_object_set_new(values, name, allocated(json_string_nocheck(value)));
}

static void extend_list(json_t *values, const char *name, const char *value) {
    const char *before = text_in(values, name);
    size_t size = strlen(before) + strlen(value) + sizeof ",";
    char *list = allocated(malloc(size));
    snprintf(list, size, "%s%s%s", before, *before ? "," : "", value);
    store(values, name, list);
    free(list);
}

static void store_numbers(json_t *values, const char *name, const char *value) {
    size_t size = strlen(value) + sizeof "[]";
    char *list = allocated(malloc(size));
    snprintf(list, size, "[%s]", value);
    store(values, name, list);
    free(list);
}

static bool is_training_option(suggestion *best, const json_t *reference) {
    const json_t *options = json_object_get(reference, "options");
    for (size_t i = 0; i < json_array_size(options); i++)
        suggestion_offer(best, text_in(json_array_get(options, i), "name"));
    return best->nearest && best->distance == 0;
}

static exit_status store_setting(json_t *values, const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals) return fail(WRONG_CALL, "--set takes NAME=VALUE, but got '%s'", setting);
    ferrule_report *report = NULL;
    exit_status status = check(ferrule_training_options(&report, NULL));
    json_t *reference = report_take(report);
    short_text name = option_name(setting);
    const char *dot = strrchr(name.chars, '.'); // A role may come first, as in bias.l2.
    suggestion best = {.given = dot ? dot + 1 : name.chars};
    if (!status && !is_training_option(&best, reference))
        status = best.nearest ? fail(WRONG_CALL, "unknown training option '%s'; did you mean '%s'?",
                                     name.chars, best.nearest)
                              : fail(WRONG_CALL,
                                     "unknown training option '%s'; 'ferrule options' lists them",
                                     name.chars);
    if (!status) store(values, name.chars, equals + 1);
    json_decref(reference);
    return status;
}

static bool is_choice(const char *value, const char *choices) {
    for (size_t length = 0; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(value) == length && memcmp(value, choices, length) == 0) return true;
    }
    return false;
}

// What the value should have been, or NULL if it is that.
static const char *find_fault(const flag *row, const char *value) {
    char *end = NULL;
    double number = strtod(value, &end);
    bool is_real = *value && !*end && isfinite(number) && number >= 0;
    // Beyond 2^53 a double, and so JSON, loses digits.
    bool is_whole = is_real && !value[strspn(value, "0123456789")] && number < 0x1p53;
    switch (row->kind) {
    case CHOICE: return is_choice(value, row->value) ? NULL : row->value;
    case WHOLE: return is_whole ? NULL : "a whole number from 0, below 2^53";
    case POSITIVE: return is_whole && number >= 1 ? NULL : "a whole number from 1";
    case REAL: return is_real ? NULL : "a number from 0, such as 0.01";
    case FRACTION: return is_real && number < 1 ? NULL : "a fraction below 1, such as 0.2";
    default: return *value ? NULL : row->value;
    }
}

static exit_status store_flag(invocation *call, const flag *row, const char *value) {
    const char *wanted = find_fault(row, value);
    if (wanted) return fail(WRONG_CALL, "--%s takes %s, but got '%s'", row->name, wanted, value);
    if (row->kind == SETTING) return store_setting(call->given[row->to], value);
    (row->kind == LIST      ? extend_list
     : row->kind == NUMBERS ? store_numbers
                            : store)(call->given[row->to], option_name(row->name).chars, value);
    return SUCCESS;
}

// Offers `best` each flag of a command, and returns the one that it names exactly, if any.
static const flag *find_flag(suggestion *best, const command *owner) {
    for (const flag *const *table = owner->flags; *table; table++) {
        for (const flag *row = *table; row->name; row++) {
            if (strcmp(row->name, best->given) == 0) return row;
            suggestion_offer(best, row->name);
        }
    }
    return NULL;
}

static exit_status refuse_flag(const invocation *call, const char *argument,
                               const suggestion *best) {
    int length = (int)strcspn(argument, "=");
    const char *name = call->command->name;
    if (best->nearest)
        return fail(WRONG_CALL, "%s has no flag %.*s; did you mean --%s?", name, length, argument,
                    best->nearest);
    return fail(WRONG_CALL, "%s has no flag %.*s; see 'ferrule %s --help'", name, length, argument,
                name);
}

// Reads the flag at `*cursor`, and leaves the cursor on its last argument.
static exit_status parse_flag(invocation *call, char *const **cursor) {
    const char *argument = strcmp(**cursor, "-h") == 0 ? "--help" : **cursor;
    const char *start = argument + strspn(argument, "-"), *equals = strchr(argument, '=');
    short_text name = respell(start, strcspn(start, "="), '_', '-');
    suggestion best = {.given = name.chars};
    const flag *row = find_flag(&best, call->command);
    if (!row) return refuse_flag(call, argument, &best);
    if (row->kind == SWITCH)
        return equals ? fail(WRONG_CALL, "--%s takes no value", row->name)
                      : store_flag(call, row, "true");
    if (equals) return store_flag(call, row, equals + 1);
    const char *next = (*cursor)[1];
    if (!next || strncmp(next, "--", 2) == 0)
        return fail(WRONG_CALL, "--%s needs a value: --%s %s", row->name, row->name, row->value);
    ++*cursor;
    return store_flag(call, row, next);
}

static exit_status parse_operand(invocation *call, const char *argument) {
    bool is_second = call->operand && call->command->second_operand && !call->second_operand;
    if (!is_second && (call->operand || !call->command->operand))
        return fail(WRONG_CALL, "unexpected argument '%s'; see 'ferrule %s --help'", argument,
                    call->command->name);
    *(is_second ? &call->second_operand : &call->operand) = argument;
    return SUCCESS;
}

static exit_status check_required(const invocation *call) {
    const command *owner = call->command;
    if (owner->operand && owner->operand[0] != '[' && !call->operand)
        return fail(WRONG_CALL, "%s needs a %s; see 'ferrule %s --help'", owner->name,
                    owner->operand, owner->name);
    if (owner->second_operand && !call->second_operand)
        return fail(WRONG_CALL, "%s needs %s after %s; see 'ferrule %s --help'", owner->name,
                    owner->second_operand, owner->operand, owner->name);
    for (const flag *const *table = owner->flags; *table; table++)
        for (const flag *row = *table; row->name; row++)
            if (row->required && !given(call, option_name(row->name).chars))
                return fail(WRONG_CALL, "%s needs --%s %s; see 'ferrule %s --help'", owner->name,
                            row->name, row->value, owner->name);
    return SUCCESS;
}

// Every value is quoted, so that none can be read as further options.
static char *to_option_text(json_t *values) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = allocated(open_memstream(&text, &size));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(values, name, value) {
        fprintf(stream, "%s=\"", name);
        for (const char *at = json_string_value(value); *at; at++)
            fprintf(stream, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        fputs("\", ", stream);
    }
    return allocated(fclose(stream) == 0 ? text : NULL);
}

exit_status parse_arguments(invocation *call, char *const *arguments) {
    for (int to = 0; to < DESTINATIONS; to++) call->given[to] = allocated(json_object());
    exit_status status = SUCCESS;
    for (bool flags_ended = false; *arguments && !status && !given(call, "help"); arguments++) {
        if (flags_ended || (*arguments)[0] != '-' || !(*arguments)[1]) {
            status = parse_operand(call, *arguments);
        } else if (strcmp(*arguments, "--") == 0) {
            flags_ended = true;
        } else {
            status = parse_flag(call, &arguments);
        }
    }
    for (int to = 0; to < DESTINATIONS; to++) call->options[to] = to_option_text(call->given[to]);
    return status || given(call, "help") ? status : check_required(call);
}
