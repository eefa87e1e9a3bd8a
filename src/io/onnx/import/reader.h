// Reading an ONNX model. Each node turns tensors (tensor.h) into tensors. Those that depend on data
// leave statements (statement.h) behind, which at the end are grouped into layers.
#ifndef FRL_IO_ONNX_IMPORT_READER_H
#define FRL_IO_ONNX_IMPORT_READER_H

#include "io/import.h"
#include "io/onnx/pool.h"

// What the first axis of the inputs is taken for.
typedef enum {
    ONNX_BATCH,        // It counts examples, and is followed through the graph.
    ONNX_BATCH_OF_ONE, // It has size 1, so the graph is run for each example, side by side.
    ONNX_NO_BATCH,     // The same, but the whole of each input is one example.
} onnx_batching;

// Why the work stopped, where that is not simply a failure.
typedef enum { ONNX_FAILED, ONNX_LACKS, ONNX_MIXES_EXAMPLES, ONNX_PINNED_A_SIZE } onnx_cause;

typedef struct onnx_statement onnx_statement;
typedef struct onnx_tensor onnx_tensor;

// An axis that the file calls free, but which its graph needs to have one size, or another's.
typedef struct {
    const char *name, *other;
    double size;
} onnx_pin;

typedef struct {
    const char *what, *place;
} onnx_lack;

// What a name stands for.
typedef struct {
    const char *name;
    const onnx_tensor *tensor; // NULL if the node that makes it is not supported.
    int64_t uses;              // Of its values.
    bool is_read, is_defined, is_made_by_a_node;
} onnx_value;

typedef struct onnx_reader {
    frl_import *import;
    onnx_pool pool;
    const proto_model *model;
    int64_t opset, external_bytes;
    int64_t declared_batch; // 0 if it varies.
    const onnx_tensor **initializers;
    bool has_weights; // Among those, rather than in Constant nodes.
    bool channels_first;
    onnx_pin *pins;
    size_t pin_count;
    onnx_batching batching;
    onnx_cause cause;
    const char *mixer; // The place that showed the first axis not to be a batch.

    // Each attempt at the graph starts these anew.
    struct onnx_attempt {
        double rows;  // The size of our own batch.
        double batch; // The size that it has in the graph, or 0 if it has no axis there.
        struct onnx_atom *atoms;
        struct onnx_product *products;
        onnx_statement **statements;
        onnx_value *values; // A hash table.
        onnx_lack *lacks;
        size_t atom_count, product_count, statement_count, value_count, value_capacity, lack_count;
        const proto_node *node;     // In hand, or NULL.
        const char *untied, *moved; // The first weight, and output, that the user is told of.
        int depth;                  // Of graphs within graphs.
    } now;

    frl_description description;
    frl_text text; // For whoever needs one, since a jump must leave nothing to free.
} onnx_reader;

// "node 'NAME'", or "".
const char *frl_onnx_place(onnx_reader *reader);

// Gives the node in hand up, as "OPERATOR with ...", and lets the next go on.
_Noreturn void frl_onnx_lack(onnx_reader *reader, const char *format, ...) FERRULE_FORMAT(2);

// Refuses a file that breaks the standard.
_Noreturn void frl_onnx_invalid(onnx_reader *reader, const char *format, ...) FERRULE_FORMAT(2);

// Starts again, because the node in hand works across what was taken for the batch.
_Noreturn void frl_onnx_mixes_examples(onnx_reader *reader);

// A constant from the file, which may keep its elements in another.
onnx_tensor *frl_onnx_stored(onnx_reader *reader, const proto_tensor *stored);

// The same, and decides whether training may change it.
const onnx_tensor *frl_onnx_initializer(onnx_reader *reader, const proto_tensor *stored);

onnx_value *frl_onnx_value(onnx_reader *reader, const char *name);
void frl_onnx_define(onnx_reader *reader, const char *name, const onnx_tensor *tensor);

// The value of a name that must be defined by now. NULL if its node is not supported.
const onnx_tensor *frl_onnx_find(onnx_reader *reader, const char *name);

// Notes how often each name is read. Call it before defining any of them.
void frl_onnx_count_uses(onnx_reader *reader, const proto_graph *graph);
void frl_onnx_run_nodes(onnx_reader *reader, const proto_graph *graph);

// Runs one step, such as a node. If that lacks support, it is noted, and the result is false.
bool frl_onnx_step(onnx_reader *reader, void (*work)(void *user), void *user);

// Chooses the first `batching` to try, and the layout.
void frl_onnx_survey_inputs(onnx_reader *reader);
void frl_onnx_add_inputs(onnx_reader *reader);
void frl_onnx_add_outputs(onnx_reader *reader);

// Makes the model of the statements.
void frl_onnx_make_model(onnx_reader *reader);

#endif
