// Whatever number an option holds, a layer either works or gives an error.
#include "support/catalogue.h"

#include "base/number.h"
#include "tensor/shape.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 4 << 20, BATCH = 4, LENGTH = 3 };

static void *allocate_little(void *user, size_t size_bytes) {
    (void)user;
    return size_bytes <= MOST_BYTES ? malloc(size_bytes) : NULL;
}

static void release(void *user, void *block) {
    (void)user;
    free(block);
}

// With the last step of each example masked, if `masks` is set.
static ferrule_status predict(const ferrule_model *model, const layer_case *row, bool masks) {
    static const float zeros[BATCH * 256] = {0};
    int64_t lengths[MOST_LAYER_INPUTS][BATCH];
    ferrule_predictor *predictor = NULL;
    ferrule_status status = ferrule_predictor_new(&predictor, model, "batch=%d", BATCH);
    for (int i = 0; i < MOST_LAYER_INPUTS && row->inputs[i].rank && !status; i++) {
        ferrule_shape shape = frl_shape_batched(BATCH, &row->inputs[i]);
        for (int axis = 1; axis < shape.rank; axis++)
            if (shape.sizes[axis] == ANY) shape.sizes[axis] = LENGTH;
        assert_in_range(frl_shape_count(&shape), 1, COUNT(zeros));
        status = ferrule_predictor_set_input(predictor, layer_input_names[i], FERRULE_FLOAT32,
                                             shape, zeros);
        for (int example = 0; example < BATCH; example++) lengths[i][example] = shape.sizes[1] - 1;
        if (!status && masks && shape.rank > 2)
            status =
                ferrule_predictor_set_lengths(predictor, layer_input_names[i], lengths[i], BATCH);
    }
    if (!status) status = ferrule_predictor_run(predictor);
    ferrule_predictor_free(predictor);
    return status;
}

static void try_options(ferrule_context *context, const layer_case *row, const char *options) {
    ferrule_model *model = NULL;
    ferrule_status status = build_layer(&model, context, row->type, options, row->inputs, "");
    for (int masks = 0; masks < 2 && !status; masks++) status = predict(model, row, masks);
    EXPECT(!status || status == FERRULE_E_MEMORY || strstr(ferrule_last_error(), row->type),
           "%s: the error does not name the layer: %s", options, ferrule_last_error());
    ferrule_model_free(model);
}

static void takes_any_number(void **state) {
    static const char *const numbers[] = {"0", "1", "-1", "13", "46341", "1000000000"};
    const layer_case *row = *state;
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new_with_allocator(&context, allocate_little, release, NULL, NULL));
    for (const char *at = row->options; *(at += strcspn(at, "0123456789"));) {
        const char *rest = at + strspn(at, "0123456789.e-");
        for (size_t i = 0; i < COUNT(numbers); i++) {
            char options[1024];
            frl_format(options, sizeof options, "%.*s%s%s", (int)(at - row->options), row->options,
                       numbers[i], rest);
            try_options(context, row, options);
        }
        at = rest;
    }
    ferrule_context_free(context);
}

int main(void) {
    return run_rows(takes_any_number, layer_cases, layer_case_count, sizeof *layer_cases) > 0;
}
