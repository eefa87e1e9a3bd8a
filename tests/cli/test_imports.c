// The command line, and the example that ports a layer, on Deeplearning4j's files.
#include "support/shell.h"

#include <string.h>

TEST(a_model_takes_nd4j_arrays) {
    shell_ok("ln -sfn '%s' given", shared_path("models/dl4j/100a/upsampling").chars);
    shell_ok("ferrule summary given/net.bin");
    shell_ok("ferrule predict given/net.bin --data given/in.bin --out before.npz");
    outcome before =
        shell_ok("ferrule eval given/net.bin --data given/in.bin --labels given/labels.bin --json");
    double loss = result_number(before, "loss");
    shell_ok("ferrule train given/net.bin --data given/in.bin --labels given/labels.bin --epochs 2 "
             "--out model.safetensors");
    outcome after = shell_ok(
        "ferrule eval model.safetensors --data given/in.bin --labels given/labels.bin --json");
    EXPECT(result_number(after, "loss") < loss, "training did not lower the loss");
}

TEST(a_ported_layer_verifies_without_its_builder) {
    shell_ok("ln -sfn '%s' given", shared_path("models/dl4j/100b6").chars);
    outcome refused = shell("ferrule summary given/CustomLayerExample_100b6_float.bin");
    EXPECT_CONTAINS(refused.err, "CustomLayer");
    shell_ok("%s/examples/port_layer given/CustomLayerExample_100b6_float.bin ported.safetensors",
             BUILD_FOLDER);
    const char *verify = "ferrule verify ported.safetensors --json --data "
                         "given/CustomLayerExample_Input_100b6_float.bin --labels";
    outcome done = shell_ok("%s given/CustomLayerExample_Output_100b6_float.bin", verify);
    EXPECT(result_number(done, "max_difference") < 1e-6, "%s", done.out);
    done = shell("%s given/CustomLayerExample_Input_100b6_float.bin", verify);
    EXPECT(done.status == 1, "another array passed");
    EXPECT_CONTAINS(done.err, "'y' is the first that differs");
}

TEST(sequences_verify_with_their_channels_first) {
    shell_ok("ln -sfn '%s' given", shared_path("models/dl4j/100b6").chars);
    shell_ok("ferrule verify given/GravesLSTMCharModelingExample_100b6.bin --tolerance 1e-6 "
             "--data given/GravesLSTMCharModelingExample_Input_100b6.bin "
             "--labels given/GravesLSTMCharModelingExample_Output_100b6.bin");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_takes_nd4j_arrays),
        cmocka_unit_test(a_ported_layer_verifies_without_its_builder),
        cmocka_unit_test(sequences_verify_with_their_channels_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
