#include "suggest.h"

#include <string.h>

enum { LONGEST_NAME = 32 };

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

// Levenshtein distance, in which a swap of two neighbours is one edit.
static size_t edit_distance(const char *a, const char *b) {
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            cost[i][j] = !i || !j ? i + j
                                  : least(cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                                          least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(suggestion *best, const char *name) {
    size_t distance = edit_distance(best->given, name), length = strlen(best->given);
    if (distance > (length + 1) / 3 &&
        (length < 3 || (!strstr(name, best->given) && !strstr(best->given, name))))
        return;
    if (best->nearest && distance >= best->distance) return;
    best->nearest = name;
    best->distance = distance;
}
