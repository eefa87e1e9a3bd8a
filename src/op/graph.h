// The op graph: values, and the nodes that compute them, in an order in which they can run.
#ifndef FRL_OP_GRAPH_H
#define FRL_OP_GRAPH_H

#include "tensor/tensor.h"

#include <stdalign.h>

// An index into a graph's values. A zeroed one is absent, so optional operands need no care.
typedef int32_t frl_value;
#define FRL_NONE 0

// An op's own operands come first. The last slots are the tail, which only fusion fills:
//   y = op(...) + bias;  y = normalize(y, mean, variance, gamma, beta) + residual;
//   then relu, if set;  then 0 wherever gate <= 0.
enum {
    FRL_TAIL_BIAS = 13,
    FRL_TAIL_MEAN,
    FRL_TAIL_VARIANCE,
    FRL_TAIL_GAMMA,
    FRL_TAIL_BETA,
    FRL_TAIL_RESIDUAL,
    FRL_TAIL_GATE,
    FRL_MAX_INPUTS
};
enum { FRL_MAX_OUTPUTS = 8, FRL_ATTRIBUTES_SIZE = 192, FRL_MOST_NODES = 250000 };

#define FRL_OPERAND(index) (1U << (index))
#define FRL_OPERANDS(...) ((const frl_value[FRL_MAX_INPUTS]){__VA_ARGS__})

typedef struct frl_graph frl_graph;
typedef struct frl_op frl_op;

typedef struct {
    const frl_op *op;
    frl_value inputs[FRL_MAX_INPUTS], outputs[FRL_MAX_OUTPUTS];
    double epsilon; // These two are the tail's.
    bool relu;
    bool runs;     // False once nothing needs its data. It still gives its outputs their shapes.
    int32_t layer; // The builder's tag, for errors and summaries; -1 for none.
    alignas(double) unsigned char attributes[FRL_ATTRIBUTES_SIZE];
} frl_node;

// What a derivative rule works from, and where it leaves the gradient of each wanted operand.
typedef struct {
    frl_node node;
    frl_value output_gradients[FRL_MAX_OUTPUTS];
    bool wanted[FRL_MAX_INPUTS];
    frl_value gradients[FRL_MAX_INPUTS];
} frl_derivation;

struct frl_op {
    const char *name;
    int outputs;
    size_t attributes_size;

    // Sets the outputs' types, which start as that of operand 0. It runs when the node is added,
    // with free axes, and again whenever sizes change, with none. NULL accepts them as they start.
    ferrule_status (*infer)(frl_tensor *out, const frl_tensor *const *in, const void *attributes);

    // Emits the gradients as more ops. NULL for the ops that derivatives themselves are made of.
    void (*derive)(frl_graph *graph, frl_derivation *derivation);

    // Sets of operands, made with FRL_OPERAND.
    unsigned shape_only; // Their data is never read.
    unsigned constant;   // No gradient flows to them.
    unsigned overwrites; // Output 0 may take their memory.
    unsigned mutates;    // They are stored values that the op changes.

    bool is_view; // Output 0 is the memory of operand 0, and no kernel runs.
    bool takes_tail;
    bool
        saves; // Its last output is for its gradient op alone, in a form that the back end chooses.
};

// Values live in regions of memory. The plan lays out the arena; its caller supplies the others.
enum { FRL_ARENA = 0, FRL_MAX_REGIONS = 8 };

typedef struct {
    frl_tensor tensor;
    int32_t producer; // A node, or -1 for a value that is fed or stored.
    int region;
    int64_t offset_bytes;
    bool kept;     // Readable once the plan has run.
    bool editable; // Kept, and the caller may write over it before the plan goes on.
    bool is_shown; // Kept only to be looked at, which a plan may be told is not wanted.
} frl_value_record;

// The graph keeps its first error, after which every call does nothing and returns FRL_NONE.
struct frl_graph {
    const ferrule_context *context;
    ferrule_status status;
    int32_t layer; // Tags the nodes added from now on.
    frl_node *nodes;
    frl_value_record *values;
    int64_t node_count, node_capacity, value_count, value_capacity;
    struct frl_graph_block *blocks;
};

ferrule_status frl_graph_init(frl_graph *graph, const ferrule_context *context);
void frl_graph_free(frl_graph *graph);

// The copy uses the original's blocks, so it must not outlive that. Free it even if this fails.
ferrule_status frl_graph_copy(frl_graph *out, const frl_graph *graph);

// A block for attributes to point to, which the graph frees. NULL once the graph has failed.
void *frl_graph_allocate(frl_graph *graph, int64_t size_bytes);

// Records the graph's first error, and returns FRL_NONE.
frl_value frl_graph_fail(frl_graph *graph, ferrule_status status, const char *format, ...)
    FERRULE_FORMAT(3);

// A value that the caller writes into the arena before each run.
frl_value frl_fed(frl_graph *graph, ferrule_dtype dtype, ferrule_shape shape);

// A value that outlasts runs, such as a parameter.
frl_value frl_stored(frl_graph *graph, ferrule_dtype dtype, ferrule_shape shape, int region,
                     int64_t offset_bytes);

// Adds a node and returns its first output; any others follow in number.
frl_value frl_apply(frl_graph *graph, const frl_op *op, const frl_value inputs[FRL_MAX_INPUTS],
                    const void *attributes);

void frl_keep(frl_graph *graph, frl_value value);
void frl_keep_to_show(frl_graph *graph, frl_value value);

// Works out the types of a node's outputs from those that its operands have now.
ferrule_status frl_node_infer(frl_graph *graph, const frl_node *node);

// By value, because adding to the graph moves its records. FRL_NONE is a scalar.
static inline ferrule_shape frl_shape_of(const frl_graph *graph, frl_value value) {
    return graph->values[value].tensor.shape;
}

static inline ferrule_dtype frl_dtype_of(const frl_graph *graph, frl_value value) {
    return graph->values[value].tensor.dtype;
}

// NULL for a value that is fed or stored. Valid until the graph grows.
static inline frl_node *frl_producer(const frl_graph *graph, frl_value value) {
    int32_t node = graph->values[value].producer;
    return node < 0 ? NULL : &graph->nodes[node];
}

// Whether the node reads the data of operand `index`.
static inline bool frl_node_reads(const frl_node *node, int index) {
    return node->inputs[index] && !(node->op->shape_only & FRL_OPERAND(index));
}

#endif
