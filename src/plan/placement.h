// Where a plan's values lie when it runs on a device.
//
// One allocation there holds the arena, then an inbox for the fed values, then the kernels' tables.
// The plan's tensors still point to the host, into a smaller arena that has only what the host
// needs: what is fed, what is kept, and the values of any step that falls back to it.
#ifndef FRL_PLAN_PLACEMENT_H
#define FRL_PLAN_PLACEMENT_H

#include "plan/plan.h"

// Of a value, or of a step, in the order of the plan's blocks.
typedef struct {
    bool is_on_host;
    bool is_sent;            // A fed value that the device reads.
    int64_t made_at;         // The step that gives a kept value, or -1.
    int64_t side_offset;     // Of a fed value's place in the inbox, or of a step's table.
    unsigned reads, changes; // A step's regions.
} frl_berth;

// A stretch of steps, at one size of the fed values.
typedef struct {
    int64_t first, end;
    uint64_t shapes;
    void *recording; // NULL until it comes round a second time.
} frl_stretch_record;

enum { FRL_MOST_RECORDS = 128 };

typedef struct frl_placement {
    frl_device *device;
    frl_berth *berths;
    frl_block *host_blocks;
    char *arena;
    int64_t arena_bytes, host_bytes;
    int64_t layouts; // The plan's, when these were laid out.
    bool has_tables;
    int64_t inbox_waits; // The device's `waits` when work that reads the inbox was last queued.

    int64_t extents[FRL_MAX_REGIONS]; // The bytes of each that the steps use.
    char *addresses[FRL_MAX_REGIONS]; // Of each, as the recordings have them.
    frl_mirrors mirrors;              // Unless the plan's owner gives others.

    frl_stretch_record records[FRL_MOST_RECORDS];
    int64_t record_count, next_record;
} frl_placement;

// Gives a plan whose kernels are chosen its placement, if its context has a device.
ferrule_status frl_placement_init(frl_plan *plan);
void frl_placement_free(frl_plan *plan);

// Makes room for a measured plan on both sides, and gives that back.
ferrule_status frl_placement_bind(frl_plan *plan);
void frl_placement_release(frl_plan *plan);

// With the device's lock held.
void frl_placement_forget_records(frl_placement *placement);

// On the device. The mirror of a stored value's region must have been sent.
void *frl_placement_address(const frl_plan *plan, frl_value value);

#endif
