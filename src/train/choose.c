// A sensible network for data that came with none.
#include "model/model.h"

#include "base/number.h"
#include "data/fit.h"

typedef enum { TASK_AUTO, TASK_CLASSIFY, TASK_REGRESS } task_kind;

typedef struct {
    task_kind task;
} choose_options;

static const frl_choice tasks[] = {
    {"auto", TASK_AUTO}, {"classify", TASK_CLASSIFY}, {"regress", TASK_REGRESS}, {0}};
static const frl_field fields[] = {
    {FRL_FIELD(choose_options, task), FRL_CHOICE(tasks), "auto", "What the target is."}, {0}};

// A chain of layers, and the same in words. It keeps its first error.
typedef struct {
    frl_description description;
    frl_text words;
    ferrule_status status;
} chain;

static void add(chain *layers, const char *type, const char *format, ...) FERRULE_FORMAT(3);

static void add(chain *layers, const char *type, const char *format, ...) {
    char options[FRL_NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_vformat(options, sizeof options, format, arguments);
    va_end(arguments);
    int32_t previous = (int32_t)layers->description.count - 1;
    if (!layers->status)
        layers->status =
            frl_description_add_layer(&layers->description, type, &previous, 1, options);
}

// Each stage halves the image, until it is a few cells across.
static void add_convolutions(chain *layers, const ferrule_shape *image) {
    frl_text_append(&layers->words, "3x3 convolutions of");
    int filters = 32, stages = 0;
    for (int64_t side = frl_min(image->sizes[0], image->sizes[1]); side >= 8; side /= 2) {
        add(layers, "conv2d", "filters=%d, kernel=3, padding=same, activation=relu", filters);
        add(layers, "max_pool2d", "size=2");
        frl_text_format(&layers->words, "%s %d", stages++ ? "," : "", filters);
        filters = (int)frl_min(2 * (int64_t)filters, 128);
    }
    frl_text_append(&layers->words, " filters with pooling, then a dense layer of 128 units");
    add(layers, "flatten", "%s", "");
    add(layers, "dropout", "rate=0.25");
    add(layers, "dense", "units=128, activation=relu");
    add(layers, "dropout", "rate=0.25");
}

static void add_dense_layers(chain *layers, bool flattens) {
    frl_text_append(&layers->words, "two dense layers of 128 units");
    if (flattens) add(layers, "flatten", "%s", "");
    for (int i = 0; i < 2; i++) {
        add(layers, "dense", "units=128, activation=relu");
        add(layers, "dropout", "rate=0.2");
    }
}

// What the examples are like.
typedef struct {
    ferrule_shape shape; // With channels last; none for a table or a text.
    bool is_sequence, has_indices, answers_each_step;
} outline;

// Indices come first to an embedding. Only a whole sequence can be read from both ends.
static void add_recurrence(chain *layers, const outline *form, const frl_stretches *stretches) {
    if (form->has_indices) {
        frl_text_append(&layers->words, "an embedding, then ");
        add(layers, "embedding", "units=64");
    }
    const char *each = form->answers_each_step ? "true" : "false";
    if (form->has_indices && stretches->in_time_order) {
        frl_text_append(&layers->words, "an LSTM of 256 units");
        add(layers, "lstm", "units=256, return_sequences=true");
    } else if (stretches->in_time_order || form->answers_each_step) {
        frl_text_append(&layers->words, "a GRU of 64 units");
        add(layers, "gru", "units=64, return_sequences=%s", each);
    } else {
        frl_text_append(&layers->words, "a GRU of 64 units each way, averaged over the steps");
        add(layers, "bidirectional", "layer=gru, units=64, return_sequences=true");
        add(layers, "global_pool", "%s", "");
    }
    add(layers, "dropout", "rate=0.2");
}

// An array holds sequences if they are of different lengths, or have a class at each step.
static void outline_arrays(outline *out, const ferrule_data *data, const frl_array *input,
                           bool channels_first) {
    const frl_array *target = frl_data_usual_array(data, false);
    ferrule_dtype dtype = input->tensor.dtype;
    bool may_be_indices = input->tensor.shape.rank == 2 && !frl_dtype_is_real(dtype);
    out->shape = frl_input_shape_for(data, input, "x", may_be_indices, channels_first);
    if (channels_first) out->shape = frl_shape_channels_last(&out->shape);
    bool is_ragged = out->shape.sizes[0] == FERRULE_FREE;
    if (target && target->tensor.shape.rank > 1 && (is_ragged || out->shape.rank == 2)) {
        ferrule_shape own = frl_array_shape(input, channels_first);
        ferrule_shape other = frl_array_shape(target, channels_first);
        out->answers_each_step =
            own.sizes[channels_first ? own.rank - 1 : 0] ==
                other.sizes[channels_first ? other.rank - 1 : 0] &&
            (target->starts || other.rank == 2 || (is_ragged && !input->starts));
    }
    out->has_indices = may_be_indices && is_ragged;
    out->is_sequence = out->shape.rank <= 2 && (is_ragged || out->answers_each_step);
    if (out->shape.rank == 2 && dtype == FERRULE_UINT8 && !out->is_sequence) {
        out->shape = frl_shape_example(&input->tensor.shape);
        out->shape.sizes[out->shape.rank++] = 1; // Grey.
    }
}

static void outline_data(outline *out, const ferrule_data *data, const frl_array *input,
                         bool channels_first) {
    const frl_source *source = data->source;
    *out = (outline){.is_sequence = source->stretches.count,
                     .has_indices = source->corpus.kind,
                     .answers_each_step = source->corpus.kind};
    if (input) outline_arrays(out, data, input, channels_first);
    bool has_labels = source->stretches.count && !source->stretches.in_time_order;
    if (has_labels) out->answers_each_step = frl_labels_vary(data);
}

static void describe(chain *layers, const ferrule_data *data, const frl_array *input,
                     task_kind task) {
    static const char *const losses[] = {"auto", "cross_entropy", "squared_error"};
    frl_description *description = &layers->description;
    bool turned = description->options.layout == FRL_CHANNELS_FIRST;
    outline form;
    outline_data(&form, data, input, turned);
    ferrule_shape shape = form.shape, outer = turned ? frl_shape_channels_first(&shape) : shape;
    bool is_image = shape.rank == 3 && frl_min(shape.sizes[0], shape.sizes[1]) >= 8;
    layers->status = frl_description_add_input(description, "x", &outer);
    if (form.is_sequence) {
        add_recurrence(layers, &form, &data->source->stretches);
    } else if (is_image) {
        add_convolutions(layers, &shape);
    } else {
        add_dense_layers(layers, shape.rank > 1);
    }
    add(layers, "output", "name=y, loss=%s", losses[task]);
    // Few examples make short epochs and a noisy validation loss, so they get more patience.
    int64_t count = ferrule_data_count(data), tokens = data->source->corpus.count;
    frl_text_format(&description->train,
                    "optimizer=adamw, epochs=500, batch=%d, patience=%d, validation=%s",
                    count < 2000                ? 32
                    : count < 20000 || is_image ? 64
                                                : 128,
                    tokens > 100000                ? 2
                    : count < 10000                ? 25
                    : is_image || form.is_sequence ? 3
                                                   : 8,
                    count < 2000 ? "0.2" : "0.1");
    if (!layers->status)
        layers->status =
            description->train.status ? description->train.status : layers->words.status;
}

static void announce(const ferrule_model *model, const char *words) {
    const frl_port *output = &model->ports.items[1];
    const char *target =
        output->encoder.table_width ? output->encoder.columns[0].name : output->name;
    char job[FRL_MESSAGE_SIZE];
    if (output->encoder.vocabulary.kind) {
        frl_format(job, sizeof job, "predict which of %lld tokens comes next",
                   (long long)output->encoder.vocabulary.count);
    } else if (output->kind == FRL_PORT_CLASSES) {
        frl_format(job, sizeof job, "tell the %lld classes of '%s' apart",
                   (long long)frl_shape_channels(&output->shape), target);
    } else {
        frl_format(job, sizeof job, "predict '%s' as a number", target);
    }
    frl_log(model->context, FERRULE_LOG_NOTE,
            "chose %s (%lld parameters) to %s; it trains until held-back examples stop improving",
            words, (long long)model->parameters.trainable_elements, job);
}

ferrule_status ferrule_model_choose(ferrule_model **out, ferrule_context *context,
                                    const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !data) return frl_fail_null();
    chain layers = {.description = frl_description_empty(context), .words.context = context};
    frl_text text = {.context = context};
    choose_options chosen = {TASK_AUTO};
    const frl_array *input = NULL;
    ferrule_model *model = NULL;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    if (!status && !data->source->is_table && !data->source->corpus.kind)
        status = frl_find_array(&input, data, "x", true, true);
    layers.description.options.standardize = input && input->tensor.dtype != FERRULE_UINT8;
    if (!status)
        status = frl_description_set_options(&layers.description, frl_text_string(&text),
                                             &(frl_settings){fields, &chosen});
    if (!status) describe(&layers, data, input, chosen.task);
    if (!status) status = layers.status;
    if (!status) status = frl_model_create(&model, &layers.description, "");
    if (!status) status = ferrule_model_adapt(model, data);
    if (!status) {
        announce(model, layers.words.chars);
        *out = model;
        model = NULL;
    }
    ferrule_model_free(model);
    frl_description_free(&layers.description);
    frl_text_free(&layers.words);
    frl_text_free(&text);
    return status;
}
