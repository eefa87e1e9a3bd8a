// Predictions as CSV: a header, then a row for each example.
#include "io/predictions/batches.h"

#include "base/number.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>

// Appends a cell and a comma. A spreadsheet runs a cell that starts like a formula, even in quotes,
// so such text gets the apostrophe that marks it as text.
static void append_text(frl_text *out, const char *text) {
    bool formula =
        *text && strchr("=+-@\t\r", *text) && frl_cell_parse(text).kind != FRL_CELL_NUMBER;
    bool quoted = strpbrk(text, ",;\"\t\r\n") || *text == '#';
    frl_text_append(out, quoted ? "\"" : "");
    frl_text_append(out, formula ? "'" : "");
    for (; *text; text++)
        frl_text_append_bytes(out, *text == '"' ? "\"\"" : text, 1U + (*text == '"'));
    frl_text_append(out, quoted ? "\"," : ",");
}

static void append_number(frl_text *out, double value, ferrule_dtype dtype) {
    bool single = dtype == FERRULE_FLOAT32 && fabs(value) <= FLT_MAX;
    frl_text_append(out, (single ? frl_float_text((float)value) : frl_real_text(value)).chars);
    frl_text_append(out, ",");
}

static void end_row(frl_text *out) {
    if (!out->status) out->chars[out->length - 1] = '\n';
}

// The name of a class or, where it has none, its number.
static const char *class_name(frl_number_text *room, const frl_port *port, int64_t index) {
    const char *name = frl_port_class_name(port, index);
    if (!name) *room = frl_real_text((double)index);
    return name ? name : room->chars;
}

static int64_t example_size(const frl_batches *batches, int64_t output) {
    return frl_tensor_count(frl_batches_output(batches, output)) / batches->count;
}

static void append_names(frl_text *out, const frl_batches *batches, int64_t output) {
    const frl_port *port = &batches->outputs[output];
    bool classifies = frl_port_gives_one_class(port), alone = batches->output_count == 1;
    const char *stem = port->encoder.named ? port->encoder.columns[0].name
                       : !alone            ? port->name
                       : classifies        ? "class"
                                           : "y";
    int64_t count = classifies && port->kind == FRL_PORT_BINARY ? 2 : example_size(batches, output);
    if (classifies || count == 1) append_text(out, stem);
    frl_text name = {.context = out->context};
    for (int64_t i = 0; i < count && (classifies || count > 1); i++) {
        frl_number_text room;
        frl_text_clear(&name);
        if (!classifies || !alone) frl_text_format(&name, "%s_", stem);
        frl_text_format(&name, "%s%s", classifies ? "probability_" : "",
                        class_name(&room, port, i));
        append_text(out, frl_text_string(&name));
    }
    if (name.status) out->status = name.status;
    frl_text_free(&name);
}

// A network may end before its softmax or sigmoid, but these columns say "probability".
static void append_class(frl_text *out, const frl_port *port, const frl_tensor *values,
                         int64_t row) {
    frl_number_text room;
    int64_t best = frl_port_decide(port, values, row), size = frl_shape_channels(&values->shape);
    append_text(out, class_name(&room, port, best));
    if (port->kind == FRL_PORT_BINARY) {
        double yes = frl_get(values, row);
        if (port->gives_logits) yes = 1 / (1 + exp(-yes));
        append_number(out, 1 - yes, values->dtype);
        append_number(out, yes, values->dtype);
        return;
    }
    double highest = frl_get(values, row * size + best), sum = 0;
    for (int64_t i = 0; i < size && port->gives_logits; i++)
        sum += exp(frl_get(values, row * size + i) - highest);
    for (int64_t i = 0; i < size; i++) {
        double value = frl_get(values, row * size + i);
        append_number(out, port->gives_logits ? exp(value - highest) / sum : value, values->dtype);
    }
}

static void append_answer(frl_text *out, const frl_batches *batches, int64_t output, int64_t row) {
    const frl_port *port = &batches->outputs[output];
    const frl_tensor *values = frl_batches_output(batches, output);
    if (frl_port_gives_one_class(port)) {
        append_class(out, port, values, row);
        return;
    }
    int64_t size = example_size(batches, output);
    // A float may be too coarse for a value in its own unit, such as a time in seconds since 1970.
    const frl_column *scale = port->kind == FRL_PORT_VALUES ? port->encoder.columns : NULL;
    for (int64_t i = 0; i < size; i++) {
        const frl_column *column = scale ? &scale[i % port->encoder.count] : NULL;
        bool coarse = column && fabs(column->mean) > 100 * column->deviation;
        append_number(out, frl_batches_value(batches, output, row * size + i),
                      coarse ? FERRULE_FLOAT64 : values->dtype);
    }
}

static void append_batch(frl_text *out, const frl_batches *batches) {
    if (batches->first == 0) {
        for (int64_t i = 0; i < batches->output_count; i++) append_names(out, batches, i);
        end_row(out);
    }
    for (int64_t row = 0; row < batches->count; row++) {
        for (int64_t i = 0; i < batches->output_count; i++) append_answer(out, batches, i, row);
        end_row(out);
    }
}

static ferrule_status emit(frl_output *file, FILE *stream, const frl_text *text) {
    size_t size = (size_t)text->length;
    if (text->status) return text->status;
    if (!stream) {
        frl_output_write(file, text->chars, size);
        return file->status;
    }
    if (fwrite(text->chars, 1, size, stream) == size && fflush(stream) == 0) return FERRULE_OK;
    return frl_fail(FERRULE_E_SYSTEM, "cannot write the predictions: %s", strerror(errno));
}

ferrule_status frl_write_csv(frl_output *file, FILE *stream, frl_batches *batches) {
    frl_text text = {.context = batches->model->context};
    ferrule_status status = frl_batches_next(batches);
    while (!status && batches->count) {
        frl_text_clear(&text);
        append_batch(&text, batches);
        status = emit(file, stream, &text);
        if (!status) status = frl_batches_next(batches);
    }
    frl_text_free(&text);
    return status;
}
