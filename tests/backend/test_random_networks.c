// Random graphs of layers must predict and learn on the CPU back end, fused and on several threads,
// as they do on the reference, where each op runs alone. FERRULE_RANDOM_NETWORKS sets how many.
#include "support/dice.h"
#include "support/models.h"

#include "base/number.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 64, MOST_EXAMPLES = 5, CLASSES = 3, NETWORKS = 100, DRAWS = 2 };

// An image has a height and a width. A sequence has neither, since its length varies.
typedef struct {
    ferrule_node node;
    int64_t height, width, channels;
    bool is_read;
} stage;

typedef struct {
    test_dice dice;
    ferrule_builder *builder;
    frl_text *story; // The calls so far, for a failure's message.
    stage stages[MOST_NODES];
    int count;
} network;

#define PICK(net, ...)                                                                             \
    ((const char *const[]){                                                                        \
        __VA_ARGS__}[roll(&(net)->dice, 0, COUNT(((const char *const[]){__VA_ARGS__})) - 1)])

// The new stage has the shape of the first that it reads, until the caller changes that.
FERRULE_FORMAT(5)
static stage *add(network *net, const char *type, stage *first, stage *second, const char *format,
                  ...) {
    char options[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(options, sizeof options, format, arguments);
    va_end(arguments);
    stage *made = &net->stages[net->count++];
    *made = *first;
    made->is_read = false;
    first->is_read = true;
    if (second) second->is_read = true;
    ferrule_node inputs[] = {first->node, second ? second->node : first->node};
    made->node = ferrule_join(net->builder, type, inputs, second ? 2 : 1, "%s", options);
    frl_text_format(net->story, "%d = %s(%d, %d) %s\n", made->node.id, type, inputs[0].id,
                    second ? inputs[1].id : 0, options);
    return made;
}

static const char *activation(network *net) {
    return PICK(net, "relu", "relu", "relu", "identity", "identity", "tanh", "gelu", "sigmoid");
}

static stage *add_dense(network *net, stage *x, int64_t units) {
    const char *function = activation(net);
    x = add(net, "dense", x, NULL, "units=%d, activation=%s, bias=%s", (int)units, function,
            PICK(net, "true", "true", "false"));
    x->channels = units;
    return x;
}

// Most have the window, the stride and the channels with which Winograd's method pays.
static void add_convolution(network *net, stage *x) {
    static const int kernels[] = {3, 3, 3, 5, 5, 1, 2};
    int kernel = kernels[roll(&net->dice, 0, COUNT(kernels) - 1)];
    int stride = one_in(&net->dice, 5) ? 2 : 1, dilation = one_in(&net->dice, 8) ? 3 - stride : 1;
    int filters = (int)(one_in(&net->dice, 4) ? roll(&net->dice, 1, 15) : roll(&net->dice, 16, 20));
    int reach = (kernel - 1) * dilation;
    bool is_valid = one_in(&net->dice, 4) && frl_min(x->height, x->width) > reach;
    bool is_depthwise = one_in(&net->dice, 6);
    char width[32] = "multiplier=1";
    if (!is_depthwise) snprintf(width, sizeof width, "filters=%d", filters);
    x = add(net, is_depthwise ? "depthwise_conv2d" : "conv2d", x, NULL,
            "%s, kernel=%d, stride=%d, dilation=%d, padding=%s, activation=%s", width, kernel,
            stride, dilation, is_valid ? "valid" : "same", activation(net));
    x->height = frl_divide_up(x->height - (is_valid ? reach : 0), stride);
    x->width = frl_divide_up(x->width - (is_valid ? reach : 0), stride);
    if (!is_depthwise) x->channels = filters;
}

static void add_for_image(network *net, stage *x) {
    if (!one_in(&net->dice, 4)) {
        add_convolution(net, x);
        return;
    }
    int size = (int)roll(&net->dice, 2, 3), stride = (int)roll(&net->dice, 1, 2);
    x = add(net, PICK(net, "max_pool2d", "max_pool2d", "avg_pool2d"), x, NULL,
            "size=%d, stride=%d, padding=same", size, stride);
    x->height = frl_divide_up(x->height, stride);
    x->width = frl_divide_up(x->width, stride);
}

static void add_for_sequence(network *net, stage *x) {
    int units = (int)roll_size(&net->dice, 18), small = (int)roll(&net->dice, 1, 3);
    const char *cell = PICK(net, "lstm", "gru", "simple_rnn"), *flag = PICK(net, "true", "false");
    switch (roll(&net->dice, 0, 5)) {
    case 0:
    case 1:
        x = add(net, cell, x, NULL, "units=%d, return_sequences=true, reversed=%s", units, flag);
        break;
    case 2:
        x = add(net, "bidirectional", x, NULL,
                "layer=%s, units=%d, return_sequences=true, merge=add", cell, units);
        break;
    case 3:
        x = add(net, "conv1d", x, NULL, "filters=%d, kernel=%d, padding=causal, activation=%s",
                units, small, activation(net));
        break;
    default:
        x = add(net, "attention", x, one_in(&net->dice, 2) ? net->stages : NULL,
                "heads=%d, head_size=%d, units=%d, causal=%s", small, units, units, flag);
    }
    x->channels = units;
}

static void add_merge(network *net, stage *x) {
    stage *other = &net->stages[roll(&net->dice, 0, net->count - 1)];
    if (other->height != x->height || other->width != x->width) other = x;
    const char *type = PICK(net, "add", "add", "add", "concat", "multiply", "maximum", "subtract");
    bool joins = strcmp(type, "concat") == 0;
    if (!joins && (other == x || other->channels != x->channels))
        x = add_dense(net, x, other->channels);
    x = add(net, type, x, other, "%s", "");
    if (joins) x->channels += other->channels;
    if (one_in(&net->dice, 2)) add(net, "activation", x, NULL, "activation=relu");
}

static void add_any(network *net) {
    int last = net->count - 1;
    stage *x = &net->stages[one_in(&net->dice, 4) ? roll(&net->dice, 0, last) : last];
    int64_t choice = roll(&net->dice, 0, 11);
    if (choice < 5) {
        (x->height ? add_for_image : add_for_sequence)(net, x);
    } else if (choice < 8) {
        add_merge(net, x);
    } else if (choice < 10) {
        // A large epsilon, since a variance near 0 would magnify the rounding.
        x = add(net, PICK(net, "batch_norm", "batch_norm", "layer_norm"), x, NULL, "epsilon=0.1");
        if (one_in(&net->dice, 2)) add(net, "activation", x, NULL, "activation=relu");
    } else if (choice == 10) {
        add_dense(net, x, roll_size(&net->dice, 20));
    } else {
        add(net, "dropout", x, NULL, "rate=0.25");
    }
}

// Every branch leads to the one output.
static void add_head(network *net) {
    stage *sum = NULL;
    for (stage *x = net->stages, *end = x + net->count; x < end; x++) {
        if (x->is_read) continue;
        stage *pooled = one_in(&net->dice, 3)
                            ? add(net, x->height ? "flatten" : "last_step", x, NULL, "%s", "")
                            : add(net, "global_pool", x, NULL, "%s", PICK(net, "", "mode=max"));
        sum = sum ? add(net, "concat", sum, pooled, "%s", "") : pooled;
    }
    if (sum) add(net, "output", sum, NULL, "units=%d, loss=cross_entropy", CLASSES);
}

// Also gives the shape of a batch.
static ferrule_model *draw_model(ferrule_shape *batch, frl_text *story, ferrule_context *context,
                                 uint64_t seed) {
    network net = {{seed}, ferrule_builder_new(context), story, .count = 1};
    stage *x = net.stages;
    int64_t examples = roll(&net.dice, 2, MOST_EXAMPLES);
    if (seed % 2) {
        x->height = roll(&net.dice, 6, 9);
        x->width = roll(&net.dice, 7, 12);
        x->channels = one_in(&net.dice, 4) ? 3 : roll(&net.dice, 16, 18);
        *batch = FERRULE_SHAPE(2, x->height, x->width, x->channels);
    } else {
        x->channels = roll_size(&net.dice, 18);
        *batch = FERRULE_SHAPE(examples, roll(&net.dice, 2, 11), x->channels);
    }
    frl_text_clear(story);
    x->node = ferrule_input(net.builder, "x",
                            seed % 2 ? FERRULE_SHAPE(x->height, x->width, x->channels)
                                     : FERRULE_SHAPE(FERRULE_FREE, x->channels));
    for (int64_t left = roll(&net.dice, 3, 7); left > 0; left--) add_any(&net);
    add_head(&net);
    ferrule_model *model = NULL;
    EXPECT(!ferrule_model_build(&model, net.builder,
                                "seed=%d, bias_initializer=uniform[low=-0.3, high=0.3]", (int)seed),
           "%s\n%s", ferrule_last_error(), story->chars);
    ferrule_builder_free(net.builder);
    return model;
}

// The predictions before training and after it, and what it adds to each tensor.
typedef struct {
    double predictions[2][MOST_EXAMPLES * CLASSES];
    double *changes;
    int64_t count;
    ferrule_model *model;
} outcome;

static int64_t size_of(const ferrule_shape *shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape->rank; axis++) size *= shape->sizes[axis];
    return size;
}

static void observe(outcome *out, int time, const ferrule_data *data, int64_t examples) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, out->model, NULL));
    EXPECT_OK(ferrule_predictor_set_data(predictor, data));
    EXPECT_OK(ferrule_predictor_run_examples(predictor, 0, examples));
    EXPECT_OK(ferrule_predictor_get_output(out->predictions[time], predictor, NULL, FERRULE_FLOAT64,
                                           (size_t)examples * CLASSES));
    ferrule_predictor_free(predictor);
    ferrule_shape shape;
    const char *name = NULL;
    for (size_t i = 0; !time && ferrule_model_tensor(out->model, i, &shape); i++)
        out->count += size_of(&shape);
    if (!time) out->changes = calloc(2 * (size_t)out->count + 1, sizeof(double));
    double *at = out->changes + time * out->count;
    for (size_t i = 0; (name = ferrule_model_tensor(out->model, i, &shape)); i++) {
        EXPECT_OK(ferrule_model_get_tensor(at, out->model, name, FERRULE_FLOAT64,
                                           (size_t)size_of(&shape)));
        at += size_of(&shape);
    }
    for (int64_t i = 0; time && i < out->count; i++)
        out->changes[i] = out->changes[out->count + i] - out->changes[i];
}

// The seed settles the network and the masks, which have gaps. `draw` changes only the values.
static outcome run(frl_text *story, ferrule_context *context, uint64_t seed, uint64_t draw) {
    static float values[2 * 9 * 12 * 18];
    uint8_t mask[MOST_EXAMPLES * 11];
    int32_t classes[MOST_EXAMPLES];
    ferrule_shape shape;
    outcome out = {.model = draw_model(&shape, story, context, seed)};
    test_dice dice = {~seed};
    int64_t examples = shape.sizes[0], steps = shape.sizes[1];
    for (int64_t i = 0; i < size_of(&shape); i++)
        values[i] = (float)frl_random_normal(seed * DRAWS + draw, (uint64_t)i);
    for (int64_t i = 0; i < examples; i++) classes[i] = (int32_t)roll(&dice, 0, CLASSES - 1);
    for (int64_t i = 0; i < examples * steps; i++) mask[i] = i % steps == 1 || !one_in(&dice, 3);
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, context));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, shape, values));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_INT32, FERRULE_SHAPE(examples), classes));
    if (shape.rank == 3 && !one_in(&dice, 4))
        EXPECT_OK(ferrule_data_add_array(data, "x_mask", FERRULE_UINT8,
                                         FERRULE_SHAPE(examples, steps), mask));
    observe(&out, 0, data, examples);
    // Adam's usual epsilon would turn the rounding in a gradient of 0 into a whole step.
    static const char *const rules[] = {"optimizer=sgd", "optimizer=sgd, momentum=0.9, l2=0.01",
                                        "optimizer=adam, epsilon=0.1",
                                        "optimizer=sgd, clip_global_norm=0.5"};
    EXPECT_OK(ferrule_model_fit(out.model, data, "learning_rate=0.01, epochs=2, batch=3, %s",
                                rules[roll(&dice, 0, COUNT(rules) - 1)]));
    observe(&out, 1, data, examples);
    ferrule_data_free(data);
    return out;
}

// Says what differs, if anything does.
static bool agree(frl_text *story, const outcome *plain, const outcome *tuned) {
    int64_t length = story->length;
    for (int i = 0; i < 2 * MOST_EXAMPLES * CLASSES; i++) {
        double wanted = plain->predictions[i % 2][i / 2], got = tuned->predictions[i % 2][i / 2];
        if (!(fabs(wanted - got) < 1e-4))
            frl_text_format(story, "prediction %d is %g, not %g\n", i, got, wanted);
    }
    ferrule_shape shape;
    const char *name = NULL;
    double moved = 0;
    for (int64_t i = 0, at = 0; (name = ferrule_model_tensor(plain->model, (size_t)i, &shape));
         i++) {
        double largest = 0, error = 0;
        for (int64_t end = at + size_of(&shape); at < end; at++) {
            largest = fmax(largest, fabs(plain->changes[at]));
            error = fmax(error, fabs(plain->changes[at] - tuned->changes[at]));
        }
        moved = fmax(moved, largest);
        if (error > 1e-3 * largest + 1e-6)
            frl_text_format(story, "%s moves by %g, and is %g off\n", name, largest, error);
    }
    if (moved == 0) frl_text_append(story, "nothing was learnt\n");
    return story->length == length;
}

TEST(random_networks_give_what_the_reference_gives) {
    const char *given = getenv("FERRULE_RANDOM_NETWORKS");
    int64_t networks = NETWORKS, redrawn = 0;
    EXPECT(!given || frl_parse_integer(&networks, given), "'%s' is not a count", given);
    ferrule_context *reference = NULL, *cpu[3] = {0};
    EXPECT_OK(ferrule_context_new(&reference, "backend=reference"));
    for (int i = 0; i < 3; i++) EXPECT_OK(ferrule_context_new(&cpu[i], "threads=%d", i + 1));
    frl_text story = {0};
    for (uint64_t seed = 0; seed < (uint64_t)networks; seed++) {
        // Rounding may put a value on the other side of a ReLU or a maximum, but not in every draw.
        bool agrees = false;
        for (uint64_t draw = 0; draw < DRAWS && !agrees; draw++) {
            outcome plain = run(&story, reference, seed, draw);
            outcome tuned = run(&story, cpu[seed % 3], seed, draw);
            agrees = agree(&story, &plain, &tuned);
            redrawn += !agrees;
            free(plain.changes);
            free(tuned.changes);
            ferrule_model_free(plain.model);
            ferrule_model_free(tuned.model);
        }
        EXPECT(agrees, "network %d:\n%s", (int)seed, story.chars);
    }
    print_message("%d of %d were drawn again\n", (int)redrawn, (int)networks);
    EXPECT(redrawn <= 1 + networks / 30, "too many differed at first for it to be chance");
    frl_text_free(&story);
    for (int i = 0; i < 3; i++) ferrule_context_free(cpu[i]);
    ferrule_context_free(reference);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_give_what_the_reference_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
