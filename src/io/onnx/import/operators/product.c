// Products of matrices, and what is made of them.
#include "io/onnx/import/node.h"

#include "base/unicode.h"

// A constant on the left may be an initial state, so only one on the right is surely a weight.
static const onnx_tensor *matmul(const onnx_node *node) {
    return frl_onnx_matmul(node->in[0], frl_onnx_as_weight(node->in[1]));
}

static const onnx_tensor *gemm(const onnx_node *node) {
    const onnx_tensor *a = node->in[0], *b = frl_onnx_as_weight(node->in[1]);
    frl_onnx_expect_rank(node, a, 2, 2);
    frl_onnx_expect_rank(node, b, 2, 2);
    double alpha = frl_onnx_real(node, "alpha", 1), beta = frl_onnx_real(node, "beta", 1);
    const onnx_tensor *y =
        frl_onnx_matmul(frl_onnx_move_axis(a, 0, frl_onnx_integer(node, "transA", 0) != 0),
                        frl_onnx_move_axis(b, 0, frl_onnx_integer(node, "transB", 0) != 0));
    if (alpha != 1) y = frl_onnx_with("multiply", y, alpha);
    if (!node->in[2] || beta == 0) return y;
    const onnx_tensor *bias = frl_onnx_as_weight(node->in[2]);
    return frl_onnx_combine("add", y, beta == 1 ? bias : frl_onnx_with("multiply", bias, beta));
}

// An operand of Einsum, with a letter for each axis. The axes of an ellipsis are digits, from its
// end.
typedef struct {
    const onnx_tensor *tensor;
    char labels[FERRULE_MAX_RANK + 1];
} term;

// Reads up to a comma, an arrow or the end. An ellipsis has `*extra` axes, unless `rank` settles
// that.
static const char *read_labels(char *labels, int *extra, const onnx_node *node, const char *at,
                               int rank) {
    size_t length = strcspn(at, ",-");
    const char *dots = strstr(at, "...");
    bool has_dots = dots && dots < at + length;
    int letters = 0;
    for (size_t i = 0; i < length; i++) letters += at[i] != ' ' && at[i] != '.';
    int hidden = !has_dots ? 0 : rank < 0 ? *extra : rank - letters;
    if (hidden < 0 || letters + hidden > FERRULE_MAX_RANK ||
        (rank >= 0 && letters + hidden != rank))
        frl_onnx_invalid(node->reader, "its equation does not suit its inputs");
    *extra = (int)frl_max(*extra, hidden);
    for (size_t i = 0; i < length; i++) {
        for (int axis = hidden; at + i == dots && axis > 0; axis--) *labels++ = (char)('0' + axis);
        if (frl_ascii_is_digit(at[i])) frl_onnx_invalid(node->reader, "its equation has a digit");
        if (at[i] != ' ' && at[i] != '.') *labels++ = at[i];
    }
    *labels = '\0';
    return at + length;
}

static void append_label(const onnx_node *node, char *labels, char label) {
    size_t length = strlen(labels);
    if (length == FERRULE_MAX_RANK) frl_onnx_lack(node->reader, "so many axes");
    labels[length] = label;
    labels[length + 1] = '\0';
}

// With no arrow: the ellipsis, then in order the letters that come only once.
static void imply_output(char *labels, const onnx_node *node, const char *equation, int extra) {
    for (int axis = extra; axis > 0; axis--) append_label(node, labels, (char)('0' + axis));
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            append_label(node, labels, (char)letter);
}

// The term with just these axes, in this order. Those that it has besides are summed.
static const onnx_tensor *with_labels(const onnx_node *node, term given, const char *labels) {
    const onnx_tensor *x = given.tensor;
    int order[FERRULE_MAX_RANK] = {0}, count = 0;
    unsigned kept = 0;
    for (; *labels; labels++) {
        const char *found = strchr(given.labels, *labels);
        if (!found || kept >> (found - given.labels) & 1)
            frl_onnx_invalid(node->reader, "its equation does not suit its inputs");
        order[count] = (int)(found - given.labels);
        kept |= 1U << order[count++];
    }
    for (int axis = 0, next = count; axis < x->shape.rank; axis++)
        if (!(kept >> axis & 1)) order[next++] = axis;
    unsigned summed = frl_onnx_axes_between(count, x->shape.rank);
    return frl_onnx_drop_axes(frl_onnx_reduce("sum", frl_onnx_transpose(x, order), summed), summed);
}

// The labels of `a` that `b` has or lacks, and that are or are not needed later.
static const char *sort_labels(const onnx_node *node, const term *a, const term *b, bool is_shared,
                               const char *needed, bool is_needed) {
    char *labels = frl_onnx_allocate(&node->reader->pool, 1, sizeof a->labels);
    for (const char *at = a->labels; *at; at++)
        if ((strchr(b->labels, *at) != NULL) == is_shared &&
            (strchr(needed, *at) != NULL) == is_needed)
            append_label(node, labels, *at);
    return labels;
}

// [batch..., rows, columns], of axes that begin at `rows` and at `columns`.
static const onnx_tensor *as_matrices(const onnx_tensor *x, int rows, int columns) {
    onnx_shape shape = x->shape;
    shape.rank = rows;
    frl_onnx_shape_append(x->reader, &shape, frl_onnx_product(x->reader, &x->shape, rows, columns));
    frl_onnx_shape_append(x->reader, &shape,
                          frl_onnx_product(x->reader, &x->shape, columns, x->shape.rank));
    return frl_onnx_reshape(x, shape);
}

static term contract(const onnx_node *node, term a, term b, const char *needed) {
    onnx_pool *pool = &node->reader->pool;
    const char *batch = sort_labels(node, &a, &b, true, needed, true),
               *inner = sort_labels(node, &a, &b, true, needed, false);
    const char *rows = sort_labels(node, &a, &b, false, needed, true),
               *columns = sort_labels(node, &b, &a, false, needed, true);
    const onnx_tensor *left =
        with_labels(node, a, frl_onnx_print(pool, "%s%s%s", batch, rows, inner));
    const onnx_tensor *right =
        with_labels(node, b, frl_onnx_print(pool, "%s%s%s", batch, inner, columns));
    int first = (int)strlen(batch), left_end = first + (int)strlen(rows),
        right_end = first + (int)strlen(inner);
    term result = {
        frl_onnx_matmul(as_matrices(left, first, left_end), as_matrices(right, first, right_end))};
    onnx_shape shape = result.tensor->shape;
    shape.rank = first;
    for (int axis = first; axis < left_end; axis++)
        shape.sizes[shape.rank++] = left->shape.sizes[axis];
    for (int axis = right_end; axis < right->shape.rank; axis++)
        frl_onnx_shape_append(node->reader, &shape, right->shape.sizes[axis]);
    result.tensor = frl_onnx_reshape(result.tensor, shape);
    for (const char *at = frl_onnx_print(pool, "%s%s%s", batch, rows, columns); *at; at++)
        append_label(node, result.labels, *at);
    return result;
}

static const onnx_tensor *einsum(const onnx_node *node) {
    onnx_pool *pool = &node->reader->pool;
    const proto_attribute *given = frl_onnx_attribute(node, "equation");
    const char *equation = given ? given->s : "", *at = equation;
    term *terms = frl_onnx_allocate(pool, node->count, sizeof *terms), output = {0};
    int extra = 0;
    for (int i = 0; i < node->count; i++) {
        if (!node->in[i] || (i > 0 && *at++ != ','))
            frl_onnx_invalid(node->reader, "its equation does not suit its inputs");
        terms[i].tensor = frl_onnx_as_weight(node->in[i]);
        at = read_labels(terms[i].labels, &extra, node, at, node->in[i]->shape.rank);
        for (const char *label = terms[i].labels; *label; label++)
            if (strchr(label + 1, *label)) frl_onnx_lack(node->reader, "a diagonal");
    }
    if (*at && strncmp(at, "->", 2) != 0)
        frl_onnx_invalid(node->reader, "its equation does not suit its inputs");
    if (*at) {
        read_labels(output.labels, &extra, node, at + 2, -1);
    } else {
        imply_output(output.labels, node, equation, extra);
    }
    term result = terms[0];
    for (int i = 1; i < node->count; i++) {
        const char *needed = output.labels;
        for (int later = i + 1; later < node->count; later++)
            needed = frl_onnx_print(pool, "%s%s", needed, terms[later].labels);
        result = contract(node, result, terms[i], needed);
    }
    return with_labels(node, result, output.labels);
}

// [batch, heads, time, size], from that or from [batch, time, heads * size].
static const onnx_tensor *split_heads(const onnx_node *node, int input, const char *heads_name) {
    const onnx_tensor *x = node->in[input];
    frl_onnx_expect_rank(node, x, 3, 4);
    if (x->shape.rank == 4) return x;
    double heads = (double)frl_onnx_integer(node, heads_name, 0);
    if (heads < 1) frl_onnx_invalid(node->reader, "it needs '%s'", heads_name);
    const onnx_size *sizes = x->shape.sizes;
    return frl_onnx_move_axis(
        frl_onnx_reshape(x, ONNX_SHAPE(sizes[0], sizes[1], heads,
                                       frl_onnx_quotient(node->reader, sizes[2], heads))),
        2, 1);
}

// Each head of keys or values serves several of queries, side by side.
static const onnx_tensor *share_heads(const onnx_tensor *x, onnx_size heads) {
    const onnx_size *sizes = x->shape.sizes;
    onnx_size copies = frl_onnx_exact_quotient(x->reader, heads, sizes[1]);
    if (isnan(copies))
        frl_onnx_invalid(x->reader, "its heads of keys do not divide those of queries");
    x = frl_onnx_expand(frl_onnx_insert_axis(x, 2), ONNX_SHAPE(copies, 1, 1));
    return frl_onnx_reshape(x, ONNX_SHAPE(sizes[0], heads, sizes[2], sizes[3]));
}

static const onnx_tensor *attention(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    if (node->in[4] || node->in[5] || node->in[6])
        frl_onnx_lack(reader, "a cache of keys and values");
    if (frl_onnx_real(node, "softcap", 0) != 0) frl_onnx_lack(reader, "'softcap'");
    const onnx_tensor *queries = split_heads(node, 0, "q_num_heads"), *mask = node->in[3];
    const onnx_size *sizes = queries->shape.sizes;
    if (!frl_onnx_is_known(sizes[3])) frl_onnx_lack(reader, "heads whose size varies");
    const onnx_tensor *keys = share_heads(split_heads(node, 1, "kv_num_heads"), sizes[1]);
    const onnx_tensor *values = share_heads(split_heads(node, 2, "kv_num_heads"), sizes[1]);
    const onnx_tensor *never = frl_onnx_scalar(reader, queries->type, -INFINITY);
    const onnx_tensor *scores = frl_onnx_matmul(
        frl_onnx_with("multiply", queries, frl_onnx_real(node, "scale", 1 / sqrt(sizes[3]))),
        frl_onnx_move_axis(keys, 2, 3));
    if (mask)
        scores = mask->type == ONNX_BOOL ? frl_onnx_select(mask, scores, never)
                                         : frl_onnx_combine("add", scores, frl_onnx_as_fixed(mask));
    if (frl_onnx_integer(node, "is_causal", 0))
        scores = frl_onnx_select(
            frl_onnx_combine("greater", frl_onnx_range(reader, keys->shape.sizes[2]),
                             frl_onnx_insert_axis(frl_onnx_range(reader, sizes[2]), 1)),
            never, scores);
    const onnx_tensor *y =
        frl_onnx_matmul(frl_onnx_apply_along("softmax", scores, 3, NULL), values);
    if (node->in[0]->shape.rank == 4) return y;
    return frl_onnx_reshape(
        frl_onnx_move_axis(y, 1, 2),
        ONNX_SHAPE(sizes[0], sizes[2], frl_onnx_times(reader, sizes[1], y->shape.sizes[3])));
}

const onnx_operator frl_onnx_product_operators[] = {
    {"MatMul", matmul, 2},
    {"Gemm", gemm, 2, "alpha beta transA transB"},
    {"Einsum", einsum, 1, "equation"},
    {"Attention", attention, 3,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {0},
};
