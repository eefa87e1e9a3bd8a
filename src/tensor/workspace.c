#include "tensor/workspace.h"

#include "base/number.h"
#include "base/sanitizer.h"

#include <math.h>
#include <stdalign.h>

#define LARGEST_BYTES 0x1p50

struct frl_spill {
    frl_spill *next;
    alignas(FRL_ALIGNMENT) char bytes[];
};

static const frl_choice allocations[] = {
    {"overallocate", FRL_OVERALLOCATE}, {"strict", FRL_STRICT}, {0}};
static const frl_choice spills[] = {{"external", FRL_SPILL_EXTERNAL},
                                    {"reallocate", FRL_SPILL_REALLOCATE},
                                    {"fail", FRL_SPILL_FAIL},
                                    {0}};
static const frl_choice learnings[] = {{"first_cycle", FRL_LEARN_FIRST_CYCLE},
                                       {"over_time", FRL_LEARN_OVER_TIME},
                                       {"none", FRL_LEARN_NOTHING},
                                       {0}};
static const frl_choice resets[] = {
    {"close", FRL_RESET_AT_CLOSE}, {"ring", FRL_RESET_AS_RING}, {0}};
static const frl_choice alignments[] = {{"8", 8}, {"16", 16}, {"32", 32}, {"64", 64}, {0}};

const frl_field frl_workspace_fields[] = {
    {FRL_FIELD(frl_workspace_policy, size), FRL_INTEGER(0, LARGEST_BYTES), "0",
     "The arena's size at first."},
    {FRL_FIELD(frl_workspace_policy, min_size), FRL_INTEGER(0, LARGEST_BYTES), "0",
     "The least that it has."},
    {FRL_FIELD(frl_workspace_policy, max_size), FRL_INTEGER(0, LARGEST_BYTES), "0",
     "The most that it grows to, or 0 for no limit."},
    {FRL_FIELD(frl_workspace_policy, allocation), FRL_CHOICE(allocations), "overallocate",
     "Whether it grows by more than is needed."},
    {FRL_FIELD(frl_workspace_policy, slack), FRL_REAL(0, 1000), "0.3",
     "How much more, as a share of what is needed."},
    {FRL_FIELD(frl_workspace_policy, spill), FRL_CHOICE(spills), "external",
     "What happens when it is full."},
    {FRL_FIELD(frl_workspace_policy, learning), FRL_CHOICE(learnings), "first_cycle",
     "The cycles that it is sized from."},
    {FRL_FIELD(frl_workspace_policy, learning_cycles), FRL_POSITIVE, "10",
     "How many, for over_time."},
    {FRL_FIELD(frl_workspace_policy, reset), FRL_CHOICE(resets), "close",
     "When the offset goes back to 0."},
    {FRL_FIELD(frl_workspace_policy, alignment), FRL_CHOICE(alignments), "16", "Of each tensor."},
    {0},
};

static bool is_ring(const frl_workspace *workspace) {
    return workspace->policy.reset == FRL_RESET_AS_RING;
}

static void release_arena(frl_workspace *workspace) {
    frl_allow_access(workspace->arena, workspace->size_bytes, true);
    frl_release(workspace->context, workspace->arena);
}

static void release_spills(frl_workspace *workspace) {
    while (workspace->spills) {
        frl_spill *spill = workspace->spills;
        workspace->spills = spill->next;
        frl_release(workspace->context, spill);
    }
    workspace->spilled_bytes = 0;
}

// The arena must be empty.
static ferrule_status grow(frl_workspace *workspace, int64_t size_bytes) {
    const frl_workspace_policy *policy = &workspace->policy;
    size_bytes = frl_round_up(size_bytes, policy->alignment);
    if (policy->max_size)
        size_bytes = frl_min(size_bytes, policy->max_size - policy->max_size % policy->alignment);
    if (size_bytes <= workspace->size_bytes) return FERRULE_OK;
    char *arena = frl_allocate_raw(workspace->context, size_bytes, 1);
    if (!arena) return frl_fail_in(FERRULE_E_MEMORY, "workspace '%s'", workspace->name);
    release_arena(workspace);
    frl_allow_access(arena, size_bytes, false);
    workspace->arena = arena;
    workspace->size_bytes = size_bytes;
    return FERRULE_OK;
}

ferrule_status frl_workspace_new(frl_workspace **out, const ferrule_context *context,
                                 const char *name, const frl_workspace_policy *policy) {
    int64_t size_bytes = frl_max(policy->size, policy->min_size);
    if (policy->max_size && size_bytes > policy->max_size)
        return frl_fail(FERRULE_E_OPTION,
                        "workspace '%s': 'size' and 'min_size' must not be above 'max_size'", name);
    if (policy->reset == FRL_RESET_AS_RING && size_bytes < policy->alignment)
        return frl_fail(FERRULE_E_OPTION, "workspace '%s': a ring never grows; give it a 'size'",
                        name);
    frl_workspace *workspace = frl_allocate(context, 1, sizeof *workspace);
    if (!workspace) return FERRULE_E_MEMORY;
    workspace->context = context;
    frl_format(workspace->name, sizeof workspace->name, "%s", name);
    workspace->policy = *policy;
    workspace->cycles_to_learn = policy->learning == FRL_LEARN_OVER_TIME
                                     ? policy->learning_cycles
                                     : policy->learning == FRL_LEARN_FIRST_CYCLE;
    ferrule_status status = grow(workspace, size_bytes);
    if (status) {
        frl_workspace_free(workspace);
        return status;
    }
    *out = workspace;
    return FERRULE_OK;
}

void frl_workspace_free(frl_workspace *workspace) {
    release_spills(workspace);
    release_arena(workspace);
    frl_release(workspace->context, workspace);
}

int64_t frl_workspace_offset(const frl_workspace *workspace) {
    return is_ring(workspace) ? workspace->used_bytes % workspace->size_bytes
                              : workspace->used_bytes;
}

static ferrule_status refuse_overflow(const frl_workspace *workspace, int64_t size_bytes) {
    return frl_fail(FERRULE_E_MEMORY,
                    "workspace '%s' has no room for a tensor of %lld bytes, with %lld of %lld in "
                    "use; give it a larger 'size'%s",
                    workspace->name, (long long)size_bytes,
                    (long long)frl_workspace_offset(workspace), (long long)workspace->size_bytes,
                    is_ring(workspace) ? "" : ", or let it spill");
}

// A ring's ticket is the block's position, counted over all laps. Any other's is the cycle.
ferrule_status frl_workspace_take(void **address, int64_t *ticket, frl_workspace *workspace,
                                  int64_t size_bytes) {
    int64_t padded = frl_round_up(size_bytes, workspace->policy.alignment);
    bool fits = padded <= workspace->size_bytes - frl_workspace_offset(workspace);
    if (is_ring(workspace)) {
        if (padded > workspace->size_bytes) return refuse_overflow(workspace, size_bytes);
        if (!fits)
            workspace->used_bytes = frl_round_up(workspace->used_bytes, workspace->size_bytes);
    }
    if (is_ring(workspace) || (fits && !workspace->spills_all)) {
        *address = workspace->arena + frl_workspace_offset(workspace);
        *ticket = is_ring(workspace) ? workspace->used_bytes : workspace->cycles;
        frl_allow_access(*address, size_bytes, true);
        workspace->used_bytes += padded;
    } else {
        bool is_unsized = workspace->size_bytes == 0 && workspace->cycles_to_learn > 0;
        if (workspace->policy.spill == FRL_SPILL_FAIL && !is_unsized && !workspace->spills_all)
            return refuse_overflow(workspace, size_bytes);
        frl_spill *spill =
            frl_allocate_raw(workspace->context, (int64_t)sizeof *spill + size_bytes, 1);
        if (!spill) return frl_fail_in(FERRULE_E_MEMORY, "workspace '%s'", workspace->name);
        spill->next = workspace->spills;
        workspace->spills = spill;
        workspace->spilled_bytes += padded;
        *address = spill->bytes;
        *ticket = workspace->cycles;
    }
    workspace->cycle_bytes += padded;
    workspace->peak_bytes = frl_max(workspace->peak_bytes, workspace->cycle_bytes);
    return FERRULE_OK;
}

ferrule_status frl_workspace_check_ticket(const frl_workspace *workspace, int64_t ticket) {
    if (is_ring(workspace)) {
        if (workspace->used_bytes <= ticket + workspace->size_bytes) return FERRULE_OK;
        return frl_fail(FERRULE_E_USAGE,
                        "the tensor was in workspace '%s', a ring that has since come round to "
                        "it; use it sooner, or give the ring a larger 'size'",
                        workspace->name);
    }
    if (ticket == workspace->cycles) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    "the tensor was in workspace '%s', which has since been %s; detach or "
                    "leverage a tensor before its scope closes",
                    workspace->name, workspace->depth ? "closed and reopened" : "closed");
}

ferrule_status frl_workspace_end_cycle(frl_workspace *workspace) {
    const frl_workspace_policy *policy = &workspace->policy;
    bool was_used = workspace->cycle_bytes > 0;
    bool resizes = workspace->spills && policy->spill == FRL_SPILL_REALLOCATE;
    workspace->cycles++;
    workspace->cycle_bytes = 0;
    if (is_ring(workspace)) return FERRULE_OK;
    frl_allow_access(workspace->arena, workspace->used_bytes, false);
    workspace->used_bytes = 0;
    release_spills(workspace);

    resizes |= was_used && workspace->cycles_to_learn == 1;
    if (resizes && !workspace->spills_all && workspace->peak_bytes > workspace->size_bytes) {
        double slack = policy->allocation == FRL_STRICT ? 0 : policy->slack;
        ferrule_status status =
            grow(workspace, workspace->peak_bytes + llround((double)workspace->peak_bytes * slack));
        if (status) return status; // The next cycle tries again.
    }
    if (was_used && workspace->cycles_to_learn > 0) workspace->cycles_to_learn--;
    return FERRULE_OK;
}
