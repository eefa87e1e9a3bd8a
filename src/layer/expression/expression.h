// Users' expressions. Each public call, and each line of a saved program, is a statement: a public
// op, its operands and its options. Statements are checked here, then emitted as internal ops,
// which assume valid operands and stay free to change.
#ifndef FRL_LAYER_EXPRESSION_EXPRESSION_H
#define FRL_LAYER_EXPRESSION_EXPRESSION_H

#include "layer/axes.h"
#include "layer/window.h"

#include <ferrule/ops.h>

enum { FRL_MOST_STATEMENTS = 10000, FRL_MOST_LISTED = 128, FRL_WORD_SIZE = 64 };

// What a statement gave. Its number, from 1, is the id of a ferrule_value.
typedef struct {
    frl_value value;
    bool needs_labels;
    char name[FRL_WORD_SIZE];
} frl_term;

struct ferrule_expression {
    frl_site *site;
    frl_term *terms;
    int64_t count, capacity;
    frl_value anchor;               // Any value, for the ops that need no operand.
    uint64_t draws;                 // Random ops so far.
    frl_text *record;               // Receives each statement as a line, unless NULL.
    char message[FRL_MESSAGE_SIZE]; // Other calls may fail before the first error is reported.

    // The rest is for layers.
    frl_target_kind labels_kind;
    const char *options;
    frl_text *asked; // The options that its function has asked for, as option text.
    frl_term *weights;
    int64_t weight_count, weight_capacity;
    frl_value inputs[FRL_MOST_LAYER_INPUTS], labels, output, losses, mask;
    bool sets_mask;
};

// The options of every op.
typedef struct {
    frl_axis_list axes, shape;
    FRL_LIST_OF(FRL_MOST_LISTED) values;
    int64_t axis, first, end, groups;
    double number, lowest, highest;
    bool keep;
    frl_initializer initializer;
    frl_window_config window;
    char name[FRL_WORD_SIZE], layer[FRL_NAME_SIZE];
} frl_op_options;

// clang-format off
#define FRL_AXIS_FIELD \
    {FRL_FIELD(frl_op_options, axis), FRL_INTEGER(-FERRULE_MAX_RANK, FERRULE_MAX_RANK - 1), "-1", \
     "Along which it works."}
// clang-format on

typedef struct {
    ferrule_expression *expression;
    frl_graph *graph;
    int variant, count;
    frl_value in[FRL_MAX_INPUTS];
    ferrule_shape shape; // Of the first operand.
    bool needs_labels;   // One of the operands depends on them.
    frl_op_options options;
} frl_statement;

// A table of these ends with {0}.
typedef struct {
    const char *name;
    int least_operands, most_operands;
    frl_value (*emit)(const frl_statement *statement);
    int variant;
    int least_rank;          // Of the first operand.
    const frl_field *fields; // NULL for none.
} frl_public_op;

extern const frl_public_op frl_arithmetic_ops[], frl_axis_ops[], frl_size_ops[];

// Those by which an expression meets its layer: inputs, weights, masks, labels and results.
extern const frl_public_op frl_layer_ops[];

// The activations share one op, and `variant` tells them apart.
extern const frl_public_op frl_activation_op;

// False if there is none by that name.
bool frl_public_op_find(frl_public_op *out, const char *name);

// Whether `name` is ASCII letters, digits and underscores, and fits in FRL_WORD_SIZE.
bool frl_is_word(const char *name);
size_t frl_word_length(const char *text);

// Checks, emits and records one statement.
ferrule_value frl_expression_apply(ferrule_expression *expression, const char *op,
                                   const ferrule_value *operands, size_t count,
                                   const char *options);

// Adds a value that no statement made.
ferrule_value frl_expression_add(ferrule_expression *expression, frl_value value);

// Fails the graph if `value` is not of this expression.
frl_value frl_expression_find(ferrule_expression *expression, ferrule_value value);

// Whether a public call may go on: there is an expression, and it has no error.
static inline bool frl_expression_is_sound(const ferrule_expression *expression) {
    return expression && !expression->site->graph->status;
}

// Keeps the message of a new error, and returns none.
ferrule_value frl_expression_keep_error(ferrule_expression *expression);

// Makes the expression's error this thread's latest again, and returns it.
ferrule_status frl_expression_status(const ferrule_expression *expression);

// Runs the lines of a program, each "NAME = op(operands, options)", or only those that make
// weights.
void frl_expression_run(ferrule_expression *expression, const char *program, bool only_weights);

void frl_expression_release(ferrule_expression *expression);

// A constant, whose values the caller writes to `*values` unless the graph has failed.
frl_value frl_expression_constant(double **values, ferrule_expression *expression,
                                  ferrule_shape shape);

// If the first operand has no such axis, fails the graph and gives 0.
int frl_statement_axis(const frl_statement *statement, int64_t given);

ferrule_shape frl_shape_from_list(const frl_axis_list *list);

// 1 where they differ, and else 0.
frl_value frl_unequal(frl_graph *graph, frl_value a, frl_value b);

#endif
