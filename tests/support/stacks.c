#include "support/stacks.h"

#include "base/number.h"

// clang-format off
#define IT(type, options) "{'name': 'it', 'type': '" type "'" options "}"
#define EACH_STEP ", 'return_sequences': true"
#define DENSE(name) "{'name': '" name "', 'type': 'dense', 'units': 6, 'activation': 'tanh'},"
#define EMBEDDING(options) "{'type': 'embedding', 'vocabulary': 7, 'units': 6" options "},"
#define THEN_GRU ", {'type': 'gru', 'units': 5" EACH_STEP "}"

const test_stack stacks[] = {
    {"dense", DENSE("first") IT("dense", ", 'units': 9, 'activation': 'softmax'")},
    {"activation", DENSE("first") IT("activation", ", 'activation': 'softplus'")},
    {"layer_norm", DENSE("first") IT("layer_norm", "")},
    {"batch_norm", DENSE("first") IT("batch_norm", ", 'momentum': 0.5, 'unbiased': true") THEN_GRU,
     .trains_on_batch = true},
    {"batch_norm of frames", DENSE("first") IT("batch_norm", ""), .input = OF_FRAMES,
     .trains_on_batch = true},
    {"dropout", DENSE("first") IT("dropout", ", 'rate': 0.3"), .trains_on_batch = true},
    {"spatial_dropout", DENSE("first") IT("spatial_dropout", ", 'rate': 0.3"),
     .trains_on_batch = true},
    {"alpha_dropout", DENSE("first") IT("alpha_dropout", ", 'rate': 0.3"),
     .trains_on_batch = true},
    {"gaussian_dropout", DENSE("first") IT("gaussian_dropout", ", 'rate': 0.3"),
     .trains_on_batch = true},
    {"gaussian_noise", DENSE("first") IT("gaussian_noise", ", 'deviation': 0.3"),
     .trains_on_batch = true},
    {"autoencoder", DENSE("first") IT("autoencoder", ", 'units': 3, 'gives': 'error'")},
    {"variational_autoencoder", DENSE("first")
     IT("variational_autoencoder", ", 'units': 3, 'encoder': 5, 'decoder': 4, 'gives': 'reconstruction'")},
    {"mask", DENSE("first") IT("mask", "") THEN_GRU},
    {"mask_value", IT("mask_value", "") THEN_GRU, .pads_with_zeros = true},
    {"remask", "{'type': 'gru', 'units': 5, 'fill_padding': true" EACH_STEP "},"
     "{'name': 'all', 'type': 'remask'}," IT("remask", ", 'inputs': ['all', 'x']") THEN_GRU},
    {"time_distributed dense",
     DENSE("first") "{'type': 'time_distributed', 'layer': {'type': 'dense', 'units': 4}}"},

    {"conv1d", DENSE("first") IT("conv1d", ", 'filters': 9, 'kernel': 3"), "it"},
    {"conv1d, same", DENSE("first") IT("conv1d", ", 'filters': 4, 'kernel': 4, 'padding': 'same', "
     "'groups': 2") THEN_GRU, "it"},
    {"conv1d, strided", IT("conv1d", ", 'filters': 5, 'kernel': 3, 'stride': 2, 'padding': 'same'")
     THEN_GRU, "it"},
    {"conv1d, causal", "{'type': 'conv1d', 'filters': 5, 'kernel': 2, 'padding': 'causal'},"
     IT("conv1d", ", 'filters': 17, 'kernel': 3, 'dilation': 2, 'padding': 'causal'")},
    {"conv1d of one step", IT("conv1d", ", 'filters': 5, 'kernel': 1, 'activation': 'relu'")},
    {"max_pool1d", DENSE("first") IT("max_pool1d", "") THEN_GRU, "it"},
    {"max_pool1d, causal", DENSE("first")
     IT("max_pool1d", ", 'size': 3, 'stride': 1, 'padding': 'causal'"), "it"},
    {"avg_pool1d", DENSE("first") IT("avg_pool1d", ", 'size': 3, 'stride': 2, 'padding': 'same'"),
     "it"},
    {"avg_pool1d, with its padding", DENSE("first")
     IT("avg_pool1d", ", 'size': 3, 'stride': 1, 'padding': 'causal', 'count_padding': true"),
     "it"},
    {"conv2d", IT("conv2d", ", 'filters': 5, 'kernel': [3, 2], 'padding': 'same'"), "it", OF_FRAMES},
    {"max_pool2d", DENSE("first") IT("max_pool2d", ""), "it", OF_FRAMES},
    {"avg_pool2d", DENSE("first") IT("avg_pool2d", ", 'padding': 'same'"), "it", OF_FRAMES},
    {"global_pool, mean", DENSE("first") IT("global_pool", ""), "it"},
    {"global_pool, max", DENSE("first") IT("global_pool", ", 'mode': 'max'"), "it", OF_FRAMES},
    {"global_pool, sum", DENSE("first") IT("global_pool", ", 'mode': 'sum'"), "it"},

    {"lstm", IT("lstm", ", 'units': 19" EACH_STEP)},
    {"lstm, last of two", "{'type': 'lstm', 'units': 8" EACH_STEP "},"
     IT("lstm", ", 'units': 5, 'peepholes': true, 'gate_activation': 'hard_sigmoid'")},
    {"lstm, reversed", DENSE("first") IT("lstm", ", 'units': 5, 'reversed': true" EACH_STEP), "it"},
    {"lstm with dropout", DENSE("first")
     IT("lstm", ", 'units': 5, 'dropout': 0.3, 'recurrent_dropout': 0.3" EACH_STEP),
     .trains_on_batch = true},
    {"lstm, reset by padding", IT("lstm", ", 'units': 5, 'masked_state': 'reset'" EACH_STEP),
     .minds_padding = true},
    {"gru", DENSE("first") IT("gru", ", 'units': 17")},
    {"gru of PaddlePaddle", DENSE("first") IT("gru", ", 'units': 2, 'projected': true, "
     "'reset_after': false, 'update_weights': 'new'" EACH_STEP)},
    {"gru of PaddlePaddle, reversed", IT("gru", ", 'units': 1, 'projected': true, 'reversed': true, "
     "'reset_after': false, 'update_weights': 'new'" EACH_STEP), "it"},
    {"simple_rnn", DENSE("first") IT("simple_rnn", ", 'units': 9, 'activation': 'elu'" EACH_STEP)},
    {"simple_rnn with layer norm", IT("simple_rnn", ", 'units': 9, 'layer_norm': true" EACH_STEP)},
    {"bidirectional, stacked",
     IT("bidirectional", ", 'layer': 'lstm', 'units': 4" EACH_STEP) ", {'type': 'bidirectional', "
     "'layer': 'gru', 'units': 9, 'merge': 'multiply'" EACH_STEP "}", "it"},
    {"bidirectional, last", DENSE("first")
     IT("bidirectional", ", 'layer': 'simple_rnn', 'units': 4, 'merge': 'average'"), "it"},
    {"final_state", "{'type': 'lstm', 'units': 5" EACH_STEP "}," IT("final_state", ", 'state': 'cell'")},
    {"an initial state from the end", "{'name': 'end', 'type': 'gru', 'units': 5},"
     IT("gru", ", 'units': 5, 'inputs': ['x', 'end']" EACH_STEP), "it"},

    {"last_step", "{'type': 'gru', 'units': 5" EACH_STEP "}," IT("last_step", "")},
    {"last_step of frames", DENSE("first") IT("last_step", ""), .input = OF_FRAMES},
    {"reverse_sequence", DENSE("first") IT("reverse_sequence", "") THEN_GRU, "it"},
    {"repeat_vector", "{'type': 'gru', 'units': 5}," IT("repeat_vector", ", 'count': 4") THEN_GRU},
    {"duplicate_to_sequence", "{'name': 'end', 'type': 'gru', 'units': 5},"
     IT("duplicate_to_sequence", ", 'inputs': ['end', 'x']") THEN_GRU, "it"},
    {"time_distributed", IT("time_distributed", ", 'layer': 'conv1d', 'filters': 2, 'kernel': 2")
     ", {'type': 'time_distributed', 'layer': 'flatten'}" THEN_GRU, .input = OF_FRAMES},
    {"time_distributed recurrence", IT("time_distributed", ", 'layer': 'lstm', 'units': 4") THEN_GRU,
     .input = OF_FRAMES},
    {"add", DENSE("first") "{'name': 'second', 'type': 'gru', 'units': 6" EACH_STEP "},"
     IT("add", ", 'inputs': ['first', 'second']")},
    {"concat", DENSE("first") IT("concat", ", 'inputs': ['first', 'x']") THEN_GRU},
    {"concat in time", DENSE("first") DENSE("second")
     IT("concat", ", 'inputs': ['first', 'second'], 'axis': 1") THEN_GRU, "it"},

    {"separable", IT("separable_conv2d", ", 'filters': 3, 'kernel': 2, 'padding': 'same'") ","
     "{'type': 'depthwise_conv2d', 'kernel': [2, 1], 'multiplier': 2, 'padding': 'causal'}", "it", OF_FRAMES},
    {"separable in time", IT("separable_conv1d", ", 'filters': 3, 'kernel': 2, 'padding': 'causal'") ","
     "{'type': 'depthwise_conv1d', 'kernel': 3, 'multiplier': 2, 'padding': 'causal'}"},
    {"conv_transpose1d", DENSE("first") IT("conv_transpose1d", ", 'filters': 2, 'kernel': 3") THEN_GRU, "it"},
    {"conv_transpose1d, strided", "{'name': 'down', 'type': 'max_pool1d', 'size': 3, 'padding': 'same'},"
     IT("conv_transpose1d", ", 'filters': 2, 'kernel': 4, 'stride': 2, 'padding': 'same'") THEN_GRU, "down"},
    {"conv_transpose2d", DENSE("first") IT("conv_transpose2d", ", 'filters': 2, 'kernel': 3, 'padding': 1"), "it", OF_FRAMES},
    {"other pools", DENSE("first") IT("sum_pool1d", ", 'padding': 'same'") ", {'type': 'pnorm_pool1d', 'p': 3, 'padding': 'same'}", "it"},
    {"other pools of frames", DENSE("first") IT("sum_pool2d", ", 'padding': 'same'") ", {'type': 'pnorm_pool2d', 'padding': 'same'}", "it", OF_FRAMES},
    {"volumes", "{'type': 'reshape', 'shape': [0, 2, 2, 3]}," IT("conv3d", ", 'filters': 2, 'kernel': 2, 'padding': 'same'") ","
     "{'type': 'pad3d'}, {'type': 'conv_transpose3d', 'filters': 2, 'kernel': 2}, {'type': 'crop3d', 'cropping': 1},"
     "{'type': 'max_pool3d', 'padding': 'same'}, {'type': 'upsample3d'}, {'type': 'avg_pool3d', 'padding': 'same'},"
     "{'type': 'sum_pool3d', 'padding': 'same'}, {'type': 'pnorm_pool3d', 'padding': 'same'}", "it", OF_FRAMES},
    {"global_pool, of frames' cells", DENSE("first") IT("global_pool", ", 'mode': 'pnorm', 'axes': [2]") THEN_GRU, .input = OF_FRAMES},
    {"global_pool, of time alone", DENSE("first") IT("global_pool", ", 'axes': [1]") ", {'type': 'flatten'}", "it", OF_FRAMES},
    {"group_norm", DENSE("first") IT("group_norm", ", 'groups': 2"), "it", OF_FRAMES},
    {"l2_normalize", DENSE("first") IT("l2_normalize", ""), "it"},
    {"each step alone", DENSE("first") "{'type': 'lrn', 'alpha': 0.5}, {'type': 'prelu'}, {'type': 'normalization'}, {'type': 'scale_features'},"
     "{'type': 'scale', 'factor': 2}, {'type': 'shift', 'amount': 1}, {'type': 'slope_intercept', 'slope': 0.5},"
     "{'type': 'l2_normalize', 'axes': [-1]}," IT("subset", ", 'from': 1, 'to': 4") THEN_GRU},
    {"rrelu", DENSE("first") IT("rrelu", ""), .trains_on_batch = true},
    {"within frames", DENSE("first") "{'type': 'space_to_depth', 'size': [1, 2]}, {'type': 'permute', 'axes': [1, 3, 2]},"
     "{'type': 'depth_to_space', 'size': [1, 2]}," IT("reshape", ", 'shape': [0, -1]") THEN_GRU, .input = OF_FRAMES},
    {"pad and crop", DENSE("first") IT("pad1d", ", 'padding': [2, 1]") THEN_GRU ", {'type': 'crop1d', 'cropping': [1, 2]}" THEN_GRU, "it"},
    {"pad and crop frames", DENSE("first") IT("pad2d", "") ", {'type': 'crop2d', 'cropping': [[0, 2], [1, 2]]}", "it", OF_FRAMES},
    {"upsample1d", "{'name': 'down', 'type': 'avg_pool1d', 'size': 3, 'padding': 'same'}," DENSE("first")
     IT("upsample1d", ", 'interpolation': 'linear'") THEN_GRU, "down"},
    {"upsample2d", "{'name': 'down', 'type': 'avg_pool2d', 'size': 3, 'padding': 'same'}," DENSE("first") IT("upsample2d", ""), "down", OF_FRAMES},
    {"merges", DENSE("first") "{'name': 'second', 'type': 'gru', 'units': 6" EACH_STEP "},"
     "{'name': 'a', 'type': 'subtract', 'inputs': ['first', 'second']}, {'name': 'b', 'type': 'multiply', 'inputs': ['a', 'first']},"
     "{'name': 'c', 'type': 'maximum', 'inputs': ['b', 'second']}, {'name': 'd', 'type': 'minimum', 'inputs': ['c', 'a']},"
     "{'name': 'e', 'type': 'average', 'inputs': ['d', 'first']}," IT("dot", ", 'inputs': ['e', 'second']")},
    {"l2_distance", DENSE("first") DENSE("second") IT("l2_distance", ", 'inputs': ['first', 'second']"), "it"},
    {"stack and unstack", DENSE("first") "{'name': 'short', 'type': 'avg_pool1d', 'padding': 'same'},"
     IT("stack", ", 'inputs': ['first', 'short']") ", {'type': 'gru', 'units': 5}, {'type': 'unstack', 'part': 1}", "short"},
    {"dot_pairs", DENSE("first") IT("dot_pairs", ""), "it"},
    {"dot_pairs at each step", IT("dot_pairs", "") THEN_GRU, .input = OF_FRAMES},
    {"shared weights", DENSE("first") DENSE("second") IT("dense", ", 'units': 6, 'weights_of': 'second'")},
    {"capsules at each step", "{'type': 'reshape', 'shape': [0, 2, 2, 3]},"
     "{'type': 'time_distributed', 'layer': 'locally_connected2d', 'filters': 2, 'kernel': 1},"
     "{'type': 'time_distributed', 'layer': 'primary_capsules', 'dimensions': 2, 'channels': 1, 'kernel': 1, 'stride': 1},"
     "{'type': 'time_distributed', 'layer': 'locally_connected1d', 'filters': 2, 'kernel': 2},"
     "{'type': 'time_distributed', 'layer': 'capsule', 'capsules': 3, 'dimensions': 2},"
     "{'type': 'time_distributed', 'layer': 'capsule_strength'}" THEN_GRU, .input = OF_FRAMES},

    {"embedding", EMBEDDING("") IT("lstm", ", 'units': 5" EACH_STEP), .input = OF_INDICES},
    {"embedding, with zero for padding", EMBEDDING(", 'mask_zero': true")
     IT("conv1d", ", 'filters': 5, 'kernel': 3, 'padding': 'causal'"), .input = OF_INDICES,
     .pads_with_zeros = true},
    {"a transformer", EMBEDDING("") IT("position_embedding", ", 'length': 24") ","
     "{'name': 'seen', 'type': 'attention', 'heads': 2, 'causal': true},"
     "{'type': 'add', 'inputs': ['it', 'seen']}, {'type': 'layer_norm'}", "it", OF_INDICES},
    {"attention", DENSE("first") IT("attention", ", 'heads': 3, 'head_size': 5, 'units': 9"), "it"},
    {"attention with dropout", DENSE("first") IT("attention", ", 'dropout': 0.3, 'project': false"),
     "it", .trains_on_batch = true},
    {"attention to another sequence", DENSE("first") "{'name': 'keys', 'type': 'conv1d', "
     "'filters': 4, 'kernel': 2, 'stride': 2}," IT("attention", ", 'inputs': ['first', 'keys']"), "keys"},
    {"learned_self_attention", DENSE("first")
     IT("learned_self_attention", ", 'queries': 3, 'heads': 2"), "it"},
    {"recurrent_attention", DENSE("first") IT("recurrent_attention", ", 'heads': 2"), "it"},
};
// clang-format on

const size_t stack_count = COUNT(stacks);

static void disturb_weights(ferrule_model *model) {
    static test_array tensor;
    test_dice dice = {1};
    const char *name = NULL;
    for (size_t i = 0; (name = ferrule_model_tensor(model, i, &tensor.shape)); i++) {
        size_t count = (size_t)array_size(&tensor);
        EXPECT(count <= MOST_VALUES, "'%s' is too large", name);
        EXPECT_OK(ferrule_model_get_tensor(tensor.values, model, name, FERRULE_FLOAT64, count));
        for (size_t j = 0; j < count; j++)
            tensor.values[j] += 0.5 * (frl_random_uniform(dice.key, dice.position++) - 0.5);
        EXPECT_OK(ferrule_model_set_tensor(model, name, FERRULE_FLOAT64, count, tensor.values));
    }
}

ferrule_model *stack_model(const test_stack *stack, ferrule_context *context, ferrule_dtype dtype,
                           bool channels_first) {
    static const char *const shapes[][2] = {
        [OF_VALUES] = {"[null, 3]", "[3, null]"},
        [OF_INDICES] = {"[null]", "[null]"},
        [OF_FRAMES] = {"[null, 4, 3]", "[3, null, 4]"},
    };
    char description[2048];
    frl_format(description, sizeof description,
               "{'dtype': 'float%d', 'layout': 'channels_%s', 'inputs': {'x': %s}, 'layers': [%s,"
               "{'type': 'dense', 'units': 2}, {'type': 'loss', 'name': 'y', 'loss': 'mse'}]}",
               dtype == FERRULE_FLOAT64 ? 64 : 32, channels_first ? "first" : "last",
               shapes[stack->input][channels_first], stack->layers);
    ferrule_model *model = model_of(context, description);
    disturb_weights(model);
    return model;
}

void draw_stack_input(test_array *x, test_dice *dice, const test_stack *stack, int64_t rows,
                      int64_t steps) {
    const ferrule_shape shapes[] = {
        [OF_VALUES] = FERRULE_SHAPE(rows, steps, 3),
        [OF_INDICES] = FERRULE_SHAPE(rows, steps),
        [OF_FRAMES] = FERRULE_SHAPE(rows, steps, 4, 3),
    };
    draw_array(x, dice, shapes[stack->input], stack->input == OF_INDICES ? STACK_VOCABULARY : 0);
}
