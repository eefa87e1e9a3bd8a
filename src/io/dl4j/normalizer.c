// normalizer.bin scales a model's inputs, and perhaps its labels, as a port's encoder does.
#include "io/dl4j/dl4j.h"

#include "io/array/layout.h"

#include <math.h>

enum { MOST_PORTS = 256 };

typedef enum { UNSCALED, STANDARDIZED, RANGED } scaling;

typedef struct {
    scaling kind;
    double lowest, highest; // Of the range.
} strategy;

typedef struct {
    frl_dl4j *network;
    frl_java_stream stream;
} reader;

static double read_real(frl_java_stream *stream) {
    int64_t bits = frl_java_integer(stream, 8);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static strategy read_range(frl_java_stream *stream) {
    double lowest = read_real(stream);
    return (strategy){RANGED, lowest, read_real(stream)};
}

// The two numbers are a mean and a deviation, or the least and the greatest value.
static frl_column column_of(strategy how, double first, double second) {
    if (how.kind == STANDARDIZED)
        return (frl_column){.mean = first, .deviation = second == 0 ? 1 : second};
    // DL4J widens a range of nothing to this.
    double deviation = fmax(second - first, 1e-5) / (how.highest - how.lowest);
    return (frl_column){.mean = first - how.lowest * deviation, .deviation = deviation};
}

// NULL for one that the model does not have, and before there is a model.
static frl_port *find_port(const frl_dl4j *network, bool is_input, int64_t number) {
    const ferrule_model *model = network->to.import->model;
    if (!model || number < 0 ||
        number >= (is_input ? network->vertex_count : network->output_count))
        return NULL;
    const frl_dl4j_vertex *vertex =
        &network->vertices[is_input ? number : network->outputs[number]];
    const frl_ports *ports = &model->ports;
    if (!is_input && network->output_count == 1) return &ports->items[ports->input_count];
    for (int64_t i = 0; i < ports->count; i++)
        if ((i < ports->input_count) == is_input && frl_is(ports->items[i].name, vertex->name))
            return &ports->items[i];
    return NULL;
}

// With `is_uniform`, the tensors have one number for all channels.
static ferrule_status scale_port(frl_port *port, const ferrule_context *context, strategy how,
                                 const frl_tensor pair[2], bool is_uniform) {
    int64_t channels = frl_shape_channels(&port->shape);
    if (port->index_limit ||
        (port->kind != FRL_PORT_INPUT && (port->kind != FRL_PORT_VALUES || port->has_own_target)))
        return frl_fail(FERRULE_E_FORMAT,
                        "it scales '%s', which holds no amounts; save the model without it",
                        port->name);
    if (channels < 1 || (!is_uniform && (frl_tensor_count(&pair[0]) != channels ||
                                         frl_tensor_count(&pair[1]) != channels)))
        return frl_fail(FERRULE_E_FORMAT, "it scales %lld features, but '%s' has %lld",
                        (long long)frl_tensor_count(&pair[0]), port->name, (long long)channels);
    frl_encoder_free(&port->encoder, context);
    port->encoder.columns = frl_allocate(context, channels, sizeof(frl_column));
    if (!port->encoder.columns) return FERRULE_E_MEMORY;
    port->encoder.count = channels;
    for (int64_t i = 0; i < channels; i++) {
        frl_column *column = &port->encoder.columns[i];
        *column = column_of(how, frl_get(&pair[0], is_uniform ? 0 : i),
                            frl_get(&pair[1], is_uniform ? 0 : i));
        if (!isfinite(column->mean) || !isfinite(column->deviation) || column->deviation <= 0)
            return frl_fail(FERRULE_E_FORMAT, "its scaling of '%s' is not finite, or not rising",
                            port->name);
    }
    return FERRULE_OK;
}

static ferrule_status read_pair(reader *from, strategy how, bool is_input, int64_t number) {
    frl_dl4j *network = from->network;
    const ferrule_context *context = network->to.import->context;
    frl_tensor pair[2] = {0};
    ferrule_status status = frl_nd4j_read(&pair[0], &from->stream);
    if (!status) status = frl_nd4j_read(&pair[1], &from->stream);
    frl_port *port = find_port(network, is_input, number);
    if (!status && is_input && number == 0) network->scaled_features = frl_tensor_count(&pair[0]);
    if (!status && port && how.kind) status = scale_port(port, context, how, pair, false);
    frl_release(context, pair[0].data);
    frl_release(context, pair[1].data);
    return status;
}

static ferrule_status read_plain(reader *from, const char *type) {
    frl_java_stream *stream = &from->stream;
    bool has_labels = frl_java_integer(stream, 1), is_multiple = strstr(type, "MULTI");
    int64_t inputs = is_multiple ? frl_java_integer(stream, 4) : 1;
    int64_t outputs = is_multiple ? frl_java_integer(stream, 4) : 1;
    strategy how = strstr(type, "MIN_MAX") ? read_range(stream) : (strategy){STANDARDIZED};
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < inputs && !status; i++) status = read_pair(from, how, true, i);
    for (int64_t i = 0; i < outputs && has_labels && !status; i++)
        status = read_pair(from, how, false, i);
    return status;
}

static ferrule_status read_for_images(reader *from) {
    strategy how = read_range(&from->stream);
    double ends[] = {0, read_real(&from->stream)};
    frl_port *port = find_port(from->network, true, 0);
    const frl_tensor pair[] = {{FERRULE_FLOAT64, .data = &ends[0]},
                               {FERRULE_FLOAT64, .data = &ends[1]}};
    return port ? scale_port(port, from->network->to.import->context, how, pair, true) : FERRULE_OK;
}

static strategy read_strategy(frl_java_stream *stream) {
    int64_t kind = frl_java_integer(stream, 4);
    stream->is_cut |= kind < UNSCALED || kind > RANGED;
    return kind == RANGED ? read_range(stream)
                          : (strategy){kind == STANDARDIZED ? STANDARDIZED : UNSCALED};
}

static ferrule_status read_statistics(reader *from, strategy strategies[2][MOST_PORTS]) {
    ferrule_status status = FERRULE_OK;
    for (int side = 0; side < 2; side++) {
        for (int64_t count = frl_java_integer(&from->stream, 4); count > 0 && !status; count--) {
            int64_t number = frl_clamp(frl_java_integer(&from->stream, 4), 0, MOST_PORTS - 1);
            frl_java_integer(&from->stream, 4); // Their kind, which the strategy tells too.
            status = read_pair(from, strategies[side][number], side == 0, number);
        }
    }
    return status;
}

// The statistics come before the strategies that say what they are for.
static ferrule_status read_hybrid(reader *from) {
    frl_java_stream *stream = &from->stream;
    strategy strategies[2][MOST_PORTS] = {0};
    reader again = *from;
    ferrule_status status = read_statistics(from, strategies);
    for (int side = 0; side < 2; side++) {
        strategy usual = read_strategy(stream);
        for (int i = 0; i < MOST_PORTS; i++) strategies[side][i] = usual;
    }
    for (int side = 0; side < 2; side++) {
        for (int64_t count = frl_java_integer(stream, 4); count > 0 && !stream->is_cut; count--) {
            int64_t number = frl_clamp(frl_java_integer(stream, 4), 0, MOST_PORTS - 1);
            strategies[side][number] = read_strategy(stream);
        }
    }
    return status ? status : read_statistics(&again, strategies);
}

ferrule_status frl_dl4j_read_normalizer(frl_dl4j *network, const frl_text *bytes) {
    if (!bytes->length) return FERRULE_OK;
    frl_import *import = network->to.import;
    network->to.description.options.raw_bytes = true;
    reader from = {network, {bytes}};
    char header[FRL_NAME_SIZE], type[FRL_NAME_SIZE];
    frl_java_text(header, &from.stream);
    frl_java_integer(&from.stream, 4);
    frl_java_text(type, &from.stream);
    ferrule_status status = FERRULE_OK;
    if (frl_is_among(type, "STANDARDIZE MIN_MAX MULTI_STANDARDIZE MULTI_MIN_MAX")) {
        status = read_plain(&from, type);
    } else if (frl_is(type, "IMAGE_MIN_MAX")) {
        status = read_for_images(&from);
    } else if (frl_is(type, "MULTI_HYBRID")) {
        status = read_hybrid(&from);
    } else if (!from.stream.is_cut) {
        if (frl_is(type, "CUSTOM")) frl_java_text(type, &from.stream);
        frl_lack(&network->to, "the normalizer %s", type);
    }
    if (!status && (from.stream.is_cut || !frl_is(header, "NORMALIZER")))
        status = frl_fail(FERRULE_E_FORMAT, "it is cut off or damaged; save the model again");
    if (import->model) import->model->adapted = import->model->ports_refitted = true;
    return status ? frl_fail_in(status, "normalizer.bin") : status;
}
