#include "layer/window.h"

#include "base/unicode.h"

#include <string.h>

static const frl_choice padding_modes[] = {{"valid", FRL_PAD_VALID},
                                           {"same", FRL_PAD_SAME},
                                           {"causal", FRL_PAD_CAUSAL},
                                           {"truncate", FRL_PAD_VALID},
                                           {0}};
const frl_choice frl_maskings[] = {{"skip", FRL_MASKING_SKIP}, {"pooled", FRL_MASKING_POOLED}, {0}};

// Steps over `mark` and the spaces around it, if it comes next.
static bool take(const char **at, char mark) {
    const char *next = *at + strspn(*at, " ");
    if (*next != mark) return false;
    *at = next + 1 + strspn(next + 1, " ");
    return true;
}

static bool take_number(frl_per_axis *out, const char **at, int64_t least) {
    if (!frl_ascii_is_digit(**at) || out->count == FRL_COUNT(out->numbers)) return false;
    int64_t number = 0;
    for (; frl_ascii_is_digit(**at) && number <= FRL_LARGEST_SIZE; ++*at)
        number = number * 10 + (**at - '0');
    out->numbers[out->count++] = number;
    return least <= number && number <= FRL_LARGEST_SIZE;
}

static bool take_pair(frl_per_axis *out, const char **at, int64_t least) {
    return take(at, '[') && take_number(out, at, least) && take(at, ',') &&
           take_number(out, at, least) && take(at, ']');
}

// Reads "3", "[3, 5]" or "[[1, 0], [2, 2]]".
static bool parse_numbers(frl_per_axis *out, const char *text, int64_t least) {
    *out = (frl_per_axis){0};
    if (!take(&text, '[')) return take_number(out, &text, least) && !*text;
    out->paired = *text == '[';
    do {
        if (!(out->paired ? take_pair : take_number)(out, &text, least)) return false;
    } while (take(&text, ','));
    return take(&text, ']') && !*text;
}

static void write_numbers(frl_text *out, const frl_per_axis *list) {
    if (list->count == 0) frl_text_append(out, FRL_AUTO);
    if (list->count > 1) frl_text_append(out, "[");
    for (int i = 0; i < list->count; i++)
        frl_text_format(out, "%s%s%lld%s", i ? ", " : "", list->paired && i % 2 == 0 ? "[" : "",
                        (long long)list->numbers[i], list->paired && i % 2 ? "]" : "");
    if (list->count > 1) frl_text_append(out, "]");
}

static bool parse_per_axis(void *member, const frl_field *field, const char *text) {
    frl_per_axis *list = member;
    *list = (frl_per_axis){0};
    return frl_field_is_left_open(field, text) || (parse_numbers(list, text, 1) && !list->paired);
}

static void write_per_axis(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    write_numbers(out, member);
}

static void describe_per_axis(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, "a whole number, at least 1, or a list with one for each axis");
}

static bool parse_padding(void *member, const frl_field *field, const char *text) {
    (void)field;
    frl_padding *padding = member;
    for (const frl_choice *mode = padding_modes; mode->name; mode++) {
        *padding = (frl_padding){.mode = (frl_padding_mode)mode->value};
        if (strcmp(text, mode->name) == 0) return true;
    }
    padding->mode = FRL_PAD_EXPLICIT;
    return parse_numbers(&padding->amounts, text, 0);
}

static void write_padding(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    const frl_padding *padding = member;
    if (padding->mode == FRL_PAD_EXPLICIT) {
        write_numbers(out, &padding->amounts);
    } else {
        frl_text_append(out, frl_choice_name(padding_modes, (int)padding->mode));
    }
}

static void describe_padding(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, "valid, same, causal, a number of cells, or a list with a number or a "
                         "[before, after] pair for each axis");
}

static bool parse_amounts(void *member, const frl_field *field, const char *text) {
    return parse_padding(member, field, text) && ((frl_padding *)member)->mode == FRL_PAD_EXPLICIT;
}

static void describe_amounts(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(
        out, "a number of cells, or a list with a number or a [before, after] pair for each axis");
}

const frl_field_type frl_type_amounts = {parse_amounts, write_padding, describe_amounts};
const frl_field_type frl_type_per_axis = {parse_per_axis, write_per_axis, describe_per_axis};
const frl_field_type frl_type_padding = {parse_padding, write_padding, describe_padding};

int64_t frl_on_axis(frl_site *site, const char *what, const frl_per_axis *list, int axes, int axis,
                    int64_t if_open) {
    if (list->count == 0) return if_open;
    if (list->count != 1 && list->count != axes)
        frl_graph_fail(site->graph, FERRULE_E_OPTION, "%s has %d numbers; give 1 or %d", what,
                       list->count, axes);
    return list->numbers[list->count == axes ? axis : 0];
}

void frl_amounts_of(int64_t *before, int64_t *after, frl_site *site, const frl_padding *padding,
                    int axes) {
    const frl_per_axis *amounts = &padding->amounts;
    bool paired = amounts->paired || (axes == 1 && amounts->count == 2);
    if (paired && amounts->count != 2 * axes)
        frl_graph_fail(site->graph, FERRULE_E_OPTION,
                       "the padding needs a [before, after] pair for each of %d axes, but has %d",
                       axes, amounts->count / 2);
    for (int axis = 0, first = 0; axis < axes; axis++, first += 2) {
        before[axis] = paired ? amounts->numbers[first]
                              : frl_on_axis(site, "the padding", amounts, axes, axis, 0);
        after[axis] = paired ? amounts->numbers[first + 1] : before[axis];
    }
}

ferrule_shape frl_kernel_shape(const frl_window *window, int64_t inputs, int64_t outputs) {
    ferrule_shape shape = {.rank = window->axes + 2};
    for (int axis = 0; axis < window->axes; axis++) shape.sizes[axis] = window->size[axis];
    shape.sizes[window->axes] = inputs;
    shape.sizes[window->axes + 1] = outputs;
    return shape;
}

bool frl_check_groups(frl_site *site, int64_t groups, int64_t channels, int64_t filters) {
    if (channels % groups || filters % groups)
        frl_graph_fail(
            site->graph, FERRULE_E_SHAPE,
            "'groups' is %lld, but must divide both the %lld input channels and the %lld filters",
            (long long)groups, (long long)channels, (long long)filters);
    return !site->graph->status;
}

frl_window frl_window_of(frl_site *site, const frl_window_config *config, int axes) {
    frl_window window = {
        .axes = axes, .same = config->padding.mode == FRL_PAD_SAME, .is_strict = config->strict};
    frl_amounts_of(window.before, window.after, site, &config->padding, axes);
    for (int axis = 0; axis < axes; axis++) {
        window.size[axis] = frl_on_axis(site, "the window", &config->size, axes, axis, 1);
        window.stride[axis] =
            frl_on_axis(site, "'stride'", &config->stride, axes, axis, window.size[axis]);
        window.dilation[axis] = frl_on_axis(site, "'dilation'", &config->dilation, axes, axis, 1);
        if (config->padding.mode == FRL_PAD_CAUSAL)
            window.before[axis] = frl_window_reach(&window, axis) - 1;
    }
    return window;
}

frl_window frl_window_from_config(frl_site *site, const frl_window_config *config, int axes,
                                  frl_value x) {
    frl_window window = frl_window_of(site, config, axes);
    ferrule_shape input = frl_shape_of(site->graph, x), output;
    if (!site->graph->status) site->graph->status = frl_window_output(&output, &window, &input);
    return window;
}
