// A DataSet that ND4J has saved: a byte of flags, then the arrays that those name.
#include "io/format.h"

#include "io/array/layout.h"

enum { FEATURES = 1, LABELS = 2, LABELS_ARE_FEATURES = 4, FEATURE_MASK = 8, LABEL_MASK = 16 };

static bool recognize(const frl_input *input) {
    const frl_text *bytes = &input->bytes;
    return bytes->length > 1 && bytes->chars[0] & FEATURES && frl_nd4j_recognize(bytes, 1);
}

static ferrule_status read_data_set(ferrule_data **out, frl_input *input,
                                    const frl_open_options *options) {
    static const struct {
        int flags;
        frl_array array;
    } parts[] = {{FEATURES, {"x", .owned = true}},
                 {LABELS | LABELS_ARE_FEATURES, {"y", .owned = true}},
                 {FEATURE_MASK, {"x_mask", .owned = true}},
                 {LABEL_MASK, {"y_mask", .owned = true}}};
    (void)options;
    ferrule_status status = frl_input_load(input);
    if (!status) status = frl_data_new(out, input->context, input->path, NULL, NULL);
    frl_java_stream stream = {&input->bytes, 1};
    for (size_t i = 0; i < FRL_COUNT(parts) && !status; i++) {
        int flags = input->bytes.chars[0] & parts[i].flags;
        if (!flags) continue;
        if (flags & LABELS_ARE_FEATURES) stream.at = 1;
        frl_array array = parts[i].array;
        status = frl_nd4j_read(&array.tensor, &stream);
        status = status ? frl_fail_in_data(status, *out) : frl_data_add(*out, &array);
    }
    return status;
}

const frl_data_format frl_format_data_set = {
    .noun = "an ND4J DataSet",
    .options = (const char *const[]){NULL},
    .recognize = recognize,
    .read = read_data_set,
};
