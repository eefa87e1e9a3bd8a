// Expressions that belong to no layer.
#include "layer/expression/expression.h"

#include "plan/fuse.h"
#include "plan/plan.h"
#include "plan/reverse.h"

typedef struct {
    ferrule_expression expression; // First, so that it leads back here.
    frl_site site;
    frl_graph graph;
    int64_t seed;
} bare;

static const frl_choice dtypes[] = {
    {"float32", FERRULE_FLOAT32}, {"float64", FERRULE_FLOAT64}, {0}};

static const frl_field fields[] = {
    {FRL_NAMED_FIELD("dtype", bare, site.dtype), FRL_CHOICE(dtypes), "float32",
     "The type of the arithmetic."},
    {FRL_NAMED_FIELD("training", bare, site.training), FRL_BOOLEAN, "false",
     "Whether dropout acts."},
    {FRL_FIELD(bare, seed), FRL_SEED, "0", "Seeds the random ops."},
    {0},
};

ferrule_status ferrule_expression_new(ferrule_expression **out, ferrule_context *context,
                                      const char *options, ...) {
    if (!out) return frl_fail_null();
    *out = NULL;
    bare *own = frl_allocate(context, 1, sizeof *own);
    if (!own) return FERRULE_E_MEMORY;
    own->expression.site = &own->site;
    own->site = (frl_site){.graph = &own->graph, .name = ""};
    frl_graph_init(&own->graph, context);
    own->site.clock = frl_fed(&own->graph, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE));
    own->expression.anchor = own->site.clock;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = own->graph.status;
    if (!status)
        status = frl_settings_vread(context, &(frl_settings){fields, own}, 1, options, arguments);
    va_end(arguments);
    if (status) {
        ferrule_expression_free(&own->expression);
        return status;
    }
    *out = &own->expression;
    return FERRULE_OK;
}

void ferrule_expression_free(ferrule_expression *expression) {
    if (!expression || expression->site->sources) return; // A layer's is not the caller's to free.
    const ferrule_context *context = expression->site->graph->context;
    frl_expression_release(expression);
    frl_graph_free(expression->site->graph);
    frl_release(context, expression);
}

static frl_value find(ferrule_expression *expression, ferrule_value value) {
    if (!expression->site->sources) return frl_expression_find(expression, value);
    return frl_graph_fail(expression->site->graph, FERRULE_E_USAGE,
                          "it is for expressions without a model; a layer has no data yet");
}

ferrule_value ferrule_gradient(ferrule_expression *expression, ferrule_value value,
                               ferrule_value source) {
    if (!frl_expression_is_sound(expression)) return (ferrule_value){0};
    frl_graph *graph = expression->site->graph;
    frl_value y = find(expression, value), x = find(expression, source), gradient = FRL_NONE;
    graph->status = frl_differentiate(&gradient, graph, y, &x, 1);
    if (graph->status) frl_error_prefix("ferrule_gradient");
    return frl_expression_add(expression, gradient);
}

// Fusion rewrites the graph, so it works on a copy.
static ferrule_status compute(void *values, const bare *own, frl_value value, ferrule_dtype dtype) {
    frl_graph graph;
    frl_plan plan = {0};
    ferrule_status status = frl_graph_copy(&graph, &own->graph);
    if (!status) {
        frl_keep(&graph, value);
        frl_keep(&graph, own->site.clock);
        status = frl_finish_graph(&graph);
    }
    if (!status) status = frl_plan_init(&plan, &graph, FRL_NONE);
    if (!status) status = frl_plan_bind(&plan, (void *[FRL_MAX_REGIONS]){0});
    if (!status) {
        const int64_t clock[FRL_CLOCK_SIZE] = {[FRL_CLOCK_SEED] = own->seed};
        memcpy(frl_plan_tensor(&plan, own->site.clock)->data, clock, sizeof clock);
        status = frl_plan_run(&plan, 0, plan.step_count);
    }
    if (!status) {
        const frl_tensor *result = frl_plan_tensor(&plan, value);
        frl_convert(dtype, values, result->dtype, result->data, frl_tensor_count(result));
    }
    frl_plan_free(&plan);
    frl_graph_free(&graph);
    return status;
}

ferrule_status ferrule_evaluate(void *values, ferrule_expression *expression, ferrule_value value,
                                ferrule_dtype dtype, size_t count) {
    if (!values || !expression) return frl_fail_null();
    if (!frl_expression_is_sound(expression)) return frl_expression_status(expression);
    frl_value found = find(expression, value);
    if (!frl_expression_is_sound(expression)) {
        frl_error_prefix("ferrule_evaluate");
        frl_expression_keep_error(expression);
        return FERRULE_E_USAGE;
    }
    if (!frl_dtype_is_real(dtype))
        return frl_fail(FERRULE_E_USAGE, "a value is copied as a floating-point type");
    ferrule_shape shape = frl_shape_of(expression->site->graph, found);
    if (count != (size_t)frl_shape_count(&shape))
        return frl_fail(FERRULE_E_SHAPE, "the value %s has %lld elements, but the count is %zu",
                        frl_shape_text(&shape).chars, (long long)frl_shape_count(&shape), count);
    return compute(values, (const bare *)expression, found, dtype);
}
