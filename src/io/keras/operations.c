// What Keras 3 records of keras.ops, and of arithmetic on a model's tensors.
#include "io/keras/call.h"

#include "base/number.h"

bool frl_keras_is_condition(frl_keras_call *call) {
    json_t *second = json_array_get(call->arguments, 1);
    bool is_condition = frl_is_among(call->class_name, "ZerosLike OnesLike");
    uint64_t origins = 0;
    if (frl_is(call->class_name, "NotEqual") && json_is_number(second)) {
        is_condition = true;
        origins = frl_keras_origin(&call->in->flow, json_number_value(second));
    }
    for (int i = 0; i < call->count; i++) {
        if (!call->in[i].is_condition ||
            !frl_is_among(call->class_name, "Any LogicalOr ExpandDims Squeeze Concatenate "
                                            "BroadcastTo ConvertToTensor Cast"))
            continue;
        is_condition = true;
        origins |= call->in[i].mask.origins;
    }
    if (is_condition)
        call->out[0] = (frl_keras_value){.mask.origins = origins, .is_condition = true};
    return is_condition;
}

static frl_flow operand(frl_keras_call *call, int index) {
    return frl_turn(call->to, call->in[index].flow, false);
}

// An expression of the first operand, x, that leaves its result in y. Frees `lines`.
static frl_flow run(frl_keras_call *call, frl_text *lines) {
    frl_flow x[2] = {operand(call, 0), operand(call, call->count > 1)};
    if (!call->to->status) call->to->status = lines->status;
    if (call->count > 2) frl_lack(call->to, "%.60s of over 2 tensors", call->class_name);
    frl_flow y = frl_translate_program(call->to, call->class_name, x, (int)frl_min(call->count, 2),
                                       "x = input()\n%s\noutput(y)\n", frl_text_string(lines));
    frl_text_free(lines);
    return y;
}

static frl_text start(const frl_keras_call *call) {
    return (frl_text){.context = call->to->import->context};
}

// Appends a number, or a list of them.
static void append_numbers(frl_keras_call *call, frl_text *lines, const json_t *numbers) {
    bool is_list = json_is_array(numbers);
    size_t count = is_list ? json_array_size(numbers) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = is_list ? json_array_get(numbers, i) : numbers;
        if (!json_is_number(item)) frl_lack(call->to, "%s with such an argument", call->class_name);
        frl_text_format(lines, "%s%s", i ? ", " : "[",
                        frl_real_text(json_number_value(item)).chars);
    }
    frl_text_append(lines, "]");
}

static frl_flow function(frl_keras_call *call) {
    char name[FRL_NAME_SIZE];
    frl_format(name, sizeof name, "%s", call->rule->type);
    if (frl_is(name, "gelu") && frl_flag_or(frl_keras_take(call, "approximate"), true))
        frl_format(name, sizeof name, "gelu_tanh");
    // A list names several axes, and null all of them.
    json_t *axis = json_object_get(call->unread, "axis");
    frl_keras_take(call, "axis");
    if (axis && frl_integer_or(axis, 0) != -1)
        frl_lack(call->to, "%s along an axis other than the last", call->class_name);
    frl_text lines = start(call);
    frl_text_format(&lines, "y = %s(x)", name);
    return run(call, &lines);
}

static frl_flow activation(frl_keras_call *call) {
    return frl_translate(call->to, "activation", call->in->flow, "activation=%s", call->rule->type);
}

static frl_flow arithmetic(frl_keras_call *call) {
    const char *type = call->rule->type;
    frl_flow x[2] = {call->in[0].flow, call->in[1].flow};
    if (call->count == 2 && x[0].shape.rank == x[1].shape.rank &&
        x[0].is_turned == x[1].is_turned && !frl_is_among(type, "divide matmul"))
        return frl_translate_join(call->to, type, x, 2, NULL);
    frl_text lines = start(call);
    for (size_t i = 0, inputs = 0; i < 2; i++) {
        json_t *argument = json_array_get(call->arguments, i);
        if (frl_keras_is_reference(argument)) {
            frl_text_format(&lines, "a%zu = input(index=%zu)\n", i, inputs++);
            continue;
        }
        frl_text_format(&lines, "a%zu = constant(values=", i);
        append_numbers(call, &lines, argument);
        frl_text_append(&lines, ")\n");
    }
    frl_text_format(&lines, "y = %s(a0, a1)", type);
    return run(call, &lines);
}

static frl_flow power(frl_keras_call *call) {
    json_t *exponent = json_array_get(call->arguments, 1);
    if (!json_is_number(exponent)) frl_lack(call->to, "Power of anything but one number");
    frl_text lines = start(call);
    frl_text_format(&lines, "y = pow(x, exponent=%s)",
                    frl_real_text(json_number_value(exponent)).chars);
    return run(call, &lines);
}

static frl_flow reduction(frl_keras_call *call) {
    frl_text lines = start(call);
    frl_text_format(&lines, "y = %s(x, keep=%s, axes=", call->rule->type,
                    frl_flag_or(frl_keras_take(call, "keepdims"), false) ? "true" : "false");
    append_numbers(call, &lines, frl_keras_take(call, "axis"));
    frl_text_append(&lines, ")");
    return run(call, &lines);
}

static frl_flow transpose(frl_keras_call *call) {
    frl_text lines = start(call);
    frl_text_append(&lines, "y = transpose(x, order=");
    append_numbers(call, &lines, frl_keras_take(call, "axes"));
    frl_text_append(&lines, ")");
    return run(call, &lines);
}

static frl_flow reshape(frl_keras_call *call) {
    frl_give_json(call->to, "shape", frl_keras_take(call, "newshape"));
    return frl_translate(call->to, "reshape", operand(call, 0), "with_batch=true");
}

static frl_flow expand(frl_keras_call *call) {
    frl_flow x = operand(call, 0);
    int64_t axis = frl_integer_or(frl_keras_take(call, "axis"), 0);
    if (axis < 0) axis += x.shape.rank + 1;
    if (x.shape.rank && (axis < 1 || axis > x.shape.rank))
        frl_lack(call->to, "ExpandDims of that axis");
    json_t *shape = json_array();
    for (int i = 1; i <= x.shape.rank; i++)
        frl_json_append(&shape, json_integer(i < axis ? 0 : i == axis ? 1 : x.shape.sizes[i - 1]));
    frl_give_list(call->to, "shape", shape);
    return frl_translate(call->to, "reshape", x, NULL);
}

static frl_flow squeeze(frl_keras_call *call) {
    frl_text lines = start(call);
    frl_text_append(&lines, "y = sum(x, axes=");
    append_numbers(call, &lines, frl_keras_take(call, "axis"));
    frl_text_append(&lines, ")");
    return run(call, &lines);
}

static frl_flow concatenate(frl_keras_call *call) {
    frl_flow x[FRL_MOST_LAYER_INPUTS] = {0};
    for (int i = 0; i < call->count; i++) x[i] = operand(call, i);
    int axis = frl_flow_axis(x, frl_integer_or(frl_keras_take(call, "axis"), 0));
    if (x->shape.rank && !axis) frl_lack(call->to, "Concatenate along the batch");
    return frl_translate_join(call->to, "concat", x, call->count, "axis=%d", axis - x->shape.rank);
}

// The first or the last step of a sequence of any length. Our slices cannot count so.
static frl_flow take_end(frl_keras_call *call, int64_t step) {
    frl_flow x = operand(call, 0);
    if (step != 0 && step != -1)
        frl_lack(call->to, "GetItem of that step, where the length varies");
    if (step == 0) x = frl_adapt(call->to, "reverse_sequence", x);
    return frl_translate(call->to, "last_step", x, NULL);
}

// Its bounds may also be tensors, and an end of 0 leaves nothing.
static bool is_plain_range(const json_t *range) {
    json_t *start = frl_member(range, "start"), *stop = frl_member(range, "stop"),
           *step = frl_member(range, "step");
    return (!start || json_is_integer(start)) && (!stop || frl_integer_or(stop, 0) != 0) &&
           (!step || frl_integer_or(step, 0) == 1);
}

static frl_flow get_item(frl_keras_call *call) {
    json_t *key = json_array_get(call->arguments, 1);
    int count = (int)frl_min((int64_t)json_array_size(key), FERRULE_MAX_RANK);
    ferrule_shape shape = (call->in->flow = operand(call, 0)).shape;
    if (count == 0) frl_lack(call->to, "GetItem with such a key");
    frl_text lines = start(call);
    frl_text_append(&lines, "y = identity(x)");
    for (int i = 0, axis = 0; i < count; i++, axis++) {
        json_t *item = json_array_get(key, (size_t)i), *range = frl_member(item, "config");
        const char *kind = frl_text_of(frl_member(item, "class_name"));
        long long first = frl_integer_or(range ? frl_member(range, "start") : item, 0);
        long long end = frl_integer_or(frl_member(range, "stop"), 0);
        if (frl_is(kind, "__ellipsis__")) {
            axis += shape.rank - count;
        } else if (json_is_integer(item) && i == 1 && axis == 1 && shape.sizes[1] == FERRULE_FREE) {
            call->in->flow = take_end(call, first);
        } else if (json_is_integer(item) && axis > 0) {
            // Counted from the last axis, so that dropping this one moves none that is to come.
            frl_text_format(&lines, "\ny = slice(y, axis=%d, first=%lld", axis - shape.rank, first);
            if (first != -1) frl_text_format(&lines, ", end=%lld", first + 1);
            frl_text_format(&lines, ")\ny = sum(y, axes=%d)", axis - shape.rank);
        } else if (!frl_is(kind, "__slice__") || !is_plain_range(range) ||
                   (axis == 0 && (first || end))) {
            frl_lack(call->to, "GetItem with such a key");
        } else if (first || end) {
            frl_text_format(&lines, "\ny = slice(y, axis=%d, first=%lld", axis - shape.rank, first);
            frl_text_format(&lines, end ? ", end=%lld)" : ")", end);
        }
    }
    return run(call, &lines);
}

// clang-format off
const frl_keras_rule frl_keras_operation_rules[] = {
    {"Add", arithmetic, "add"}, {"Subtract", arithmetic, "subtract"},
    {"Multiply", arithmetic, "multiply"}, {"TrueDivide Divide", arithmetic, "divide"},
    {"Maximum", arithmetic, "maximum"}, {"Minimum", arithmetic, "minimum"},
    {"Matmul", arithmetic, "matmul"}, {"Power", power},
    {"Negative", function, "negate"}, {"Absolute Abs", function, "abs"}, {"Exp", function, "exp"},
    {"Log", function, "log"}, {"Sqrt", function, "sqrt"}, {"Square", function, "square"},
    {"Gelu", function, "gelu"}, {"Softmax", function, "softmax"},
    {"LogSoftmax", function, "log_softmax"}, {"StopGradient", function, "stop_gradient"},
    {"Relu", activation, "relu"}, {"Relu6", activation, "relu6"}, {"Tanh", activation, "tanh"},
    {"Sigmoid", activation, "sigmoid"}, {"Silu", activation, "silu"}, {"Selu", activation, "selu"},
    {"Softplus", activation, "softplus"}, {"Softsign", activation, "softsign"},
    {"HardSigmoid", activation, "hard_sigmoid"}, {"HardSilu", activation, "hard_swish"},
    {"Sum", reduction, "sum"}, {"Mean", reduction, "mean"}, {"Max Amax", reduction, "max"},
    {"Min Amin", reduction, "min"},
    {"Transpose", transpose}, {"Reshape", reshape}, {"ExpandDims", expand}, {"Squeeze", squeeze},
    {"Concatenate", concatenate}, {"GetItem", get_item},
    {0},
};
// clang-format on
