#include "profile.h"

#include "message.h"
#include "table.h"

#include <math.h>
#include <stdlib.h>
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
    print_ops(profile);
}

typedef struct {
    const json_t *op;
    double seconds;
} timed_op;

static int slowest_first(const void *a, const void *b) {
    double first = ((const timed_op *)a)->seconds, second = ((const timed_op *)b)->seconds;
    return (first < second) - (first > second);
}

static void add_op(table *cells, const json_t *op, double all_seconds) {
    double seconds = fmax(number_in(op, "seconds"), 1e-9), operations = number_in(op, "operations");
    table_start_row(cells);
    table_add(cells, "%s%s%s", text_in(op, "layer"), *text_in(op, "layer") ? ": " : "",
              text_in(op, "op"));
    table_add_number(cells, 1000 * seconds / number_in(op, "runs"), 4);
    table_add(cells, "%.0f%%", 100 * seconds / all_seconds);
    table_add_number(cells, operations > 0 ? 1e-9 * operations / seconds : NAN, 0);
    table_add_number(cells, 1e-9 * number_in(op, "bytes") / seconds, 0);
    if (!*text_in(op, "limit")) return; // It ran on a GPU, whose peak is not measured.
    table_add(cells, "%.0f%%", 100 * number_in(op, "share_of_peak"));
    table_add(cells, "%s", text_in(op, "limit"));
}

void print_ops(const json_t *profile) {
    enum { MOST_SHOWN = 20 };
    static const char *const titles[] = {"op", "ms", "share", "GFLOP/s", "GB/s", "of peak", "in"};
    const json_t *ops = json_object_get(profile, "ops");
    size_t count = json_array_size(ops);
    timed_op *sorted = allocated(calloc(count + 1, sizeof *sorted));
    double all_seconds = 1e-9, shown_seconds = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] =
            (timed_op){json_array_get(ops, i), number_in(json_array_get(ops, i), "seconds")};
        all_seconds += sorted[i].seconds;
    }
    qsort(sorted, count, sizeof *sorted, slowest_first);
    table cells = {0};
    table_start_row(&cells);
    for (size_t i = 0; i < COUNT(titles); i++) table_add(&cells, "%s", titles[i]);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        add_op(&cells, sorted[i].op, all_seconds);
        shown_seconds += sorted[i].seconds;
    }
    table_print(&cells);
    if (count > MOST_SHOWN)
        printf("%zu more ops take %.0f%%; --json lists them all\n", count - MOST_SHOWN,
               100 * (1 - shown_seconds / all_seconds));
    double peak = number_in(profile, "peak_operations_per_second");
    if (peak > 0) printf("the peak is %.0f GFLOP/s\n", 1e-9 * peak);
    putchar('\n');
    free(sorted);
}
