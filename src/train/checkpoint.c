// Checkpoints. Beside run.safetensors, copies are run-step120.safetensors and run-best.safetensors.
#include "base/file.h"
#include "base/number.h"
#include "base/system.h"
#include "train/trainer.h"

#include <string.h>

typedef struct {
    char chars[FRL_PATH_SIZE + 32];
} path_text;

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Where the extension starts, or else the end.
static size_t stem_length(const char *path) {
    const char *name = file_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - path) : strlen(path);
}

// A `step` of 0 is the best.
static path_text copy_path(const char *path, int64_t step) {
    char label[32] = "best";
    if (step) frl_format(label, sizeof label, "step%lld", (long long)step);
    path_text text;
    size_t stem = stem_length(path);
    frl_format(text.chars, sizeof text.chars, "%.*s-%s%s", (int)stem, path, label, path + stem);
    return text;
}

bool frl_checkpoint_is_due(const ferrule_trainer *trainer, bool ends_epoch) {
    const frl_run_options *run = &trainer->run;
    if (!*run->checkpoint) return false;
    return (ends_epoch && frl_is_due(trainer->progress.epoch, run->checkpoint_epochs)) ||
           frl_is_due(frl_steps_done(trainer), run->checkpoint_steps) ||
           (run->checkpoint_seconds > 0 &&
            frl_seconds() - trainer->watch.checkpoint_time >= run->checkpoint_seconds);
}

static bool is_kept_for_good(const ferrule_trainer *trainer, int64_t step) {
    const frl_run_options *run = &trainer->run;
    int64_t period = run->checkpoint_steps ? run->checkpoint_steps
                                           : run->checkpoint_epochs * frl_steps_per_epoch(trainer);
    return frl_is_due(step, period) && frl_is_due(step / period, run->keep_every);
}

// The copies are found in the folder, so that a resumed run thins out those made before it too.
typedef struct {
    const ferrule_trainer *trainer;
    int64_t before; // Only steps below this are looked at.
    int64_t latest; // Of those, the highest.
    bool removes;
} sweep;

// The step of the copy whose name is `name` less `suffix`, or 0 if it is no such copy.
static int64_t step_of(const char *path, const char *name, const char *suffix) {
    size_t skipped = stem_length(file_name(path)) + strlen("-step");
    char digits[20] = "";
    int64_t step = 0;
    if (strlen(name) > skipped)
        frl_format(digits, sizeof digits, "%.*s", (int)strspn(name + skipped, "0123456789"),
                   name + skipped);
    if (!frl_parse_integer(&step, digits) || step < 1) return 0;
    path_text own = copy_path(path, step);
    size_t length = strlen(file_name(own.chars));
    bool is_own = strncmp(file_name(own.chars), name, length) == 0;
    return is_own && strcmp(name + length, suffix) == 0 ? step : 0;
}

static void visit_copy(void *user, const char *name) {
    sweep *at = user;
    const char *path = at->trainer->run.checkpoint;
    int64_t step = step_of(path, name, "");
    if (!step || step >= at->before) return;
    path_text own = copy_path(path, step);
    at->latest = frl_max(at->latest, step);
    if (at->removes && !is_kept_for_good(at->trainer, step) && !frl_file_remove(own.chars))
        frl_log(at->trainer->model->context, FERRULE_LOG_WARNING, "cannot remove '%s'", own.chars);
}

static void thin_out(const ferrule_trainer *trainer, int64_t step) {
    for (int64_t kept = 1; step && kept <= trainer->run.keep_last; kept++) {
        sweep at = {trainer, .before = step, .removes = kept == trainer->run.keep_last};
        frl_visit_neighbors(trainer->run.checkpoint, visit_copy, &at);
        step = at.latest;
    }
}

static void clear_copy(void *user, const char *name) {
    const char *path = user;
    int64_t step = step_of(path, name, FRL_PARTIAL_SUFFIX);
    if (step) frl_output_clear(copy_path(path, step).chars);
}

ferrule_status frl_checkpoint_prepare(const char *path) {
    frl_output_clear(copy_path(path, 0).chars);
    frl_visit_neighbors(path, clear_copy, (void *)path);
    return frl_output_check(path);
}

// The file that a run resumes from comes last, so a run that is killed does the rest again.
static ferrule_status write_files(const ferrule_trainer *trainer) {
    const frl_run_options *run = &trainer->run;
    int64_t step = frl_steps_done(trainer);
    ferrule_status status = FERRULE_OK;
    if (run->keep_last || is_kept_for_good(trainer, step))
        status = ferrule_model_save(trainer->model, copy_path(run->checkpoint, step).chars);
    if (status) return status;
    thin_out(trainer, step);
    return ferrule_model_save(trainer->model, run->checkpoint);
}

ferrule_status frl_checkpoint(ferrule_trainer *trainer) {
    ferrule_status status =
        frl_is_first_rank(trainer->team.group) ? write_files(trainer) : FERRULE_OK;
    if (status) return status;
    trainer->has_checkpoint = trainer->is_saved = true;
    trainer->watch.checkpoint_time = frl_seconds();
    return FERRULE_OK;
}

ferrule_status frl_checkpoint_best(const ferrule_trainer *trainer) {
    if (!trainer->run.keep_best || !*trainer->run.checkpoint ||
        !frl_is_first_rank(trainer->team.group))
        return FERRULE_OK;
    return ferrule_model_save(trainer->model, copy_path(trainer->run.checkpoint, 0).chars);
}
