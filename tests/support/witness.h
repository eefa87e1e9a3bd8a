// A context that keeps its log, counts its blocks, and can refuse an allocation.
#ifndef TESTS_SUPPORT_WITNESS_H
#define TESTS_SUPPORT_WITNESS_H

#include "support/support.h"

#include <string.h>

typedef struct {
    ferrule_context *context;
    char log[8192]; // A line for each message.
    int64_t blocks;
    size_t largest;    // Of the sizes asked for.
    int64_t countdown; // Set it to N to refuse the Nth allocation from now.
} test_witness;

// The witness must stay where it is. Closing fails the test if a block was not released.
void witness_open(test_witness *witness);
void witness_close(test_witness *witness);

// Calls `attempt` with each of its allocations refused in turn, and then with none.
void expect_survives_refusals(ferrule_status (*attempt)(ferrule_context *context, const void *user),
                              const void *user);

// The log must contain `says`, or be empty if that is NULL.
#define EXPECT_LOGGED(label, witness, says)                                                        \
    expect_logged_at(__FILE__, __LINE__, label, witness, says)
void expect_logged_at(const char *file, int line, const char *label, const test_witness *witness,
                      const char *says);

#endif
