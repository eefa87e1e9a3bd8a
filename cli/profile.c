#include "profile.h"

#include "report.h"

#include <math.h>
#include <string.h>

static const char *const passes[] = {"forward", "backward", "update"};

static void print_row(const json_t *profile, int width, const char *name, const json_t *layer,
                      double seconds) {
    double steps = fmax(number_in(profile, "steps"), 1);
    printf("%-*s", width, name);
    for (size_t i = 0; i < COUNT(passes); i++) {
        if (layer) {
            printf("  %8.3f", 1000 * number_in(layer, passes[i]) / steps);
            seconds += number_in(layer, passes[i]);
        } else {
            printf("  %8s", "");
        }
    }
    printf("  %8.3f  %4.0f%%\n", 1000 * seconds / steps,
           100 * seconds / fmax(number_in(profile, "seconds"), 1e-9));
}

void print_profile(const json_t *profile) {
    const json_t *layers = json_object_get(profile, "layers");
    int width = (int)strlen("loading batches");
    for (size_t i = 0; i < json_array_size(layers); i++)
        width = (int)fmax(width, (double)strlen(text_in(json_array_get(layers, i), "name")));
    printf("\n%-*s   forward  backward    update     total  share\n", width, "ms per step");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        print_row(profile, width, text_in(layer, "name"), layer, 0);
    }
    print_row(profile, width, "loading batches", NULL, number_in(profile, "loading"));
    print_row(profile, width, "all else", NULL, number_in(profile, "other"));
    putchar('\n');
}
