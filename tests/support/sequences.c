#include "support/sequences.h"

#include "tensor/shape.h"

#include <math.h>

int64_t array_size(const test_array *array) {
    return frl_shape_count(&array->shape);
}

static void reshape(test_array *array, ferrule_shape shape) {
    array->shape = shape;
    EXPECT(array_size(array) <= MOST_VALUES, "%s is too large", frl_shape_text(&shape).chars);
}

void draw_array(test_array *array, test_dice *dice, ferrule_shape shape, int64_t limit) {
    reshape(array, shape);
    for (int64_t i = 0; i < array_size(array); i++)
        array->values[i] = limit ? (double)roll(dice, 1, limit - 1)
                                 : frl_random_normal(dice->key, dice->position++);
}

void draw_mask(test_array *mask, test_dice *dice, const int64_t *lengths, int64_t rows,
               int64_t steps, test_padding padding) {
    reshape(mask, FERRULE_SHAPE(rows, steps));
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t step = 0, left = lengths[row]; step < steps; step++) {
            bool real = padding == PAD_RIGHT  ? left > 0
                        : padding == PAD_LEFT ? left == steps - step
                                              : roll(dice, 1, steps - step) <= left;
            mask->values[row * steps + step] = real;
            left -= real;
        }
    }
}

void move_steps(test_array *to, const test_array *to_mask, const test_array *from,
                const test_array *from_mask) {
    static const double nonsense[] = {NAN, 1e30, -7.5, INFINITY, NAN, 3, -INFINITY};
    ferrule_shape shape = from->shape;
    shape.sizes[1] = to_mask->shape.sizes[1];
    reshape(to, shape);
    int64_t size = frl_shape_product(&shape, 2, shape.rank);
    for (int64_t step = 0, source = 0; step < array_size(to_mask); step++) {
        bool real = to_mask->values[step] != 0;
        while (real && from_mask->values[source] == 0) source++;
        for (int64_t i = 0; i < size; i++)
            to->values[step * size + i] = real ? from->values[source * size + i]
                                               : nonsense[(size_t)(step + i) % COUNT(nonsense)];
        source += real;
    }
}

ferrule_status wrap_sequences(ferrule_data **out, ferrule_context *context,
                              const test_sequences *sequences) {
    static const char *const names[] = {"x", "x_mask", "y", "y_mask"};
    const test_array *arrays[] = {&sequences->x, &sequences->x_mask, &sequences->y,
                                  &sequences->y_mask};
    ferrule_status status = ferrule_data_new(out, context);
    for (size_t i = 0; i < COUNT(names) && !status; i++)
        if (arrays[i]->shape.rank)
            status = ferrule_data_add_array(*out, names[i], FERRULE_FLOAT64, arrays[i]->shape,
                                            arrays[i]->values);
    return status;
}

double fit_sequences(ferrule_model *model, const test_sequences *sequences, const char *options) {
    ferrule_data *data = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, sequences));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "%s", options));
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    double loss = ferrule_trainer_figure(trainer, "loss");
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    return loss;
}

void expect_same_weights(const char *label, const ferrule_model *a, const ferrule_model *b,
                         double tolerance) {
    static test_array first, second;
    const char *name = NULL;
    for (size_t i = 0; (name = ferrule_model_tensor(a, i, &first.shape)); i++) {
        reshape(&second, first.shape);
        size_t count = (size_t)array_size(&first);
        EXPECT_OK(ferrule_model_get_tensor(first.values, a, name, FERRULE_FLOAT64, count));
        EXPECT_OK(ferrule_model_get_tensor(second.values, b, name, FERRULE_FLOAT64, count));
        for (size_t j = 0; j < count; j++)
            EXPECT(fabs(first.values[j] - second.values[j]) <=
                       tolerance * fmax(1, fabs(first.values[j])),
                   "%s: %s[%zu] is %.12g in one and %.12g in the other", label, name, j,
                   first.values[j], second.values[j]);
    }
}
