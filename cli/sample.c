#include "files.h"
#include "flags.h"
#include "message.h"
#include "report.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const flag flags[] = {
    {"prompt", "TEXT", TEXT, FOR_TOOL, "The text to go on from. Default: the end of a line."},
    {"length", "N", WHOLE, FOR_TOOL, "Characters or words to add. Default: 200."},
    {"temperature", "T", REAL, FOR_TOOL,
     "Below 1, the default, likely tokens become likelier; 0 always takes the likeliest."},
    {"top-k", "N", POSITIVE, FOR_TOOL, "Choose among only the N likeliest tokens."},
    {0},
};

enum { DEFAULT_WINDOW = 64, LONGEST_SAMPLE = 100000000 };

typedef struct {
    double weight;
    int32_t token;
} candidate;

typedef struct {
    const ferrule_model *model;
    ferrule_predictor *predictor;
    const char *output;
    bool steps, gives_logits, by_words;
    size_t window, fixed_steps; // For a model that cannot step. The second is 0 if it takes any.
    int32_t *tokens;
    size_t count, fed; // Of tokens: all so far, and those that a stepping predictor has seen.
    candidate *candidates;
    size_t known; // The candidates: every token but the unknown one.
    double temperature;
    size_t top;
    uint64_t random_state;
} sampler;

// SplitMix64, on [0, 1).
static double draw(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->weight != b->weight) return a->weight > b->weight ? -1 : 1;
    return a->token - b->token;
}

// The candidates' weights come in as log-probabilities.
static int32_t choose(sampler *work) {
    candidate *best = work->candidates;
    qsort(best, work->known, sizeof *best, compare_candidates);
    double highest = best->weight, total = 0;
    if (work->temperature == 0 || !isfinite(highest)) return best->token;
    for (size_t i = 0; i < work->top; i++)
        total += best[i].weight = exp((best[i].weight - highest) / work->temperature);
    double left = draw(&work->random_state) * total;
    size_t chosen = 0;
    while (chosen + 1 < work->top && (left -= best[chosen].weight) >= 0) chosen++;
    return best[chosen].token;
}

// Runs the tokens that are new or, if the model cannot step, the last window of them.
static ferrule_status run_tokens(sampler *work, size_t *real) {
    size_t first = work->steps                  ? work->fed
                   : work->count > work->window ? work->count - work->window
                                                : 0;
    *real = work->count - first;
    work->fed = work->count;
    int64_t length = (int64_t)*real;
    int64_t steps = work->steps || !work->fixed_steps ? length : (int64_t)work->fixed_steps;
    ferrule_status status = ferrule_predictor_set_input(
        work->predictor, NULL, FERRULE_INT32, FERRULE_SHAPE(1, steps), work->tokens + first);
    if (!status && length < steps)
        status = ferrule_predictor_set_lengths(work->predictor, NULL, &length, 1);
    return status ? status : ferrule_predictor_run(work->predictor);
}

static exit_status add_token(sampler *work) {
    size_t real = 0;
    ferrule_shape shape;
    ferrule_status status = run_tokens(work, &real);
    if (!status) status = ferrule_predictor_output_shape(&shape, work->predictor, work->output);
    if (status) return check(status);
    if ((size_t)shape.sizes[1] < real)
        return fail(FAILURE, "the model gives fewer steps than it takes, so it cannot write text");
    size_t classes = (size_t)shape.sizes[2], size = (size_t)shape.sizes[1] * classes;
    double *values = allocated(calloc(size, sizeof *values));
    status =
        ferrule_predictor_get_output(values, work->predictor, work->output, FERRULE_FLOAT64, size);
    bool is_finite = true;
    for (size_t i = 0; i < work->known; i++) {
        double value = values[(real - 1) * classes + i + 1];
        is_finite &= isfinite(value) != 0;
        work->candidates[i] = (candidate){work->gives_logits ? value : log(value), (int32_t)i + 1};
    }
    free(values);
    if (status) return check(status);
    if (!is_finite) return fail(FAILURE, "the model's output is not finite; train it again");
    work->tokens[work->count++] = choose(work);
    return SUCCESS;
}

static bool is_word(const char *token) {
    return isalnum((unsigned char)token[0]) || (unsigned char)token[0] > 0xC2;
}

// The spaces between words were never tokens, so they are put back.
static json_t *spell(const sampler *work, const char *prompt, size_t first) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = allocated(open_memstream(&text, &size));
    fputs(prompt, stream);
    bool is_open = *prompt && !isspace((unsigned char)prompt[strlen(prompt) - 1]);
    for (size_t i = first; i < work->count; i++) {
        const char *token = ferrule_model_token(work->model, work->tokens[i]);
        fprintf(stream, "%s%s", work->by_words && is_open && is_word(token) ? " " : "", token);
        is_open = !strchr("\n-(['", token[0]);
    }
    json_t *string = allocated(fclose(stream) == 0 ? json_string(text) : NULL);
    free(text);
    return string;
}

static void read_description(sampler *work, json_t *description) {
    const json_t *data = json_object_get(description, "data"), *layer = NULL;
    const json_t *shape =
        json_object_iter_value(json_object_iter(json_object_get(description, "inputs")));
    double window = number_in(data, "window");
    work->by_words = text_in(data, "tokens")[0] == 'w';
    work->fixed_steps = (size_t)json_integer_value(json_array_get(shape, 0));
    work->window = work->fixed_steps ? work->fixed_steps
                   : isnan(window)   ? DEFAULT_WINDOW
                                     : (size_t)window;
    work->random_state = (uint64_t)number_in(description, "seed");
    size_t index = 0;
    json_array_foreach(json_object_get(description, "layers"), index, layer) {
        if (!json_object_get(layer, "loss")) continue;
        work->output = text_in(layer, "name");
        work->gives_logits = strcmp(text_in(layer, "activation"), "identity") == 0;
    }
}

static exit_status read_prompt(sampler *work, const char *prompt, size_t length) {
    ferrule_status status = ferrule_model_tokenize(NULL, &work->count, work->model, prompt, 0);
    if (status) return check(status);
    bool is_given = work->count > 0;
    size_t room = work->count + 1 + length + work->fixed_steps;
    work->tokens = allocated(calloc(room, sizeof *work->tokens));
    status = ferrule_model_tokenize(work->tokens, &work->count, work->model,
                                    is_given ? prompt : "\n", room);
    for (size_t i = 0; i < work->count && is_given && !status; i++) {
        if (work->tokens[i]) continue;
        print_log(NULL, FERRULE_LOG_WARNING, "the prompt has tokens that the model does not know");
        break;
    }
    return check(status);
}

static exit_status prepare(sampler *work, const invocation *call) {
    while (ferrule_model_token(work->model, (int64_t)work->known + 1)) work->known++;
    if (!work->known || !work->output) return fail(FAILURE, "the model predicts no tokens");
    work->candidates = allocated(calloc(work->known, sizeof *work->candidates));
    work->temperature = given_number(call, "temperature", 1);
    work->top = (size_t)fmin(given_number(call, "top_k", INFINITY), (double)work->known);
    work->steps = !ferrule_predictor_new(&work->predictor, work->model, "stateful=true");
    return work->steps ? SUCCESS
                       : check(ferrule_predictor_new(&work->predictor, work->model, NULL));
}

static exit_status run(invocation *call) {
    const char *prompt = given(call, "prompt") ? given(call, "prompt") : "";
    double length = given_number(call, "length", 200);
    if (length > LONGEST_SAMPLE)
        return fail(WRONG_CALL, "--length can be at most %d", LONGEST_SAMPLE);
    json_t *description = NULL;
    exit_status status = open_model(call, call->operand);
    if (!status) status = describe_model(&description, call);
    if (status) return status;
    sampler work = {.model = call->model};
    read_description(&work, description);
    status = read_prompt(&work, prompt, (size_t)length);
    if (!status) status = prepare(&work, call);
    size_t first = work.count;
    while (!status && work.count < first + (size_t)length) status = add_token(&work);
    if (!status) {
        call->results = allocated(json_object());
        json_object_set_new(call->results, "text", spell(&work, prompt, first));
        set_count(call->results, "tokens", length);
    }
    ferrule_predictor_free(work.predictor);
    free(work.candidates);
    free(work.tokens);
    json_decref(description);
    return status;
}

// A model may have learnt control characters, which a terminal would obey.
static void print(const invocation *call) {
    for (const unsigned char *at = (const unsigned char *)text_in(call->results, "text"); *at;
         at++) {
        bool is_wide_control = at[0] == 0xC2 && at[1] < 0xA0;
        at += is_wide_control;
        putchar(is_wide_control || (iscntrl(*at) && *at != '\n' && *at != '\t') ? '?' : *at);
    }
    putchar('\n');
}

const command sample_command = {
    .name = "sample",
    .summary = "Write text with a model that was trained on text.",
    .operand = "MODEL",
    .details = "Prints the prompt and what the model adds to it, a token at a time. The same seed "
               "gives the same text.",
    .flags = {flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
