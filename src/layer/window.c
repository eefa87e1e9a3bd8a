#include "layer/window.h"

#include "base/unicode.h"

#include <string.h>

static const frl_choice padding_modes[] = {{"valid", FRL_PAD_VALID}, {"same", FRL_PAD_SAME}, {0}};

// Reads "3", "[3, 5]" or "[[1, 0], [2, 2]]" as a flat list.
static bool parse_numbers(frl_per_axis *out, const char *text, int64_t least) {
    *out = (frl_per_axis){0};
    int depth = 0, in_pair = 0;
    for (const char *at = text; *at;) {
        if (frl_ascii_is_digit(*at)) {
            int64_t number = 0;
            for (; frl_ascii_is_digit(*at) && number <= FRL_LARGEST_SIZE; at++)
                number = number * 10 + (*at - '0');
            if (number < least || number > FRL_LARGEST_SIZE ||
                out->count == FRL_COUNT(out->numbers))
                return false;
            out->numbers[out->count++] = number;
            in_pair++;
        } else if (*at == '[') {
            depth++, at++, in_pair = 0;
        } else if (*at == ']' && (depth == 1 || (depth == 2 && in_pair == 2))) {
            depth--, at++;
        } else if ((*at == ',' || *at == ' ') && depth > 0) {
            at++;
        } else {
            return false;
        }
    }
    return out->count > 0 && depth == 0;
}

static void write_numbers(frl_text *out, const frl_per_axis *list) {
    for (int i = 0; i < list->count; i++)
        frl_text_format(out, "%s%lld",
                        i                 ? ", "
                        : list->count > 1 ? "["
                                          : "",
                        (long long)list->numbers[i]);
    frl_text_append(out, list->count > 1 ? "]" : list->count ? "" : FRL_AUTO);
}

static bool parse_per_axis(void *member, const frl_field *field, const char *text) {
    *(frl_per_axis *)member = (frl_per_axis){0};
    return frl_field_is_left_open(field, text) || parse_numbers(member, text, 1);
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
    frl_text_append(out, "valid, same, a number of cells, or a list with a number or a "
                         "[before, after] pair for each axis");
}

const frl_field_type frl_type_per_axis = {parse_per_axis, write_per_axis, describe_per_axis};
const frl_field_type frl_type_padding = {parse_padding, write_padding, describe_padding};

static int64_t on_axis(frl_site *site, const char *what, const frl_per_axis *list, int axes,
                       int axis, int64_t if_open) {
    if (list->count == 0) return if_open;
    if (list->count != 1 && list->count != axes)
        frl_graph_fail(site->graph, FERRULE_E_OPTION, "%s has %d numbers; give 1 or %d", what,
                       list->count, axes);
    return list->numbers[list->count == axes ? axis : 0];
}

frl_window frl_window_from_config(frl_site *site, const frl_window_config *config, int axes,
                                  frl_value x) {
    frl_window window = {.axes = axes, .same = config->padding.mode == FRL_PAD_SAME};
    const frl_per_axis *amounts = &config->padding.amounts;
    for (int axis = 0; axis < axes; axis++) {
        window.size[axis] = on_axis(site, "the window", &config->size, axes, axis, 1);
        window.stride[axis] =
            on_axis(site, "'stride'", &config->stride, axes, axis, window.size[axis]);
        window.dilation[axis] = on_axis(site, "'dilation'", &config->dilation, axes, axis, 1);
        bool paired = amounts->count == 2 * axes;
        int first = 2 * axis;
        window.before[axis] =
            paired ? amounts->numbers[first] : on_axis(site, "'padding'", amounts, axes, axis, 0);
        window.after[axis] = paired ? amounts->numbers[first + 1] : window.before[axis];
    }
    ferrule_shape input = frl_shape_of(site->graph, x), output;
    if (!site->graph->status) site->graph->status = frl_window_output(&output, &window, &input);
    return window;
}
