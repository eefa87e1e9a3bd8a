// The files that the tests of the tool start from.
#ifndef TESTS_CLI_TABLES_H
#define TESTS_CLI_TABLES_H

#include "support/shell.h"

#include <string.h>

enum { ROWS = 200 };

// parcels.csv: `price` is 20 + 3 weight, and 15 more if `zone` is far; `size` is by `weight` alone.
// small.json leaves its sizes to the data, and fixed.json has 4 * 8 + 8 + 8 * 3 + 3 parameters.
static inline int write_files(void **state) {
    (void)state;
    FILE *table = fopen(temporary_path("parcels.csv").chars, "w");
    if (!table) return 1;
    fputs("weight,zone,price,size\n", table);
    for (int row = 0; row < ROWS; row++) {
        int kind = row % 3, is_far = row % 5 < 2;
        double weight = 10 * kind + row * 37 % 41 / 8.0;
        fprintf(table, "%g,%s,%g,%s\n", weight, is_far ? "far" : "near",
                20 + 3 * weight + 15 * is_far, (const char *[]){"small", "medium", "large"}[kind]);
    }
    static const char small[] =
        "{\"layers\": [{\"type\": \"dense\", \"name\": \"hidden\", \"units\": 16, \"activation\": "
        "\"relu\"}, {\"type\": \"dropout\", \"rate\": 0.05}, {\"type\": \"output\"}],"
        " \"train\": {\"learning_rate\": 0.02, \"batch\": 16, \"epochs\": 20}}";
    static const char fixed[] =
        "{\"inputs\": {\"x\": [4]}, \"layers\": [{\"type\": \"dense\", \"name\": \"hidden\", "
        "\"units\": 8, \"activation\": \"tanh\"}, {\"type\": \"output\", \"units\": 3, "
        "\"activation\": \"softmax\"}]}";
    temporary_file("small.json", small, strlen(small));
    temporary_file("fixed.json", fixed, strlen(fixed));
    return fclose(table);
}

// The command must end with `status`, say `says` on standard error, and print no result.
static inline void expect_refusal(const char *command, int status, const char *says) {
    outcome done = shell("%s", command);
    EXPECT(done.status == status && strstr(done.err, says) && !done.out[0],
           "%s\nshould give status %d and say \"%s\", but gave %d and said:\n%s%s", command, status,
           says, done.status, done.err, done.out);
}

#endif
