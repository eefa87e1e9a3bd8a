// Times ferrule_data_open, and prints the best of its runs in JSON.
//
//     reading PATH
#include <ferrule/ferrule.h>

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { RUNS = 3 };

int main(int count, char **arguments) {
    if (count != 2) {
        fputs("usage: reading PATH\n", stderr);
        return 2;
    }
    double best = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        struct timespec start, end;
        ferrule_data *data = NULL;
        clock_gettime(CLOCK_MONOTONIC, &start);
        if (ferrule_data_open(&data, NULL, arguments[1], NULL)) {
            fprintf(stderr, "%s\n", ferrule_last_error());
            return 1;
        }
        clock_gettime(CLOCK_MONOTONIC, &end);
        best = fmin(best, (double)(end.tv_sec - start.tv_sec) +
                              1e-9 * (double)(end.tv_nsec - start.tv_nsec));
        ferrule_data_free(data);
    }
    printf("{\"seconds\": %.4f}\n", best);
    return 0;
}
