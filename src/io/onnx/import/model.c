// Makes a description of the groups of statements, and then the model.
#include "io/onnx/import/statement.h"

#include "base/unicode.h"
#include "data/layout.h"

// Leaves room for a number after it.
enum { LONGEST_NAME = FRL_NAME_SIZE - 16 };

int32_t frl_onnx_add_entry(onnx_reader *reader, const char *type, onnx_statement *const *inputs,
                           int count, const char *name, const char *options) {
    int32_t *entries = frl_onnx_allocate(&reader->pool, count, sizeof *entries);
    for (int i = 0; i < count; i++) entries[i] = inputs[i]->entry;
    frl_text *text = &reader->text;
    frl_text_clear(text);
    frl_text_append(text, options);
    if (name) frl_option_append(text, "name", name);
    frl_onnx_require(&reader->pool, text->status);
    frl_onnx_require(&reader->pool, frl_description_add_layer(&reader->description, type, entries,
                                                              count, frl_text_string(text)));
    return (int32_t)reader->description.count - 1;
}

static bool is_free(const onnx_reader *reader, const char *name, bool is_output) {
    const proto_graph *graph = reader->model->graph;
    for (size_t i = 0; i < graph->n_output && !is_output; i++)
        if (strcmp(graph->output[i]->name, name) == 0) return false;
    return frl_description_find(&reader->description, name) < 0;
}

static bool is_plain(const char *name) {
    bool plain = *name && strlen(name) < LONGEST_NAME && frl_utf8_is_valid(name);
    for (const char *at = name; plain && *at; at += frl_utf8_length(at))
        plain = !frl_utf8_is_control(at);
    return plain;
}

// A module's name, such as "fc" from the tensor "fc.weight", says more than most nodes' names do.
static const char *module_name(const onnx_statement *layer) {
    for (size_t i = 0; i < layer->binding_count && !layer->is_output; i++) {
        const char *origin = layer->bindings[i].origin, *dot = strrchr(origin, '.');
        if (dot && (strcmp(dot, ".weight") == 0 || strcmp(dot, ".bias") == 0))
            return frl_onnx_print(&layer->reader->pool, "%.*s", (int)(dot - origin), origin);
    }
    return layer->name;
}

static const char *choose_name(const onnx_statement *layer) {
    onnx_reader *reader = layer->reader;
    const char *stem = module_name(layer);
    if (!is_plain(stem)) stem = layer->op;
    const char *name = stem;
    for (size_t number = 2; !is_free(reader, name, layer->is_output);
         number = number < 9 ? number + 1 : number + layer->index)
        name = frl_onnx_print(&reader->pool, "%s_%zu", stem, number);
    return name;
}

static void add_input(onnx_statement *input) {
    onnx_reader *reader = input->reader;
    ferrule_shape batched = frl_onnx_plain_shape(reader, &input->shape),
                  shape = frl_shape_example(&batched);
    if (reader->channels_first) shape = frl_shape_channels_first(&shape);
    frl_onnx_require(&reader->pool,
                     frl_description_add_input(&reader->description, input->name, &shape));
    input->entry = (int32_t)reader->description.count - 1;
}

static void add_layer(onnx_statement *layer) {
    onnx_pool *pool = &layer->reader->pool;
    const char *options = layer->options;
    if (layer->is_linear)
        options = frl_onnx_print(pool, "%s, bias=%s", options, layer->has_bias ? "true" : "false");
    if (layer->activation)
        options = frl_onnx_print(pool, "%s, activation=%s", options, layer->activation);
    layer->entry = frl_onnx_add_entry(layer->reader, layer->op, layer->operands, layer->count,
                                      choose_name(layer), options);
}

// Whether a built-in layer of the same name does just what the statement does.
static bool is_merge(const onnx_statement *statement) {
    bool is_concat = frl_onnx_is_op(statement, "concat"),
         fits = is_concat || frl_onnx_is_op(statement, "add");
    for (int i = 0; i < statement->count && fits; i++) {
        const onnx_statement *operand = statement->operands[i];
        fits = operand->group == operand &&
               (is_concat ? statement->kept == statement->shape.rank - 1
                          : frl_onnx_shapes_equal(&operand->shape, &statement->shape));
    }
    return fits;
}

// A residual sum and an activation fuse with their neighbours only as built-in layers.
static bool add_built_in(onnx_statement **members, size_t count) {
    onnx_statement *last = members[count - 1];
    bool activates = frl_onnx_is_activation(last);
    if (count > 2 || (count == 2 && !activates) ||
        ((count == 2 || !activates) && !is_merge(members[0])))
        return false;
    if (activates) {
        last->options = frl_onnx_print(&last->reader->pool, "activation=%s", last->op);
        last->op = "activation";
    }
    for (size_t i = 0; i < count; i++) add_layer(members[i]);
    return true;
}

// Goes back from the last statement until nothing that it needs is left to find.
static void add_group(onnx_statement *last, onnx_statement **room) {
    onnx_statement **statements = last->reader->now.statements, **members = room + last->index + 1;
    size_t count = 0;
    last->visitor = last;
    for (size_t i = last->index + 1, pending = 1; pending > 0; i--) {
        onnx_statement *member = statements[i - 1];
        if (member->visitor != last) continue;
        *--members = member;
        count++;
        pending--;
        for (int j = 0; j < member->count; j++) {
            onnx_statement *operand = member->operands[j];
            if (operand->group == operand || operand->visitor == last) continue;
            operand->visitor = last;
            pending++;
        }
    }
    if (!add_built_in(members, count))
        frl_onnx_add_program(last, members, count, choose_name(last));
}

static void describe(onnx_reader *reader) {
    const struct onnx_attempt *now = &reader->now;
    onnx_statement **room =
        frl_onnx_allocate(&reader->pool, (int64_t)now->statement_count, sizeof(onnx_statement *));
    reader->description.options.layout =
        reader->channels_first ? FRL_CHANNELS_FIRST : FRL_CHANNELS_LAST;
    for (size_t i = 0; i < now->statement_count; i++) {
        onnx_statement *input = now->statements[i];
        if (input->kind != ONNX_INPUT) continue;
        if (input->users) {
            add_input(input);
        } else {
            frl_log(reader->import->context, FERRULE_LOG_NOTE,
                    "input '%s' is left out: no output depends on it", input->name);
        }
    }
    for (size_t i = 0; i < now->statement_count; i++) {
        onnx_statement *statement = now->statements[i];
        if (!statement->users || statement->group != statement) continue;
        if (statement->kind == ONNX_LAYER) add_layer(statement);
        if (statement->kind == ONNX_OP) add_group(statement, room);
    }
}

void frl_onnx_make_model(onnx_reader *reader) {
    frl_onnx_group(reader);
    describe(reader);
    frl_onnx_require(&reader->pool, frl_import_create(reader->import, &reader->description));
    const frl_entry *entries = reader->import->model->description.entries;
    for (size_t i = 0; i < reader->now.statement_count; i++) {
        const onnx_statement *statement = reader->now.statements[i];
        for (size_t j = 0; j < statement->binding_count && statement->entry >= 0; j++) {
            const onnx_binding *binding = &statement->bindings[j];
            const char *name = frl_onnx_print(&reader->pool, "%s.%s",
                                              entries[statement->entry].name, binding->role);
            frl_onnx_require(&reader->pool,
                             frl_import_bind(reader->import, name, &binding->values));
        }
    }
}
