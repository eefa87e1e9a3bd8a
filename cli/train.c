#include "clock.h"
#include "evaluation.h"
#include "files.h"
#include "flags.h"
#include "inspection.h"
#include "message.h"
#include "plain.h"
#include "profile.h"
#include "progress.h"
#include "ranks.h"
#include "recording.h"
#include "report.h"
#include "resume.h"
#include "signals.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const flag flags[] = {
    {"data", "PATH", TEXT, FOR_TOOL,
     "A table, an .npz, .npy or .ts file, a folder of IDX or .ts files, a folder of class folders "
     "of images, or text.",
     .required = true},
    {"test", "PATH", TEXT, FOR_TOOL,
     "Data to evaluate on at the end. Default: the test set that --data holds, if any."},
    {"test-labels", "FILE", TEXT, FOR_TOOL, "As --labels, for --test."},
    {"holdout", "FRACTION", FRACTION, FOR_WORK,
     "Keep this share of the data out of training, and evaluate on it at the end. Of text or "
     "windows, it is the last share."},
    {"epochs", "N", WHOLE, FOR_WORK, "Passes over the data; 0 saves the initial weights."},
    {"batch", "N", POSITIVE, FOR_WORK, "Examples in each step."},
    {"learning-rate", "R", REAL, FOR_WORK, "The optimizer's learning rate."},
    {"optimizer", "NAME", TEXT, FOR_WORK, "Such as sgd, adamw, rmsprop or lbfgs."},
    {"schedule", "NAME[OPTIONS]", TEXT, FOR_WORK,
     "How the learning rate changes, such as cosine or 'step[every=10, per=epoch]'."},
    {"accumulate", "N", POSITIVE, FOR_WORK, "Batches whose gradients are averaged in each step."},
    {"average-steps", "N", WHOLE, FOR_WORK,
     "Under mpirun, for slow links: let the ranks learn apart, and average them every N steps."},
    {"balance-classes", NULL, SWITCH, FOR_WORK, "Weigh examples so that each class counts alike."},
    {"freeze-until", "LAYER", TEXT, FOR_WORK,
     "Leave this layer, and all that it depends on, as they are; 'none' thaws them."},
    {"new-head", NULL, SWITCH, FOR_TOOL,
     "Start MODEL's output layer afresh, to suit the data. That also happens if the data has a "
     "class "
     "that MODEL lacks or, with --freeze-until, has fewer."},
    {"pretrain-epochs", "N", WHOLE, FOR_WORK, "First train each autoencoder alone for N epochs."},
    {"validation", "PATH", TEXT, FOR_TOOL, "Data to measure after each epoch."},
    {"monitor", "FIGURE", TEXT, FOR_WORK, "What a validation is judged by. Default: loss."},
    {"patience", "N", WHOLE, FOR_WORK,
     "Stop after N epochs in which held-back examples did not improve, and keep the best weights."},
    {"flip", "none|horizontal|vertical|both", CHOICE, FOR_WORK,
     "Mirror training images at random."},
    {"shift", "FRACTION", FRACTION, FOR_WORK, "Move them by up to this share of each side."},
    {"crop", "FRACTION", FRACTION, FOR_WORK,
     "Cut up to this share off them, and enlarge the rest."},
    {"set", "NAME=VALUE", SETTING, FOR_WORK,
     "Set any option that 'ferrule options' lists. May be repeated."},
    {"task", "auto|classify|regress", CHOICE, FOR_TOOL,
     "With no MODEL: whether the target holds classes or amounts."},
    {"loss", "NAME", TEXT, FOR_IMPORT,
     "The loss of a MODEL from another framework. Default: its own, or one that suits the data."},
    {"out", "FILE", TEXT, FOR_TOOL, "Where to save the model. Default: model.safetensors."},
    {"checkpoint-steps", "N", POSITIVE, FOR_WORK, "Save it every N steps, besides every epoch."},
    {"keep-last", "N", WHOLE, FOR_WORK, "Keep copies of the latest N checkpoints beside it."},
    {"keep-best", NULL, SWITCH, FOR_WORK, "Keep a copy of the best epoch's."},
    {"max-seconds", "S", REAL, FOR_WORK, "Stop, and save, after this long."},
    {"memory-limit", "SIZE", TEXT, FOR_WORK,
     "Train in this much, such as 200M, by recomputing activations or else splitting batches."},
    {"profile", NULL, SWITCH, FOR_WORK, "Print the time that each layer and op took."},
    {"resume", NULL, SWITCH, FOR_TOOL,
     "Go on from --out if it exists, with its settings, up to --epochs in all."},
    {0},
};

typedef struct {
    invocation *call;
    const char *out;
    bool resumes;
    double holdout;
    ferrule_data *kept, *held_out, *test, *validation;
    ferrule_trainer *trainer;
} job;

static const char *out_path(const invocation *call) {
    return given(call, "out") ? given(call, "out") : "model.safetensors";
}

static exit_status check_call(const invocation *call, const char *out) {
    if (given(call, "test") && given(call, "holdout"))
        return fail(WRONG_CALL, "give --test or --holdout, not both");
    if (given(call, "test_labels") && !given(call, "test"))
        return fail(WRONG_CALL, "--test-labels needs --test");
    if (given(call, "new_head") && !call->operand)
        return fail(WRONG_CALL, "--new-head needs a MODEL");
    if (given(call, "task") && call->operand)
        return fail(WRONG_CALL, "--task guides the choice of a network; with a MODEL, set the "
                                "\"loss\" of its output layer instead");
    if (json_object_size(call->given[FOR_IMPORT]) && !call->operand)
        return fail(WRONG_CALL, "--%s needs a MODEL",
                    json_object_iter_key(json_object_iter(call->given[FOR_IMPORT])));
    bool meant = given(call, "out") || given(call, "resume");
    exit_status status = protect_inputs(call, out, meant && is_saved_model(out));
    return status ? status : check_recording(call);
}

// The share held out and the seed that picks it come from the flags, or else from the model.
static exit_status hold_out(job *work) {
    const invocation *call = work->call;
    json_t *description = NULL;
    exit_status status = call->model ? describe_model(&description, call) : SUCCESS;
    double seed = call->model ? number_in(description, "seed") : given_number(call, "seed", 0);
    double inherited = number_in(json_object_get(description, "train"), "holdout");
    json_decref(description);
    if (isnan(inherited) || (given(call, "test") && !work->resumes)) inherited = 0;
    work->holdout = given_number(call, "holdout", inherited);
    if (status || !(work->holdout > 0 && work->holdout < 1)) return status;
    return check(
        ferrule_data_split(&work->kept, &work->held_out, call->data, work->holdout, (int64_t)seed));
}

static exit_status open_test_set(job *work) {
    const invocation *call = work->call;
    const char *path = given(call, "test"), *labels = given(call, "test_labels");
    if (!path && !work->held_out && ferrule_data_has_test_set(given(call, "data")))
        path = given(call, "data");
    if (!path) return SUCCESS;
    // The flags describe --data, and the test set may be of another format.
    return check_flags(ferrule_data_open_for(&work->test, call->model, path,
                                             "%s purpose=test, strict=false, labels=%s",
                                             call->options[FOR_DATA], labels ? labels : ""));
}

static exit_status open_validation_set(job *work) {
    const invocation *call = work->call;
    const char *path = given(call, "validation");
    // With --set, the same name is the share of the rows to hold back.
    if (!json_object_get(call->given[FOR_TOOL], "validation")) return SUCCESS;
    char *end = NULL;
    if (strtod(path, &end) < 1 && !*end && access(path, F_OK) != 0)
        return fail(WRONG_CALL,
                    "--validation takes a path; to hold rows back, use --set validation=%s", path);
    return check_flags(ferrule_data_open_for(&work->validation, call->model, path,
                                             "%s purpose=test, strict=false, labels=%s",
                                             call->options[FOR_DATA], ""));
}

static exit_status renew_head(const job *work) {
    invocation *call = work->call;
    const char *when = given(call, "new_head")       ? "always"
                       : given(call, "freeze_until") ? "different"
                                                     : "unknown";
    ferrule_model *renewed = NULL;
    ferrule_status status = ferrule_model_renew_head(
        &renewed, call->model, work->kept ? work->kept : call->data, "when=%s", when);
    if (!renewed) return check(status);
    ferrule_model_free(call->model);
    call->model = renewed;
    return SUCCESS;
}

static exit_status prepare(job *work) {
    invocation *call = work->call;
    exit_status status = given(call, "resume") ? open_checkpoint(call, work->out) : SUCCESS;
    work->resumes = call->model != NULL;
    if (!status && !call->model && call->operand) status = open_model(call, call->operand);
    if (!status) status = open_data(call, "train");
    if (!status && is_first_rank()) status = note_inspection(call->data);
    if (!status) status = hold_out(work);
    if (!status && call->model && !work->resumes) status = renew_head(work);
    if (!status && !call->model)
        status = check(ferrule_model_choose(
            &call->model, call->context, work->kept ? work->kept : call->data, "%s task=%s",
            call->options[FOR_MODEL], given(call, "task") ? given(call, "task") : "auto"));
    if (!status) status = open_test_set(work);
    if (!status) status = open_validation_set(work);
    if (status) return status;
    // Given all the data, the trainer leaves out the same examples, and the model remembers that.
    return check_training(call, ferrule_trainer_new_with_validation(
                                    &work->trainer, call->model, call->data, work->validation,
                                    "holdout=%g, %s checkpoint=%s, resume=%s", work->holdout,
                                    call->options[FOR_WORK], work->out,
                                    work->resumes ? "true" : "false"));
}

// Under a limit, a test takes no more examples at a time than training does.
static ferrule_status run_test(ferrule_report **out, const job *work, const ferrule_data *test) {
    const ferrule_model *model = work->call->model;
    if (!(ferrule_trainer_figure(work->trainer, "memory_limit") > 0))
        return ferrule_model_evaluate(out, model, test, "collective=true");
    return ferrule_model_evaluate(out, model, test, "collective=true, batch=%.0f",
                                  ferrule_trainer_figure(work->trainer, "slice"));
}

// A test set that the model cannot read should not come to light only after hours of training.
static exit_status try_test_set(const job *work) {
    const invocation *call = work->call;
    if (!given(call, "test")) return SUCCESS;
    ferrule_report *report = NULL;
    ferrule_context_set_log(call->context, NULL, NULL); // Its warnings come with the real test.
    ferrule_status status = run_test(&report, work, work->test);
    ferrule_context_set_log(call->context, print_log, NULL);
    ferrule_report_free(report);
    return status == FERRULE_E_NUMERIC ? SUCCESS : check(status); // Training may yet mend that.
}

static double figure(const job *work, const char *name) {
    return ferrule_trainer_figure(work->trainer, name);
}

// Ranks must stop after the same step, which the trainer sees to.
static bool stops_at_once(const job *work) {
    if (!stop_requested()) return false;
    ferrule_trainer_stop(work->trainer);
    return rank_count() == 1;
}

static exit_status train(job *work) {
    json_t *description = NULL;
    if (describe_model(&description, work->call)) return FAILURE;
    progress shown = progress_start(
        work->trainer, number_in(json_object_get(description, "train"), "patience") > 0);
    json_decref(description);
    ferrule_status status = FERRULE_OK;
    bool saved = false;
    defer_stop_requests(true);
    if (work->resumes && is_first_rank())
        fprintf(stderr, "note: resuming '%s', which has finished %.0f of %.0f epochs\n",
                plain(work->out).chars, figure(work, "epoch"), figure(work, "epochs"));
    while (!status && !ferrule_trainer_done(work->trainer) && !stops_at_once(work)) {
        status = ferrule_trainer_step(work->trainer);
        saved = figure(work, "saved") != 0;
        if (!status && is_first_rank()) progress_update(&shown);
    }
    progress_clear(&shown);
    if (!status && !saved && is_first_rank())
        status = ferrule_model_save(work->call->model, work->out);
    defer_stop_requests(false);
    if (status || !stop_requested()) return check(status);
    return fail(FAILURE, "stopped after %.2f epochs and saved '%s'; add --resume to go on",
                figure(work, "epoch") + figure(work, "position") / figure(work, "examples"),
                work->out);
}

static exit_status conclude(const job *work, double seconds) {
    invocation *call = work->call;
    const ferrule_data *test = work->test ? work->test : work->held_out;
    ferrule_report *report = NULL;
    if (test && run_test(&report, work, test))
        return fail(FAILURE, "the model is saved in '%s', but cannot be tested: %s", work->out,
                    ferrule_last_error());
    if (report && ferrule_trainer_record_test(work->trainer, report))
        print_log(NULL, FERRULE_LOG_WARNING, ferrule_last_error());
    json_t *results = call->results = allocated(json_object());
    double held_back = figure(work, "held_back");
    set_count(results, "examples", figure(work, "examples") + held_back);
    set_count(results, "epochs", figure(work, "epoch"));
    set_number(results, "loss", figure(work, "loss"));
    set_count(results, "ranks", rank_count());
    set_number(results, "seconds", seconds);
    if (held_back > 0 || work->validation) {
        set_count(results, "validation_examples",
                  work->validation ? (double)ferrule_data_count(work->validation) : held_back);
        set_number(results, "validation_loss", figure(work, "validation_loss"));
        set_count(results, "best_epoch", figure(work, "best_epoch"));
    }
    if (report) json_object_set_new(results, "test", report_take(report));
    if (!ferrule_trainer_report(&report, work->trainer, "profile")) // If it was asked for.
        json_object_set_new(results, "profile", report_take(report));
    return SUCCESS;
}

static exit_status run(invocation *call) {
    job work = {.call = call, .out = out_path(call)};
    exit_status status = check_call(call, work.out);
    if (!status) status = prepare(&work);
    if (!status) status = try_test_set(&work);
    if (!status)
        status = start_recording(call, work.trainer, work.test ? work.test : work.held_out);
    double start = now();
    if (!status) status = train(&work);
    if (!status) status = conclude(&work, now() - start);
    ferrule_trainer_free(work.trainer);
    ferrule_data_free(work.kept);
    ferrule_data_free(work.held_out);
    ferrule_data_free(work.test);
    ferrule_data_free(work.validation);
    return status;
}

static void print(const invocation *call) {
    const json_t *results = call->results, *test = json_object_get(results, "test");
    double epochs = number_in(results, "epochs"), loss = number_in(results, "loss");
    double best_epoch = number_in(results, "best_epoch");
    printf("trained on %s examples for %.0f epoch%s in %s",
           count_text(number_in(results, "examples")).chars, epochs, epochs == 1 ? "" : "s",
           duration_text(number_in(results, "seconds")).chars);
    if (rank_count() > 1) printf(", on %d ranks", rank_count());
    if (!isnan(loss)) printf(": loss %.4g", loss);
    printf("\nsaved %s", plain(out_path(call)).chars);
    if (!isnan(best_epoch)) printf(", with the weights of epoch %.0f, the best", best_epoch);
    putchar('\n');
    if (json_object_get(results, "profile")) print_profile(json_object_get(results, "profile"));
    if (test) print_evaluation("tested on", test);
}

const command train_command = {
    .name = "train",
    .summary = "Train a network on data, and save it.",
    .operand = "[MODEL]",
    .details = "MODEL is a JSON description, or a saved model to train further; flags override its "
               "training options. With no MODEL, a network is chosen for the data and trained "
               "until held-back examples stop improving. The model is saved after every epoch, and "
               "on Ctrl-C.",
    .flags = {flags, recording_flags, data_flags, compute_flags, rank_flags, common_flags},
    .run = run,
    .print = print,
};
