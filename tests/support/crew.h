// Ranks as threads, over a transport that catches what would hang or corrupt a real one: calls that
// do not match, a rank that leaves the others waiting, and values touched while they are summed.
#ifndef TESTS_SUPPORT_CREW_H
#define TESTS_SUPPORT_CREW_H

#include "support/support.h"

#include <pthread.h>

enum { MOST_RANKS = 4, MOST_STARTED_SUMS = 256 };

typedef struct test_crew test_crew;

typedef struct {
    void *values, *copy; // The latter is of a sum that was started.
    size_t count;
    int dtype, root; // A sum's root is -1.
} test_exchange;

typedef struct {
    test_crew *crew;
    int number;
    ferrule_context *context;
    ferrule_model *model; // The test makes these two, and crew_free frees them.
    ferrule_data *data;
    int allocations_left; // That which brings it to 0 is refused.
    int exchanges_left;   // Likewise.

    ferrule_status status; // Of its latest work.
    char message[1024];
    double loss, steps;
    ferrule_report *report;

    test_exchange waiting, started[MOST_STARTED_SUMS];
    int started_count;
} test_rank;

// It runs on a thread of its own, so it must not use cmocka.
typedef ferrule_status rank_work(test_rank *rank);

struct test_crew {
    int size;
    test_rank ranks[MOST_RANKS];
    const char *options; // For fit_together.
    rank_work *work;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int arrived, departed;
    int64_t meetings;
    const char *fault; // How the ranks misused the transport.
    bool is_cut;       // As `exchanges_left` asked.
};

// Gives each rank a context that has joined. One of size 1 works alone.
void crew_start(test_crew *crew, int size);
void crew_free(test_crew *crew);

void crew_run(test_crew *crew, rank_work *work);

// Trains `model` on `data` with the crew's `options`, and notes the loss and the steps.
ferrule_status fit_together(test_rank *rank);

// Runs that, and expects every rank to succeed and to end with the same file.
void crew_fit(test_crew *crew, const char *options);

#endif
