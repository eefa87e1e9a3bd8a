// Replays the inputs in found/, which once showed a fault or, as `accepted-sample`, show that a
// harness gets through to the parser.
#include "fuzz/harness.h"

#include "base/number.h"

#include <glob.h>

static void replay(void **state) {
    const fuzzer *chosen = *state;
    path_text pattern;
    frl_format(pattern.chars, sizeof pattern.chars, "%s/tests/fuzz/found/%s/*", SOURCE_FOLDER,
               chosen->name);
    glob_t found;
    EXPECT(glob(pattern.chars, 0, NULL, &found) == 0, "there is no %s", pattern.chars);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        frl_text bytes = {0};
        const char *name = strrchr(found.gl_pathv[i], '/') + 1;
        print_message("%s\n", name);
        EXPECT_OK(frl_file_read(&bytes, found.gl_pathv[i]));
        bool accepted = run_fuzzer(chosen, bytes.chars, (size_t)bytes.length);
        frl_text_free(&bytes);
        EXPECT(accepted == (strstr(name, "accepted-") == name), "%s was %s: %s", name,
               accepted ? "accepted" : "refused", ferrule_last_error());
    }
    globfree(&found);
}

int main(void) {
    return run_rows(replay, fuzzers, fuzzer_count, sizeof *fuzzers);
}
