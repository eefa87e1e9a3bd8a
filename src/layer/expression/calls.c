// The public calls that build an expression.
#include "layer/expression/expression.h"

#include "base/number.h"

#include <math.h>

static const ferrule_value none = {0};

static ferrule_value fail(ferrule_expression *expression, ferrule_status status) {
    expression->site->graph->status = status;
    return frl_expression_keep_error(expression);
}

// Frees `options`.
static ferrule_value apply_text(ferrule_expression *expression, const char *op,
                                const ferrule_value *operands, size_t count, frl_text *options) {
    ferrule_value value = options->status ? fail(expression, options->status)
                                          : frl_expression_apply(expression, op, operands, count,
                                                                 frl_text_string(options));
    frl_text_free(options);
    return value;
}

static frl_text new_text(const ferrule_expression *expression) {
    return (frl_text){.context = expression->site->graph->context};
}

static ferrule_value apply(ferrule_expression *expression, const char *op,
                           const ferrule_value *operands, size_t count, const char *options,
                           va_list arguments) {
    if (!frl_expression_is_sound(expression)) return none;
    if (!op || (count && !operands))
        return fail(expression, frl_fail(FERRULE_E_USAGE, "an op needs a name and its operands"));
    frl_text text = new_text(expression);
    text.status = frl_options_vformat(&text, options, arguments);
    if (!frl_extension_find(text.context, FRL_EXTENSION_OP, op))
        return apply_text(expression, op, operands, count, &text);
    frl_option_append(&text, "name", op);
    return apply_text(expression, "kernel", operands, count, &text);
}

ferrule_value ferrule_op(ferrule_expression *expression, const char *op, ferrule_value operand,
                         const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_value value = apply(expression, op, &operand, 1, options, arguments);
    va_end(arguments);
    return value;
}

ferrule_value ferrule_combine(ferrule_expression *expression, const char *op,
                              const ferrule_value *operands, size_t count, const char *options,
                              ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_value value = apply(expression, op, operands, count, options, arguments);
    va_end(arguments);
    return value;
}

ferrule_value ferrule_add(ferrule_expression *expression, ferrule_value a, ferrule_value b) {
    return ferrule_combine(expression, "add", (ferrule_value[]){a, b}, 2, NULL);
}

ferrule_value ferrule_subtract(ferrule_expression *expression, ferrule_value a, ferrule_value b) {
    return ferrule_combine(expression, "subtract", (ferrule_value[]){a, b}, 2, NULL);
}

ferrule_value ferrule_multiply(ferrule_expression *expression, ferrule_value a, ferrule_value b) {
    return ferrule_combine(expression, "multiply", (ferrule_value[]){a, b}, 2, NULL);
}

ferrule_value ferrule_divide(ferrule_expression *expression, ferrule_value a, ferrule_value b) {
    return ferrule_combine(expression, "divide", (ferrule_value[]){a, b}, 2, NULL);
}

ferrule_value ferrule_matmul(ferrule_expression *expression, ferrule_value a, ferrule_value b) {
    return ferrule_combine(expression, "matmul", (ferrule_value[]){a, b}, 2, NULL);
}

ferrule_value ferrule_number(ferrule_expression *expression, double number) {
    return ferrule_combine(expression, "number", NULL, 0, "value=%g", number);
}

static void append_shape(frl_text *options, const ferrule_shape *shape) {
    frl_text_append(options, ", shape=[");
    for (int axis = 0; axis < shape->rank; axis++)
        frl_text_format(options, "%s%lld", axis ? "," : "", (long long)shape->sizes[axis]);
    frl_text_append(options, "]");
}

// A statement lists only so many numbers, so a longer array is joined from halves.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the length.
static ferrule_value list_values(ferrule_expression *expression, const frl_tensor *array,
                                 int64_t first, int64_t end) {
    if (!frl_expression_is_sound(expression)) return none;
    if (end - first > FRL_MOST_LISTED) {
        ferrule_value halves[2];
        halves[0] = list_values(expression, array, first, (first + end) / 2);
        halves[1] = list_values(expression, array, (first + end) / 2, end);
        return ferrule_combine(expression, "concat", halves, 2, NULL);
    }
    frl_text options = new_text(expression);
    for (int64_t i = first; i < end; i++)
        frl_text_format(&options, "%s%s", i == first ? "values=[" : ",",
                        frl_real_text(frl_get(array, i)).chars);
    frl_text_append(&options, "]");
    return apply_text(expression, "constant", NULL, 0, &options);
}

ferrule_value ferrule_constant(ferrule_expression *expression, ferrule_dtype dtype,
                               ferrule_shape shape, const void *values) {
    if (!frl_expression_is_sound(expression)) return none;
    ferrule_status status = values && frl_dtype_is_valid(dtype)
                                ? frl_shape_check(&shape, false)
                                : frl_fail(FERRULE_E_USAGE, "it needs values of a known type");
    if (status) return fail(expression, frl_fail_in(status, "op 'constant'"));
    if (!expression->record) {
        double *copy = NULL;
        frl_value value = frl_expression_constant(&copy, expression, shape);
        if (value) frl_convert(FERRULE_FLOAT64, copy, dtype, values, frl_shape_count(&shape));
        return frl_expression_add(expression, value);
    }
    frl_tensor array = {dtype, shape, (void *)values};
    if (shape.rank == 0) return ferrule_number(expression, frl_get(&array, 0));
    ferrule_value list = list_values(expression, &array, 0, frl_tensor_count(&array));
    if (shape.rank == 1 || !list.id) return list;
    frl_text options = new_text(expression);
    append_shape(&options, &shape);
    return apply_text(expression, "reshape", &list, 1, &options);
}

ferrule_shape ferrule_value_shape(ferrule_expression *expression, ferrule_value value) {
    if (!frl_expression_is_sound(expression)) return (ferrule_shape){0};
    frl_value found = frl_expression_find(expression, value);
    if (!frl_expression_is_sound(expression))
        fail(expression, frl_fail_in(FERRULE_E_USAGE, "ferrule_value_shape"));
    return frl_shape_of(expression->site->graph, found);
}

int64_t ferrule_value_size(ferrule_expression *expression, ferrule_value value, int axis) {
    ferrule_shape shape = ferrule_value_shape(expression, value);
    if (axis >= -shape.rank && axis < shape.rank)
        return shape.sizes[axis < 0 ? axis + shape.rank : axis];
    ferrule_refuse(expression, "%s has no axis %d", frl_shape_text(&shape).chars, axis);
    return 1;
}

bool ferrule_is_training(const ferrule_expression *expression) {
    return expression && expression->site->training;
}

ferrule_value ferrule_refuse(ferrule_expression *expression, const char *format, ...) {
    if (!frl_expression_is_sound(expression)) return none;
    char message[FRL_MESSAGE_SIZE] = "it refuses its inputs";
    va_list arguments;
    va_start(arguments, format);
    if (format) frl_message_format(message, format, arguments);
    va_end(arguments);
    return fail(expression, frl_fail(FERRULE_E_SHAPE, "%s", message));
}

// Whether the layer was given the option.
static bool ask(frl_option *out, ferrule_expression *expression, const char *name, bool required) {
    if (!frl_expression_is_sound(expression)) return false;
    ferrule_status status =
        expression->asked && name && frl_is_word(name)
            ? frl_option_find(out, expression->options, name)
            : frl_fail(FERRULE_E_USAGE, "only a layer has options, and each is named by a word");
    frl_option before;
    if (!status) status = frl_option_find(&before, frl_text_string(expression->asked), name);
    if (!status && !before.name[0]) frl_option_append(expression->asked, name, "");
    if (!status) status = expression->asked->status;
    if (!status && required && !out->name[0])
        status = frl_fail(FERRULE_E_OPTION, "'%s' is missing; give it a value", name);
    if (status) fail(expression, status);
    return !status && out->name[0];
}

double ferrule_option(ferrule_expression *expression, const char *name, double fallback) {
    frl_option option;
    double number = 0;
    if (ask(&option, expression, name, isnan(fallback))) {
        bool is_true = strcmp(option.value, "true") == 0;
        if (is_true || strcmp(option.value, "false") == 0) return is_true;
        if (frl_parse_real(&number, option.value) && isfinite(number)) return number;
        fail(expression, frl_fail(FERRULE_E_OPTION, "'%s' must be a number, but is '%.100s'", name,
                                  option.value));
    }
    return isnan(fallback) ? 1 : fallback; // Safe to convert to an integer, and to divide by.
}

const char *ferrule_option_text(ferrule_expression *expression, const char *name,
                                const char *fallback) {
    frl_option option;
    if (!ask(&option, expression, name, !fallback))
        return frl_expression_is_sound(expression) ? fallback : "";
    size_t size_bytes = strlen(option.value) + 1;
    char *copy = frl_graph_allocate(expression->site->graph, (int64_t)size_bytes);
    if (copy) return memcpy(copy, option.value, size_bytes);
    frl_expression_keep_error(expression);
    return "";
}

ferrule_value ferrule_weight(ferrule_expression *expression, const char *name, ferrule_shape shape,
                             const char *options, ...) {
    if (!frl_expression_is_sound(expression)) return none;
    ferrule_status status = name ? frl_shape_check(&shape, false) : frl_fail_null();
    if (status) return fail(expression, frl_fail_in(status, "weight '%.60s'", name ? name : ""));
    frl_text text = new_text(expression);
    va_list arguments;
    va_start(arguments, options);
    text.status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    frl_option_append(&text, "name", name);
    append_shape(&text, &shape);
    return apply_text(expression, "weight", NULL, 0, &text);
}

ferrule_value ferrule_mask(ferrule_expression *expression, ferrule_value value) {
    return ferrule_op(expression, "mask", value, NULL);
}

void ferrule_set_mask(ferrule_expression *expression, ferrule_value mask) {
    ferrule_combine(expression, "set_mask", &mask, mask.id != 0, NULL);
}

ferrule_value ferrule_labels(ferrule_expression *expression, ferrule_value like) {
    return ferrule_op(expression, "labels", like, NULL);
}

void ferrule_set_loss(ferrule_expression *expression, ferrule_value losses) {
    ferrule_op(expression, "set_loss", losses, NULL);
}
