#include "base/group.h"

#include "base/number.h"
#include "base/random.h"
#include "base/system.h"

#include <string.h>

enum { MOST_AT_ONCE = 1 << 26, MOST_RANKS = 1 << 16 };

static ferrule_status check_joining(const ferrule_context *context, int rank, int ranks,
                                    const ferrule_collectives *calls) {
    if (!context || !calls || !calls->sum || !calls->broadcast || !calls->start_sum ||
        !calls->advance)
        return frl_fail(FERRULE_E_USAGE, "ferrule_context_join: a required argument is NULL");
    if (ranks < 1 || ranks > MOST_RANKS || rank < 0 || rank >= ranks)
        return frl_fail(FERRULE_E_USAGE,
                        "there is no rank %d of %d; number them from 0, and have at most %d", rank,
                        ranks, MOST_RANKS);
    if (context->device && ranks > 1)
        return frl_fail(FERRULE_E_USAGE, "several ranks cannot train on GPUs; run one process on "
                                         "the GPU, or the ranks with the device cpu");
    if (!context->group) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, "the context has joined already; make another for this");
}

ferrule_status ferrule_context_join(ferrule_context *context, int rank, int ranks,
                                    const ferrule_collectives *collectives, void *user) {
    ferrule_status status = check_joining(context, rank, ranks, collectives);
    frl_group *group =
        status ? NULL : frl_allocate(context, 1, sizeof *group + (size_t)ranks * sizeof(double));
    if (!group) {
        if (collectives && collectives->release) collectives->release(user);
        return status ? status : FERRULE_E_MEMORY;
    }
    *group = (frl_group){context, *collectives, user, rank, ranks};
    context->group = group;
    return FERRULE_OK;
}

frl_group *frl_group_of(const ferrule_context *context) {
    return context && frl_group_size(context->group) > 1 ? context->group : NULL;
}

void frl_group_free(frl_group *group) {
    if (!group) return;
    if (group->calls.release) group->calls.release(group->user);
    frl_release(group->context, group);
}

frl_share frl_group_share(const frl_group *group, int64_t count) {
    if (!group) return (frl_share){0, count};
    int64_t least = count / group->size, larger = count % group->size;
    return (frl_share){group->rank * least + frl_min(group->rank, larger),
                       least + (group->rank < larger)};
}

// ---- Exchanges

static bool is_linked(const frl_group *group) {
    return group && !*group->breakage;
}

static void account(frl_group *group, const char *failure, double start, int64_t size_bytes) {
    group->seconds += frl_seconds() - start;
    group->sent_bytes += size_bytes;
    group->exchanges += size_bytes > 0;
    if (failure)
        frl_format(group->breakage, sizeof group->breakage, "rank %d has lost the others: %s",
                   group->rank, failure);
}

static void sum_in_parts(frl_group *group, bool waits, char *values, int64_t count,
                         ferrule_dtype dtype) {
    int64_t element_bytes = dtype == FERRULE_FLOAT64 ? sizeof(double) : sizeof(float);
    for (int64_t first = 0; first < count && is_linked(group); first += MOST_AT_ONCE) {
        int64_t part = frl_min(count - first, MOST_AT_ONCE);
        double start = frl_seconds();
        const char *failure = (waits ? group->calls.sum : group->calls.start_sum)(
            group->user, values + first * element_bytes, (size_t)part, dtype);
        account(group, failure, start, part * element_bytes);
    }
}

void frl_group_sum(frl_group *group, void *values, int64_t count, ferrule_dtype dtype) {
    sum_in_parts(group, true, values, count, dtype);
}

void frl_group_start_sum(frl_group *group, void *values, int64_t count, ferrule_dtype dtype) {
    sum_in_parts(group, false, values, count, dtype);
}

void frl_group_advance(frl_group *group, bool waits) {
    if (!is_linked(group)) return;
    double start = frl_seconds();
    account(group, group->calls.advance(group->user, waits), start, 0);
}

void frl_group_broadcast(frl_group *group, void *bytes, int64_t size_bytes, int root) {
    for (int64_t first = 0; first < size_bytes && is_linked(group); first += MOST_AT_ONCE) {
        int64_t part = frl_min(size_bytes - first, MOST_AT_ONCE);
        double start = frl_seconds();
        const char *failure =
            group->calls.broadcast(group->user, (char *)bytes + first, (size_t)part, root);
        account(group, failure, start, part);
    }
}

const double *frl_group_collect(frl_group *group, double own) {
    memset(group->of_each, 0, (size_t)group->size * sizeof own);
    group->of_each[group->rank] = own;
    frl_group_sum(group, group->of_each, group->size, FERRULE_FLOAT64);
    return group->of_each;
}

ferrule_status frl_group_check(const frl_group *group) {
    return group && *group->breakage ? frl_fail(FERRULE_E_SYSTEM, "%s", group->breakage)
                                     : FERRULE_OK;
}

// ---- Agreements

// A failure that all have needs no rank's name, and one that has been shared has it already.
static ferrule_status share_failure(frl_group *group, ferrule_status status) {
    const double *failures = frl_group_collect(group, status != FERRULE_OK);
    int root = 0;
    while (root < group->size - 1 && failures[root] == 0) root++;
    group->failure.status = status;
    frl_format(group->failure.message, sizeof group->failure.message, "%s", ferrule_last_error());
    frl_group_broadcast(group, &group->failure, sizeof group->failure, root);
    if (*group->breakage) return frl_group_check(group);
    frl_error_set("%s", group->failure.message);
    if (group->ballot.failures < group->size) frl_error_prefix("rank %d", root);
    return group->failure.status;
}

static ferrule_status vote(frl_group *group, ferrule_status status, frl_depth depth,
                           const char *topic, const double *values, int64_t count) {
    frl_ballot *ballot = &group->ballot;
    if (*group->breakage) return frl_group_check(group);
    // Of 16 bits, so that the sums are exact. Their squares differ unless all are equal.
    double own = (double)(frl_random_key(count * FRL_DEPTHS + depth, topic) >> 48);
    *ballot = (frl_ballot){status != FERRULE_OK, .topics = own, .squared_topics = own * own};
    ballot->ranks_at[depth] = 1;
    for (int64_t i = 0; !status && i < frl_min(count, FRL_BALLOT_VALUES); i++)
        ballot->values[i] = values[i];
    frl_group_sum(group, ballot, sizeof *ballot / sizeof own, FERRULE_FLOAT64);
    if (*group->breakage) return frl_group_check(group);
    if (ballot->failures > 0) return share_failure(group, status);
    if (ballot->topics == group->size * own && ballot->squared_topics == group->size * own * own)
        return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    "the ranks are out of step: rank %d was %s, and another was not; all must make "
                    "the same calls, on the same model and data",
                    group->rank, topic);
}

ferrule_status frl_group_agree(frl_group *group, ferrule_status status, const char *topic,
                               double *values, int64_t count) {
    if (!group) return status;
    ferrule_status agreed = vote(group, status, FRL_AT_WORK, topic, values, count);
    if (agreed || status) return agreed ? agreed : status;
    int64_t voted = frl_min(count, FRL_BALLOT_VALUES);
    for (int64_t i = 0; i < voted; i++) values[i] = group->ballot.values[i];
    if (count > voted) frl_group_sum(group, values + voted, count - voted, FERRULE_FLOAT64);
    return frl_group_check(group);
}

ferrule_status frl_group_any(frl_group *group, ferrule_status status, const char *topic,
                             bool *flag) {
    double count = *flag;
    status = frl_group_agree(group, status, topic, &count, 1);
    *flag = count > 0;
    return status;
}

static bool have_all_reached(const frl_group *group, frl_depth depth) {
    for (int nearer = FRL_AT_WORK; nearer < (int)depth; nearer++)
        if (group->ballot.ranks_at[nearer] > 0) return false;
    return true;
}

ferrule_status frl_group_conclude(frl_group *group, ferrule_status status, frl_depth depth) {
    if (!group) return status;
    do {
        status = vote(group, status, depth, "finishing", NULL, 0);
    } while (is_linked(group) && !have_all_reached(group, depth));
    return status;
}

ferrule_status ferrule_context_conclude(ferrule_context *context, ferrule_status status,
                                        const char *message) {
    if (status && message) frl_error_set("%s", message);
    return frl_group_conclude(frl_group_of(context), status, FRL_PROGRAM);
}

ferrule_status frl_group_visit(frl_group *group, ferrule_status status, const char *topic,
                               const frl_text *own, frl_block_visitor *visit, void *user) {
    status = frl_group_agree(group, status ? status : own->status, topic, NULL, 0);
    if (status) return status;
    const double *sizes = frl_group_collect(group, (double)own->length);
    int64_t largest = 1;
    for (int rank = 0; rank < group->size; rank++) largest = frl_max(largest, (int64_t)sizes[rank]);
    char *block = is_linked(group) ? frl_allocate_raw(group->context, largest, 1) : NULL;
    status = frl_group_agree(group, block ? FERRULE_OK : FERRULE_E_MEMORY, topic, NULL, 0);
    for (int rank = 0, count = status ? 0 : group->size; block && rank < count; rank++) {
        if (rank == group->rank && own->length) memcpy(block, own->chars, (size_t)own->length);
        frl_group_broadcast(group, block, (int64_t)sizes[rank], rank);
        if (!status) status = frl_group_check(group);
        if (!status) status = visit(user, block, (int64_t)sizes[rank]);
    }
    frl_release(group->context, block);
    return status;
}
