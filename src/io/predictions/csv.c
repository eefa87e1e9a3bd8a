// Predictions as CSV: a header, then a row for each example, or for each real step.
#include "io/predictions/batches.h"

#include "base/descriptor.h"
#include "base/number.h"
#include "base/unicode.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>

// Appends a cell and a comma. A spreadsheet runs a cell that starts like a formula, even in quotes,
// so such text gets the apostrophe that marks it as text.
static void append_text(frl_text *out, const char *text) {
    bool formula =
        *text && strchr("=+-@\t\r", *text) && frl_cell_parse(text).kind != FRL_CELL_NUMBER;
    bool quoted = strpbrk(text, ",;\"\t\r\n") || *text == '#' || *text == ' ';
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

// The values of an output that go in one row of the file.
static int64_t row_size(const frl_batches *batches, int64_t output) {
    const frl_tensor *values = frl_batches_output(batches, output);
    return frl_batches_has_steps(batches, output) ? frl_tensor_channels(values)
                                                  : frl_tensor_count(values) / batches->count;
}

static bool gives_one_class(const frl_batches *batches, int64_t output) {
    const frl_port *port = &batches->outputs[output];
    if (!frl_batches_has_steps(batches, output)) return frl_port_gives_one_class(port);
    return port->kind == FRL_PORT_CLASSES ||
           (port->kind == FRL_PORT_BINARY && row_size(batches, output) == 1);
}

// The first output that has steps, or -1.
static int64_t find_sequence(const frl_batches *batches) {
    for (int64_t i = 0; i < batches->output_count; i++)
        if (frl_batches_has_steps(batches, i)) return i;
    return -1;
}

static void append_names(frl_text *out, const frl_batches *batches, int64_t output) {
    const frl_port *port = &batches->outputs[output];
    if (port->encoder.vocabulary.kind) { // A column for each of its tokens would be too many.
        frl_text_append(out, "token,probability,");
        return;
    }
    bool classifies = gives_one_class(batches, output), alone = batches->output_count == 1;
    const char *stem = port->encoder.named ? port->encoder.columns[0].name
                       : !alone            ? port->name
                       : classifies        ? "class"
                                           : "y";
    int64_t count = classifies && port->kind == FRL_PORT_BINARY ? 2 : row_size(batches, output);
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
        if (port->encoder.vocabulary.kind && i != best) continue;
        double value = frl_get(values, row * size + i);
        append_number(out, port->gives_logits ? exp(value - highest) / sum : value, values->dtype);
    }
}

static void append_answer(frl_text *out, const frl_batches *batches, int64_t output, int64_t row) {
    const frl_port *port = &batches->outputs[output];
    const frl_tensor *values = frl_batches_output(batches, output);
    int64_t size = row_size(batches, output);
    if (gives_one_class(batches, output)) {
        if (frl_batches_is_real(batches, output, row * size)) {
            append_class(out, port, values, row);
            return;
        }
        int64_t columns = port->encoder.vocabulary.kind ? 2 : 1 + frl_max(size, 2);
        for (int64_t i = 0; i < columns; i++) frl_text_append(out, ",");
        return;
    }
    // A float may be too coarse for a value in its own unit, such as a time in seconds since 1970.
    const frl_column *scale = port->kind == FRL_PORT_VALUES ? port->encoder.columns : NULL;
    for (int64_t i = 0; i < size; i++) {
        int64_t index = frl_batches_has_steps(batches, output)
                            ? row * size + i
                            : frl_port_inner_index(port, values, row * size + i);
        const frl_column *column = scale ? &scale[index % port->encoder.count] : NULL;
        bool coarse = column && fabs(column->mean) > 100 * column->deviation;
        if (frl_batches_is_real(batches, output, index)) {
            append_number(out, frl_batches_value(batches, output, index),
                          coarse ? FERRULE_FLOAT64 : values->dtype);
        } else {
            frl_text_append(out, ",");
        }
    }
}

static void append_header(frl_text *out, const frl_batches *batches) {
    const frl_source *source = batches->feed.data->source;
    const frl_stretches *stretches = &source->stretches;
    bool has_steps = find_sequence(batches) >= 0;
    if (source->example_names.count) append_text(out, "file");
    if (stretches->has_names) append_text(out, source->table.names[stretches->name_column]);
    if (has_steps && !stretches->has_names && !stretches->horizon) append_text(out, "sequence");
    if (stretches->horizon) append_text(out, "after_line");
    if (has_steps) append_text(out, "step");
    for (int64_t i = 0; i < batches->output_count; i++) append_names(out, batches, i);
    end_row(out);
}

// Says which example a row is for, unless its place in the file does.
static void append_key(frl_text *out, const frl_batches *batches, int64_t example) {
    const frl_source *source = batches->feed.data->source;
    const frl_stretches *stretches = &source->stretches;
    if (source->example_names.count)
        append_text(out, frl_names_get(&source->example_names, example));
    if (stretches->has_names) {
        frl_cell cell =
            frl_table_cell(&source->table, stretches->items[example].first, stretches->name_column);
        frl_text name = {.context = out->context};
        frl_text_append_bytes(&name, cell.text, cell.length);
        append_text(out, frl_text_string(&name));
        if (name.status) out->status = name.status;
        frl_text_free(&name);
    }
    if (stretches->horizon) {
        const frl_stretch *window = &stretches->items[example];
        frl_text_format(
            out, "%lld,",
            (long long)frl_table_line(&source->table, window->first + window->steps - 1));
    } else if (!stretches->has_names && find_sequence(batches) >= 0) {
        frl_text_format(out, "%lld,", (long long)example);
    }
}

// An answer for a whole sequence is repeated on the row of each step.
static void append_example(frl_text *out, const frl_batches *batches, int64_t row, int64_t steps) {
    for (int64_t step = 0; step < frl_max(steps, 1); step++) {
        int64_t at = row * steps + step;
        bool is_real = !steps;
        for (int64_t i = 0; i < batches->output_count; i++)
            is_real |= frl_batches_has_steps(batches, i) &&
                       frl_batches_is_real(batches, i, at * row_size(batches, i));
        if (!is_real) continue;
        append_key(out, batches, batches->rows[row]);
        if (steps) frl_text_format(out, "%lld,", (long long)step);
        for (int64_t i = 0; i < batches->output_count; i++)
            append_answer(out, batches, i, frl_batches_has_steps(batches, i) ? at : row);
        end_row(out);
    }
}

static ferrule_status append_batch(frl_text *out, const frl_batches *batches) {
    int64_t first = find_sequence(batches);
    int64_t steps = first < 0 ? 0 : frl_batches_output(batches, first)->shape.sizes[1];
    for (int64_t i = 0; i < batches->output_count; i++)
        if (frl_batches_has_steps(batches, i) &&
            frl_batches_output(batches, i)->shape.sizes[1] != steps)
            return frl_fail(FERRULE_E_USAGE,
                            "layers '%s' and '%s' have different steps, which one table cannot "
                            "hold; write an .npz file",
                            batches->outputs[first].name, batches->outputs[i].name);
    if (batches->first == 0 && !batches->has_header) append_header(out, batches);
    for (int64_t row = 0; row < batches->count; row++) append_example(out, batches, row, steps);
    return FERRULE_OK;
}

// A file keeps names as they are, but a terminal would obey their control characters.
static void make_printable(char *rows) {
    bool is_quoted = false;
    for (char *at = rows; *at;) {
        size_t length = frl_utf8_length(at);
        is_quoted ^= *at == '"';
        bool is_kept = length && (!frl_utf8_is_control(at) || (*at == '\n' && !is_quoted));
        if (!is_kept) *at = '?';
        at += is_kept ? length : 1;
    }
}

static ferrule_status emit(frl_output *file, FILE *stream, frl_text *text) {
    size_t size = (size_t)text->length;
    if (text->status) return text->status;
    if (size &&
        (stream ? frl_stream_is_terminal(stream) : frl_descriptor_is_terminal(file->descriptor)))
        make_printable(text->chars);
    if (!stream) {
        frl_output_write(file, text->chars, size);
        return file->status;
    }
    if (fwrite(text->chars, 1, size, stream) == size && fflush(stream) == 0) return FERRULE_OK;
    return frl_fail(FERRULE_E_SYSTEM, "cannot write the predictions: %s", strerror(errno));
}

ferrule_status frl_write_csv(frl_output *file, FILE *stream, frl_batches *batches) {
    frl_text text = {.context = batches->model->context};
    for (int64_t i = 0; i < batches->output_count; i++) // Every row needs the same columns.
        if (frl_port_varies(&batches->outputs[i]) && batches->outputs[i].shape.rank != 2)
            batches->feed.trims = false;
    ferrule_status status = frl_batches_next(batches);
    while (!status && batches->count) {
        frl_text_clear(&text);
        status = append_batch(&text, batches);
        if (!status) status = emit(file, stream, &text);
        if (!status) status = frl_batches_next(batches);
    }
    frl_text_free(&text);
    return status;
}
