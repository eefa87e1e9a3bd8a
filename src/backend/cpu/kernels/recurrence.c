#include "backend/cpu/kernels/recurrence.h"

#include "backend/cpu/kernels/tile.h"

enum {
    FEW_ROWS = 8,               // So few do not repay packing R.
    CACHED_WEIGHTS = 32 * 1024, // Floats of R that each row tile of a step may use in turn.
    WORTH_A_THREAD = 256 * 1024 // Multiplications.
};

static int64_t part_depth(const frl_recurrence *job, int part) {
    return job->backward ? job->parts[part].columns : job->cell.units;
}

static int64_t part_width(const frl_recurrence *job, int part) {
    return job->backward ? job->cell.units : job->parts[part].columns;
}

frl_recurrence frl_recurrence_of(const frl_call *call, frl_scratch *scratch) {
    const ferrule_shape *x = &call->inputs[0]->shape,
                        *loop = &call->inputs[FRL_RECURRENT_LOOP]->shape;
    const frl_recurrent_attributes *is = call->attributes;
    const bool backward = call->kernel->op == &frl_op_recurrent_gradient;
    const frl_tensor *saved =
        backward ? call->inputs[FRL_RECURRENT_SAVED] : call->outputs[FRL_RESULT_SAVED];
    const int64_t units = loop->sizes[0], width = loop->sizes[1];
    const int64_t aside = frl_round_up(width, FRL_LINE_REALS),
                  each = frl_round_up(units, FRL_LINE_REALS);
    frl_recurrence job = {
        .call = call,
        .backward = backward,
        .cell = {*is, units, frl_input(call, FRL_RECURRENT_EXTRA), aside, aside + each,
                 aside + 2 * each, aside + 3 * each},
        .width = width,
        .inputs = x->sizes[2],
        .saved = saved->data,
        .stride = frl_tensor_channels(saved),
        .packing = {x->sizes[0], x->sizes[1], frl_input(call, FRL_RECURRENT_MASK), is->reversed}};
    bool has_gains = is->cell == FRL_CELL_SIMPLE && call->inputs[FRL_RECURRENT_EXTRA];
    int64_t indirect = is->cell == FRL_CELL_GRU || has_gains ? units : 0;
    job.parts[FRL_DIRECT_PART] = (frl_loop_part){0, width - indirect};
    job.parts[FRL_INDIRECT_PART] = (frl_loop_part){width - indirect, indirect};
    for (int part = 0; part < FRL_LOOP_PARTS; part++) {
        if (job.parts[part].columns == 0) continue;
        int64_t depth = part_depth(&job, part), columns = part_width(&job, part);
        job.parts[part].panels = frl_panels_over(
            frl_scratch_take(scratch, frl_panels_size(depth, columns), sizeof(float)), depth,
            columns);
    }
    job.loop_bytes = scratch->used_bytes;
    frl_packing_take_scratch(&job.packing, scratch);
    return job;
}

typedef struct {
    const frl_recurrence *job;
    int part;
} packing_job;

static void pack_panel(const void *opaque, int64_t panel, int worker) {
    (void)worker;
    const packing_job *packer = opaque;
    const frl_recurrence *job = packer->job;
    const frl_loop_part *part = &job->parts[packer->part];
    const float *loop = frl_input(job->call, FRL_RECURRENT_LOOP) + part->first;
    int64_t column = panel * part->panels.width, depth = part_depth(job, packer->part);
    int64_t columns = frl_min(part->panels.width, part_width(job, packer->part) - column);
    frl_panels to = frl_panels_from(part->panels, 0, column);
    if (job->backward) {
        frl_pack_transposed(to, loop + column * job->width, job->width, depth, columns);
    } else {
        frl_pack(to, loop + column, job->width, depth, columns);
    }
}

static void pack_part(const frl_recurrence *job, int index) {
    if (job->parts[index].columns == 0) return;
    frl_parallel(job->cell.units * job->width > FRL_GRAIN ? job->call->pool : NULL,
                 frl_divide_up(part_width(job, index), job->parts[index].panels.width), pack_panel,
                 &(packing_job){job, index});
}

void frl_recurrence_pack(const frl_recurrence *job) {
    for (int index = 0; index < FRL_LOOP_PARTS; index++) pack_part(job, index);
}

void frl_recurrence_prepare(frl_recurrence *job) {
    const frl_call *call = job->call;
    frl_packing_fill(&job->packing);
    int64_t weights = job->cell.units * job->width;
    for (int index = 0; index < FRL_LOOP_PARTS; index++) {
        frl_loop_part *part = &job->parts[index];
        if (call->packed && part->columns) {
            part->panels.values =
                (float *)call->packed + (part->panels.values - (float *)call->scratch);
        } else if (!job->backward && job->packing.rows <= FEW_ROWS && part->columns % LANES == 0) {
            part->panels =
                frl_panels_in_place(frl_input(call, FRL_RECURRENT_LOOP) + part->first, job->width);
        } else {
            pack_part(job, index);
        }
    }
    double worth = (double)job->packing.rows * (double)weights / WORTH_A_THREAD;
    int64_t threads = call->pool ? (int64_t)fmin(call->threads, fmax(worth, 1)) : 1;
    job->teams = frl_min(threads, frl_divide_up(job->packing.batch, 2));
}

void frl_team_multiply(const frl_recurrence *job, frl_team_rows team, float *records, int part,
                       int64_t from, int64_t to, bool adds) {
    if (job->parts[part].columns == 0 || team.count == 0) return;
    const frl_panels *panels = &job->parts[part].panels;
    const int64_t depth = part_depth(job, part), width = part_width(job, part);
    const int64_t count = frl_max(CACHED_WEIGHTS / (depth * panels->width), 1);
    float *row = records + team.first_row * job->stride;
    frl_product product = {.rows = team.count,
                           .a = row + from,
                           .a_rows.stride = job->teams * job->stride,
                           .a_step = 1,
                           .segment_count = 1,
                           .segment_length = depth,
                           .c_rows.stride = job->teams * job->stride,
                           .accumulates = adds};
    // Each step starts with the part of R that the last ended with, which is still in cache.
    const int64_t chunk = count * panels->width, chunks = frl_divide_up(width, chunk);
    for (int64_t i = 0; i < chunks; i++) {
        const int64_t column = (team.is_odd ? chunks - 1 - i : i) * chunk;
        product.columns = frl_min(chunk, width - column);
        product.b = frl_panels_from(*panels, 0, column);
        product.c = row + to + column;
        frl_multiply_tiles(&product);
    }
}
