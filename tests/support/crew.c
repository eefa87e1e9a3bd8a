#include "support/crew.h"

#include "support/models.h"
#include "support/refusal.h"

#include "base/number.h"

#include <string.h>

static size_t size_of(const test_exchange *call) {
    return call->count * (call->root >= 0 ? 1 : call->dtype == FERRULE_FLOAT64 ? 8 : 4);
}

static void add_into(const test_exchange *sum, const void *values) {
    for (size_t i = 0; i < sum->count; i++) {
        if (sum->dtype == FERRULE_FLOAT64) {
            ((double *)sum->values)[i] += ((const double *)values)[i];
        } else {
            ((float *)sum->values)[i] += ((const float *)values)[i];
        }
    }
}

static void exchange(test_crew *crew) {
    const test_exchange *first = &crew->ranks[0].waiting;
    for (int i = 1; i < crew->size; i++) {
        const test_exchange *other = &crew->ranks[i].waiting;
        if (other->count != first->count || other->dtype != first->dtype ||
            other->root != first->root || !other->copy != !first->copy) {
            crew->fault = "the ranks made different calls";
            return;
        }
    }
    for (int i = 1; i < crew->size && first->root < 0; i++)
        add_into(first, crew->ranks[i].waiting.values);
    const void *result = crew->ranks[first->root < 0 ? 0 : first->root].waiting.values;
    for (int i = 0; i < crew->size; i++)
        memmove(crew->ranks[i].waiting.values, result, size_of(first));
    crew->arrived = 0;
    crew->meetings++;
}

static const char *meet(test_rank *rank, test_exchange call) {
    test_crew *crew = rank->crew;
    pthread_mutex_lock(&crew->lock);
    int64_t meeting = crew->meetings;
    rank->waiting = call;
    crew->is_cut |= --rank->exchanges_left == 0;
    if (!crew->is_cut && !crew->fault && ++crew->arrived == crew->size) exchange(crew);
    if (crew->meetings != meeting || crew->is_cut || crew->fault)
        pthread_cond_broadcast(&crew->changed);
    while (crew->meetings == meeting && !crew->fault && !crew->is_cut && !crew->departed)
        pthread_cond_wait(&crew->changed, &crew->lock);
    bool has_met = crew->meetings != meeting;
    if (!has_met && !crew->fault && !crew->is_cut) crew->fault = "a rank left the others waiting";
    pthread_mutex_unlock(&crew->lock);
    return has_met ? NULL : "the line is dead";
}

static const char *sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    return meet(user, (test_exchange){values, NULL, count, (int)dtype, -1});
}

static const char *broadcast(void *user, void *bytes, size_t size_bytes, int root) {
    return meet(user, (test_exchange){bytes, NULL, size_bytes, 0, root});
}

// The values are taken now and are NaN until they are waited for, so any use between shows.
static const char *start_sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    test_rank *rank = user;
    test_exchange call = {values, NULL, count, (int)dtype, -1};
    if (rank->started_count == MOST_STARTED_SUMS || !(call.copy = malloc(size_of(&call))))
        return "the test has no room for another sum";
    memcpy(call.copy, values, size_of(&call));
    memset(values, 0xFF, size_of(&call));
    rank->started[rank->started_count++] = call;
    return NULL;
}

static const char *advance(void *user, bool waits) {
    test_rank *rank = user;
    const char *failure = NULL;
    for (int i = 0; waits && i < rank->started_count && !failure; i++) {
        memcpy(rank->started[i].values, rank->started[i].copy, size_of(&rank->started[i]));
        failure = meet(rank, rank->started[i]);
    }
    while (waits && rank->started_count) free(rank->started[--rank->started_count].copy);
    return failure;
}

// Full of NaN, in case a rank that has had no examples reads what it has not written.
static void *allocate(void *left, size_t size_bytes) {
    void *block = allocate_until(left, size_bytes);
    return block ? memset(block, 0xFF, size_bytes) : NULL;
}

void crew_start(test_crew *crew, int size) {
    static const ferrule_collectives collectives = {sum, broadcast, start_sum, advance};
    *crew = (test_crew){.size = size};
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
    for (int i = 0; i < size; i++) {
        test_rank *rank = &crew->ranks[i];
        *rank = (test_rank){crew, i};
        EXPECT_OK(ferrule_context_new_with_allocator(&rank->context, allocate, release_block,
                                                     &rank->allocations_left, NULL));
        EXPECT_OK(ferrule_context_join(rank->context, i, size, &collectives, rank));
    }
}

void crew_free(test_crew *crew) {
    for (test_rank *rank = crew->ranks; rank < crew->ranks + crew->size; rank++) {
        while (rank->started_count) free(rank->started[--rank->started_count].copy);
        ferrule_report_free(rank->report);
        ferrule_model_free(rank->model);
        ferrule_data_free(rank->data);
        ferrule_context_free(rank->context);
    }
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
}

static void *serve(void *user) {
    test_rank *rank = user;
    test_crew *crew = rank->crew;
    rank->status = crew->work(rank);
    frl_format(rank->message, sizeof rank->message, "%s", rank->status ? ferrule_last_error() : "");
    pthread_mutex_lock(&crew->lock);
    crew->departed++;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

void crew_run(test_crew *crew, rank_work *work) {
    pthread_t threads[MOST_RANKS];
    const int size = crew->size;
    crew->work = work;
    crew->departed = 0;
    for (int i = 0; i < size; i++)
        EXPECT(pthread_create(&threads[i], NULL, serve, &crew->ranks[i]) == 0, "no thread");
    for (int i = 0; i < size; i++) pthread_join(threads[i], NULL);
    EXPECT(!crew->fault, "%s; of %d, rank 0 said '%s' and the last '%s'", crew->fault, size,
           crew->ranks[0].message, crew->ranks[size - 1].message);
}

ferrule_status fit_together(test_rank *rank) {
    ferrule_trainer *trainer = NULL;
    ferrule_status status =
        ferrule_trainer_new(&trainer, rank->model, rank->data, "%s", rank->crew->options);
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    rank->loss = ferrule_trainer_figure(trainer, "loss");
    rank->steps = ferrule_trainer_figure(trainer, "step");
    ferrule_trainer_free(trainer);
    return status;
}

void crew_fit(test_crew *crew, const char *options) {
    crew->options = options;
    crew_run(crew, fit_together);
    for (int i = 0; i < crew->size; i++)
        EXPECT(!crew->ranks[i].status, "%s: %s", options, crew->ranks[i].message);
    model_file file = file_of(crew->ranks[0].model);
    for (int i = 1; i < crew->size; i++)
        EXPECT(saves_as(crew->ranks[i].model, &file), "%s: ranks 0 and %d differ", options, i);
    free(file.bytes);
}
