#include "data/example.h"

#include <float.h>
#include <math.h>

frl_example frl_example_of(const frl_port *port, ferrule_dtype dtype, const ferrule_shape *shape) {
    frl_example example = {.port = port, .dtype = dtype, .shape = *shape};
    example.as_indices =
        port->index_limit || (port->kind == FRL_PORT_CLASSES && shape->rank < port->shape.rank);
    example.length = shape->rank ? shape->sizes[0] : 1;
    if (port->channels_first && shape->rank == port->shape.rank)
        example.plane = frl_shape_rows(shape);
    return example;
}

// The values under one position of the first `depth` axes.
static int64_t values_under(const frl_example *example, int depth) {
    return frl_shape_product(&example->shape, depth, example->shape.rank);
}

ferrule_status frl_example_expect_mask(frl_example *example, ferrule_dtype dtype,
                                       const ferrule_shape *given) {
    const frl_port *port = example->port;
    const ferrule_shape *whole = &example->shape;
    bool turned = port->channels_first && given->rank == port->shape.rank;
    ferrule_shape shape = turned ? frl_shape_channels_last(given) : *given;
    frl_mask mask = {.exists = true, .dtype = dtype};
    bool fits = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] == 1) continue;
        fits &= axis < whole->rank && shape.sizes[axis] == whole->sizes[axis];
        mask.depth = axis + 1;
        int stored = turned ? (axis + 1) % shape.rank : axis;
        mask.strides[axis] = frl_shape_product(given, stored + 1, given->rank);
    }
    ferrule_shape shown = frl_port_outer_shape(port, whole);
    if (!fits)
        return frl_fail(FERRULE_E_SHAPE,
                        "it has shape %s for each example, which does not fit values of shape %s; "
                        "give it their positions' axes, each the same size or 1",
                        frl_shape_text(given).chars, frl_shape_text(&shown).chars);
    if (mask.depth > frl_example_positions(example) &&
        (port->kind == FRL_PORT_INPUT || port->kind == FRL_PORT_CLASSES))
        return frl_fail(FERRULE_E_SHAPE,
                        "it has a mark for each %s of '%s', which cannot be masked singly; mask "
                        "whole examples, steps or cells",
                        port->kind == FRL_PORT_INPUT ? "channel" : "class", port->name);
    example->mask = mask;
    return FERRULE_OK;
}

static int depth_of(const frl_example *example) {
    return (int)frl_max(example->is_ragged, frl_max(example->mask.depth, example->led_depth));
}

int frl_example_mask_rank(const frl_example *example) {
    int depth = depth_of(example);
    return depth || example->mask.exists || example->may_be_absent ? depth + 1 : 0;
}

double frl_example_get(const frl_example *example, int64_t index) {
    if (example->plane)
        index = frl_channel_first_index(index, example->plane, frl_shape_channels(&example->shape));
    return frl_element_get(example->dtype, example->values, index);
}

static int64_t cell_size(const frl_example *example) {
    return values_under(example, frl_example_positions(example));
}

// Data of one precision may meet a model of the other.
static bool equals_padding(const frl_port *port, double value) {
    return fabs(value) <= FLT_MAX && (float)value == (float)port->padding;
}

bool frl_example_is_filler(const frl_example *example, int64_t index) {
    if (!example->port->has_padding) return false;
    int64_t size = cell_size(example), first = index - index % size;
    for (int64_t i = first; i < first + size; i++)
        if (!equals_padding(example->port, frl_example_get(example, i))) return false;
    return true;
}

static bool is_marked(const frl_example *example, int64_t index) {
    const frl_mask *mask = &example->mask;
    if (!mask->exists) return true;
    int64_t position = index / values_under(example, mask->depth), offset = 0;
    for (int axis = mask->depth - 1; axis >= 0; axis--) {
        offset += position % example->shape.sizes[axis] * mask->strides[axis];
        position /= example->shape.sizes[axis];
    }
    return frl_element_get(mask->dtype, mask->values, offset) != 0;
}

static int64_t stored_values(const frl_example *example) {
    return example->length * values_under(example, 1);
}

static bool is_led(const frl_example *example, int64_t index) {
    int64_t position = index / values_under(example, example->led_depth);
    for (int i = 0; i < example->leader_count; i++) {
        const frl_example *leader = example->leaders[i];
        int64_t size = values_under(leader, example->led_depth);
        int64_t end = frl_min((position + 1) * size, stored_values(leader));
        for (int64_t at = position * size; at < end; at += cell_size(leader))
            if (is_marked(leader, at) && !frl_example_is_filler(leader, at)) return true;
    }
    return example->leader_count == 0;
}

static bool is_real(const frl_example *example, int64_t index) {
    return is_marked(example, index) && is_led(example, index);
}

bool frl_example_next_run(const frl_example *example, frl_run *run) {
    int64_t limit = frl_min(run->limit, stored_values(example)), at = run->end;
    int64_t unit = example->mask.depth || example->leader_count
                       ? values_under(example, depth_of(example))
                       : limit;
    while (at < limit && !is_real(example, at)) at += unit;
    if (at >= limit) return false;
    run->start = at;
    do at += unit;
    while (at < limit && is_real(example, at));
    run->end = frl_min(at, limit);
    return true;
}

int64_t frl_example_extent(const frl_example *example) {
    frl_run run = {.limit = frl_shape_count(&example->shape)};
    while (frl_example_next_run(example, &run)) continue;
    return frl_divide_up(run.end, values_under(example, 1));
}

static ferrule_status check_value(const frl_example *example, double value, int64_t index) {
    const frl_port *port = example->port;
    bool is_input = port->kind == FRL_PORT_INPUT;
    if (!isfinite(value) && !(is_input && port->encoder.table_width && isnan(value)))
        return frl_fail(FERRULE_E_DATA, "it holds %s; replace or remove that value, or mask it",
                        isnan(value) ? "NaN" : "infinity");
    int64_t limit = is_input ? frl_port_index_limit(port, index) : frl_shape_channels(&port->shape);
    bool is_index = value >= 0 && value < (double)limit && value == floor(value);
    if (port->field_count && !is_index)
        return frl_fail(FERRULE_E_DATA,
                        "%.15g is not an index of field %lld of layer '%s', whose %lld are "
                        "numbered from 0",
                        value, (long long)(index % port->field_count) + 1, port->reader,
                        (long long)limit);
    if (example->as_indices && !is_index)
        return is_input
                   ? frl_fail(FERRULE_E_DATA,
                              "%.15g is not an index of layer '%s', whose vocabulary of %lld "
                              "is numbered from 0",
                              value, port->reader, (long long)limit)
                   : frl_fail(FERRULE_E_DATA,
                              "%g is not a class of layer '%s', whose %lld are numbered from 0",
                              value, port->name, (long long)limit);
    if (port->takes_integers && !(fabs(value) <= 0x1p24 && value == floor(value)))
        return frl_fail(
            FERRULE_E_DATA,
            "it holds %.15g, but input '%s' takes whole numbers within 16777216 of zero", value,
            port->name);
    int lowest = port->takes_signs ? -1 : 0;
    if (frl_port_has_classes(port) && !example->as_indices && (value < lowest || value > 1))
        return frl_fail(FERRULE_E_DATA,
                        "the target %g is not between %d and 1, as the loss of layer '%s' needs",
                        value, lowest, port->name);
    return FERRULE_OK;
}

ferrule_status frl_example_check(const frl_example *example) {
    bool bounded =
        example->as_indices || example->port->takes_integers || frl_port_has_classes(example->port);
    if (!bounded && !frl_dtype_is_real(example->dtype)) return FERRULE_OK;
    frl_run run = {.limit = frl_shape_count(&example->shape)};
    while (frl_example_next_run(example, &run)) {
        for (int64_t i = run.start; i < run.end; i++) {
            double value = frl_example_get(example, i);
            ferrule_status status =
                bounded || !isfinite(value) ? check_value(example, value, i) : FERRULE_OK;
            if (status) return status;
        }
    }
    return FERRULE_OK;
}

// Filler stays as it is, and a real step that scaling would make look like filler moves aside.
static void keep_filler_apart(const frl_example *example, const frl_tensor *to, int64_t offset,
                              const frl_run *run) {
    double padding = example->port->padding;
    for (int64_t first = run->start, size = cell_size(example); first < run->end; first += size) {
        bool is_filler = frl_example_is_filler(example, first), looks_so = !is_filler;
        for (int64_t i = offset + first; i < offset + first + size; i++) {
            if (is_filler) frl_set(to, i, padding);
            looks_so = looks_so && equals_padding(example->port, frl_get(to, i));
        }
        if (looks_so)
            frl_set(to, offset + first, padding == 0 ? FLT_MIN : padding * (1 - FLT_EPSILON));
    }
}

static void write_run(const frl_example *example, const frl_tensor *to, int64_t offset,
                      const frl_run *run) {
    const frl_port *port = example->port;
    if (!example->plane && run->start % cell_size(example) == 0) {
        frl_port_encode(port, to, offset + run->start, example->dtype,
                        frl_element(example->dtype, example->values, run->start),
                        run->end - run->start);
    } else {
        for (int64_t i = run->start; i < run->end; i++)
            frl_set(to, offset + i,
                    frl_port_scale(port, example->dtype, frl_example_get(example, i), i));
    }
    if (port->has_padding && !example->as_indices) keep_filler_apart(example, to, offset, run);
}

void frl_example_write(const frl_example *example, const frl_tensor *to, const frl_tensor *mask,
                       int64_t slot, int64_t first_step) {
    int64_t size = frl_shape_product(&to->shape, 1, to->shape.rank);
    int64_t marks = mask ? frl_shape_product(&mask->shape, 1, mask->shape.rank) : 1;
    int64_t begin = first_step * values_under(example, 1), offset = slot * size - begin;
    int64_t written = begin, unit = size / marks;
    if (mask) frl_clear(mask, slot * marks, marks);
    for (frl_run run = {begin, begin, begin + size}; frl_example_next_run(example, &run);) {
        frl_clear(to, offset + written, run.start - written);
        write_run(example, to, offset, &run);
        for (int64_t i = run.start; mask && i < run.end; i += unit)
            frl_set(mask, slot * marks + (i - begin) / unit, 1);
        written = run.end;
    }
    frl_clear(to, offset + written, begin + size - written);
}
