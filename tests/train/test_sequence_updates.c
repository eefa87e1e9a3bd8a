// However a sequence is padded or cut, every layer learns the same from it.
#include "support/trial.h"

#include <string.h>

static test_sequences batch;
static test_array expected, actual;

static ferrule_model *copy_of(const test_trial *trial) {
    return stack_model(trial->stack, NULL, trial->dtype, false);
}

// Adds a share of all the model's weights, end to end.
static void add_weights(test_array *sum, const ferrule_model *model, double share) {
    static test_array tensor;
    const char *name = NULL;
    int64_t total = 0;
    for (size_t i = 0; (name = ferrule_model_tensor(model, i, &tensor.shape)); i++) {
        int64_t count = array_size(&tensor);
        EXPECT(total + count <= MOST_VALUES, "the model is too large");
        EXPECT_OK(
            ferrule_model_get_tensor(tensor.values, model, name, FERRULE_FLOAT64, (size_t)count));
        for (int64_t j = 0; j < count; j++) sum->values[total++] += share * tensor.values[j];
    }
    sum->shape = FERRULE_SHAPE(total);
}

// Takes one step from the trial's weights, and adds a share of the new ones and of the loss.
static double add_update(test_array *sum, const test_trial *trial, double share,
                         const char *options) {
    ferrule_model *model = copy_of(trial);
    double loss = train_once(model, trial, &batch, options);
    add_weights(sum, model, share);
    ferrule_model_free(model);
    return share * loss;
}

// A step of SGD on a batch is the mean of those on each example, weighted by its real targets.
static double update_by_examples(test_trial *trial) {
    pad_trial(&batch, trial, PAD_RIGHT, MOST_STEPS);
    double total = (double)add_targets(&batch, trial, 0), loss = 0;
    expected = (test_array){0};
    if (trial->stack->trains_on_batch) return add_update(&expected, trial, 1, "");
    for (int64_t row = 0; row < TRIAL_ROWS; row++) {
        take_alone(&batch, trial, row);
        double share = (double)add_targets(&batch, trial, row) / total;
        batch.y_mask.shape.rank = 0;
        loss += add_update(&expected, trial, share, "");
    }
    return loss;
}

static void padded_equals_alone(test_trial *trial) {
    double loss = update_by_examples(trial);
    bool only_at_end = trial->stack->minds_padding;
    for (test_padding padding = 0; padding < (only_at_end ? 1 : PADDINGS); padding++) {
        pad_trial(&batch, trial, padding, TRIAL_STEPS - padding);
        add_targets(&batch, trial, 0);
        actual = (test_array){0};
        EXPECT_NEAR("loss", add_update(&actual, trial, 1, ""), loss, trial->tolerance);
        expect_same_values("weights", trial, &actual, &expected);
    }
}

static void truncation_changes_only_what_it_must(test_trial *trial) {
    pad_trial(&batch, trial, PAD_GAPS, TRIAL_STEPS);
    add_targets(&batch, trial, 0);
    if (batch.y.shape.rank < 3 || batch.y.shape.sizes[1] != TRIAL_STEPS) return;
    actual = expected = (test_array){0};
    double loss = add_update(&expected, trial, 1, "");
    EXPECT_NEAR("one piece", add_update(&actual, trial, 1, "truncate=17"), loss, trial->tolerance);
    expect_same_values("one piece", trial, &actual, &expected);
    if (trial->stack->refuses || trial->stack->trains_on_batch) return;
    EXPECT_NEAR("carried state", add_update(&actual, trial, 1, "truncate=3, learning_rate=0"), loss,
                trial->tolerance);
}

static void gradients_hold_under_random_masks(test_trial *trial) {
    if (trial->dtype != FERRULE_FLOAT64) return;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, trial->model, "samples=1, length=9"));
    EXPECT(strstr(ferrule_report_json(report), "\"masked\":true"), "it tried no masks");
    EXPECT_NEAR("error", ferrule_report_number(report, "max_relative_error"), 0, 1e-6);
    ferrule_report_free(report);
}

int main(void) {
    int failures = RUN_TRIALS(padded_equals_alone);
    failures += RUN_TRIALS(truncation_changes_only_what_it_must);
    failures += RUN_TRIALS(gradients_hold_under_random_masks);
    return failures > 0;
}
