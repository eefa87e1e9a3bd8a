// The ranks that a context has joined, and how they keep in step when one of them fails.
//
// A rank that fails leaves its work at once, and concludes. That must meet a matching call on the
// others, wherever they are. So all that they may come to next is an agreement, which has one size:
// values are exchanged only after one, with nothing between that can fail.
//
// Every function here takes NULL as a rank that works alone.
#ifndef FRL_BASE_GROUP_H
#define FRL_BASE_GROUP_H

#include "base/text.h"

#include <ferrule/ranks.h>

// How far out the call is that a rank is concluding. It waits until the others are as far out.
typedef enum { FRL_AT_WORK, FRL_INNER_CALL, FRL_TRAINER_CALL, FRL_PROGRAM, FRL_DEPTHS } frl_depth;

enum { FRL_BALLOT_VALUES = 24 };

// What an agreement sums.
typedef struct {
    double failures, ranks_at[FRL_DEPTHS];
    double topics, squared_topics; // Which show whether all have come about the same thing.
    double values[FRL_BALLOT_VALUES];
} frl_ballot;

typedef struct frl_group {
    const ferrule_context *context;
    ferrule_collectives calls;
    void *user;
    int rank, size;

    // For the op that sums over ranks, which otherwise does nothing.
    bool is_in_step; // All are running the same pass.
    bool stands_in;  // This one has no example of its own, and runs another's for nothing.

    int64_t sent_bytes, exchanges;
    double seconds;                  // Spent in the transport, waiting included.
    char breakage[FRL_MESSAGE_SIZE]; // Why the transport failed, if it has.

    // A transport that has given up may yet write to what it was given, so these are on no stack.
    frl_ballot ballot;
    struct {
        ferrule_status status;
        char message[FRL_MESSAGE_SIZE];
    } failure;
    double of_each[]; // One for each rank.
} frl_group;

// NULL unless the context has joined others.
frl_group *frl_group_of(const ferrule_context *context);
void frl_group_free(frl_group *group);

static inline bool frl_is_first_rank(const frl_group *group) {
    return !group || group->rank == 0;
}

static inline int64_t frl_group_size(const frl_group *group) {
    return group ? group->size : 1;
}

typedef struct {
    int64_t first, count;
} frl_share;

// This rank's run of `count` things. The first rank's is never smaller than another's.
frl_share frl_group_share(const frl_group *group, int64_t count);

// ---- Agreements. `status` is how this rank has fared since the last, and all get the same back.

// On success, `count` values have become their sums. `topic` says what the ranks are doing.
ferrule_status frl_group_agree(frl_group *group, ferrule_status status, const char *topic,
                               double *values, int64_t count);

// Sets `*flag` on all ranks if it is set on any.
ferrule_status frl_group_any(frl_group *group, ferrule_status status, const char *topic,
                             bool *flag);

// Ends a collective call.
ferrule_status frl_group_conclude(frl_group *group, ferrule_status status, frl_depth depth);

// Shows each rank's block to `visit` in their order, so that all merge alike. The bytes are aligned
// for any type. `group` must not be NULL. A visitor's failure is this rank's alone.
typedef ferrule_status frl_block_visitor(void *user, const void *bytes, int64_t size_bytes);
ferrule_status frl_group_visit(frl_group *group, ferrule_status status, const char *topic,
                               const frl_text *own, frl_block_visitor *visit, void *user);

// ---- Exchanges, as in ferrule_collectives. Once the transport has failed, they do nothing.

void frl_group_sum(frl_group *group, void *values, int64_t count, ferrule_dtype dtype);
void frl_group_start_sum(frl_group *group, void *values, int64_t count, ferrule_dtype dtype);
void frl_group_advance(frl_group *group, bool waits);
void frl_group_broadcast(frl_group *group, void *bytes, int64_t size_bytes, int root);

// One number from each rank, good until the next call on `group`, which must not be NULL.
const double *frl_group_collect(frl_group *group, double own);

// Fails if the transport has.
ferrule_status frl_group_check(const frl_group *group);

#endif
