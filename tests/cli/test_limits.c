// Each limit in docs/limits.md, exceeded, is refused by name and in little memory.
#include "support/shell.h"

#include "base/sanitizer.h"

#include <string.h>

// `again N TEXT` prints a text so often, `model SHAPE LAYERS` and `images SIDE` make f, and
// `npy SHAPE` prints a header.
static const char tools[] =
    "again() { yes \"$2\" | head -n \"$1\" | tr -d '\\n'; };"
    "model() { printf '{\"inputs\": {\"x\": [%s]}, \"layers\": [%s]}' \"$1\" \"$2\" >f; };"
    "npy() { printf '\\223NUMPY\\1\\0\\166\\0%-118s' "
    "  \"{'descr': '<i4', 'fortran_order': False, 'shape': ($1), }\"; };"
    "images() { mkdir -p f/a f/b; printf '\\377\\330\\377\\300\\0\\13\\10'$1$1'\\1\\1\\21\\0"
    "\\377\\332\\0\\10\\1\\1\\0\\0\\77\\0' | tee f/a/1.jpg >f/b/1.jpg; };"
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
    {"Keras layers", "(printf '{\"class_name\": \"Sequential\", \"keras_version\": \"2.4\", \"config\": [';"
     "again 40000 '{\"class_name\": \"Flatten\", \"config\": {}},'; echo '{}]}') >f", SUMMARY, "over 40000 layers"},
    {"a gzipped model", "head -c 3M /dev/zero | gzip >f", SUMMARY " --inflated-megabytes 1", "limit of 1;"},
    {"JSON in an archive", "printf 'PK\\3\\4configuration.json"
     "PK\\1\\2\\0\\0\\0\\0\\0\\0\\10\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\1\\0\\0\\20\\22\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0"
     "configuration.jsonPK\\5\\6\\0\\0\\0\\0\\1\\0\\1\\0\\100\\0\\0\\0\\26\\0\\0\\0\\0\\0' >f", SUMMARY, "limit of 256 MiB"},
    {"axes of an array", "npy 1,1,1,1,1,1,1,1,1 >f", TRAIN, "more than 8 axes"},
    {"arrays", "mkdir f; cd f; seq -f %g.npy 4097 | xargs touch; cd ..", TRAIN, "over 4096 arrays"},
    {"an array's header", "printf '\\223NUMPY\\2\\0\\0\\0\\0\\20' >f; truncate -s 300M f", TRAIN, "limit of 64 KiB"},
    {"classes of an array", "mkdir f; (npy 2,1; printf 11112222) >f/x.npy; (npy 2; printf '0000\\0\\0\\0\\0') >f/y.npy;"
     "echo '{\"layers\": [{\"type\": \"output\", \"loss\": \"cross_entropy\"}]}' >m", "train m --data f",
     "limit is 1048576"},
    {"indices", "mkdir f; (npy 2,1; printf 11112222) | tee f/x.npy >f/y.npy; echo '{\"layers\": [{\"type\": "
     "\"embedding\", \"units\": 8}, {\"type\": \"output\"}]}' >m", "train m --data f", "limit is 16777216"},
    {"a row", "(echo a,b; head -c 17M /dev/zero | tr '\\0' 1; echo ,2) >f", TRAIN, "16 MiB"},
    {"a table's header", "head -c 17M /dev/zero | tr '\\0' a >f", TRAIN, "16 MiB"},
    {"columns", "(again 1048576 1,; echo 1) >f", TRAIN, "limit of 1048576"},
    {"classes of a table", "(echo a,b; seq -f 1,c%g 100001) >f", TRAIN, "limit of 100,000"},
    {"a side of an image", "images '\\0\\10'", TRAIN " --height 8193 --width 8", "limit is 8192"},
    {"pixels", "images '\\100\\0'", TRAIN, "limit of 134 million"},
};
// clang-format on

static void is_refused(void **state) {
    const limit_case *row = *state;
    shell_ok("%s %s", tools, row->making);
    // AddressSanitizer reserves terabytes of addresses.
    outcome done = shell("%s timeout 60 ferrule %s --threads 1",
                         FRL_ADDRESS_SANITIZER ? "" : "ulimit -v 262144;", row->call);
    EXPECT(done.status == 1 || done.status == 2, "it gave status %d:\n%s", done.status, done.err);
    if (is_left_out(done.err)) skip();
    EXPECT_CONTAINS(done.err, row->says);
}

int main(void) {
    return run_rows(is_refused, cases, COUNT(cases), sizeof *cases);
}
