// The file's inputs and outputs, which are in the data's own units and layout, and its metadata.
#include "io/onnx/export/writer.h"

#include "data/date.h"

#include "data/encoder_json.h"

// An axis that varies gets a name of its own, since nothing says that two are equal.
static void declare(onnx_writer *writer, const frl_port *port, int type) {
    onnx_pool *pool = &writer->pool;
    ferrule_shape example = frl_port_outer_shape(port, &port->shape),
                  sizes = frl_shape_batched(FERRULE_FREE, &example);
    proto_shape *shape = frl_onnx_message(pool, &frl_proto__shape__descriptor);
    shape->dim = frl_onnx_allocate(pool, sizes.rank, sizeof(proto_dimension *));
    for (int axis = 0; axis < sizes.rank; axis++) {
        proto_dimension *size = shape->dim[shape->n_dim++] =
            frl_onnx_message(pool, &frl_proto__dimension__descriptor);
        size->has_dim_value = sizes.sizes[axis] != FERRULE_FREE;
        size->dim_value = sizes.sizes[axis];
        if (!size->has_dim_value)
            size->dim_param =
                axis ? frl_onnx_print(pool, "%s_axis_%d", port->name, axis) : (char *)"batch";
    }
    proto_port *made = frl_onnx_message(pool, &frl_proto__port__descriptor);
    made->name = (char *)port->name;
    made->type = frl_onnx_message(pool, &frl_proto__type__descriptor);
    proto_tensor_type *tensor = made->type->tensor_type =
        frl_onnx_message(pool, &frl_proto__tensor_type__descriptor);
    tensor->has_elem_type = true;
    tensor->elem_type = type;
    tensor->shape = shape;
    bool is_input = port->kind == FRL_PORT_INPUT;
    proto_port ***list = is_input ? &writer->out->input : &writer->out->output;
    size_t *count = is_input ? &writer->out->n_input : &writer->out->n_output;
    *list = frl_onnx_grow(pool, *list, *count, sizeof(proto_port *));
    (*list)[(*count)++] = made;
}

static bool is_scaled(const frl_port *port) {
    for (int64_t i = 0; i < port->encoder.count; i++)
        if (!port->encoder.columns[i].categorical) return true;
    return false;
}

// The means, or the deviations, of what a row becomes. Categories and cycles pass as they are.
static const char *scaling(onnx_writer *writer, const frl_port *port, bool of_deviations) {
    const frl_encoder *encoder = &port->encoder;
    int64_t width = frl_encoder_width(encoder), at = 0;
    double *values = frl_onnx_allocate(&writer->pool, width, sizeof *values);
    for (const frl_column *column = encoder->columns; column < encoder->columns + encoder->count;
         column++) {
        int64_t end = at + (column->date_parts ? frl_date_feature_count(column->date_parts)
                                               : column->category_count);
        if (column->date_parts ? column->date_parts & FRL_DATE_TREND : !column->categorical)
            values[at++] = of_deviations ? column->deviation : column->mean;
        while (at < end) values[at++] = of_deviations;
    }
    bool is_whole = width > 1 && width != frl_shape_channels(&port->shape);
    return frl_onnx_add_constant(writer, ONNX_FLOAT, is_whole ? port->shape : FERRULE_SHAPE(width),
                                 values);
}

// A missing number is the mean, and a step that is all padding stays as it is.
static const char *standardize(onnx_writer *writer, const frl_port *port, const char *x) {
    const char *y = frl_onnx_of_two(writer, "Sub", x, scaling(writer, port, false));
    y = frl_onnx_of_two(writer, "Div", y, scaling(writer, port, true));
    if (port->encoder.table_width) {
        const char *is_missing = frl_onnx_of(writer, "IsNaN", x);
        y = frl_onnx_where(writer, is_missing, frl_onnx_real_scalar(writer, 0), y);
    }
    if (!port->has_padding) return y;
    const char *matches = frl_onnx_cast(
        writer, frl_onnx_of_two(writer, "Equal", x, frl_onnx_real_scalar(writer, port->padding)),
        ONNX_FLOAT);
    const char *is_padding = frl_onnx_reduce_axes(writer, "ReduceMin", matches, port->shape.rank,
                                                  port->shape.rank + 1, true);
    return frl_onnx_where(writer, frl_onnx_cast(writer, is_padding, ONNX_BOOL), x, y);
}

void frl_onnx_write_input(onnx_writer *writer, int64_t index) {
    const frl_port *port = &writer->model->ports.items[index];
    frl_value value = writer->network->terminals[index].value;
    bool is_real = frl_dtype_is_real(frl_dtype_of(writer->graph, value));
    declare(writer, port, is_real && !port->takes_integers ? ONNX_FLOAT : ONNX_INT64);
    const char *x = is_real && port->takes_integers ? frl_onnx_cast(writer, port->name, ONNX_FLOAT)
                                                    : port->name;
    writer->values[value] =
        (onnx_written){port->channels_first ? NULL : x, port->channels_first ? x : NULL,
                       writer->values[value].readers};
    if (!is_real || !is_scaled(port)) return;
    writer->values[value].name = standardize(writer, port, frl_onnx_name(writer, value));
    writer->values[value].turned = NULL;
}

void frl_onnx_write_output(onnx_writer *writer, int64_t index) {
    const frl_port *port = &writer->model->ports.items[index];
    frl_value value = writer->network->terminals[index].value;
    declare(writer, port, ONNX_FLOAT);
    const char *y = port->channels_first && !is_scaled(port) ? frl_onnx_turned_name(writer, value)
                                                             : frl_onnx_name(writer, value);
    if (is_scaled(port)) {
        frl_value mask = writer->network->terminals[index].mask;
        y = frl_onnx_of_two(writer, "Mul", y, scaling(writer, port, true));
        y = frl_onnx_of_two(writer, "Add", y, scaling(writer, port, false));
        const char *is_real = mask ? frl_onnx_mask_of(writer, mask, port->shape.rank + 1) : NULL;
        if (is_real) y = frl_onnx_where(writer, is_real, y, frl_onnx_real_scalar(writer, 0));
        if (port->channels_first)
            y = frl_onnx_shift_axis(writer, y, port->shape.rank + 1, port->shape.rank, 1);
    }
    frl_onnx_of(writer, "Identity", y);
    writer->out->node[writer->out->n_node - 1]->output[0] = (char *)port->name;
}

// Takes over `value`.
static void add_property(onnx_writer *writer, proto_model *model, const char *key, json_t *value) {
    frl_text *text = &writer->text;
    frl_text_clear(text);
    frl_onnx_require(&writer->pool, frl_json_write(text, value));
    proto_property *property = frl_onnx_message(&writer->pool, &frl_proto__property__descriptor);
    property->key = (char *)key;
    property->value = frl_onnx_copy(&writer->pool, text->chars, (size_t)text->length + 1);
    model->metadata_props = frl_onnx_grow(&writer->pool, model->metadata_props,
                                          model->n_metadata_props, sizeof(proto_property *));
    model->metadata_props[model->n_metadata_props++] = property;
}

void frl_onnx_write_metadata(onnx_writer *writer, proto_model *model) {
    const frl_ports *ports = &writer->model->ports;
    for (const frl_port *port = ports->items + ports->input_count;
         port < ports->items + ports->count; port++) {
        if (!frl_port_class_name(port, 0)) continue;
        const char *key = ports->count - ports->input_count == 1
                              ? "class_names"
                              : frl_onnx_print(&writer->pool, "class_names.%s", port->name);
        json_t *names = json_array();
        for (int64_t i = 0; frl_port_class_name(port, i); i++)
            frl_json_append(&names, json_string(frl_port_class_name(port, i)));
        add_property(writer, model, key, names);
    }
    if (!writer->model->adapted) return;
    json_t *encoders = json_object();
    for (int64_t i = 0; i < ports->count; i++)
        frl_json_set(&encoders, ports->items[i].name,
                     frl_encoder_to_json(&ports->items[i].encoder));
    add_property(writer, model, "preprocessing", encoders);
}
