// A formula is a number times a product of atoms, in order. An atom is a named size, a sum with no
// common factor, or a quotient. So most that are equal come out alike, however they were made.
#include "io/onnx/import/size.h"

enum { MOST_FORMULAS = 4096 };

#define LARGEST 0x1p50

typedef struct onnx_atom {
    enum { NAMED, SUM, QUOTIENT } kind;
    onnx_size left, right;
    const char *name;
    double least;
    bool counts_examples;
} atom;

typedef struct onnx_product {
    double scale;
    int count, atoms[FERRULE_MAX_RANK];
    bool is_extent;
} product;

static product product_of(const onnx_reader *reader, onnx_size size) {
    return frl_onnx_is_known(size) ? (product){size} : reader->now.products[(size_t)size];
}

static bool are_alike(const product *a, const product *b) {
    return a->count == b->count && memcmp(a->atoms, b->atoms, sizeof(int) * (size_t)a->count) == 0;
}

static onnx_size size_of(onnx_reader *reader, product wanted) {
    struct onnx_attempt *now = &reader->now;
    if (wanted.count == 0 || wanted.scale == 0) return wanted.scale;
    size_t index = 0;
    while (index < now->product_count && !(now->products[index].scale == wanted.scale &&
                                           are_alike(&now->products[index], &wanted)))
        index++;
    if (index == MOST_FORMULAS || fabs(wanted.scale) > LARGEST)
        frl_onnx_lack(reader, "too much arithmetic on sizes that vary");
    if (index == now->product_count) {
        now->products = frl_onnx_grow(&reader->pool, now->products, index, sizeof wanted);
        wanted.is_extent = false;
        now->products[now->product_count++] = wanted;
    }
    return (double)index + 0.5;
}

static double least_of(const onnx_reader *reader, onnx_size size) {
    product whole = product_of(reader, size);
    double least = whole.count && whole.scale < 0 ? -INFINITY : whole.scale;
    for (int i = 0; i < whole.count && isfinite(least); i++) {
        double own = reader->now.atoms[whole.atoms[i]].least;
        least = own < 0 && whole.count > 1 ? -INFINITY : least * own;
    }
    return whole.is_extent ? fmax(least, 1) : least;
}

bool frl_onnx_counts_examples(onnx_reader *reader, onnx_size size) {
    product whole = product_of(reader, size);
    for (int i = 0; i < whole.count; i++)
        if (reader->now.atoms[whole.atoms[i]].counts_examples) return true;
    return false;
}

static bool is_same_atom(const atom *a, const atom *b) {
    if (a->kind != b->kind) return false;
    return a->kind == NAMED ? strcmp(a->name, b->name) == 0
                            : a->left == b->left && a->right == b->right;
}

static onnx_size size_of_atom(onnx_reader *reader, atom wanted) {
    struct onnx_attempt *now = &reader->now;
    size_t index = 0;
    while (index < now->atom_count && !is_same_atom(&now->atoms[index], &wanted)) index++;
    if (index == now->atom_count) {
        double left = least_of(reader, wanted.left);
        wanted.least = wanted.kind == NAMED ? 1
                       : wanted.kind == SUM ? left + least_of(reader, wanted.right)
                                            : floor(left / wanted.right);
        // The batch is the first to be named.
        wanted.counts_examples = index == 0 || frl_onnx_counts_examples(reader, wanted.left) ||
                                 frl_onnx_counts_examples(reader, wanted.right);
        now->atoms = frl_onnx_grow(&reader->pool, now->atoms, index, sizeof wanted);
        now->atoms[now->atom_count++] = wanted;
    }
    return size_of(reader, (product){1, 1, {(int)index}});
}

// NULL unless the size is a number times one atom.
static const atom *sole_atom(const onnx_reader *reader, onnx_size size) {
    product whole = product_of(reader, size);
    return whole.count == 1 ? &reader->now.atoms[whole.atoms[0]] : NULL;
}

onnx_size frl_onnx_named_size(onnx_reader *reader, const char *name) {
    // A pin names only what was not yet pinned, so one pass follows a chain of them.
    for (size_t i = 0; i < reader->pin_count; i++) {
        if (strcmp(reader->pins[i].name, name) != 0) continue;
        if (!reader->pins[i].other) return reader->pins[i].size;
        name = reader->pins[i].other;
    }
    return size_of_atom(reader, (atom){NAMED, .name = name});
}

onnx_size frl_onnx_times(onnx_reader *reader, onnx_size a, onnx_size b) {
    product whole = product_of(reader, a), other = product_of(reader, b);
    if (whole.count + other.count > FERRULE_MAX_RANK)
        frl_onnx_lack(reader, "too much arithmetic on sizes that vary");
    whole.scale *= other.scale;
    for (int i = 0; i < other.count; i++) {
        int at = whole.count++;
        for (; at > 0 && whole.atoms[at - 1] > other.atoms[i]; at--)
            whole.atoms[at] = whole.atoms[at - 1];
        whole.atoms[at] = other.atoms[i];
    }
    return size_of(reader, whole);
}

// Returns the part that varies, and leaves the number that is added to it.
static onnx_size split_offset(double *offset, onnx_reader *reader, onnx_size size) {
    *offset = frl_onnx_is_known(size) ? size : 0;
    const atom *sum = sole_atom(reader, size);
    if (!sum || sum->kind != SUM || !frl_onnx_is_known(sum->right)) return size - *offset;
    double scale = product_of(reader, size).scale;
    *offset = scale * sum->right;
    return frl_onnx_times(reader, scale, sum->left);
}

static onnx_size add_offset(onnx_reader *reader, onnx_size term, double offset) {
    if (frl_onnx_is_known(term) || offset == 0) return term + offset;
    if (fabs(offset) > LARGEST) frl_onnx_lack(reader, "too much arithmetic on sizes that vary");
    product whole = product_of(reader, term);
    double common = fabs(whole.scale), other = fabs(offset);
    while (other != 0) { // Euclid's algorithm.
        double rest = fmod(common, other);
        common = other;
        other = rest;
    }
    common = copysign(common, whole.scale);
    whole.scale /= common;
    return frl_onnx_times(
        reader, common, size_of_atom(reader, (atom){SUM, size_of(reader, whole), offset / common}));
}

onnx_size frl_onnx_plus(onnx_reader *reader, onnx_size a, onnx_size b) {
    double first = 0, second = 0;
    a = split_offset(&first, reader, a);
    b = split_offset(&second, reader, b);
    product left = product_of(reader, a), right = product_of(reader, b);
    left.scale += right.scale;
    onnx_size term = a == 0 || b == 0 ? a + b
                     : are_alike(&left, &right)
                         ? size_of(reader, left)
                         : size_of_atom(reader, (atom){SUM, fmin(a, b), fmax(a, b)});
    return add_offset(reader, term, first + second);
}

onnx_size frl_onnx_minus(onnx_reader *reader, onnx_size a, onnx_size b) {
    return a == b ? 0 : frl_onnx_plus(reader, a, frl_onnx_times(reader, -1, b));
}

onnx_size frl_onnx_quotient(onnx_reader *reader, onnx_size size, double divisor) {
    double offset = 0;
    onnx_size term = split_offset(&offset, reader, size);
    double whole = floor(offset / divisor);
    onnx_size rest = frl_onnx_exact_quotient(reader, term, divisor);
    if (isnan(rest))
        rest = size_of_atom(
            reader, (atom){QUOTIENT, add_offset(reader, term, offset - whole * divisor), divisor});
    return frl_onnx_plus(reader, rest, whole);
}

// Takes out the atoms that the two have in common.
static void cancel(product *a, product *b) {
    for (int i = a->count - 1, j = b->count - 1; i >= 0 && j >= 0;) {
        int left = a->atoms[i], right = b->atoms[j];
        if (left == right) {
            memmove(a->atoms + i, a->atoms + i + 1, sizeof(int) * (size_t)(--a->count - i));
            memmove(b->atoms + j, b->atoms + j + 1, sizeof(int) * (size_t)(--b->count - j));
        }
        i -= left >= right;
        j -= right >= left;
    }
}

onnx_size frl_onnx_exact_quotient(onnx_reader *reader, onnx_size a, onnx_size b) {
    product left = product_of(reader, a), right = product_of(reader, b);
    const atom *part = sole_atom(reader, b);
    if (part && part->kind == QUOTIENT && part->left == a && right.scale == 1) return part->right;
    cancel(&left, &right);
    if (right.count || right.scale == 0 || fmod(left.scale, right.scale) != 0) return NAN;
    left.scale /= right.scale;
    return size_of(reader, left);
}

bool frl_onnx_at_least(onnx_reader *reader, onnx_size a, onnx_size b) {
    if (frl_onnx_is_known(b)) return least_of(reader, a) >= b || b <= -ONNX_ENDLESS;
    if (frl_onnx_is_known(a) && fabs(a) >= ONNX_ENDLESS) return a > 0;
    return least_of(reader, frl_onnx_minus(reader, a, b)) >= 0;
}

void frl_onnx_note_extent(onnx_reader *reader, onnx_size size) {
    if (!frl_onnx_is_known(size)) reader->now.products[(size_t)size].is_extent = true;
}

double frl_onnx_factorize(onnx_size parts[FERRULE_MAX_RANK], int *count, onnx_reader *reader,
                          onnx_size size) {
    product whole = product_of(reader, size);
    for (*count = 0; *count < whole.count; ++*count)
        parts[*count] = size_of(reader, (product){1, 1, {whole.atoms[*count]}});
    return whole.scale;
}

// NULL unless it is one named size other than the batch.
static const char *sole_name(const onnx_reader *reader, const product *whole) {
    return whole->count == 1 && whole->atoms[0] > 0 ? reader->now.atoms[whole->atoms[0]].name
                                                    : NULL;
}

void frl_onnx_pin_equal(onnx_reader *reader, onnx_size a, onnx_size b) {
    product left = product_of(reader, a), right = product_of(reader, b);
    cancel(&left, &right);
    const product *open = left.count ? &left : &right, *other = left.count ? &right : &left;
    onnx_pin pin = {sole_name(reader, open), sole_name(reader, other), other->scale / open->scale};
    if (!pin.name || (other->count ? !pin.other || pin.size != 1
                                   : !(pin.size >= 1 && frl_onnx_is_known(pin.size))))
        return;
    reader->pins = frl_onnx_grow(&reader->pool, reader->pins, reader->pin_count, sizeof pin);
    reader->pins[reader->pin_count++] = pin;
    reader->cause = ONNX_PINNED_A_SIZE;
    frl_onnx_stop(&reader->pool, FERRULE_E_FORMAT);
}

onnx_size frl_onnx_product(onnx_reader *reader, const onnx_shape *shape, int first, int end) {
    onnx_size total = 1;
    for (int axis = first; axis < end; axis++)
        total = frl_onnx_times(reader, total, shape->sizes[axis]);
    return total;
}

bool frl_onnx_shapes_equal(const onnx_shape *a, const onnx_shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; axis < a->rank && equal; axis++) equal = a->sizes[axis] == b->sizes[axis];
    return equal;
}

bool frl_onnx_shape_is_known(const onnx_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!frl_onnx_is_known(shape->sizes[axis])) return false;
    return true;
}

void frl_onnx_shape_append(onnx_reader *reader, onnx_shape *shape, onnx_size size) {
    if (shape->rank == FERRULE_MAX_RANK) frl_onnx_lack(reader, "so many axes");
    shape->sizes[shape->rank++] = size;
}

ferrule_shape frl_onnx_plain_shape(onnx_reader *reader, const onnx_shape *shape) {
    ferrule_shape plain = {shape->rank};
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        onnx_size size = shape->sizes[axis];
        bool is_known = frl_onnx_is_known(size);
        count *= is_known ? fmax(size, 1) : 1;
        if (size < 0 || size > FRL_LARGEST_SIZE || count > (double)FRL_MOST_ELEMENTS)
            frl_onnx_invalid(reader, "a tensor would have an axis of size %.15g, which is %s", size,
                             size < 0 ? "negative" : "too large");
        plain.sizes[axis] = is_known ? (int64_t)size : FERRULE_FREE;
    }
    return plain;
}
