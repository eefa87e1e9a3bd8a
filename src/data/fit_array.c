#include "data/fit.h"

#include "base/suggest.h"
#include "data/running.h"

// Returns false to refuse the example, with the message set.
typedef bool visitor(void *state, ferrule_dtype dtype, const void *values, int64_t count);

static ferrule_status visit_examples(const ferrule_data *data, const frl_array *array,
                                     visitor *visit, void *state) {
    void *staging = frl_array_staging(data->context, array);
    ferrule_status status = staging ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < ferrule_data_count(data) && !status; i++) {
        const void *values = NULL;
        status = frl_array_example(&values, array, frl_data_row(data, i), staging);
        if (!status && !visit(state, array->tensor.dtype, values, frl_array_example_size(array)))
            status = FERRULE_E_DATA;
        if (status) status = frl_fail_in_example(status, data, array, frl_data_row(data, i));
    }
    frl_release(data->context, staging);
    return status;
}

typedef struct {
    frl_running *channels;
    int64_t count;
    double divisor;
} scaling;

static bool add_to_scaling(void *state, ferrule_dtype dtype, const void *values, int64_t count) {
    scaling *scale = state;
    for (int64_t i = 0; i < count; i++) {
        double value = frl_element_get(dtype, values, i);
        if (frl_running_add(&scale->channels[i % scale->count], value / scale->divisor)) continue;
        frl_error_set("it holds %g, which cannot be scaled; replace or remove it", value);
        return false;
    }
    return true;
}

ferrule_status frl_fit_array(frl_encoder *out, const ferrule_data *data, const frl_array *array,
                             int64_t channels, bool is_input) {
    scaling scale = {frl_allocate(data->context, channels, sizeof(frl_running)), channels,
                     is_input && array->tensor.dtype == FERRULE_UINT8 ? 255 : 1};
    *out = (frl_encoder){.columns = frl_allocate(data->context, channels, sizeof(frl_column))};
    ferrule_status status = scale.channels && out->columns
                                ? visit_examples(data, array, add_to_scaling, &scale)
                                : FERRULE_E_MEMORY;
    for (; out->count < channels && !status; out->count++) {
        out->columns[out->count].mean = scale.channels[out->count].mean;
        out->columns[out->count].deviation = frl_running_deviation(&scale.channels[out->count]);
    }
    frl_release(data->context, scale.channels);
    return status;
}

static bool add_to_survey(void *state, ferrule_dtype dtype, const void *values, int64_t count) {
    frl_survey *survey = state;
    int64_t width = frl_shape_channels(&survey->shape);
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = frl_element_get(dtype, values, i);
        survey->is_whole &= value >= 0 && value < FRL_LARGEST_SIZE && value == floor(value);
        if (survey->is_whole) survey->classes = frl_max(survey->classes, (int64_t)value + 1);
        sum = (i % width ? sum : 0) + value;
        survey->is_distribution &= value >= 0 && (i % width < width - 1 || fabs(sum - 1) < 1e-3);
    }
    return true;
}

ferrule_status frl_survey_array(frl_survey *out, const ferrule_data *data, const frl_array *array) {
    *out = (frl_survey){
        .shape = frl_shape_example(&array->tensor.shape), .is_whole = true, .classes = 2};
    out->is_distribution = frl_shape_channels(&out->shape) > 1;
    ferrule_status status = visit_examples(data, array, add_to_survey, out);
    out->names_classes =
        out->is_distribution || (out->is_whole && !frl_dtype_is_real(array->tensor.dtype));
    if (out->is_distribution) out->classes = frl_shape_channels(&out->shape);
    return status;
}

ferrule_status frl_find_array(const frl_array **out, const ferrule_data *data, const char *name,
                              bool is_input, bool only) {
    const frl_source *source = data->source;
    const char *usual = is_input ? "x" : "y";
    *out = frl_data_array(data, name);
    if (!*out && only) *out = frl_data_usual_array(data, is_input);
    if (!*out && only && is_input && source->array_count == 1) *out = source->arrays;
    if (*out) return FERRULE_OK;
    frl_suggestion present = {.given = ""};
    for (int64_t i = 0; i < source->array_count; i++)
        frl_suggestion_offer(&present, source->arrays[i].name);
    frl_error_set("%s '%s' needs an array of that name%s%s%s, but there %s%s",
                  is_input ? "input" : "the target of layer", name, only ? " or '" : "",
                  only ? usual : "", only ? "'" : "",
                  source->array_count ? "are only: " : "are none", present.list);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}
