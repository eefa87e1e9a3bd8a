#include "model/compare.h"

#include <ferrule/weights.h>

#include <math.h>

static bool holds(frl_named_values set, const frl_parameter *item) {
    return item && (item->trainable || set.has_statistics);
}

// Unlike fmax, this lets NaN win.
static double larger(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

static json_t *difference_to_json(double *worst, const char *name, frl_tensor a, frl_tensor b) {
    double difference = 0, size = 0;
    for (int64_t i = 0, count = frl_tensor_count(&a); i < count; i++) {
        difference = larger(difference, fabs(frl_get(&a, i) - frl_get(&b, i)));
        size = fmax(size, fmax(fabs(frl_get(&a, i)), fabs(frl_get(&b, i))));
    }
    *worst = larger(*worst, difference);
    return json_pack("{ss so so}", "name", name, "max_difference", frl_json_number(difference),
                     "relative_difference",
                     frl_json_number(size > 0 ? difference / size : difference));
}

static json_t *names_only_in(frl_named_values own, frl_named_values other) {
    const frl_parameters *table = &own.model->parameters;
    json_t *names = json_array();
    for (int64_t i = 0; i < table->count; i++)
        if (holds(own, &table->items[i]) &&
            !holds(other, frl_parameters_find(&other.model->parameters, table->items[i].name)))
            frl_json_append(&names, json_string(table->items[i].name));
    return names;
}

ferrule_status frl_compare(ferrule_report **out, frl_named_values first, frl_named_values second) {
    const frl_parameters *table = &first.model->parameters, *others = &second.model->parameters;
    json_t *tensors = json_array(), *reshaped = json_array();
    double worst = 0;
    for (int64_t i = 0; i < table->count; i++) {
        const frl_parameter *item = &table->items[i],
                            *other = frl_parameters_find(others, item->name);
        if (!holds(first, item) || !holds(second, other)) continue;
        if (!frl_shape_equal(&item->shape, &other->shape)) {
            frl_json_append(&reshaped, json_string(item->name));
            continue;
        }
        frl_json_append(
            &tensors, difference_to_json(
                          &worst, item->name, frl_model_tensor_in(first.model, first.values, i),
                          frl_model_tensor_in(second.model, second.values, other - others->items)));
    }
    json_t *in_first = names_only_in(first, second), *in_second = names_only_in(second, first);
    size_t unmatched =
        json_array_size(in_first) + json_array_size(in_second) + json_array_size(reshaped);
    return frl_report_new(out, first.model->context,
                          json_pack("{so sI so so so so}", "max_difference", frl_json_number(worst),
                                    "unmatched", (json_int_t)unmatched, "tensors", tensors,
                                    "only_in_first", in_first, "only_in_second", in_second,
                                    "of_other_shape", reshaped));
}

ferrule_status ferrule_model_compare(ferrule_report **out, const ferrule_model *first,
                                     const ferrule_model *second) {
    if (out) *out = NULL;
    if (!out || !first || !second) return frl_fail_null();
    ferrule_status status = frl_model_check_complete(first);
    if (!status) status = frl_model_check_complete(second);
    if (!status) status = frl_model_fetch(first);
    if (!status) status = frl_model_fetch(second);
    return status ? status
                  : frl_compare(out, (frl_named_values){first, first->weights->values, true},
                                (frl_named_values){second, second->weights->values, true});
}
