// Each limit in docs/limits.md, exceeded, is refused by name and in little memory.
#include "support/shell.h"

#include "base/sanitizer.h"

#include <string.h>

// `again N TEXT` prints a text so often, `model SHAPE LAYERS` writes the file f, and `npy SHAPE`
// prints a header.
static const char tools[] =
    "again() { yes \"$2\" | head -n \"$1\" | tr -d '\\n'; };"
    "model() { printf '{\"inputs\": {\"x\": [%s]}, \"layers\": [%s]}' \"$1\" \"$2\" >f; };"
    "npy() { printf '\\223NUMPY\\1\\0\\166\\0%-118s' "
    "  \"{'descr': '<i4', 'fortran_order': False, 'shape': ($1), }\"; };"
    "FLAT='{\"type\": \"flatten\"}'; rm -rf f;";

typedef struct {
    const char *name, *making, *call, *says;
} limit_case;

#define SUMMARY "summary f"
#define TRAIN "train --data f --epochs 1"

// clang-format off
static const limit_case cases[] = {
    {"axes of an example", "model 1,1,1,1,1,1,1,1 \"$FLAT\"", SUMMARY, "at most 7 axes"},
    {"a size", "model 1 '{\"type\": \"dense\", \"units\": 1000000001}'", SUMMARY, "1000000000"},
    {"elements", "model 2000000 '{\"type\": \"dense\", \"units\": 2000000}'", SUMMARY, "2^40 elements"},
    {"layers", "model 1 \"$(again 9999 \"$FLAT,\") $FLAT\"", SUMMARY, "at most 10000 inputs and layers"},
    {"inputs of a layer", "model 1 \"{\\\"type\\\": \\\"add\\\", \\\"inputs\\\": [$(again 256 '\"x\",') \\\"x\\\"]}\"",
     SUMMARY, "at most 256 inputs"},
    {"ops of a model", "model 1,1 \"$(again 900 '{\"type\": \"capsule\", \"capsules\": 1, \"dimensions\": 1, "
     "\"routings\": 100},') $FLAT\"", SUMMARY, "at most 250000 ops"},
    {"ops of a layer", "model 1 \"{\\\"type\\\": \\\"expression\\\", \\\"program\\\": [\\\"x = input()\\\", "
     "$(again 10000 '\"x = negate(x)\",') \\\"output(x)\\\"]}\"", SUMMARY, "10000"},
    {"a name", "model 1 \"{\\\"type\\\": \\\"flatten\\\", \\\"name\\\": \\\"$(again 128 a)\\\"}\"", SUMMARY,
     "1 to 127 bytes"},
    {"an option's value", "model 1 \"{\\\"type\\\": \\\"dense\\\", \\\"units\\\": \\\"$(again 4096 1)\\\"}\"",
     SUMMARY, "under 4096 bytes"},
    {"nesting", "model 1 \"$(again 2047 [)\"", SUMMARY, "nested at most 2048 deep"},
    {"a description", "echo { >f; again 64 ' ' >>f; truncate -s 257M f", SUMMARY, "limit of 256 MiB"},
    {"a model's header", "printf '\\1\\0\\0\\20\\0\\0\\0\\0{' >f; truncate -s 300M f", SUMMARY, "limit of 256 MiB"},
    {"nested Keras models", "(again 34 '{\"class_name\": \"Sequential\", \"keras_version\": \"2.4\", \"config\": [';"
     "again 34 ']}') >f", SUMMARY, "nested over 32 deep"},
    {"axes of an array", "npy 1,1,1,1,1,1,1,1,1 >f", TRAIN, "more than 8 axes"},
    {"arrays", "mkdir f; cd f; seq -f %g.npy 4097 | xargs touch; cd ..", TRAIN, "over 4096 arrays"},
    {"pixels", "mkdir -p f/a f/b; printf '\\377\\330\\377\\300\\0\\13\\10\\100\\0\\100\\0\\1\\1\\21\\0"
     "\\377\\332\\0\\10\\1\\1\\0\\0\\77\\0' | tee f/a/1.jpg >f/b/1.jpg", TRAIN, "limit of 134 million"},
};
// clang-format on

static void is_refused(void **state) {
    const limit_case *row = *state;
    shell_ok("%s %s", tools, row->making);
    // AddressSanitizer reserves terabytes of addresses.
    outcome done = shell("%s timeout 60 ferrule %s --threads 1",
                         FRL_ADDRESS_SANITIZER ? "" : "ulimit -v 262144;", row->call);
    EXPECT(done.status == 1, "it gave status %d:\n%s", done.status, done.err);
    EXPECT_CONTAINS(done.err, row->says);
}

int main(void) {
    return run_rows(is_refused, cases, COUNT(cases), sizeof *cases);
}
