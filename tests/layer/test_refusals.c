// A layer that cannot be built says which it is, why, and what to do.
#include "support/catalogue.h"

typedef struct {
    const char *type, *options;
    ferrule_shape inputs[MOST_LAYER_INPUTS];
    ferrule_status status;
    const char *says;
} refusal_case;

// clang-format off
static const refusal_case refusals[] = {
    {"dens", "units=3", VECTOR, FERRULE_E_OPTION, "did you mean 'dense'"},
    {"dense", "", VECTOR, FERRULE_E_OPTION, "'units' is missing"},
    {"dense", "unit=3", VECTOR, FERRULE_E_OPTION, "did you mean 'units'"},
    {"dense", "units=0", VECTOR, FERRULE_E_OPTION, "'units' must be"},
    {"dense", "units=3, activation=rellu", VECTOR, FERRULE_E_OPTION, "did you mean 'relu'"},
    {"dense", "units=3", {{1, {ANY}}}, FERRULE_E_SHAPE, "varies, but must be fixed"},
    {"dense", "units=1000000000", {{1, {1000000}}}, FERRULE_E_SHAPE, "too large"},
    {"conv2d", "filters=2, kernel=3", VECTOR, FERRULE_E_SHAPE, "[batch, height, width, channels]"},
    {"conv2d", "filters=2, kernel=7", IMAGE, FERRULE_E_SHAPE, "use padding=same"},
    {"conv2d", "filters=2, kernel=0", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=[3, 3, 3]", IMAGE, FERRULE_E_OPTION, "3 numbers; give 1 or 2"},
    {"conv2d", "filters=2, kernel=[[3, 3]]", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=[3 3]", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=99999999999999999999", IMAGE, FERRULE_E_OPTION, "'kernel' must"},
    {"conv2d", "filters=2, kernel=1000000000, dilation=1000000000, padding=same", IMAGE,
     FERRULE_E_SHAPE, "too large"},
    {"conv2d", "filters=3, kernel=1, groups=3", IMAGE, FERRULE_E_SHAPE, "'groups' is 3"},
    {"conv2d", "filters=3, kernel=1, groups=2", IMAGE, FERRULE_E_SHAPE, "'groups' is 2"},
    {"conv2d", PADDING("full"), IMAGE, FERRULE_E_OPTION, "must be valid, same"},
    {"conv2d", PADDING("-1"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[[1, 0]]"), IMAGE, FERRULE_E_OPTION, "pair for each of 2 axes, but has 1"},
    {"conv2d", PADDING("[1, 0, 2, 3]"), IMAGE, FERRULE_E_OPTION, "4 numbers; give 1 or 2"},
    {"conv2d", PADDING("[[1, 0], 2, 3]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[1, [0, 2]]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[1][2]"), IMAGE, FERRULE_E_OPTION, "padding"},
    {"conv2d", PADDING("[]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"max_pool2d", "size=2, padding=2", IMAGE, FERRULE_E_SHAPE, "only padding"},
    {"avg_pool2d", "size=[2, 7]", IMAGE, FERRULE_E_SHAPE, "does not fit"},
    {"global_pool", "", VECTOR, FERRULE_E_SHAPE, "[batch, positions..., channels]"},
    {"batch_norm", "epsilon=0", VECTOR, FERRULE_E_OPTION, "'epsilon' must be"},
    {"batch_norm", "", {{1, {ANY}}}, FERRULE_E_SHAPE, "must be fixed"},
    {"dropout", "rate=1", VECTOR, FERRULE_E_OPTION, "'rate' must be"},
    {"activation", "activation=auto", VECTOR, FERRULE_E_OPTION, "'activation' must be one of"},
    {"add", "", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "[?, 5] and [?, 4] do not match"},
    {"add", "", {{2, {5, 5}}, {1, {5}}}, FERRULE_E_SHAPE, "give them the same axes"},
    {"concat", "axis=0", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "after the batch"},
    {"concat", "axis=2", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "'axis' is 2"},
    {"concat", "", {{2, {2, 5}}, {2, {3, 5}}}, FERRULE_E_SHAPE, "cannot join"},
    {"lstm", "units=2", VECTOR, FERRULE_E_SHAPE, "return_sequences=true"},
    {"lstm", "units=2, activation=softmax", SEQUENCE, FERRULE_E_OPTION, "cannot use softmax"},
    {"lstm", "units=2", {{2, {ANY, 3}}, {1, {3}}}, FERRULE_E_SHAPE, "[?, 2], but has [?, 3]"},
    {"gru", "units=2, projected=true", SEQUENCE, FERRULE_E_SHAPE, "projected input must have"},
    {"gru", "units=2, peepholes=true", SEQUENCE, FERRULE_E_OPTION, "peepholes"},
    {"bidirectional", "units=2", SEQUENCE, FERRULE_E_OPTION, "'layer' must name"},
    {"bidirectional", "layer=ltsm", SEQUENCE, FERRULE_E_OPTION, "did you mean 'lstm'"},
    {"bidirectional", "layer=dense, units=2", SEQUENCE, FERRULE_E_OPTION, "not dense"},
    {"bidirectional", "layer=gru, unit=2", SEQUENCE, FERRULE_E_OPTION, "did you mean 'units'"},
    {"bidirectional", "layer=gru, units=2", {{2, {4, 3}}, {1, {2}}}, FERRULE_E_OPTION, "as many"},
    {"time_distributed", "layer=bidirectional", SEQUENCE, FERRULE_E_OPTION, "wraps no other"},
    {"time_distributed", "layer=output, units=2", SEQUENCE, FERRULE_E_OPTION, "use it alone"},
    {"attention", "heads=2", SEQUENCE, FERRULE_E_SHAPE, "do not divide into 2 heads"},
    {"attention", "project=false, units=5", SEQUENCE, FERRULE_E_OPTION, "leave them out"},
    {"attention", "", {{2, {3, 4}}, {2, {5, 4}}, {2, {6, 4}}}, FERRULE_E_SHAPE, "same examples and steps"},
    {"attention", "project=false", {{2, {3, 4}}, {2, {5, 3}}}, FERRULE_E_SHAPE, "same channels"},
    {"position_embedding", "length=3", {{2, {4, 2}}}, FERRULE_E_SHAPE, "raise 'length'"},
    {"last_step", "", VECTOR, FERRULE_E_SHAPE, "needs a sequence"},
    {"repeat_vector", "count=2", SEQUENCE, FERRULE_E_SHAPE, "[batch, channels] to repeat"},
    {"conv2d", "filters=2, kernel=2, stride=2, strict=true", IMAGE, FERRULE_E_SHAPE, "last 1 along axis 1"},
    {"conv_transpose2d", "filters=2, kernel=2, padding=4", IMAGE, FERRULE_E_SHAPE, "pad by less"},
    {"conv_transpose2d", "filters=2, kernel=2, output_padding=1", IMAGE, FERRULE_E_OPTION, "less than the stride"},
    {"conv_transpose1d", "filters=2, kernel=2, shared_bias=false", SEQUENCE, FERRULE_E_SHAPE, "fixed size"},
    {"conv_transpose2d", "filters=2, kernel=2", VECTOR, FERRULE_E_SHAPE, "height, width"},
    {"locally_connected1d", "filters=2, kernel=2", SEQUENCE, FERRULE_E_SHAPE, "fixed size"},
    {"max_pool1d", "dilation=3, padding=1, stride=1", {{2, {2, 3}}}, FERRULE_E_SHAPE, "only padding"},
    {"global_pool", "axes=[1, 1]", IMAGE, FERRULE_E_OPTION, "twice"},
    {"global_pool", "axes=[1, 2", IMAGE, FERRULE_E_OPTION, "axes"},
    {"global_pool", "axes=1.5", IMAGE, FERRULE_E_OPTION, "whole numbers"},
    {"group_norm", "", IMAGE, FERRULE_E_SHAPE, "must divide the 4 channels"},
    {"activation", "activation=tanh, alpha=2", VECTOR, FERRULE_E_OPTION, "leave them out"},
    {"rrelu", "lower=0.5", VECTOR, FERRULE_E_OPTION, "at most 'upper'"},
    {"reshape", "shape=[5, -1]", IMAGE, FERRULE_E_SHAPE, "the sizes differ"},
    {"reshape", "shape=[-1, -1]", IMAGE, FERRULE_E_OPTION, "one -1"},
    {"reshape", "shape=[5, 0]", VECTOR, FERRULE_E_OPTION, "give its size"},
    {"permute", "axes=[2, 1]", IMAGE, FERRULE_E_SHAPE, "each axis"},
    {"subset", "from=2, to=5", VECTOR, FERRULE_E_SHAPE, "0 to 4"},
    {"crop2d", "cropping=3", IMAGE, FERRULE_E_SHAPE, "cut off less"},
    {"pad2d", "padding=same", IMAGE, FERRULE_E_OPTION, "a number of cells"},
    {"space_to_depth", "", IMAGE, FERRULE_E_SHAPE, "multiple of 2"},
    {"unstack", "part=2", VECTOR, FERRULE_E_OPTION, "below 'count'"},
    {"stack", "", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "cannot join"},
    {"capsule", "capsules=2, dimensions=2", SEQUENCE, FERRULE_E_SHAPE, "fixed shape"},
    {"dense", "units=2, weights_of=a", VECTOR, FERRULE_E_OPTION, "an earlier layer"},
    {"output", "units=1, activation=softmax", VECTOR, FERRULE_E_SHAPE, "always 1"},
    {"output", "units=3, activation=relu, loss=cross_entropy", VECTOR, FERRULE_E_OPTION,
     "needs the activation softmax or identity, not relu"},
    {"loss", "activation=softmax, loss=binary_cross_entropy", VECTOR, FERRULE_E_OPTION,
     "needs the activation sigmoid"},
};
// clang-format on

static void is_refused(void **state) {
    const refusal_case *row = *state;
    ferrule_model *model = NULL;
    ferrule_status status = build_layer(&model, NULL, row->type, row->options, row->inputs, "");
    EXPECT_ERROR(row->options, status, row->status, row->says);
    EXPECT_ERROR("the layer's name", status, row->status, row->type);
    assert_null(model);
}

int main(void) {
    return run_rows(is_refused, refusals, COUNT(refusals), sizeof *refusals);
}
