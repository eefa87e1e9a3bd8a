#include "io/onnx/import/statement.h"

#include "base/number.h"

enum { MOST_STATEMENTS = 1 << 16 }; // Each takes a few kilobytes to translate.

static int axes_kept(const onnx_statement *statement, const onnx_statement *operand) {
    const onnx_shape *own = &statement->shape, *given = &operand->shape;
    if (!statement->is_batched) return 1;
    int kept = 1;
    while (kept < frl_min(own->rank, given->rank) - 1 && own->sizes[kept] == given->sizes[kept])
        kept++;
    return kept;
}

onnx_statement *frl_onnx_statement(onnx_reader *reader, const char *op,
                                   onnx_statement *const *operands, int count,
                                   const onnx_shape *shape, const char *options) {
    struct onnx_attempt *now = &reader->now;
    if (now->statement_count == MOST_STATEMENTS)
        frl_onnx_invalid(reader, "the graph would need over %d ops, which is too many",
                         MOST_STATEMENTS);
    frl_onnx_plain_shape(reader, shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->sizes[axis] == 0) frl_onnx_lack(reader, "an empty tensor");
        frl_onnx_note_extent(reader, shape->sizes[axis]);
    }
    onnx_statement *made = frl_onnx_allocate(&reader->pool, 1, sizeof *made);
    *made = (onnx_statement){
        .reader = reader,
        .op = op,
        .options = options,
        .name = now->node ? now->node->name : "",
        .operands =
            frl_onnx_copy(&reader->pool, operands, sizeof(onnx_statement *) * (size_t)count),
        .count = count,
        .shape = *shape,
        .is_batched = shape->rank > 1 && frl_onnx_counts_examples(reader, shape->sizes[0]),
        .kept = FERRULE_MAX_RANK,
        .index = now->statement_count,
        .entry = -1};
    for (int i = 0; i < count; i++)
        if (operands[i]->is_batched) frl_onnx_along(made, axes_kept(made, operands[i]));
    now->statements =
        frl_onnx_grow(&reader->pool, now->statements, made->index, sizeof(onnx_statement *));
    return now->statements[now->statement_count++] = made;
}

onnx_statement *frl_onnx_op(const char *op, onnx_statement *x, const onnx_shape *shape,
                            const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    const char *text = options ? frl_onnx_vprint(&x->reader->pool, options, arguments) : "";
    va_end(arguments);
    return frl_onnx_statement(x->reader, op, &x, 1, shape, text);
}

onnx_statement *frl_onnx_layer(const char *type, onnx_statement *x, const onnx_shape *shape,
                               const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    const char *text = options ? frl_onnx_vprint(&x->reader->pool, options, arguments) : "";
    va_end(arguments);
    onnx_statement *layer = frl_onnx_statement(x->reader, type, &x, 1, shape, text);
    layer->kind = ONNX_LAYER;
    return layer;
}

onnx_statement *frl_onnx_along(onnx_statement *statement, int axis) {
    statement->kept = (int)frl_clamp(axis, 1, statement->kept);
    return statement;
}

// Two sizes that may differ are left for the op to compare when they are known.
onnx_statement *frl_onnx_broadcast_op(const char *op, onnx_statement *const *operands, int count) {
    onnx_shape shape = {0};
    for (int i = 0; i < count; i++) shape.rank = (int)frl_max(shape.rank, operands[i]->shape.rank);
    int kept = FERRULE_MAX_RANK;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] = 1;
        for (int i = 0; i < count; i++) {
            int own = axis - shape.rank + operands[i]->shape.rank;
            onnx_size size = own < 0 ? 1 : operands[i]->shape.sizes[own];
            if (size != 1 && (shape.sizes[axis] == 1 || frl_onnx_is_known(size)))
                shape.sizes[axis] = size;
            if (size != 1 && !operands[i]->is_batched) kept = (int)frl_min(kept, axis);
        }
    }
    onnx_statement *made = frl_onnx_statement(operands[0]->reader, op, operands, count, &shape, "");
    return made->is_batched ? frl_onnx_along(made, kept) : made;
}

void frl_onnx_add_binding(onnx_statement *statement, onnx_binding binding) {
    statement->bindings = frl_onnx_grow(&statement->reader->pool, statement->bindings,
                                        statement->binding_count, sizeof binding);
    statement->bindings[statement->binding_count++] = binding;
}

onnx_statement *frl_onnx_without_number(const onnx_statement *statement, const char *op,
                                        double number) {
    if (!frl_onnx_is_op(statement, op)) return NULL;
    bool commutes = frl_onnx_is_op(statement, "add") || frl_onnx_is_op(statement, "multiply");
    for (int i = !commutes; i < 2; i++) {
        const onnx_statement *operand = statement->operands[i];
        if (frl_onnx_is_op(operand, "number") &&
            fabs(operand->number - number) <= 1e-7 * fabs(number))
            return statement->operands[1 - i];
    }
    return NULL;
}

onnx_statement *frl_onnx_number_statement(onnx_reader *reader, double number) {
    onnx_statement *made =
        frl_onnx_statement(reader, "number", NULL, 0, &(onnx_shape){0},
                           frl_onnx_print(&reader->pool, "value=%s", frl_real_text(number).chars));
    made->number = number;
    return made;
}

const char *frl_onnx_list_text(onnx_reader *reader, const int64_t *numbers, int count) {
    const char *text = "";
    for (int i = 0; i < count; i++)
        text =
            frl_onnx_print(&reader->pool, "%s%s%lld", text, i ? ", " : "", (long long)numbers[i]);
    return frl_onnx_print(&reader->pool, "[%s]", text);
}

// NULL unless `like` has all but one of the sizes that vary.
static onnx_statement *regroup_like(onnx_statement *x, const onnx_shape *shape,
                                    onnx_statement *like) {
    onnx_reader *reader = x->reader;
    ferrule_shape pattern = frl_onnx_plain_shape(reader, shape);
    int64_t axes[FERRULE_MAX_RANK];
    int copied = 0, open = 0;
    bool stays = like == x;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (pattern.sizes[axis] != FERRULE_FREE) continue;
        int found = -1;
        for (int other = 0; other < like->shape.rank; other++)
            if (like->shape.sizes[other] == shape->sizes[axis] && found != axis) found = other;
        open += found < 0;
        if (found < 0) continue;
        stays &= found == axis;
        pattern.sizes[axis] = 0;
        axes[copied++] = found;
    }
    if (open > 1 || like->is_integers) return NULL;
    const char *sizes = frl_onnx_list_text(reader, pattern.sizes, pattern.rank);
    if (stays) return frl_onnx_op("reshape", x, shape, "shape=%s", sizes);
    return frl_onnx_statement(reader, "regroup", (onnx_statement *[]){x, like}, 2, shape,
                              frl_onnx_print(&reader->pool, "shape=%s, axes=%s", sizes,
                                             frl_onnx_list_text(reader, axes, copied)));
}

onnx_statement *frl_onnx_regroup(onnx_statement *x, const onnx_shape *shape) {
    onnx_reader *reader = x->reader;
    while (!frl_onnx_shapes_equal(&x->shape, shape) &&
           (frl_onnx_is_op(x, "reshape") || frl_onnx_is_op(x, "regroup")))
        x = x->operands[0];
    if (frl_onnx_shapes_equal(&x->shape, shape)) return x;
    onnx_statement *made = regroup_like(x, shape, x);
    for (size_t i = reader->now.statement_count; !made && i > 0; i--)
        made = regroup_like(x, shape, reader->now.statements[i - 1]);
    if (!made) frl_onnx_lack(reader, "a reshaping of several axes that vary");
    return made;
}

onnx_statement *frl_onnx_permute(onnx_statement *x, const int *order) {
    onnx_shape shape = x->shape;
    int64_t axes[FERRULE_MAX_RANK];
    int first_moved = shape.rank;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        shape.sizes[axis] = x->shape.sizes[order[axis]];
        axes[axis] = order[axis];
        if (order[axis] != axis) first_moved = axis;
    }
    if (first_moved == shape.rank) return x;
    return frl_onnx_along(frl_onnx_op("transpose", x, &shape, "order=%s",
                                      frl_onnx_list_text(x->reader, axes, shape.rank)),
                          first_moved);
}

static onnx_statement *zeros(onnx_reader *reader, double size) {
    return frl_onnx_statement(reader, "zeros", NULL, 0, &ONNX_SHAPE(size),
                              frl_onnx_print(&reader->pool, "shape=[%.0f]", size));
}

// The first statement with an axis of that size or, unless `is_exact`, within a known amount of it.
static onnx_statement *find_witness(int *axis, onnx_reader *reader, onnx_size size, bool is_exact) {
    for (size_t i = 0; i < reader->now.statement_count; i++) {
        onnx_statement *witness = reader->now.statements[i];
        for (*axis = 0; *axis < witness->shape.rank && !witness->is_integers; ++*axis) {
            onnx_size own = witness->shape.sizes[*axis];
            if (own == size || (!is_exact && !frl_onnx_is_known(own) &&
                                frl_onnx_is_known(frl_onnx_minus(reader, size, own))))
                return witness;
        }
    }
    return NULL;
}

onnx_statement *frl_onnx_positions(onnx_reader *reader, onnx_size size, const char *bounds) {
    int axis = 0;
    onnx_shape shape = ONNX_SHAPE(size);
    onnx_statement *like =
        frl_onnx_is_known(size) ? zeros(reader, size) : find_witness(&axis, reader, size, true);
    if (!like) {
        like = find_witness(&axis, reader, size, false);
        if (!like) frl_onnx_lack(reader, "a size that varies, and is not that of any axis");
        double extra = frl_onnx_minus(reader, size, like->shape.sizes[axis]);
        like =
            frl_onnx_op("positions", like, &ONNX_SHAPE(like->shape.sizes[axis]), "axis=%d", axis);
        like = extra > 0 ? frl_onnx_op("pad", like, &shape, "after=%.0f", extra)
                         : frl_onnx_op("slice", like, &shape, "end=%.0f", extra);
        axis = 0;
    }
    return frl_onnx_op("positions", like, &shape, "axis=%d%s%s", axis, *bounds ? ", " : "", bounds);
}

static onnx_statement *filled(onnx_reader *reader, onnx_size size, int value) {
    return frl_onnx_op("fill", frl_onnx_positions(reader, size, ""), &ONNX_SHAPE(size), "value=%d",
                       value);
}

onnx_statement *frl_onnx_size_statement(onnx_reader *reader, onnx_size size) {
    if (frl_onnx_counts_examples(reader, size)) frl_onnx_mixes_examples(reader);
    onnx_size parts[FERRULE_MAX_RANK];
    int count = 0;
    onnx_statement *total =
        frl_onnx_number_statement(reader, frl_onnx_factorize(parts, &count, reader, size));
    for (int i = 0; i < count; i++) {
        // What is added to a size may take it below 1, which no axis can be.
        int axis = 0;
        const onnx_statement *like = find_witness(&axis, reader, parts[i], false);
        onnx_size own = like ? like->shape.sizes[axis] : parts[i];
        onnx_statement *terms[] = {
            frl_onnx_op("sum", filled(reader, own, 1), &ONNX_SHAPE(1), "axes=0, keep=true"),
            frl_onnx_number_statement(reader, frl_onnx_minus(reader, parts[i], own))};
        total = frl_onnx_broadcast_op(
            "multiply", (onnx_statement *[]){total, frl_onnx_broadcast_op("add", terms, 2)}, 2);
    }
    return total;
}

onnx_statement *frl_onnx_spread(onnx_statement *x, const onnx_shape *shape) {
    onnx_reader *reader = x->reader;
    onnx_statement *ground = NULL;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int own = axis - shape->rank + x->shape.rank;
        onnx_size size = shape->sizes[axis];
        if (size == 1 || (own >= 0 && x->shape.sizes[own] != 1)) continue;
        if (axis > 0 && frl_onnx_counts_examples(reader, size)) frl_onnx_mixes_examples(reader);
        onnx_shape column = ONNX_SHAPE(size);
        while (column.rank < shape->rank - axis) column.sizes[column.rank++] = 1;
        onnx_statement *line = frl_onnx_regroup(
            frl_onnx_is_known(size) ? zeros(reader, size) : filled(reader, size, 0), &column);
        ground =
            ground ? frl_onnx_broadcast_op("add", (onnx_statement *[]){ground, line}, 2) : line;
    }
    return frl_onnx_regroup(
        ground ? frl_onnx_broadcast_op("add", (onnx_statement *[]){x, ground}, 2) : x, shape);
}
