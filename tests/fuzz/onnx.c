// The parts are an ONNX file, and option text for opening it.
#include "fuzz/harness.h"

bool fuzz_onnx(const fuzz_input *input) {
    path_text path = file_holding("model.onnx", &input->parts[0]);
    return use_model(input, open_once(input, path, options_in(input, 1)), "");
}
