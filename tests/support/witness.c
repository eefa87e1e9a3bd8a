#include "support/witness.h"

#include <stdlib.h>

static void *allocate(void *user, size_t size_bytes) {
    test_witness *witness = user;
    if (size_bytes > witness->largest) witness->largest = size_bytes;
    void *block = --witness->countdown == 0 ? NULL : malloc(size_bytes);
    witness->blocks += block != NULL;
    return block;
}

static void release(void *user, void *block) {
    ((test_witness *)user)->blocks--;
    free(block);
}

static void keep_message(void *user, ferrule_log_level level, const char *message) {
    test_witness *witness = user;
    size_t used = strlen(witness->log);
    snprintf(witness->log + used, sizeof witness->log - used, "%s: %s\n",
             level == FERRULE_LOG_WARNING ? "warning" : "note", message);
}

void witness_open(test_witness *witness) {
    *witness = (test_witness){0};
    EXPECT_OK(
        ferrule_context_new_with_allocator(&witness->context, allocate, release, witness, NULL));
    ferrule_context_set_log(witness->context, keep_message, witness);
}

void witness_close(test_witness *witness) {
    ferrule_context_free(witness->context);
    EXPECT(witness->blocks == 0, "%lld blocks were not released", (long long)witness->blocks);
}

void expect_survives_refusals(ferrule_status (*attempt)(ferrule_context *context, const void *user),
                              const void *user) {
    for (int64_t refused = 1;; refused++) {
        test_witness witness;
        witness_open(&witness);
        witness.countdown = refused;
        ferrule_status status = attempt(witness.context, user);
        bool was_refused = witness.countdown <= 0;
        EXPECT(status == (was_refused ? FERRULE_E_MEMORY : FERRULE_OK),
               "allocation %lld: status %d: %s", (long long)refused, (int)status,
               ferrule_last_error());
        witness_close(&witness);
        EXPECT(was_refused || refused > 1, "nothing was allocated");
        if (!was_refused) return;
    }
}

void expect_logged_at(const char *file, int line, const char *label, const test_witness *witness,
                      const char *says) {
    if (says ? !strstr(witness->log, says) : witness->log[0] != '\0')
        fail_at(file, line, "%s: wanted \"%s\" in the log, but it has \"%s\"", label,
                says ? says : "", witness->log);
}
