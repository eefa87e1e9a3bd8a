#include "data/companion.h"

#include "base/number.h"

#include <string.h>

const char *frl_companion_suffix(const char *name) {
    static const char *const roles[] = {"mask", "lengths", "starts"};
    const char *underscore = strrchr(name, '_');
    for (size_t i = 0; i < FRL_COUNT(roles); i++)
        if (strcmp(underscore ? underscore + 1 : name, roles[i]) == 0)
            return underscore ? underscore : name;
    return NULL;
}

const frl_array *frl_companion_find(const ferrule_data *data, const frl_array *array,
                                    const char *port, bool is_input, const char *role) {
    const char *usual = is_input ? "x" : "y";
    const char *stems[] = {port, array->name, frl_data_array(data, usual) ? port : usual};
    const frl_array *found = NULL;
    size_t count = frl_is_usual_name(array->name, is_input) ? 3 : 2;
    for (size_t i = 0; i < count && !found; i++) {
        char name[2 * FRL_NAME_SIZE];
        frl_format(name, sizeof name, "%s_%s", stems[i], role);
        found = frl_data_array(data, name);
    }
    return found;
}

static bool is_used(const frl_feed *feed, const frl_array *array) {
    for (const frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++)
        if (at->array == array || at->mask == array || at->lengths == array) return true;
    return false;
}

// Whether its owner is simply not wanted: a target, in prediction, or an array that feeds nothing.
static bool is_idle(const frl_feed *feed, const frl_array *array, const char *suffix) {
    char stem[FRL_NAME_SIZE];
    frl_format(stem, sizeof stem, "%.*s", (int)(suffix - array->name), array->name);
    const frl_array *owner = frl_data_array(feed->data, stem);
    for (int64_t i = 0; i < feed->channel_count; i++) {
        const char *port = feed->ports->items[i].name;
        if (!feed->channels[i].port && (!strcmp(port, stem) || !strcmp(port, array->name)))
            return true;
    }
    return owner ? !is_used(feed, owner)
                 : feed->purpose == FRL_FOR_PREDICTION && frl_is_usual_name(stem, false);
}

ferrule_status frl_companions_check(const frl_feed *feed) {
    const frl_source *source = feed->data->source;
    for (int64_t i = 0; i < source->array_count; i++) {
        const frl_array *array = &source->arrays[i];
        const char *suffix = frl_companion_suffix(array->name);
        if (!suffix || is_used(feed, array) || is_idle(feed, array, suffix)) continue;
        const char *role = suffix + (*suffix == '_');
        if (strcmp(role, "starts") == 0) {
            frl_error_set("array '%s' is not read as offsets; add packed sequences with "
                          "ferrule_data_add_sequences",
                          array->name);
        } else if (strcmp(array->name, "lengths") == 0) {
            frl_error_set("array 'lengths' applies to no input: none is a sequence, or each has "
                          "lengths of its own; remove it, or give the input an axis of steps");
        } else {
            frl_error_set("array '%s' matches no input or target; name it after the array that it "
                          "belongs to, such as '%s_%s', or remove it",
                          array->name, feed->channels[0].array->name, role);
        }
        return frl_fail_in_data(FERRULE_E_DATA, feed->data);
    }
    return FERRULE_OK;
}
