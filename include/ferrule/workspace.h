// Workspaces: named arenas for the caller's own tensors. Making a tensor advances an offset, and
// closing the scope recycles them all at once.
#ifndef FERRULE_WORKSPACE_H
#define FERRULE_WORKSPACE_H

#include <ferrule/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/// One thread's workspaces, its stack of open scopes, and its detached tensors. It must outlive
/// every use of a tensor that was made in it.
typedef struct ferrule_memory ferrule_memory;

/// Makes a memory with no workspaces. Its options are for debugging:
///   debug   `none` (default); `spill` to give each tensor outside a ring a block of its own, for
///           tools that check bounds; or `bypass` to make every tensor a detached one.
///   copies  `allow` (default), or `forbid` to fail any leverage that has to copy.
FERRULE_API ferrule_status ferrule_memory_new(ferrule_memory **out, ferrule_context *context,
                                              const char *options, ...) FERRULE_FORMAT(3);

/// Frees the workspaces, open or not, and any detached tensors that remain.
FERRULE_API void ferrule_memory_free(ferrule_memory *memory);

/// Fails, naming the innermost scope, if any is open.
FERRULE_API ferrule_status ferrule_memory_check_closed(const ferrule_memory *memory);

/// Adds a workspace. A cycle runs from its opening to its closing. Sizes are in bytes. Options:
///   size             The arena's size at first. Default 0.
///   min_size         The least that it has. Default 0.
///   max_size         The most that it grows to. Default 0, which is no limit.
///   allocation       It grows to what a cycle needed, times 1 + `slack` for `overallocate`
///                    (default), or exactly for `strict`. It never shrinks.
///   slack            Default 0.3.
///   spill            When it is full, `external` (default) takes blocks that last for the cycle;
///                    `reallocate` also grows it at the close; and `fail` refuses, unless it is
///                    still to learn its first size.
///   learning         It grows once, to suit its `first_cycle` (default), or the largest of its
///                    first `learning_cycles` for `over_time`; or `none`. Empty cycles do not
///                    count.
///   learning_cycles  Default 10.
///   reset            The offset goes back to 0 at each `close` (default), or for a `ring` only
///                    when it is full. A ring keeps its size and never spills, and its tensors
///                    outlast their scope, until it comes round to them.
///   alignment        Of each tensor: 8, 16 (default), 32 or 64.
FERRULE_API ferrule_status ferrule_workspace_define(ferrule_memory *memory, const char *name,
                                                    const char *options, ...) FERRULE_FORMAT(3);

/// Starts a scope in which `name` is the current workspace, where new tensors go. Those of outer
/// scopes stay valid. Opening the current one again only nests. A NULL name scopes out: none is
/// current, so new tensors are detached.
FERRULE_API ferrule_status ferrule_workspace_open(ferrule_memory *memory, const char *name);

/// Starts a scope in which a workspace that is already open is current again. Ending it recycles
/// nothing. A workspace has one borrower at a time.
FERRULE_API ferrule_status ferrule_workspace_borrow(ferrule_memory *memory, const char *name);

/// Ends the innermost scope, which must have been started with `name`. If the arena was to grow and
/// the allocator refuses, the scope still ends, and the arena keeps its size.
FERRULE_API ferrule_status ferrule_workspace_close(ferrule_memory *memory, const char *name);

/// The name of the current workspace, or NULL. The memory owns it.
FERRULE_API const char *ferrule_workspace_current(const ferrule_memory *memory);

/// A figure of a workspace, or NaN if there is no such workspace or figure:
///   size     Of the arena, in bytes.
///   offset   Where its next tensor goes.
///   spilled  The bytes that this cycle has taken outside it.
///   peak     The most bytes that any cycle has needed.
///   cycles   How many have ended.
///   depth    How many of the open scopes are its own; 0 if it is closed.
FERRULE_API double ferrule_workspace_figure(const ferrule_memory *memory, const char *name,
                                            const char *figure);

#ifdef __cplusplus
}
#endif

#endif
