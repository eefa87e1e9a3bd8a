// What the recurrent kernel and its gradient share. Products that involve no state take all the
// packed rows at once. For the rest, examples are dealt into teams, each of which runs through all
// its steps on one thread, so no thread waits between steps. No sum depends on the dealing.
#ifndef FRL_BACKEND_CPU_KERNELS_RECURRENCE_H
#define FRL_BACKEND_CPU_KERNELS_RECURRENCE_H

#include "backend/cpu/kernels/cells.h"
#include "backend/cpu/kernels/matrices.h"
#include "backend/cpu/kernels/panels.h"
#include "backend/cpu/kernels/rows.h"
#include "backend/cpu/packing.h"

// R is used in two parts. The first's product with h' is added to the sums as it is. The cell has a
// hand in the second: a GRU's last block, or all of R if there are gains. Either may be empty.
enum { FRL_DIRECT_PART, FRL_INDIRECT_PART, FRL_LOOP_PARTS };

typedef struct {
    int64_t first, columns;
    frl_panels panels;
} frl_loop_part;

typedef struct {
    const frl_call *call;
    bool backward;
    frl_cell_kernel cell;
    int64_t width, inputs; // Of the sums, and of x.
    float *saved;
    int64_t stride; // From one saved row to the next.
    frl_packing packing;
    frl_loop_part parts[FRL_LOOP_PARTS];
    int64_t loop_bytes; // Of both parts' panels.
    int64_t teams;
} frl_recurrence;

// A team's rows at one step: those of ranks first, first + teams, and so on.
typedef struct {
    int64_t first_rank, first_row, count;
    bool is_odd; // The step is.
} frl_team_rows;

#define frl_recurrence_of FRL_PER_ISA(recurrence_of)
#define frl_recurrence_pack FRL_PER_ISA(recurrence_pack)
#define frl_recurrence_prepare FRL_PER_ISA(recurrence_prepare)
#define frl_team_multiply FRL_PER_ISA(team_multiply)

// Reads no data. The scratch starts with R's panels, and so does the call's pack if it has one.
frl_recurrence frl_recurrence_of(const frl_call *call, frl_scratch *scratch);

// Packs R, transposed if going backward.
void frl_recurrence_pack(const frl_recurrence *job);

// Packs the steps, and R if need be, and deals the teams.
void frl_recurrence_prepare(frl_recurrence *job);

// The team's examples of rank `lowest` or more that are running at `step`.
static inline frl_team_rows frl_team_at(const frl_recurrence *job, int64_t team, int64_t step,
                                        int64_t lowest) {
    int64_t first = team + frl_round_up(frl_max(lowest - team, 0), job->teams);
    int64_t left = frl_max(frl_packing_running(&job->packing, step) - first, 0);
    return (frl_team_rows){first, job->packing.starts[step] + first,
                           frl_divide_up(left, job->teams), step % 2};
}

// In each of the team's rows of `records`, multiplies what is at offset `from` by a part of R, and
// stores the product at `to`, or adds it there.
void frl_team_multiply(const frl_recurrence *job, frl_team_rows team, float *records, int part,
                       int64_t from, int64_t to, bool adds);

// An example's row of a [batch, units] operand, or NULL if that is absent.
static inline const float *frl_example_row(const frl_recurrence *job, int operand,
                                           int64_t example) {
    const float *all = frl_input(job->call, operand);
    return all ? all + example * job->cell.units : NULL;
}

#endif
