// Every op's derivative, element by element, against central differences in float64.
#include "support/op_cases.h"

#include <math.h>
#include <stdlib.h>

enum { TRIALS = 12, MOST_NUDGES = 60 };

static double total_after_nudge(op_trial *trial, const frl_tensor *source, int64_t i, double step) {
    double original = frl_get(source, i);
    frl_set(source, i, original + step);
    EXPECT_OK(frl_plan_run(&trial->rig.plan, 0, trial->rig.plan.commit_step));
    frl_set(source, i, original);
    return frl_get(rig_tensor(&trial->rig, trial->total), 0);
}

static void check_source(op_trial *trial, int index) {
    const double step = 1e-6;
    test_rig *rig = &trial->rig;
    const frl_tensor *source = rig_tensor(rig, rig->leaves[index].value);
    const frl_tensor *gradient = rig_tensor(rig, rig->leaves[index].gradient);
    EXPECT(frl_shape_equal(&source->shape, &gradient->shape), "%s: %s has a gradient of shape %s",
           trial->label, frl_shape_text(&source->shape).chars,
           frl_shape_text(&gradient->shape).chars);
    int64_t count = frl_tensor_count(source);
    for (int64_t nudge = 0; nudge < frl_min(count, MOST_NUDGES); nudge++) {
        int64_t i = count <= MOST_NUDGES ? nudge : roll(&rig->dice, 0, count - 1);
        double rise =
            total_after_nudge(trial, source, i, step) - total_after_nudge(trial, source, i, -step);
        rig_run(rig); // A forward pass may reuse the gradient's memory.
        double derived = frl_get(gradient, i), measured = rise / (2 * step);
        EXPECT(fabs(derived - measured) <= 1e-6 * fmax(1, fabs(measured)),
               "%s: element %lld of leaf %d %s has the derivative %.9g, but the slope %.9g",
               trial->label, (long long)i, index, frl_shape_text(&source->shape).chars, derived,
               measured);
    }
}

static void derivatives_match_differences(void **state) {
    for (int number = 0; number < TRIALS; number++) {
        op_trial trial;
        op_trial_build(&trial, *state, NULL, FERRULE_FLOAT64, TINY, number);
        rig_plan(&trial.rig, false, trial.total);
        rig_load(&trial.rig);
        for (int i = 0; i < trial.rig.leaf_count; i++)
            if (trial.rig.leaves[i].gradient) check_source(&trial, i);
        rig_free(&trial.rig);
    }
}

static bool has_derivative(const op_case *row) {
    op_trial trial;
    op_trial_build(&trial, row, NULL, FERRULE_FLOAT64, TINY, 0);
    rig_free(&trial.rig);
    return trial.total != FRL_NONE;
}

TEST(every_op_has_a_case) {
    expect_every_op_has_a_case();
}

int main(void) {
    op_case *rows = calloc(op_case_count, sizeof *rows);
    EXPECT(rows, "out of memory");
    size_t count = 0;
    for (size_t i = 0; i < op_case_count; i++)
        if (has_derivative(&op_cases[i])) rows[count++] = op_cases[i];
    int failures = run_rows(derivatives_match_differences, rows, count, sizeof *rows);
    free(rows);
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_op_has_a_case)};
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
