#include "layer/parameters.h"

#include "base/random.h"

#include <string.h>

ferrule_status frl_parameters_add(frl_parameters *table, const ferrule_context *context,
                                  const frl_parameter *parameter) {
    ferrule_status status = frl_shape_check(&parameter->shape, false);
    if (!status) status = frl_initializer_check(&parameter->initializer, &parameter->shape);
    if (!status)
        status = frl_reserve(context, &table->items, &table->capacity, table->count + 1,
                             sizeof *parameter);
    if (status) return status;
    int64_t *total = parameter->trainable ? &table->trainable_elements : &table->statistic_elements;
    table->items[table->count] = *parameter;
    table->items[table->count++].offset = *total;
    *total += frl_shape_count(&parameter->shape);
    return FERRULE_OK;
}

const frl_parameter *frl_parameters_find(const frl_parameters *table, const char *name) {
    for (int64_t i = 0; i < table->count; i++)
        if (strcmp(table->items[i].name, name) == 0) return &table->items[i];
    return NULL;
}

static bool ends_in(const char *name, const char *word) {
    size_t length = strlen(name), own = strlen(word);
    return length > own && strcmp(name + length - own, word) == 0 &&
           strchr("._", name[length - own - 1]);
}

bool frl_parameter_has_role(const frl_parameter *item, const char *role) {
    if (strcmp(role, "bias") == 0)
        return ends_in(item->name, "bias") || ends_in(item->name, "beta");
    const char *own = strrchr(item->name, '.') + 1;
    for (const char *const *way = (const char *const[]){"", "forward_", "backward_", NULL}; *way;
         way++)
        if (strncmp(own, *way, strlen(*way)) == 0 && strcmp(own + strlen(*way), role) == 0)
            return true;
    return false;
}

bool frl_parameter_is_gain(const frl_parameter *item) {
    return ends_in(item->name, "gamma") || ends_in(item->name, "gain");
}

ferrule_status frl_parameters_initialize(const frl_parameters *table,
                                         const ferrule_context *context, ferrule_dtype dtype,
                                         void *values, int64_t seed) {
    ferrule_status status = FERRULE_OK;
    for (int64_t index = 0; index < table->count && !status; index++) {
        const frl_parameter *item = &table->items[index];
        frl_tensor tensor = {dtype, item->shape,
                             frl_element(dtype, values, frl_parameter_start(table, item))};
        status = frl_initializer_draw(&tensor, &item->initializer, context,
                                      frl_random_key(seed, item->name));
    }
    return status;
}
