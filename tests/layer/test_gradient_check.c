// The layers' tests trust the gradient check, so here it is shown a layer whose derivative is
// wrong.
#include "support/support.h"

#include "model/model.h"

#include <string.h>

// No gradient flows through the moments, so the derivative misses the mean's small part.
static frl_value build_faulty(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_value mean = frl_apply(site->graph, &frl_op_moments, FRL_OPERANDS(inputs[0]), NULL);
    return frl_add(site->graph, inputs[0], frl_affine(site->graph, mean, 0.001, 0));
}

TEST(a_derivative_off_by_a_thousandth_is_caught_and_placed) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(4));
    x = ferrule_layer(builder, "dense", x, "name=before, units=5");
    x = ferrule_layer(builder, "flatten", x, "name=suspect");
    ferrule_layer(builder, "output", x, "name=after, units=3, loss=cross_entropy");
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_build(&model, builder, NULL));
    frl_entry *suspect =
        &model->description.entries[frl_description_find(&model->description, "suspect")];
    frl_layer_type faulty = *suspect->type;
    faulty.build = build_faulty;
    suspect->type = &faulty;

    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, NULL));
    assert_true(ferrule_report_number(report, "max_relative_error") > 1e-4);
    json_t *object = json_loads(ferrule_report_json(report), 0, NULL);
    json_t *tensors = json_object_get(object, "tensors");
    assert_int_equal(json_array_size(tensors), 5);
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const char *name = "";
        double error = 0;
        assert_int_equal(json_unpack(json_array_get(tensors, i), "{ss sF}", "name", &name,
                                     "max_relative_error", &error),
                         0);
        EXPECT(strstr(name, "after.") ? error < 1e-6 : error > 1e-5, "%s: %g", name, error);
    }
    json_decref(object);
    ferrule_report_free(report);
    ferrule_model_free(model);
    ferrule_builder_free(builder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_derivative_off_by_a_thousandth_is_caught_and_placed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
