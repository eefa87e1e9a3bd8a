// Plain text, cut into windows of tokens that do not overlap.
#include "io/format.h"

#include "io/encoding.h"

enum { DEFAULT_WINDOW = 64 };

static ferrule_status cut(frl_source *source, const frl_open_options *options) {
    const frl_corpus *corpus = &source->corpus;
    int64_t window = options->stretch.window ? options->stretch.window : DEFAULT_WINDOW;
    int64_t inputs = corpus->count - (options->purpose != FRL_FOR_PREDICTION);
    ferrule_status status =
        inputs < 1 ? frl_fail(FERRULE_E_DATA, "there is too little text to predict any of it")
                   : FERRULE_OK;
    source->stretches.in_time_order = true;
    for (int64_t first = 0; first < inputs && !status; first += window)
        status = frl_stretches_add(
            &source->stretches, corpus->text.context,
            (frl_stretch){first, frl_min(window, inputs - first), 0, corpus->count});
    return status;
}

static ferrule_status read_text(ferrule_data **out, frl_input *input,
                                const frl_open_options *options) {
    if (!frl_looks_like_text(&input->bytes))
        return frl_fail(FERRULE_E_FORMAT, "%s: this is not text; save it as UTF-8", input->path);
    ferrule_status status = frl_input_load(input);
    if (!status) status = frl_data_new(out, input->context, input->path, NULL, NULL);
    if (status) return status;
    status = frl_text_normalize(&input->bytes, input->path);
    if (!status) status = frl_corpus_init(&(*out)->source->corpus, &input->bytes, options->tokens);
    if (!status) status = cut((*out)->source, options);
    return status ? frl_fail_in(status, "%s", input->path) : status;
}

const frl_data_format frl_format_text = {
    .noun = "plain text",
    .options = (const char *const[]){"tokens", "window", NULL},
    .read = read_text,
};
