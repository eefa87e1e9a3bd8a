#include "base/suggest.h"

#include "base/number.h"
#include "base/unicode.h"

#include <string.h>

// Levenshtein distance, blind to letter case, over the first FRL_NAME_SIZE bytes.
static size_t edit_distance(const char *a, const char *b) {
    size_t row[FRL_NAME_SIZE + 1], width = strnlen(b, FRL_NAME_SIZE);
    for (size_t j = 0; j <= width; j++) row[j] = j;
    for (size_t i = 0; a[i] && i < FRL_NAME_SIZE; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (frl_ascii_lower(a[i]) != frl_ascii_lower(b[j - 1]));
            size_t shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[width];
}

void frl_suggestion_offer(frl_suggestion *suggestion, const char *name) {
    const char *given = suggestion->given;
    size_t distance = edit_distance(given, name), length = strlen(given);
    bool contained =
        length >= 3 && strlen(name) >= 3 && (strstr(name, given) || strstr(given, name));
    bool near = contained || distance <= (length + 2) / 3;
    if (near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
    size_t used = strlen(suggestion->list), room = sizeof suggestion->list - used;
    suggestion->cut |= strlen(name) + sizeof ", " > room;
    if (!suggestion->cut) frl_format(suggestion->list + used, room, "%s%s", used ? ", " : "", name);
}

const char *frl_suggestion_hint(frl_suggestion *suggestion) {
    if (suggestion->nearest) {
        frl_format(suggestion->hint, sizeof suggestion->hint, "did you mean '%s'?",
                   suggestion->nearest);
    } else if (suggestion->list[0]) {
        frl_format(suggestion->hint, sizeof suggestion->hint, "choose from %s%s", suggestion->list,
                   suggestion->cut ? ", ..." : "");
    } else {
        return "there are none";
    }
    return suggestion->hint;
}
