#include "train/team.h"

#include "base/random.h"
#include "train/dials.h"
#include "train/solver.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

ferrule_status frl_team_form(ferrule_trainer *trainer) {
    frl_team *team = &trainer->team;
    frl_group *group = team->group = frl_group_of(trainer->model->context);
    if (!group) return FERRULE_OK;
    if (!trainer->has_data)
        return frl_fail(FERRULE_E_USAGE, "ranks share the rows of a data set, and the trainer has "
                                         "none; give it one, or a context that has not joined");
    if (trainer->settings.average_steps && frl_is_solver(trainer->settings.rule.optimizer))
        return frl_fail(FERRULE_E_OPTION,
                        "a solver needs the loss of the whole batch; set average_steps=0");
    if (!trainer->settings.average_steps) team->summing = group;
    double adapted = trainer->model->adapted;
    ferrule_status status = frl_group_agree(group, FERRULE_OK, "making a trainer", &adapted, 1);
    if (status || adapted == 0 || adapted == group->size) return status;
    return frl_fail(FERRULE_E_USAGE,
                    "%lld of the %d ranks have a model that has seen data, and the others do not; "
                    "keep a model or a checkpoint where every rank can read it",
                    (long long)adapted, group->size);
}

static uint64_t hash_words(const void *words, size_t size_bytes) {
    uint64_t hash = 0, word = 0;
    for (size_t at = 0; at < size_bytes; at += sizeof word) {
        memcpy(&word, (const char *)words + at, sizeof word);
        hash = frl_random_bits(hash, word);
    }
    return hash;
}

enum { RELEASE, ISA, DESCRIPTION, DATA, PROGRESS, SLICE, TRAITS };

// Another instruction set rounds otherwise, so its weights would drift from the others'.
static const char *const differences[TRAITS] = {
    [RELEASE] = "another release of Ferrule; install the same one everywhere",
    [ISA] = "another instruction set; set FERRULE_ISA to one that every machine has",
    [DESCRIPTION] = "another network, seed or training option; give all the same",
    [DATA] = "other data; give every rank the whole of the same data",
    [PROGRESS] = "a model that has trained for longer, or less long; give all the same file",
    [SLICE] = "to split its batches otherwise; give all the same 'memory_limit' and threads",
};

static ferrule_status find_traits(uint64_t traits[TRAITS], const ferrule_trainer *trainer) {
    const frl_progress *progress = &trainer->progress;
    const int64_t data[] = {progress->examples, progress->data_hash,
                            frl_validation_examples(trainer)};
    const int64_t place[] = {progress->steps,    progress->shuffles,
                             progress->updates,  progress->epoch,
                             progress->position, trainer->model->training.slots.elements};
    ferrule_report *description = NULL;
    ferrule_status status = ferrule_model_describe(&description, trainer->model);
    if (status) return status;
    traits[RELEASE] = frl_random_key(sizeof(void *), ferrule_version());
    traits[ISA] = frl_random_key(0, trainer->program.network.plan.preferred->isa);
    traits[DESCRIPTION] = frl_random_key(0, ferrule_report_json(description));
    traits[DATA] = hash_words(data, sizeof data);
    traits[PROGRESS] = hash_words(place, sizeof place);
    traits[SLICE] = (uint64_t)frl_examples_per_pass(trainer);
    ferrule_report_free(description);
    return FERRULE_OK;
}

// Data that differs can change the description, which it helps to settle, so it is named first.
static ferrule_status compare_traits(const ferrule_trainer *trainer) {
    static const int order[TRAITS] = {RELEASE, ISA, DATA, DESCRIPTION, PROGRESS, SLICE};
    frl_group *group = trainer->team.group;
    uint64_t own[TRAITS] = {0}, first[TRAITS];
    ferrule_status status =
        frl_group_agree(group, find_traits(own, trainer), "comparing their runs", NULL, 0);
    if (status) return status;
    memcpy(first, own, sizeof own);
    frl_group_broadcast(group, first, sizeof first, 0);
    for (const int *trait = order; trait < order + TRAITS; trait++)
        if (own[*trait] != first[*trait])
            return frl_fail(FERRULE_E_USAGE, "unlike rank 0, it has %s", differences[*trait]);
    return FERRULE_OK;
}

// Only the first rank saves, but all must know when.
static void follow_first_rank(frl_run_options *run, frl_group *group) {
    frl_run_options first = *run;
    frl_group_broadcast(group, &first, sizeof first, 0);
    memcpy(run->checkpoint, first.checkpoint, sizeof run->checkpoint);
    run->checkpoint_epochs = first.checkpoint_epochs;
    run->checkpoint_steps = first.checkpoint_steps;
    run->checkpoint_seconds = first.checkpoint_seconds;
    run->validate_steps = first.validate_steps;
}

ferrule_status frl_team_start(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    frl_team *team = &trainer->team;
    frl_group *group = team->group;
    if (!group) return FERRULE_OK;
    if (team->summing) {
        team->parts =
            frl_allocate(model->context, frl_loss_part_count(frl_trainer_network(trainer)) + 1,
                         sizeof *team->parts);
        if (!team->parts) return FERRULE_E_MEMORY;
    }
    ferrule_status status =
        frl_group_agree(group, compare_traits(trainer), "taking the first's weights", NULL, 0);
    if (status) return status;
    follow_first_rank(&trainer->run, group);
    frl_group_broadcast(group, &trainer->progress, sizeof trainer->progress, 0);
    frl_group_broadcast(group, model->weights->values, frl_model_weight_bytes(model), 0);
    frl_group_broadcast(group, model->training.slots.values,
                        model->training.slots.elements * frl_model_element_bytes(model), 0);
    trainer->validator.group = group;
    group->sent_bytes = group->exchanges = 0;
    group->seconds = 0;
    if (trainer->batch < group->size)
        frl_log(model->context, FERRULE_LOG_WARNING,
                "a batch of %lld leaves some of the %d ranks with nothing to do; raise 'batch'",
                (long long)trainer->batch, group->size);
    return frl_group_check(group);
}

void frl_team_free(ferrule_trainer *trainer) {
    frl_release(trainer->model->context, trainer->team.parts);
    frl_release(trainer->model->context, trainer->team.buckets);
}

frl_share frl_team_deal(ferrule_trainer *trainer, int64_t count) {
    frl_team *team = &trainer->team;
    if (!team->summing) return (frl_share){0, count};
    // A stateful layer's rows must stay with their ranks, even in a short batch.
    bool keeps_places = frl_trainer_network(trainer)->carries.rows && !trainer->settings.truncate;
    frl_share share = frl_group_share(team->summing, keeps_places ? trainer->batch : count);
    share.count = frl_clamp(count - share.first, 0, share.count);
    team->portion = (double)share.count / (double)count;
    team->summing->stands_in = share.count == 0;
    if (share.count == 0) share = (frl_share){0, 1};
    team->first_example = share.first;
    return share;
}

ferrule_status frl_team_lengthen(ferrule_trainer *trainer, ferrule_status status, int64_t *length) {
    frl_group *group = trainer->team.summing;
    status = frl_group_agree(group, status, "cutting a batch", NULL, 0);
    if (status || !group) return status;
    const double *lengths = frl_group_collect(group, (double)*length);
    for (int rank = 0; rank < group->size; rank++)
        *length = frl_max(*length, (int64_t)lengths[rank]);
    return frl_group_check(group);
}

// While the parts are summed, each has its total in place of its mean.
static ferrule_status weigh_shares(ferrule_trainer *trainer) {
    frl_network *network = frl_trainer_network(trainer);
    frl_team *team = &trainer->team;
    int64_t count = frl_loss_part_count(network);
    bool is_finite = true;
    for (int64_t i = 0; i < count; i++) {
        frl_loss_part own =
            frl_team_stands_in(team) ? (frl_loss_part){0} : frl_loss_part_of(network, i);
        team->parts[i] = (frl_loss_part){own.mean * own.count, own.count, own.real};
        is_finite &= isfinite(own.mean);
    }
    // A NaN may have come from another rank, in which case this one finds none on its own.
    ferrule_status status = is_finite ? FERRULE_OK : frl_network_find_loss(network);
    double *listeners = &team->parts[count].count; // They ride along, in a part of their own.
    *listeners = trainer->watch.events & FERRULE_FORWARD_DONE;
    status = frl_group_agree(team->summing, status, "weighing a batch", (double *)team->parts,
                             (count + 1) * (int64_t)(sizeof *team->parts / sizeof(double)));
    team->hears_forward = *listeners > 0;
    for (int64_t i = 0; i < count && !status; i++) {
        frl_loss_part *whole = &team->parts[i];
        double own = frl_team_stands_in(team) ? 0 : frl_loss_part_of(network, i).count;
        whole->mean /= fmax(whole->count, 1);
        frl_dials_weigh(&trainer->program, i, own / fmax(whole->count, 1));
        if (!isfinite(whole->mean))
            status = frl_fail(FERRULE_E_NUMERIC, "the loss is NaN or infinite");
    }
    return status;
}

ferrule_status frl_team_forward(ferrule_trainer *trainer) {
    frl_network *network = frl_trainer_network(trainer);
    frl_group *group = trainer->team.summing;
    if (!group) return frl_network_find_loss(network);
    ferrule_status status = trainer->program.sums_within
                                ? frl_group_agree(group, FERRULE_OK, "starting a pass", NULL, 0)
                                : FERRULE_OK;
    if (status) return status;
    group->is_in_step = true;
    frl_plan_run(&network->plan, 0, network->plan.commit_step);
    group->is_in_step = false;
    return weigh_shares(trainer);
}

ferrule_status frl_team_backward(ferrule_trainer *trainer) {
    frl_plan *plan = &frl_trainer_network(trainer)->plan;
    frl_team *team = &trainer->team;
    frl_group *group = team->summing;
    if (!group) return frl_plan_run(plan, plan->commit_step, plan->step_count);
    group->is_in_step = true;
    if (team->is_last_pass) {
        frl_buckets_sum(trainer, plan->commit_step);
    } else {
        frl_plan_run(plan, plan->commit_step, plan->step_count);
    }
    group->is_in_step = false;
    if (!trainer->settings.sync_batch_norm)
        frl_buckets_average(trainer, team->gradient_buckets, team->portion);
    return frl_group_check(group);
}
