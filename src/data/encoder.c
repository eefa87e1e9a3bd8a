#include "data/encoder.h"

#include "base/suggest.h"
#include "data/date.h"

#include <math.h>
#include <string.h>

void frl_column_free_categories(frl_column *column, const ferrule_context *context) {
    for (int64_t i = 0; i < column->category_count; i++)
        frl_release(context, (void *)column->categories[i].text);
    frl_release(context, column->categories);
    frl_release(context, column->rows);
}

void frl_encoder_free(frl_encoder *encoder, const ferrule_context *context) {
    for (int64_t i = 0; i < encoder->count; i++) {
        frl_column_free_categories(&encoder->columns[i], context);
        frl_release(context, encoder->columns[i].name);
    }
    frl_release(context, encoder->columns);
    frl_vocabulary_free(&encoder->vocabulary, context);
    *encoder = (frl_encoder){0};
}

int64_t frl_encoder_width(const frl_encoder *encoder) {
    int64_t width = 0;
    for (int64_t i = 0; i < encoder->count; i++) {
        const frl_column *column = &encoder->columns[i];
        width += column->date_parts                     ? frl_date_feature_count(column->date_parts)
                 : column->categorical && !column->rows ? column->category_count
                                                        : 1;
    }
    return width;
}

ferrule_status frl_column_add_category(frl_column *column, const ferrule_context *context,
                                       const frl_cell *category) {
    char *text = frl_allocate(context, (int64_t)category->length + 1, 1);
    if (!text) return FERRULE_E_MEMORY;
    column->categories[column->category_count] = *category;
    column->categories[column->category_count++].text =
        memcpy(text, category->text, category->length);
    return FERRULE_OK;
}

int64_t frl_column_category(const frl_column *column, const frl_cell *cell) {
    if (cell->kind == FRL_CELL_MISSING) return -1;
    for (int64_t low = 0, high = column->category_count; low < high;) {
        int64_t middle = (low + high) / 2;
        int order = frl_cell_compare(cell, &column->categories[middle]);
        if (order == 0) return middle;
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    int64_t found = -1;
    for (int64_t i = 0; i < column->category_count && !column->rows; i++) {
        const frl_cell *category = &column->categories[i];
        if (!frl_loosely_equal(cell->text, cell->length, category->text, category->length))
            continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

static bool read_date(frl_date *out, const frl_column *column, const frl_cell *cell) {
    return frl_date_parse(out, cell) && out->has_day == (bool)(column->date_parts & FRL_DATE_TREND);
}

static int64_t encode_date(const frl_column *column, const frl_cell *cell, const frl_tensor *to,
                           int64_t index) {
    double features[FRL_MOST_DATE_FEATURES] = {0};
    frl_date date;
    if (read_date(&date, column, cell))
        frl_date_features(features, column->date_parts, date.days, column->mean, column->deviation);
    for (int64_t i = 0; i < frl_date_feature_count(column->date_parts); i++)
        frl_set(to, index++, features[i]);
    return index;
}

ferrule_status frl_column_check(const frl_column *column, const frl_cell *cell) {
    frl_date date;
    if (column->date_parts) {
        if (cell->kind == FRL_CELL_MISSING || cell->kind == FRL_CELL_MARK ||
            read_date(&date, column, cell))
            return FERRULE_OK;
        return frl_fail(FERRULE_E_DATA,
                        "'%.*s' is not a %s, as this column's values were in training; correct the "
                        "cell or leave it blank",
                        FRL_CELL_ARGUMENTS(*cell),
                        column->date_parts & FRL_DATE_TREND ? "date, such as 2024-03-05"
                                                            : "time of day, such as 14:30");
    }
    if (column->categorical || cell->kind != FRL_CELL_TEXT) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "'%.*s' is not a number, but this is a column of numbers; correct the cell or "
                    "leave it blank",
                    FRL_CELL_ARGUMENTS(*cell));
}

int64_t frl_column_encode(const frl_column *column, const frl_cell *cell, const frl_tensor *to,
                          int64_t index) {
    if (column->date_parts) return encode_date(column, cell, to, index);
    if (!column->categorical) {
        frl_set(to, index,
                cell->kind == FRL_CELL_NUMBER ? (cell->number - column->mean) / column->deviation
                                              : 0);
        return index + 1;
    }
    int64_t category = frl_column_category(column, cell);
    if (column->rows) {
        frl_set(to, index, (double)category + 1);
        return index + 1;
    }
    frl_clear(to, index, column->category_count);
    if (category >= 0) frl_set(to, index + category, 1);
    return index + column->category_count;
}

// The column that an encoder's column means, or -1. One that differs only in letter case will do,
// unless the model knows that name too.
static int64_t find_by_name(const frl_encoder *encoder, const frl_column *column,
                            const frl_header *header) {
    const char *there = column->position < header->width ? header->names[column->position] : NULL;
    if (there && strcmp(there, column->name) == 0) return column->position;
    int64_t found = frl_header_find(header, column->name);
    if (found < 0 || strcmp(header->names[found], column->name) == 0) return found;
    for (int64_t i = 0; i < encoder->count; i++)
        if (strcmp(encoder->columns[i].name, header->names[found]) == 0) return -1;
    return found;
}

static ferrule_status locate_by_name(int64_t *positions, const frl_encoder *encoder,
                                     const frl_header *header) {
    for (int64_t i = 0; i < encoder->count; i++) {
        const char *name = encoder->columns[i].name;
        positions[i] = find_by_name(encoder, &encoder->columns[i], header);
        if (positions[i] >= 0) continue;
        frl_suggestion present = {.given = ""};
        for (int64_t j = 0; j < header->width; j++)
            if (header->names[j]) frl_suggestion_offer(&present, header->names[j]);
        return frl_fail(FERRULE_E_DATA,
                        "the model needs a column named '%s', but there are only: %s%s", name,
                        present.list, present.cut ? ", ..." : "");
    }
    return FERRULE_OK;
}

ferrule_status frl_encoder_locate(int64_t *positions, const frl_encoder *encoder,
                                  const frl_header *header) {
    if (encoder->named && header->names) return locate_by_name(positions, encoder, header);
    bool lacks_target = header->width == encoder->table_width - 1;
    if (!lacks_target && header->width != encoder->table_width)
        return frl_fail(
            FERRULE_E_DATA,
            "there are %lld columns, which with no names must be the %lld that the model "
            "was trained on, or those less the target",
            (long long)header->width, (long long)encoder->table_width);
    for (int64_t i = 0; i < encoder->count; i++) {
        int64_t position = encoder->columns[i].position;
        if (lacks_target && position == encoder->target_position)
            return frl_fail(FERRULE_E_DATA,
                            "there are %lld columns, but with the target there must be %lld",
                            (long long)header->width, (long long)encoder->table_width);
        positions[i] = position - (lacks_target && position > encoder->target_position);
    }
    return FERRULE_OK;
}

ferrule_shape frl_port_outer_shape(const frl_port *port, const ferrule_shape *inner) {
    bool turned = port->channels_first && inner->rank == port->shape.rank;
    return turned ? frl_shape_channels_first(inner) : *inner;
}

ferrule_shape frl_port_inner_shape(const frl_port *port, const ferrule_shape *outer) {
    bool turned = port->channels_first && outer->rank == port->shape.rank;
    return turned ? frl_shape_channels_last(outer) : *outer;
}

int64_t frl_port_inner_index(const frl_port *port, const frl_tensor *output, int64_t index) {
    if (!port->channels_first) return index;
    return frl_channel_first_index(index, frl_tensor_channels(output),
                                   frl_shape_product(&output->shape, 1, output->shape.rank - 1));
}

static ferrule_shape squeezed(const ferrule_shape *shape) {
    ferrule_shape out = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] != 1) out.sizes[out.rank++] = shape->sizes[axis];
    return out;
}

ferrule_status frl_port_accept(ferrule_shape *out, const frl_port *port,
                               const ferrule_shape *given) {
    for (int64_t i = 0; i < port->encoder.count && port->kind == FRL_PORT_INPUT; i++)
        if (port->encoder.columns[i].categorical || port->encoder.columns[i].date_parts)
            return frl_fail(FERRULE_E_DATA,
                            "the model was trained on a table whose column '%s' holds %s; give "
                            "it a table or a record, not an array",
                            port->encoder.columns[i].name,
                            port->encoder.columns[i].categorical ? "categories" : "dates");
    ferrule_shape needed = frl_port_outer_shape(port, &port->shape);
    *out = frl_port_inner_shape(port, given);
    if (given->rank == needed.rank - 1 && frl_shape_channels(&port->shape) == 1)
        out->sizes[out->rank++] = 1;
    if (port->index_limit && given->rank == needed.rank + 1 && frl_shape_channels(given) == 1)
        out->rank--;
    if (frl_shapes_agree(out, &port->shape)) return FERRULE_OK;
    ferrule_shape have = squeezed(given), want = squeezed(&needed);
    *out = port->shape;
    if (frl_shape_count(&have) == frl_shape_count(&want) &&
        (have.rank == 1 || want.rank == 1 || frl_shape_equal(&have, &want)))
        return FERRULE_OK;
    ferrule_shape turned =
        port->channels_first ? frl_shape_channels_first(given) : frl_shape_channels_last(given);
    return frl_fail(FERRULE_E_SHAPE, "%s '%s' needs examples of shape %s, but they have shape %s%s",
                    port->kind == FRL_PORT_INPUT ? "input" : "layer", port->name,
                    frl_shape_text(&needed).chars, frl_shape_text(given).chars,
                    frl_shapes_agree(&turned, &needed) ? "; check the option 'layout'" : "");
}

static bool standardizes(const frl_port *port) {
    return port->encoder.count && !port->encoder.columns[0].categorical;
}

static bool are_pixels(const frl_port *port, ferrule_dtype dtype) {
    return port->kind == FRL_PORT_INPUT && dtype == FERRULE_UINT8 && !port->takes_bytes &&
           !port->encoder.table_width && !port->index_limit && !port->takes_integers;
}

double frl_port_scale(const frl_port *port, ferrule_dtype dtype, double value, int64_t index) {
    const frl_encoder *encoder = &port->encoder;
    if (are_pixels(port, dtype)) value /= 255;
    if (!standardizes(port)) return value;
    const frl_column *column = &encoder->columns[index % encoder->count];
    bool missing = isnan(value) && encoder->table_width && port->kind == FRL_PORT_INPUT;
    return missing ? 0 : (value - column->mean) / column->deviation;
}

void frl_port_encode(const frl_port *port, const frl_tensor *to, int64_t index, ferrule_dtype dtype,
                     const void *values, int64_t count) {
    bool pixels = are_pixels(port, dtype);
    if (pixels && !standardizes(port) && to->dtype == FERRULE_FLOAT32) {
        float *restrict out = (float *)to->data + index;
        for (int64_t i = 0; i < count; i++) out[i] = (float)((const uint8_t *)values)[i] / 255;
    } else if (!pixels && !standardizes(port)) {
        frl_convert(to->dtype, frl_element(to->dtype, to->data, index), dtype, values, count);
    } else {
        for (int64_t i = 0; i < count; i++)
            frl_set(to, index + i,
                    frl_port_scale(port, dtype, frl_element_get(dtype, values, i), i));
    }
}

double frl_port_decode(const frl_port *port, const frl_tensor *output, int64_t index) {
    if (!standardizes(port)) return frl_get(output, index);
    const frl_column *column = &port->encoder.columns[index % port->encoder.count];
    return frl_get(output, index) * column->deviation + column->mean;
}

int64_t frl_port_decide(const frl_port *port, const frl_tensor *output, int64_t row) {
    if (port->kind == FRL_PORT_BINARY) return frl_get(output, row) > (port->gives_logits ? 0 : 0.5);
    int64_t classes = frl_shape_channels(&output->shape), first = row * classes, best = 0;
    for (int64_t i = 1; i < classes; i++)
        if (frl_get(output, first + i) > frl_get(output, first + best)) best = i;
    return best;
}

const char *frl_port_class_name(const frl_port *port, int64_t index) {
    const frl_vocabulary *vocabulary = &port->encoder.vocabulary;
    if (index >= 0 && index < vocabulary->count) return vocabulary->tokens[index];
    const frl_column *column = port->encoder.columns;
    return port->encoder.count && index >= 0 && index < column->category_count
               ? column->categories[index].text
               : NULL;
}
