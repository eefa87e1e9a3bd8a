// The library from outside: what it links to, and what another process makes of its files.
#include "cli/tables.h"
#include "support/models.h"

#include <ferrule/io.h>

TEST(it_has_no_way_to_print_to_exit_or_to_change_the_process) {
    outcome done =
        shell_ok("nm -u '%s/libferrule.a' '%s/libferrule_io.a' >used; grep -w memcpy used",
                 BUILD_FOLDER, BUILD_FOLDER);
    EXPECT_CONTAINS(done.out, "memcpy");
    done = shell("grep -wE 'stdout|stderr|printf|puts|putchar|perror|exit|_exit|abort|signal|"
                 "sigaction|setlocale|chdir|setenv|json_set_alloc_funcs' used");
    assert_string_equal(done.out, "");
}

TEST(another_process_predicts_the_same_bits_with_the_running_statistics) {
    ferrule_data *data = NULL;
    ferrule_model *model = model_of(
        NULL, "{'layers': [{'type': 'dense', 'units': 8}, {'type': 'batch_norm', 'momentum': 0.5}, "
              "{'type': 'output'}]}");
    EXPECT_OK(ferrule_data_open(&data, NULL, temporary_path("parcels.csv").chars, NULL));
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=2"));
    EXPECT_OK(ferrule_predictions_save(model, data, temporary_path("here.csv").chars));
    EXPECT_OK(ferrule_model_save(model, temporary_path("saved").chars));
    shell_ok("ferrule predict saved --data parcels.csv --out there.csv; cmp here.csv there.csv");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_has_no_way_to_print_to_exit_or_to_change_the_process),
        cmocka_unit_test(another_process_predicts_the_same_bits_with_the_running_statistics),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
