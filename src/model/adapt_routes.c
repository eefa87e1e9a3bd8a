// Fits an encoder to each input's columns of a table, and sizes the layers that take identifiers.
#include "model/adapt.h"

#include "data/identifiers.h"
#include "data/route.h"

static ferrule_status fit_routes(frl_encoder *encoders, const frl_description *description,
                                 const ferrule_data *data) {
    int64_t count = frl_description_count_inputs(description);
    int64_t width = data->source->table.header.width;
    frl_route *routes = frl_allocate(data->context, count, sizeof *routes);
    int64_t *columns = frl_allocate(data->context, count * width, sizeof *columns);
    ferrule_status status = routes && columns ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int32_t i = 0, input = 0; i < description->count && !status; i++) {
        if (description->entries[i].type) continue;
        routes[input] = (frl_route){description->entries[i].name,
                                    frl_description_index_reader(description, i) != NULL,
                                    columns + input * width};
        input++;
    }
    if (!status) status = frl_routes_find(routes, count, data);
    for (int64_t i = 0; i < count && !status; i++)
        status = frl_fit_table_route(&encoders[i], data, &routes[i]);
    frl_release(data->context, columns);
    frl_release(data->context, routes);
    return status;
}

// NULL unless the layer takes indices straight from an input.
static frl_encoder *encoder_read_by(frl_encoder *encoders, const frl_description *description,
                                    const frl_entry *layer) {
    if (!layer->type || !layer->type->index_inputs) return NULL;
    int32_t source = frl_entry_index_source(layer);
    for (int32_t i = 0; i < source; i++) encoders += !description->entries[i].type;
    return description->entries[source].type ? NULL : encoders;
}

// Sets `*grew` if any column of `to` gains an identifier.
static ferrule_status join_encoders(bool *grew, frl_encoder *to, const frl_encoder *from,
                                    const ferrule_context *context, bool field_by_field) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < to->count; i++) {
        frl_column *column = &to->columns[i];
        int64_t before = column->category_count;
        for (int64_t j = 0; j < from->count && !status; j++)
            if (column != &from->columns[j] && (i == j || !field_by_field))
                status = frl_identifiers_join(column, context, &from->columns[j]);
        *grew |= column->category_count > before;
    }
    return status;
}

// Columns that are looked up in one table, such as a match's two teams, must be numbered alike.
static ferrule_status share_numbers(frl_encoder *encoders, const frl_description *description) {
    const frl_entry *first = description->entries, *end = first + description->count;
    ferrule_status status = FERRULE_OK;
    for (bool grew = true; grew && !status;) {
        grew = false;
        for (const frl_entry *layer = first; layer < end; layer++) {
            frl_encoder *to = encoder_read_by(encoders, description, layer);
            for (const frl_entry *other = first; to && other < end && !status; other++) {
                const frl_encoder *from = other->owner == layer->owner
                                              ? encoder_read_by(encoders, description, other)
                                              : NULL;
                if (from)
                    status = join_encoders(&grew, to, from, description->context,
                                           frl_entry_field_sizes(layer) != NULL);
            }
        }
    }
    return status;
}

static ferrule_status size_layer(const frl_entry *layer, const frl_encoder *encoder) {
    frl_field_sizes *sizes = frl_entry_field_sizes(layer);
    bool is_open = frl_entry_is_open(layer);
    if (sizes && encoder->count > (int64_t)FRL_COUNT(sizes->values))
        return frl_fail(FERRULE_E_SHAPE, "it takes up to %zu columns, but is given %lld",
                        FRL_COUNT(sizes->values), (long long)encoder->count);
    if (is_open) *frl_entry_open_size(layer) = sizes ? encoder->count : 0;
    for (int64_t i = 0; i < encoder->count; i++) {
        int64_t needed = encoder->columns[i].category_count + 1;
        if (is_open && sizes) sizes->values[i] = (double)needed;
        if (is_open && !sizes) *frl_entry_open_size(layer) = needed;
        int64_t room = sizes ? frl_field_size(sizes, i) : *frl_entry_open_size(layer);
        if (room < needed)
            return frl_fail(FERRULE_E_SHAPE,
                            "it has %lld rows for column '%s', whose identifiers and their "
                            "fallback need %lld; leave '%s' out of the description, or raise it",
                            (long long)room, encoder->columns[i].name, (long long)needed,
                            layer->type->fields->name);
    }
    return FERRULE_OK;
}

ferrule_status frl_draft_fit_routes(frl_encoder *encoders, ferrule_model *draft,
                                    const ferrule_data *data) {
    const frl_description *description = &draft->description;
    ferrule_status status = fit_routes(encoders, description, data);
    if (!status) status = share_numbers(encoders, description);
    for (int64_t i = 0; i < description->count && !status; i++) {
        const frl_entry *layer = &description->entries[i];
        const frl_encoder *encoder = encoder_read_by(encoders, description, layer);
        status = encoder ? size_layer(layer, encoder) : FERRULE_OK;
        if (status) return frl_fail_in_entry(status, layer);
    }
    return status;
}
