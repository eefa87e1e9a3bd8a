// Goes through a graph's nodes, and keeps what each name stands for.
#include "io/onnx/import/node.h"

#include "base/number.h"
#include "base/random.h"

enum { DEEPEST_GRAPH = 16 };

const onnx_operator *const frl_onnx_operator_tables[] = {
    frl_onnx_arithmetic_operators, frl_onnx_activation_operators, frl_onnx_shape_operators,
    frl_onnx_index_operators,      frl_onnx_reduction_operators,  frl_onnx_product_operators,
    frl_onnx_window_operators,     frl_onnx_resize_operators,     frl_onnx_normalization_operators,
    frl_onnx_recurrent_operators,  frl_onnx_control_operators,    NULL};

const char *frl_onnx_place(onnx_reader *reader) {
    const proto_node *node = reader->now.node;
    if (!node) return "";
    if (node->name[0] || !node->n_output)
        return frl_onnx_print(&reader->pool, "node '%.80s'", node->name);
    return frl_onnx_print(&reader->pool, "the node that makes '%.80s'", node->output[0]);
}

static void note_lack(onnx_reader *reader, const char *what) {
    struct onnx_attempt *now = &reader->now;
    now->lacks = frl_onnx_grow(&reader->pool, now->lacks, now->lack_count, sizeof *now->lacks);
    now->lacks[now->lack_count++] = (onnx_lack){what, frl_onnx_place(reader)};
}

void frl_onnx_lack(onnx_reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *what = frl_onnx_vprint(&reader->pool, format, arguments);
    va_end(arguments);
    const proto_node *node = reader->now.node;
    note_lack(reader,
              node ? frl_onnx_print(&reader->pool, "%s with %s", node->op_type, what) : what);
    reader->cause = ONNX_LACKS;
    frl_onnx_stop(&reader->pool, FERRULE_E_FORMAT);
}

void frl_onnx_invalid(onnx_reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *cause = frl_onnx_vprint(&reader->pool, format, arguments);
    va_end(arguments);
    frl_error_set("%s; export the model again", cause);
    if (reader->now.node)
        frl_error_prefix("%s (%.40s)", frl_onnx_place(reader), reader->now.node->op_type);
    frl_onnx_stop(&reader->pool, FERRULE_E_FORMAT);
}

void frl_onnx_mixes_examples(onnx_reader *reader) {
    if (reader->batching != ONNX_BATCH)
        frl_onnx_lack(reader, "work across the examples of a batch");
    reader->mixer = reader->now.node ? frl_onnx_place(reader) : "an input or an output";
    reader->cause = ONNX_MIXES_EXAMPLES;
    frl_onnx_stop(&reader->pool, FERRULE_E_FORMAT);
}

bool frl_onnx_step(onnx_reader *reader, void (*work)(void *user), void *user) {
    ferrule_status status = frl_onnx_try(&reader->pool, work, user);
    if (status && reader->cause != ONNX_LACKS) frl_onnx_stop(&reader->pool, status);
    reader->cause = ONNX_FAILED;
    return !status;
}

static onnx_value *find_slot(const struct onnx_attempt *now, const char *name) {
    size_t last = now->value_capacity - 1, at = (size_t)frl_random_key(0, name) & last;
    while (now->values[at].name && strcmp(now->values[at].name, name) != 0) at = (at + 1) & last;
    return &now->values[at];
}

onnx_value *frl_onnx_value(onnx_reader *reader, const char *name) {
    struct onnx_attempt *now = &reader->now;
    if (2 * now->value_count >= now->value_capacity) {
        const onnx_value *old = now->values;
        size_t old_capacity = now->value_capacity;
        now->value_capacity = old_capacity ? 4 * old_capacity : 64;
        now->values = frl_onnx_allocate(&reader->pool, (int64_t)now->value_capacity, sizeof *old);
        for (size_t i = 0; i < old_capacity; i++)
            if (old[i].name) *find_slot(now, old[i].name) = old[i];
    }
    onnx_value *value = find_slot(now, name);
    now->value_count += !value->name;
    value->name = name;
    return value;
}

// Exporters store equal weights once, so those that are still as they started are not truly shared.
void frl_onnx_define(onnx_reader *reader, const char *name, const onnx_tensor *tensor) {
    onnx_value *value = frl_onnx_value(reader, name);
    if (value->is_defined && reader->now.depth == 0)
        frl_onnx_invalid(reader, "'%.80s' is defined twice", name);
    if (tensor && !tensor->source && !tensor->shared && tensor->training != ONNX_FIXED &&
        value->uses > 1 && !frl_onnx_is_uniform(tensor)) {
        onnx_tensor *shared = frl_onnx_clone(tensor);
        shared->shared = frl_onnx_allocate(&reader->pool, 1, sizeof(const onnx_tensor *));
        tensor = shared;
    }
    value->tensor = tensor;
    value->is_defined = true;
}

const onnx_tensor *frl_onnx_find(onnx_reader *reader, const char *name) {
    const onnx_value *value = frl_onnx_value(reader, name);
    if (!value->is_defined)
        frl_onnx_invalid(
            reader,
            value->is_made_by_a_node
                ? "it needs '%.80s' before that is made: the graph has a cycle, or is out of order"
                : "nothing makes '%.80s'",
            name);
    return value->tensor;
}

// An Identity stands for a copy, and the others read no values.
void frl_onnx_count_uses(onnx_reader *reader, const proto_graph *graph) {
    for (size_t i = 0; i < graph->n_node; i++) {
        const proto_node *node = graph->node[i];
        bool reads = strcmp(node->op_type, "Shape") != 0 && strcmp(node->op_type, "Identity") != 0;
        for (size_t j = 0; j < node->n_input; j++) {
            onnx_value *value = frl_onnx_value(reader, node->input[j]);
            value->is_read = true;
            value->uses += reads && !(j == 1 && strcmp(node->op_type, "CastLike") == 0);
        }
        for (size_t j = 0; j < node->n_output; j++)
            frl_onnx_value(reader, node->output[j])->is_made_by_a_node = true;
    }
    for (size_t i = 0; i < graph->n_output; i++)
        frl_onnx_value(reader, graph->output[i]->name)->is_read = true;
}

static const onnx_operator *find_operator(const proto_node *node) {
    if (node->domain[0] && strcmp(node->domain, "ai.onnx") != 0) return NULL;
    for (const onnx_operator *const *table = frl_onnx_operator_tables; *table; table++)
        for (const onnx_operator *row = *table; row->name; row++)
            if (strcmp(row->name, node->op_type) == 0) return row;
    return NULL;
}

// Finds a word among those that `separator` divides, and returns what follows it, or NULL.
static const char *find_word(const char *words, const char *word, char separator) {
    for (const char *at = words;; at++) {
        size_t length = strcspn(at, separator == ' ' ? " =" : "| ");
        if (length && length == strlen(word) && strncmp(at, word, length) == 0) return at + length;
        at += strcspn(at, separator == ' ' ? " " : "| ");
        if (*at != separator) return NULL;
    }
}

// To pass over an attribute might change the answer.
static bool check_attributes(onnx_reader *reader, const onnx_operator *rule,
                             const proto_node *node) {
    size_t before = reader->now.lack_count;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const proto_attribute *given = node->attribute[i];
        const char *rest = find_word(rule->attributes ? rule->attributes : "", given->name, ' ');
        const char *value =
            given->s[0] ? given->s : frl_onnx_print(&reader->pool, "%lld", (long long)given->i);
        if (!rest)
            note_lack(reader, frl_onnx_print(&reader->pool, "%s with the attribute '%.60s'",
                                             rule->name, given->name));
        else if (*rest == '=' && !find_word(rest + 1, value, '|'))
            note_lack(reader, frl_onnx_print(&reader->pool, "%s with %s=%.60s", rule->name,
                                             given->name, value));
    }
    return reader->now.lack_count == before;
}

typedef struct {
    onnx_node node;
    const onnx_operator *rule;
} job;

static void run_rule(void *user) {
    const job *work = user;
    const onnx_node *node = &work->node;
    for (int i = 0; i < work->rule->least_inputs; i++)
        if (!node->in[i]) frl_onnx_invalid(node->reader, "its input number %d is missing", i + 1);
    if (node->output_count == 0) frl_onnx_invalid(node->reader, "it has no output");
    node->out[0] = work->rule->run(node);
    for (int i = 1; i < node->output_count && node->out[0]; i++)
        if (!node->out[i] && node->proto->output[i][0] &&
            frl_onnx_value(node->reader, node->proto->output[i])->is_read)
            frl_onnx_lack(node->reader, "its output number %d", i + 1);
}

// A node that follows an unsupported one cannot run, but its operator and attributes are checked.
static void run_node(onnx_reader *reader, const proto_node *proto) {
    onnx_pool *pool = &reader->pool;
    job work = {{reader, proto, .count = (int)proto->n_input, .output_count = (int)proto->n_output},
                find_operator(proto)};
    onnx_node *node = &work.node;
    node->in =
        frl_onnx_allocate(pool, node->count + ONNX_MOST_FIXED_INPUTS, sizeof(const onnx_tensor *));
    node->out = frl_onnx_allocate(pool, node->output_count + ONNX_MOST_FIXED_INPUTS,
                                  sizeof(const onnx_tensor *));
    if (!work.rule)
        note_lack(reader, frl_onnx_print(pool, "the operator %.60s%s%.60s", proto->domain,
                                         proto->domain[0] ? "." : "", proto->op_type));
    bool runs = work.rule && check_attributes(reader, work.rule, proto);
    for (int i = 0; i < node->count; i++) {
        if (proto->input[i][0]) node->in[i] = frl_onnx_find(reader, proto->input[i]);
        runs &= node->in[i] || !proto->input[i][0];
    }
    if (runs) node->variant = work.rule->variant ? work.rule->variant : "";
    runs = runs && frl_onnx_step(reader, run_rule, &work);
    for (int i = 0; i < node->output_count; i++)
        if (proto->output[i][0])
            frl_onnx_define(reader, proto->output[i], runs ? node->out[i] : NULL);
}

void frl_onnx_run_nodes(onnx_reader *reader, const proto_graph *graph) {
    const proto_node *outer = reader->now.node;
    for (size_t i = 0; i < graph->n_node; i++) {
        reader->now.node = graph->node[i];
        run_node(reader, graph->node[i]);
    }
    reader->now.node = outer;
}

static const onnx_tensor *run_branch(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    bool holds = frl_onnx_number(node, 0, "cond", 0) != 0;
    const proto_attribute *branch = frl_onnx_attribute(node, holds ? "then_branch" : "else_branch");
    const proto_graph *graph = branch && branch->has_g
                                   ? frl_onnx_unpack(&reader->pool, &frl_proto__graph__descriptor,
                                                     branch->g.data, branch->g.len)
                                   : NULL;
    if (!graph || graph->n_output != (size_t)node->output_count)
        frl_onnx_invalid(reader, "its branch is damaged");
    if (reader->now.depth == DEEPEST_GRAPH)
        frl_onnx_lack(reader, "branches nested over %d deep", DEEPEST_GRAPH);
    frl_onnx_count_uses(reader, graph);
    const onnx_tensor **stored = frl_onnx_allocate(&reader->pool, (int64_t)graph->n_initializer,
                                                   sizeof(const onnx_tensor *));
    for (size_t i = 0; i < graph->n_initializer; i++)
        stored[i] = frl_onnx_initializer(reader, graph->initializer[i]);
    reader->now.depth++;
    for (size_t i = 0; i < graph->n_initializer; i++)
        frl_onnx_define(reader, graph->initializer[i]->name, stored[i]);
    frl_onnx_run_nodes(reader, graph);
    reader->now.depth--;
    for (int i = 0; i < node->output_count; i++)
        node->out[i] = frl_onnx_find(reader, graph->output[i]->name);
    return node->out[0];
}

const onnx_operator frl_onnx_control_operators[] = {
    {"If", run_branch, 1, "then_branch else_branch"},
    {0},
};
