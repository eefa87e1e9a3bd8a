// Decides which statements make up which layer. A layer has one result, so a statement joins the
// layer of its users if they are all in one program, and otherwise ends a layer of its own. What
// does not depend on the data is repeated in each program that needs it.
#include "io/onnx/import/statement.h"

#include "layer/layer.h"

static bool is_layer(const onnx_statement *statement, const char *type) {
    return statement->kind == ONNX_LAYER && strcmp(statement->op, type) == 0;
}

bool frl_onnx_is_activation(const onnx_statement *statement) {
    for (const frl_choice *activation = frl_activations; activation->name; activation++)
        if (frl_onnx_is_op(statement, activation->name)) return true;
    return false;
}

static void count_users(const struct onnx_attempt *now) {
    for (size_t i = 0; i < now->statement_count; i++)
        now->statements[i]->users = now->statements[i]->is_output;
    for (size_t i = now->statement_count; i > 0; i--) {
        const onnx_statement *statement = now->statements[i - 1];
        for (int j = 0; j < statement->count && statement->users; j++)
            statement->operands[j]->users++;
    }
}

static bool is_open(const onnx_statement *layer) {
    return layer->is_linear && layer->users == 1 && !layer->activation;
}

static void hand_over(onnx_statement *statement, onnx_statement *layer) {
    statement->same = layer;
    layer->users = statement->users;
}

static void take_bias(onnx_statement *sum, onnx_statement *layer, const onnx_statement *bias) {
    if (sum->same || !is_open(layer) || layer->has_bias || bias->kind != ONNX_WEIGHT ||
        bias->users != 1 ||
        !frl_onnx_shapes_equal(&bias->shape,
                               &ONNX_SHAPE(layer->shape.sizes[layer->shape.rank - 1])))
        return;
    frl_onnx_add_binding(layer,
                         (onnx_binding){"bias", bias->bindings->values, bias->bindings->origin});
    layer->has_bias = true;
    hand_over(sum, layer);
}

// A last dense layer becomes an `output`, whose units fine-tuning can change.
static void take_dense(onnx_statement *head, const onnx_statement *dense) {
    if (dense->activation && strcmp(head->activation, "identity") != 0) return;
    head->op = "output";
    head->options = frl_onnx_print(&head->reader->pool, "%s, %s", dense->options, head->options);
    head->operands[0] = dense->operands[0];
    head->bindings = dense->bindings;
    head->binding_count = dense->binding_count;
    head->is_linear = true;
    head->has_bias = dense->has_bias;
    if (dense->activation) head->activation = dense->activation;
}

static void simplify(onnx_statement *statement) {
    onnx_statement **operands = statement->operands;
    for (int i = 0; i < statement->count; i++)
        if (operands[i]->same) operands[i] = operands[i]->same;
    if (frl_onnx_is_op(statement, "add")) {
        take_bias(statement, operands[0], operands[1]);
        take_bias(statement, operands[1], operands[0]);
    } else if (frl_onnx_is_activation(statement) && is_open(operands[0]) &&
               !strstr(statement->op, "softmax")) {
        operands[0]->activation = statement->op;
        hand_over(statement, operands[0]);
    } else if (is_layer(statement, "loss") && is_layer(operands[0], "dense") &&
               operands[0]->users == 1) {
        take_dense(statement, operands[0]);
    }
}

void frl_onnx_group(onnx_reader *reader) {
    const struct onnx_attempt *now = &reader->now;
    count_users(now);
    for (size_t i = 0; i < now->statement_count; i++)
        if (now->statements[i]->users) simplify(now->statements[i]);
    count_users(now);
    for (size_t i = now->statement_count; i > 0; i--) {
        onnx_statement *statement = now->statements[i - 1];
        if (statement->kind == ONNX_LAYER || statement->kind == ONNX_INPUT)
            statement->group = statement;
        bool is_in_program = statement->kind == ONNX_OP && statement->is_batched;
        for (int j = 0; j < statement->count && statement->users; j++) {
            onnx_statement *operand = statement->operands[j];
            bool joins = is_in_program && (!operand->group || operand->group == statement->group);
            if (operand->is_batched) operand->group = joins ? statement->group : operand;
        }
    }
}
