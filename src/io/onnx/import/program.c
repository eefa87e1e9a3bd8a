// Writes a group of statements as the program of an expression layer.
#include "io/onnx/import/statement.h"

#include "base/number.h"
#include "layer/expression/expression.h"
#include "layer/expression/layer.h"

typedef struct {
    onnx_reader *reader;
    onnx_statement *last;
    onnx_statement **members;
    size_t count;
    onnx_statement **inputs;
    size_t input_count;
    int kept;
} program;

static bool is_input(const program *own, const onnx_statement *statement) {
    return statement->group == statement && statement != own->last;
}

static void find_inputs(program *own) {
    for (size_t i = 0; i < own->count; i++) {
        const onnx_statement *member = own->members[i];
        own->kept = (int)frl_min(own->kept, member->kept);
        for (int j = 0; j < member->count; j++) {
            onnx_statement *operand = member->operands[j];
            if (!is_input(own, operand) || operand->visitor == own->last) continue;
            operand->visitor = own->last;
            own->inputs = frl_onnx_grow(&own->reader->pool, own->inputs, own->input_count,
                                        sizeof(onnx_statement *));
            own->inputs[own->input_count++] = operand;
        }
    }
}

// The last word of its name in the file, if it is one, and numbered if need be.
static const char *choose_role(const program *own, const onnx_statement *tensor) {
    const char *origin = tensor->bindings->origin, *dot = strrchr(origin, '.');
    const char *stem = dot ? dot + 1 : origin;
    if (!frl_is_word(stem) || strlen(stem) > FRL_WORD_SIZE / 2)
        stem = tensor->kind == ONNX_WEIGHT ? "weight" : "constant";
    for (int number = 1;; number++) {
        const char *role =
            number > 1 ? frl_onnx_print(&own->reader->pool, "%s_%d", stem, number) : stem;
        bool is_taken = false;
        for (size_t i = 0; i < own->count && !is_taken; i++) {
            const onnx_statement *other = own->members[i];
            is_taken = other->binding_count && other->entry == own->last->entry &&
                       strcmp(other->bindings->role, role) == 0;
        }
        if (!is_taken) return role;
    }
}

// The first layer to use a tensor has it, and later ones borrow it.
static void write_tensor(frl_text *out, const program *own, onnx_statement *tensor) {
    onnx_reader *reader = own->reader;
    ferrule_shape shape = frl_onnx_plain_shape(reader, &tensor->shape);
    bool is_borrowed = tensor->entry >= 0, is_weight = tensor->kind == ONNX_WEIGHT;
    if (!is_borrowed) {
        tensor->bindings->role = choose_role(own, tensor);
        tensor->entry = own->last->entry;
    }
    frl_text_format(out, "%s(name=%s, shape=%s",
                    is_borrowed ? "borrow"
                    : is_weight ? "weight"
                                : "statistic",
                    tensor->bindings->role, frl_onnx_list_text(reader, shape.sizes, shape.rank));
    if (!is_borrowed) return;
    frl_text *lender = &reader->text;
    frl_text_clear(lender);
    frl_option_append(lender, "layer", reader->description.entries[tensor->entry].name);
    frl_onnx_require(&reader->pool, lender->status);
    frl_text_format(out, ", %s, trainable=%s", frl_text_string(lender),
                    is_weight ? "true" : "false");
}

static void write_op(frl_text *out, const onnx_statement *member) {
    if (frl_onnx_is_op(member, "unmask")) {
        frl_text_format(out, "set_mask()\nv%d = identity(v%d", member->line,
                        member->operands[0]->line);
        return;
    }
    frl_text_format(out, "%s(", member->op);
    if (frl_onnx_is_op(member, "integers")) {
        double vocabulary = member->operands[0]->number;
        if (vocabulary > 0) frl_text_format(out, "vocabulary=%.0f", vocabulary);
        return;
    }
    for (int i = 0; i < member->count; i++)
        frl_text_format(out, "%sv%d", i ? ", " : "", member->operands[i]->line);
    frl_text_format(out, "%s%s", member->count && *member->options ? ", " : "", member->options);
}

static void write_lines(frl_text *out, const program *own) {
    int line = 0;
    bool may_be_masked = false;
    for (size_t i = 0; i < own->input_count; i++) {
        onnx_statement *input = own->inputs[i];
        may_be_masked |= input->shape.rank + input->is_integers > own->kept + 1;
        if (input->is_integers) continue;
        input->line = ++line;
        frl_text_format(out, "v%d = input(index=%zu)\n", line, i);
    }
    if (may_be_masked) frl_text_format(out, "refuse_padding(axes=%d)\n", own->kept);
    for (size_t i = 0; i < own->count; i++) {
        onnx_statement *member = own->members[i];
        member->line = ++line;
        frl_text_format(out, "v%d = ", line);
        if (member->kind == ONNX_OP) {
            write_op(out, member);
        } else {
            write_tensor(out, own, member);
        }
        frl_text_append(out, ")\n");
    }
    frl_text_format(out, "output(v%d)\n", own->last->line);
}

void frl_onnx_add_program(onnx_statement *last, onnx_statement **members, size_t count,
                          const char *name) {
    onnx_reader *reader = last->reader;
    program own = {reader, last, members, count, .kept = FERRULE_MAX_RANK};
    find_inputs(&own);
    last->entry =
        frl_onnx_add_entry(reader, frl_layer_expression.name, own.inputs, (int)own.input_count,
                           name, own.kept > 1 ? "origin=onnx, stepwise=true" : "origin=onnx");
    frl_expression_config *config = reader->description.entries[last->entry].config;
    write_lines(&config->programs[0], &own);
    frl_onnx_require(&reader->pool, config->programs[0].status);
}
