#include "io/onnx/onnx.h"

#include <ferrule/io.h>

#ifndef FRL_WITH_ONNX

static ferrule_status refuse(void) {
    return frl_fail(FERRULE_E_FORMAT, "this build has no ONNX; build it with -DFERRULE_ONNX=ON");
}

ferrule_status frl_onnx_read(frl_import *import) {
    (void)import;
    return refuse();
}

ferrule_status frl_onnx_write(const ferrule_model *model, const char *path) {
    (void)model;
    (void)path;
    return refuse();
}

#endif

// The format has no signature, but starts with its version: field 1, a small number. The tag of
// another of a model's fields follows.
static bool recognize(const frl_input *input) {
    const unsigned char *bytes = (const unsigned char *)input->bytes.chars;
    return input->bytes.length > 2 && bytes[0] == 0x08 && bytes[1] < 0x40 && bytes[2] &&
           strchr("\x12\x1A\x22\x28\x32\x3A\x42\x72", bytes[2]);
}

const frl_model_format frl_format_onnx = {"an ONNX model", recognize, frl_onnx_read,
                                          .scales_input = true};

ferrule_status ferrule_model_save_onnx(const ferrule_model *model, const char *path) {
    return model && path ? frl_onnx_write(model, path) : frl_fail_null();
}
