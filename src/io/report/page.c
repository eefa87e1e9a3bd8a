// The HTML report. It holds the run as JSON, from which the scripts in page/ draw it, and from
// which a run that resumes takes up its history.
#include "io/report/diagnosis.h"

#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/system.h"

// The files of page/, which the build turns into these.
extern const unsigned char frl_page_style[], frl_page_script[];

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>Training</title>\n<style>\n";
static const char before_run[] =
    "</style>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n"
    "<script type=\"application/json\" id=\"run\">\n";

// The members that are kept as text. The last is the evaluation of the best epoch.
enum { MODEL, STATISTICS, EVALUATION, BEST, PARTS };
static const char *const part_names[] = {"model", "statistics", "evaluation"};

typedef struct {
    frl_destination to;
    frl_history history;
    frl_diagnosis diagnosis;
    frl_text parts[PARTS], page;
    char state[16];
    int source; // Of the evaluation, as find_source gives it.
    double earlier_seconds, due_time;
} page_writer;

// No name in the data can end the element that holds it, or start another.
static int append_escaped(const char *bytes, size_t count, void *text) {
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && bytes[end] != '<' && bytes[end] != '>' && bytes[end] != '&') end++;
        frl_text_append_bytes(text, bytes + first, end - first);
        if (end < count) frl_text_format(text, "\\u%04x", (unsigned)bytes[end]);
    }
    return 0;
}

// Frees `value`.
static void append_json(frl_text *out, json_t *value, size_t flags) {
    flags |= JSON_COMPACT | JSON_REAL_PRECISION(6);
    if (!value || json_dump_callback(value, append_escaped, out, flags) != 0)
        out->status = frl_fail(FERRULE_E_MEMORY, "out of memory while writing JSON");
    json_decref(value);
}

static void keep(page_writer *writer, int part, json_t *value) {
    frl_text_clear(&writer->parts[part]);
    append_json(&writer->parts[part], json_incref(value), 0);
}

// The higher, the more it says about unseen data; 0 for a record that is no evaluation.
static int find_source(const json_t *record) {
    static const char *const sources[] = {"training", "validation", "test"};
    for (size_t i = 0; i < FRL_COUNT(sources); i++)
        if (frl_record_is(record, sources[i])) return (int)i + 1;
    return 0;
}

static void restore(page_writer *writer, json_t *run) {
    frl_history_restore(&writer->history, json_object_get(run, "curves"), writer->to.step);
    double step = frl_member_number(run, "step");
    writer->earlier_seconds = fmax(frl_member_number(run, "seconds"), 0);
    if (step > (double)writer->to.step) {
        writer->earlier_seconds *= (double)writer->to.step / step;
        return;
    }
    frl_diagnosis_restore(&writer->diagnosis, json_object_get(run, "warnings"));
    for (int part = STATISTICS; part <= EVALUATION; part++)
        if (json_is_object(json_object_get(run, part_names[part])))
            keep(writer, part, json_object_get(run, part_names[part]));
}

// A page that is absent, or is not ours, has no history to give.
static void take_up_history(page_writer *writer) {
    if (frl_path_facts(writer->to.path).kind != FRL_REGULAR_FILE ||
        frl_file_read(&writer->page, writer->to.path))
        return;
    const char *start = strstr(writer->page.chars, before_run);
    start = start ? start + strlen(before_run) : "";
    json_t *run = NULL;
    if (!frl_json_parse(&run, start, strcspn(start, "\n"))) restore(writer, run);
    json_decref(run);
}

static ferrule_status open_page(void *state, const frl_destination *to) {
    page_writer *writer = state;
    writer->to = *to;
    writer->history.context = writer->page.context = to->context;
    for (int part = 0; part < PARTS; part++) writer->parts[part].context = to->context;
    frl_diagnosis_init(&writer->diagnosis, to->context);
    frl_format(writer->state, sizeof writer->state, "training");
    ferrule_status status = frl_output_check(to->path);
    if (!status && to->step > 0) take_up_history(writer);
    return status;
}

static void close_page(void *state) {
    page_writer *writer = state;
    frl_history_free(&writer->history);
    frl_diagnosis_free(&writer->diagnosis);
    for (int part = 0; part < PARTS; part++) frl_text_free(&writer->parts[part]);
    frl_text_free(&writer->page);
}

static ferrule_status save(page_writer *writer, const json_t *record) {
    frl_text *page = &writer->page;
    frl_text_clear(page);
    frl_text_format(page, "%s%s%s{", head, (const char *)frl_page_style, before_run);
    double seconds = writer->earlier_seconds + frl_member_number(record, "seconds");
    append_json(page,
                json_pack("{ss ss sO sI so so so}", "title", writer->to.title, "state",
                          writer->state, "step", json_object_get(record, "step"), "time",
                          (json_int_t)frl_member_number(record, "time"), "seconds",
                          frl_json_number(seconds), "warnings",
                          frl_diagnosis_to_json(&writer->diagnosis), "curves",
                          frl_history_to_json(&writer->history)),
                JSON_EMBED);
    bool shows_best = strcmp(writer->state, "training") != 0 && writer->parts[BEST].length;
    for (int part = MODEL; part <= EVALUATION; part++) {
        const frl_text *text = &writer->parts[part == EVALUATION && shows_best ? BEST : part];
        if (text->status) return text->status;
        if (text->length) frl_text_format(page, ",\"%s\":%s", part_names[part], text->chars);
    }
    frl_text_format(page, "}\n</script>\n<script>\n%s</script>\n</html>\n",
                    (const char *)frl_page_script);
    frl_output file;
    ferrule_status status = page->status ? page->status : frl_output_open(&file, writer->to.path);
    if (status) return status;
    frl_output_write(&file, page->chars, (size_t)page->length);
    return frl_output_commit(&file);
}

static void add_points(page_writer *writer, const json_t *record) {
    static const char *const names[] = {"loss", "accuracy", "rmse", "learning_rate",
                                        "examples_per_second"};
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        frl_history_add(
            &writer->history, frl_member_text(record, "event"), names[i],
            (frl_point){frl_member_number(record, "step"), frl_member_number(record, names[i])});
}

static void add_tensor_points(page_writer *writer, const json_t *record, const char *group,
                              const char *figure) {
    const json_t *digests = json_object_get(record, group);
    for (size_t i = 0; i < json_array_size(digests); i++) {
        const json_t *digest = json_array_get(digests, i);
        const char *name = frl_member_text(digest, "name");
        if (frl_diagnosis_is_matrix(&writer->diagnosis, name))
            frl_history_add(
                &writer->history, group, name,
                (frl_point){frl_member_number(record, "step"), frl_member_number(digest, figure)});
    }
}

static void take_evaluation(page_writer *writer, json_t *record) {
    if (!json_is_true(json_object_get(record, "is_final"))) add_points(writer, record);
    if (find_source(record) < writer->source) return;
    writer->source = find_source(record);
    keep(writer, EVALUATION, record);
    if (json_is_true(json_object_get(record, "is_final"))) frl_text_clear(&writer->parts[BEST]);
}

static void take(page_writer *writer, json_t *record) {
    if (frl_record_is(record, "start")) {
        keep(writer, MODEL, record);
    } else if (frl_record_is(record, "statistics")) {
        keep(writer, STATISTICS, record);
        add_tensor_points(writer, record, "gradients", "mean_magnitude");
        add_tensor_points(writer, record, "updates", "ratio");
    } else if (find_source(record)) {
        take_evaluation(writer, record);
    } else if (frl_record_is(record, "end")) {
        frl_format(writer->state, sizeof writer->state, "%s", frl_member_text(record, "state"));
    } else {
        add_points(writer, record);
    }
    if (frl_member_number(record, "best_epoch") == frl_member_number(record, "epoch")) {
        frl_text_clear(&writer->parts[BEST]);
        frl_text_append(&writer->parts[BEST], frl_text_string(&writer->parts[EVALUATION]));
    }
}

// However slow the disk or large the page, writing it takes at most a hundredth of the time.
static ferrule_status write_page(void *state, json_t *record) {
    page_writer *writer = state;
    take(writer, record);
    ferrule_status status = writer->history.status;
    if (!status) status = frl_diagnosis_read(&writer->diagnosis, record, &writer->history);
    double start = frl_seconds(), pause = writer->to.refresh_seconds;
    if (status || (start < writer->due_time && strcmp(writer->state, "training") == 0))
        return status;
    status = save(writer, record);
    writer->due_time = pause > 0 ? start + fmax(pause, 100 * (frl_seconds() - start)) : 0;
    return status;
}

const frl_writer frl_page_writer = {sizeof(page_writer), open_page, write_page, close_page};
