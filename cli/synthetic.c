#include "synthetic.h"

#include "message.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// From 0 up to 1, by Knuth's MMIX generator, whose top bits are its good ones.
static double uniform(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

static exit_status fill(synthetic_array *array, const json_t *port, int64_t examples,
                        uint64_t *state) {
    const json_t *sizes = json_object_get(port, "sample_shape");
    const char *kind = text_in(port, "kind");
    ferrule_shape shape = FERRULE_SHAPE(examples);
    for (size_t axis = 0; axis < json_array_size(sizes) && shape.rank < FERRULE_MAX_RANK; axis++)
        shape.sizes[shape.rank++] = json_integer_value(json_array_get(sizes, axis));
    // Index 0 may mark padding, and a float holds no whole number above 2^24 for certain.
    double vocabulary = fmin(json_number_value(json_object_get(port, "vocabulary")), 0x1p24);
    // Other whole numbers are most often a mask, so they are all 1.
    if (vocabulary == 0 && json_object_get(port, "integers")) vocabulary = 2;
    double lowest = vocabulary > 1, count = 1;
    double choices = strcmp(kind, "binary") == 0 ? 2
                     : vocabulary > 0            ? vocabulary - lowest
                                      : json_number_value(json_object_get(port, "classes"));
    for (int axis = 0; axis < shape.rank; axis++) count *= (double)shape.sizes[axis];
    *array = (synthetic_array){.name = text_in(port, "name"), .shape = shape};
    if (count < (double)(PTRDIFF_MAX / 8)) array->values = malloc((size_t)count * sizeof(float));
    if (!array->values)
        return fail(FAILURE, "out of memory for %s of examples; lower --batch",
                    bytes_text(count * sizeof(float)).chars);
    // Those that are not whole numbers have mean 0 and variance 1.
    for (size_t i = 0; i < (size_t)count; i++)
        array->values[i] = (float)(choices > 0 ? lowest + floor(uniform(state) * choices)
                                               : (uniform(state) - 0.5) * sqrt(12));
    return SUCCESS;
}

exit_status synthetic_fill(synthetic_set *set, const json_t *summary, int64_t examples,
                           uint64_t seed) {
    const json_t *inputs = json_object_get(summary, "inputs");
    const json_t *outputs = json_object_get(summary, "outputs");
    size_t input_count = json_array_size(inputs), ports = input_count + json_array_size(outputs);
    *set = (synthetic_set){allocated(calloc(ports, sizeof *set->arrays))};
    exit_status status = SUCCESS;
    for (size_t i = 0; i < ports && !status; i++) {
        const json_t *port =
            i < input_count ? json_array_get(inputs, i) : json_array_get(outputs, i - input_count);
        if (strcmp(text_in(port, "kind"), "features") != 0) // Which have no target.
            status = fill(&set->arrays[set->count++], port, examples, &seed);
    }
    return status;
}

void synthetic_free(synthetic_set *set) {
    for (size_t i = 0; i < set->count; i++) free(set->arrays[i].values);
    free(set->arrays);
}
