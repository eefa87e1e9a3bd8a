// The listener that makes a run's records, and hands them to its writers.
#include "base/path.h"
#include "io/report/probe.h"
#include "io/report/writer.h"

#include <ferrule/record.h>

#include <time.h>

enum { PAGE, EVENTS, LINES, WRITERS };
static const frl_writer *const writers[WRITERS] = {&frl_page_writer, &frl_event_writer,
                                                   &frl_line_writer};

typedef struct {
    char paths[WRITERS][FRL_PATH_SIZE], title[FRL_MESSAGE_SIZE];
    int64_t steps;
    bool statistics;
    double refresh_seconds;

    ferrule_trainer *trainer;
    void *states[WRITERS]; // NULL for a writer that is not wanted, or has failed.
    frl_probe probe;
    bool has_started;
    double seconds, examples; // At the latest record of a step.
} recorder;

static const frl_field fields[] = {
    {FRL_NAMED_FIELD("report", recorder, paths[PAGE]), FRL_TEXT, "", "An HTML file."},
    {FRL_NAMED_FIELD("tensorboard", recorder, paths[EVENTS]), FRL_TEXT, "", "A folder."},
    {FRL_NAMED_FIELD("log", recorder, paths[LINES]), FRL_TEXT, "", "A file of JSON lines."},
    {FRL_FIELD(recorder, title), FRL_TEXT, "Training", "Of the page."},
    {FRL_FIELD(recorder, steps), FRL_POSITIVE, "10", "From one record of the loss to the next."},
    {FRL_FIELD(recorder, statistics), FRL_BOOLEAN, "true", "Whether to record those."},
    {FRL_FIELD(recorder, refresh_seconds), FRL_REAL(0, 1e9), "1", "Between writings of the page."},
    {0},
};

static void close_writer(recorder *self, int which) {
    if (self->states[which]) writers[which]->close(self->states[which]);
    frl_release(self->trainer->model->context, self->states[which]);
    self->states[which] = NULL;
}

static void release(void *user) {
    recorder *self = user;
    const ferrule_context *context = self->trainer->model->context;
    for (int which = 0; which < WRITERS; which++) close_writer(self, which);
    frl_probe_free(&self->probe, context);
    frl_release(context, self);
}

static double figure(const recorder *self, const char *name) {
    return ferrule_trainer_figure(self->trainer, name);
}

static json_t *count_or_null(double count) {
    return isfinite(count) ? json_integer((json_int_t)count) : json_null();
}

// Makes a record of `members`, and frees those. Hours of training are worth more than their
// record, so once that has begun, a writer that fails is only given up.
static ferrule_status emit(recorder *self, const char *event, json_t *members) {
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    json_t *record = json_pack(
        "{sI ss sf sf}", "step", (json_int_t)frl_steps_done(self->trainer), "event", event, "time",
        (double)now.tv_sec + 1e-9 * (double)now.tv_nsec, "seconds", figure(self, "seconds"));
    frl_json_add_missing(&record, members);
    ferrule_status status =
        record ? FERRULE_OK : frl_fail(FERRULE_E_MEMORY, "out of memory while writing JSON");
    for (int which = 0; which < WRITERS && !status; which++) {
        status =
            self->states[which] ? writers[which]->write(self->states[which], record) : FERRULE_OK;
        if (status) close_writer(self, which);
        if (!status || !self->has_started) continue;
        frl_log(self->trainer->model->context, FERRULE_LOG_WARNING, "%s; '%s' will not be kept up",
                ferrule_last_error(), self->paths[which]);
        status = FERRULE_OK;
    }
    json_decref(members);
    json_decref(record);
    return status;
}

static ferrule_status parse(json_t **out, const ferrule_report *report) {
    return frl_json_parse(out, ferrule_report_json(report), strlen(ferrule_report_json(report)));
}

static ferrule_status record_start(recorder *self) {
    ferrule_report *report = NULL;
    json_t *run = NULL;
    ferrule_status status = ferrule_trainer_report(&report, self->trainer, "run");
    if (!status) status = parse(&run, report);
    ferrule_report_free(report);
    if (status) return status;
    static const char *const counts[] = {"examples", "batch", "epochs"};
    for (size_t i = 0; i < FRL_COUNT(counts); i++)
        frl_json_set(&run, counts[i], count_or_null(figure(self, counts[i])));
    frl_json_set(&run, "steps_per_epoch", json_integer(frl_steps_per_epoch(self->trainer)));
    if (self->probe.rows.count < self->probe.total)
        frl_json_set(&run, "sample", json_integer(self->probe.rows.count));
    self->seconds = figure(self, "seconds");
    self->examples = figure(self, "examples_seen");
    status = emit(self, "start", run);
    self->has_started = true;
    return status;
}

static ferrule_status record_step(recorder *self) {
    int64_t step = frl_steps_done(self->trainer);
    if (step != 1 && !frl_is_due(step, self->steps)) return FERRULE_OK;
    double seconds = figure(self, "seconds"), examples = figure(self, "examples_seen");
    double speed = (examples - self->examples) / (seconds - self->seconds);
    self->seconds = seconds;
    self->examples = examples;
    return emit(self, "step",
                json_pack("{so so so}", "loss", frl_json_number(figure(self, "batch_loss")),
                          "learning_rate", frl_json_number(figure(self, "learning_rate")),
                          "examples_per_second", frl_json_number(speed)));
}

// The first output's lists are under `outputs` too, and once is enough.
static ferrule_status record_evaluation(recorder *self, const char *event,
                                        const ferrule_report *report, const char *name,
                                        json_t *value) {
    json_t *figures = NULL, *member = NULL;
    const char *key = NULL;
    void *next = NULL;
    ferrule_status status = parse(&figures, report);
    json_object_foreach_safe(figures, next, key, member) {
        if (!json_is_number(member) && strcmp(key, "outputs") != 0) json_object_del(figures, key);
    }
    if (name) frl_json_set(&figures, name, value);
    return status ? status : emit(self, event, figures);
}

static ferrule_status record_validation(recorder *self) {
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_trainer_report(&report, self->trainer, "validation");
    if (!status) status = record_evaluation(self, "validation", report, NULL, NULL);
    ferrule_report_free(report);
    return status;
}

static ferrule_status record_epoch(recorder *self) {
    ferrule_report *report = NULL;
    ferrule_status status = frl_probe_run(&report, &self->probe, self->trainer);
    if (report)
        status = record_evaluation(self, self->probe.test_feed.data ? "test" : "training", report,
                                   "sampled_from", json_integer(self->probe.total));
    ferrule_report_free(report);
    if (status) return status;
    return emit(self, "epoch",
                json_pack("{so so so}", "epoch", count_or_null(figure(self, "epoch")), "loss",
                          frl_json_number(figure(self, "loss")), "best_epoch",
                          count_or_null(figure(self, "best_epoch"))));
}

static ferrule_status record_end(recorder *self) {
    const ferrule_trainer *trainer = self->trainer;
    const char *error = *trainer->watch.divergence ? trainer->watch.divergence : NULL;
    const char *state = error                                            ? "failed"
                        : frl_has_run_out(trainer) || !trainer->has_data ? "finished"
                                                                         : "stopped";
    json_t *members = json_pack("{ss}", "state", state);
    if (error) frl_json_set(&members, "error", json_string(error));
    return emit(self, "end", members);
}

static ferrule_status listen(void *user, ferrule_trainer *trainer, ferrule_event event) {
    recorder *self = user;
    switch (event) {
    case FERRULE_RUN_STARTED: return record_start(self);
    case FERRULE_STEP_DONE: return record_step(self);
    case FERRULE_STATISTICS_READY:
        return emit(
            self, "statistics",
            frl_statistics_to_json(&trainer->watch.statistics, &trainer->program, &trainer->now));
    case FERRULE_VALIDATED: return record_validation(self);
    case FERRULE_EPOCH_DONE: return record_epoch(self);
    case FERRULE_RUN_DONE: return record_end(self);
    default: return FERRULE_OK;
    }
}

static bool are_one_file(const char *a, const char *b) {
    frl_file_facts first = frl_path_facts(a), second = frl_path_facts(b);
    if (first.kind == FRL_NO_FILE || second.kind == FRL_NO_FILE) return *a && strcmp(a, b) == 0;
    return first.kind == FRL_REGULAR_FILE && frl_is_same_file(first, second);
}

static ferrule_status check_paths(const recorder *self) {
    const char *paths[] = {self->paths[PAGE], self->paths[EVENTS], self->paths[LINES],
                           self->trainer->run.checkpoint};
    if (!*paths[PAGE] && !*paths[EVENTS] && !*paths[LINES])
        return frl_fail(FERRULE_E_OPTION, "give at least one of 'report', 'tensorboard' and 'log'");
    for (size_t i = 0; i < FRL_COUNT(paths); i++)
        for (size_t j = 0; j < i; j++)
            if (are_one_file(paths[i], paths[j]))
                return frl_fail(FERRULE_E_OPTION,
                                "'%s' would be both the %s and the %s; give each its own path",
                                paths[i], fields[j].name, i < WRITERS ? fields[i].name : "model");
    return FERRULE_OK;
}

FERRULE_FORMAT(2) static void set_printable(char text[FRL_MESSAGE_SIZE], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(text, format, arguments);
    va_end(arguments);
}

static ferrule_status open_writers(recorder *self) {
    char title[sizeof self->title];
    set_printable(self->title, "%s", (const char *)memcpy(title, self->title, sizeof title));
    const ferrule_context *context = self->trainer->model->context;
    ferrule_status status = FERRULE_OK;
    for (int which = 0; which < WRITERS && !status; which++) {
        if (!*self->paths[which]) continue;
        self->states[which] = frl_allocate(context, 1, writers[which]->size);
        if (!self->states[which]) return FERRULE_E_MEMORY;
        frl_destination to = {context, self->paths[which], self->title,
                              frl_steps_done(self->trainer), self->refresh_seconds};
        status = writers[which]->open(self->states[which], &to);
    }
    return status;
}

ferrule_status ferrule_trainer_record(ferrule_trainer *trainer, const ferrule_data *test,
                                      const char *options, ...) {
    if (!trainer) return frl_fail_null();
    const ferrule_context *context = trainer->model->context;
    recorder *self = frl_allocate(context, 1, sizeof *self);
    if (!self) return FERRULE_E_MEMORY;
    self->trainer = trainer;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(context, &(frl_settings){fields, self}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = check_paths(self);
    if (!status) status = frl_probe_init(&self->probe, trainer, test);
    if (!status) status = open_writers(self);
    if (status) {
        release(self);
        return status;
    }
    unsigned events = FERRULE_RUN_STARTED | FERRULE_STEP_DONE | FERRULE_VALIDATED |
                      FERRULE_EPOCH_DONE | FERRULE_RUN_DONE |
                      (self->statistics ? FERRULE_STATISTICS_READY : 0);
    return ferrule_trainer_listen(trainer, events, listen, release, self);
}

ferrule_status ferrule_trainer_record_test(ferrule_trainer *trainer,
                                           const ferrule_report *evaluation) {
    if (!trainer || !evaluation) return frl_fail_null();
    if (isnan(ferrule_report_number(evaluation, "loss")) ||
        !strstr(ferrule_report_json(evaluation), "\"outputs\":{"))
        return frl_fail(FERRULE_E_USAGE, "the report must be one of ferrule_model_evaluate");
    // A run with no steps to take has not told its listeners that it is over.
    bool is_final = ferrule_trainer_done(trainer);
    ferrule_status status = trainer->watch.is_calling ? FERRULE_OK
                            : is_final                ? frl_watch_end_run(trainer)
                                                      : frl_notify(trainer, FERRULE_RUN_STARTED);
    for (int64_t i = 0; i < trainer->watch.listener_count && !status; i++)
        if (trainer->watch.listeners[i].listen == listen)
            status = record_evaluation(trainer->watch.listeners[i].user, "test", evaluation,
                                       "is_final", json_boolean(is_final));
    return status;
}
