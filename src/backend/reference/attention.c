#include "backend/reference/reference.h"

#include "base/random.h"
#include "op/attention.h"

#include <math.h>
#include <string.h>

// One head of one query, over the keys of one example.
typedef struct {
    const frl_operands *operands;
    int64_t example, head, time, key_size, value_size, heads;
    int64_t visible; // It sees this many of the real keys.
    double *weights; // For each step; zero for those that it does not see.
    double *kept;    // What dropout multiplies each by.
} glance;

// The two rows of a glance, and four vectors for recurrent attention.
static int64_t widest(const frl_call *call) {
    return frl_tensor_channels(call->inputs[0]) +
           frl_tensor_channels(call->inputs[FRL_ATTENTION_KEYS]) +
           frl_tensor_channels(call->inputs[FRL_ATTENTION_VALUES]);
}

int64_t frl_reference_attention_work(const frl_call *call) {
    return 2 * call->inputs[FRL_ATTENTION_KEYS]->shape.sizes[1] + 4 * widest(call);
}

static glance glance_of(const frl_operands *operands, int64_t heads, int64_t example,
                        int64_t head) {
    const ferrule_shape *keys = frl_input_shape(operands, FRL_ATTENTION_KEYS);
    int64_t time = keys->sizes[1];
    glance at = {operands,
                 example,
                 head,
                 time,
                 keys->sizes[2] / heads,
                 frl_shape_channels(frl_input_shape(operands, FRL_ATTENTION_VALUES)) / heads,
                 heads,
                 time,
                 operands->work,
                 operands->work + time};
    for (int64_t t = 0; t < time; t++) at.kept[t] = 1;
    return at;
}

// Where the head's channels of step t start, in units of the head's size.
static int64_t place(const glance *at, int64_t t) {
    return (at->example * at->time + t) * at->heads + at->head;
}

static bool is_real(const frl_operands *operands, int mask, int64_t row) {
    return !operands->in[mask] || operands->in[mask][row] != 0;
}

// The real keys before step t.
static int64_t key_number(const glance *at, int64_t t) {
    int64_t number = 0;
    for (int64_t k = 0; k < t; k++)
        number += is_real(at->operands, FRL_ATTENTION_KEY_MASK, at->example * at->time + k);
    return number;
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *to, double factor, const double *from, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] += factor * from[i];
}

static void weigh(const glance *at, const double *query) {
    const double *keys = at->operands->in[FRL_ATTENTION_KEYS];
    double largest = -INFINITY, sum = 0;
    for (int64_t t = 0, seen = 0; t < at->time; t++) {
        bool sees = is_real(at->operands, FRL_ATTENTION_KEY_MASK, at->example * at->time + t) &&
                    seen++ < at->visible;
        at->weights[t] = !sees ? -INFINITY
                               : dot(query, keys + place(at, t) * at->key_size, at->key_size) /
                                     sqrt((double)at->key_size);
        largest = fmax(largest, at->weights[t]);
    }
    for (int64_t t = 0; t < at->time; t++)
        sum += at->weights[t] = at->weights[t] == -INFINITY ? 0 : exp(at->weights[t] - largest);
    for (int64_t t = 0; t < at->time; t++)
        if (at->weights[t] != 0) at->weights[t] /= sum;
}

// The vectors hold all the heads, and the results are added to.
static void attend(const glance *at, const double *query, double *y) {
    const double *values = at->operands->in[FRL_ATTENTION_VALUES];
    weigh(at, query + at->head * at->key_size);
    for (int64_t t = 0; t < at->time; t++)
        if (at->weights[t] != 0 && at->kept[t] != 0)
            add_scaled(y + at->head * at->value_size, at->weights[t] * at->kept[t],
                       values + place(at, t) * at->value_size, at->value_size);
}

static void attend_back(const glance *at, const double *query, const double *dy, double *dquery) {
    const double *keys = at->operands->in[FRL_ATTENTION_KEYS],
                 *values = at->operands->in[FRL_ATTENTION_VALUES];
    double *dkeys = at->operands->out[FRL_ATTENTION_KEYS],
           *dvalues = at->operands->out[FRL_ATTENTION_VALUES];
    int64_t size = at->key_size, value_size = at->value_size;
    query += at->head * size;
    dy += at->head * value_size;
    weigh(at, query);
    double mean = 0;
    for (int64_t t = 0; t < at->time; t++)
        if (at->weights[t] != 0)
            mean += at->weights[t] * at->kept[t] *
                    dot(dy, values + place(at, t) * value_size, value_size);
    for (int64_t t = 0; t < at->time; t++) {
        if (at->weights[t] == 0) continue;
        double dweight = at->kept[t] * dot(dy, values + place(at, t) * value_size, value_size);
        double dscore = at->weights[t] * (dweight - mean) / sqrt((double)size);
        add_scaled(dvalues + place(at, t) * value_size, at->weights[t] * at->kept[t], dy,
                   value_size);
        add_scaled(dkeys + place(at, t) * size, dscore, query, size);
        add_scaled(dquery + at->head * size, dscore, keys + place(at, t) * size, size);
    }
}

static void draw_dropout(const glance *at, int64_t query_number) {
    const frl_attention_attributes *attention = at->operands->call->attributes;
    const frl_tensor *clock = at->operands->call->inputs[FRL_ATTENTION_CLOCK];
    if (!clock) return;
    uint64_t key =
        frl_attention_dropout_key(attention, clock->data, at->example, at->head, query_number);
    for (int64_t t = 0; t < at->time; t++)
        at->kept[t] = (frl_random_narrow(key, (uint32_t)key_number(at, t)) >=
                       frl_dropout_threshold(&attention->dropout)) /
                      (1 - attention->dropout.rate);
}

// Also the gradient op, which has dy.
void frl_reference_attention(const frl_operands *operands) {
    const frl_attention_attributes *attention = operands->call->attributes;
    const ferrule_shape *queries = frl_input_shape(operands, 0);
    const double *dy = operands->in[FRL_ATTENTION_GRADIENT];
    int64_t width = queries->sizes[2];
    int64_t value_width = frl_shape_channels(frl_input_shape(operands, FRL_ATTENTION_VALUES));
    for (int64_t row = 0, number = 0; row < frl_shape_rows(queries); row++) {
        if (row % queries->sizes[1] == 0) number = 0;
        if (!is_real(operands, FRL_ATTENTION_QUERY_MASK, row)) continue;
        for (int64_t head = 0; head < attention->heads; head++) {
            glance at = glance_of(operands, attention->heads, row / queries->sizes[1], head);
            if (attention->causal) at.visible = number + 1;
            draw_dropout(&at, number);
            if (dy) {
                attend_back(&at, operands->in[0] + row * width, dy + row * value_width,
                            operands->out[0] + row * width);
            } else {
                attend(&at, operands->in[0] + row * width, operands->out[0] + row * value_width);
            }
        }
        number++;
    }
}

void frl_reference_attention_gradient(const frl_operands *operands) {
    frl_reference_attention(operands);
}

typedef struct {
    const frl_operands *operands;
    frl_attending_attributes is;
    int64_t time, units, key_width, value_width;
    const double *query_weights, *mix;
    double *query, *context, *dcontext, *dstate;
} attending;

static attending attending_of(const frl_operands *operands) {
    const ferrule_shape *x = frl_input_shape(operands, 0);
    int64_t room = widest(operands->call);
    double *vectors = operands->work + 2 * x->sizes[1];
    return (attending){operands,
                       *(const frl_attending_attributes *)operands->call->attributes,
                       x->sizes[1],
                       x->sizes[2],
                       frl_shape_channels(frl_input_shape(operands, FRL_ATTENTION_KEYS)),
                       frl_shape_channels(frl_input_shape(operands, FRL_ATTENTION_VALUES)),
                       operands->in[FRL_ATTENDING_QUERY_WEIGHTS],
                       operands->in[FRL_ATTENDING_MIX],
                       vectors,
                       vectors + room,
                       vectors + 2 * room,
                       vectors + 3 * room};
}

// The row of the real step before, in the same example, or -1.
static int64_t row_before(const attending *run, int64_t row) {
    while (row % run->time > 0)
        if (is_real(run->operands, FRL_ATTENTION_KEY_MASK, --row)) return row;
    return -1;
}

// Sets the query and the context that follow from a state.
static void look(const attending *run, int64_t example, const double *state) {
    memset(run->context, 0, (size_t)run->value_width * sizeof(double));
    for (int64_t j = 0; j < run->key_width; j++) run->query[j] = run->query_weights ? 0 : state[j];
    for (int64_t i = 0; run->query_weights && i < run->units; i++)
        add_scaled(run->query, state[i], run->query_weights + i * run->key_width, run->key_width);
    for (int64_t head = 0; head < run->is.heads; head++) {
        glance at = glance_of(run->operands, run->is.heads, example, head);
        attend(&at, run->query, run->context);
    }
}

void frl_reference_attending(const frl_operands *operands) {
    const attending run = attending_of(operands);
    const int64_t units = run.units;
    for (int64_t row = 0; row < frl_shape_rows(frl_input_shape(operands, 0)); row++) {
        if (!is_real(operands, FRL_ATTENTION_KEY_MASK, row)) continue;
        double *y = operands->out[0], *sums = operands->out[1] + row * units;
        add_scaled(sums, 1, operands->in[0] + row * units, units);
        if (row_before(&run, row) >= 0) {
            look(&run, row / run.time, y + row_before(&run, row) * units);
            for (int64_t i = 0; i < run.value_width; i++)
                add_scaled(sums, run.context[i], run.mix + i * units, units);
        }
        for (int64_t i = 0; i < units; i++)
            y[row * units + i] = frl_reference_activation(run.is.activation, sums[i]);
    }
}

static void go_back(const attending *run, int64_t row) {
    const frl_operands *operands = run->operands;
    const int64_t units = run->units, before = row_before(run, row);
    const double *sums = operands->in[FRL_ATTENDING_SUMS],
                 *dy = operands->in[FRL_ATTENDING_GRADIENT];
    double *dsums = operands->out[0] + row * units,
           *state = operands->out[FRL_ATTENDING_PREVIOUS] + row * units;
    double *dquery = operands->out[FRL_ATTENDING_QUERY_GRADIENT] + row * run->key_width;
    for (int64_t i = 0; i < units; i++) {
        dsums[i] = (dy[row * units + i] + run->dstate[i]) *
                   frl_reference_slope(run->is.activation, sums[row * units + i]);
        run->dstate[i] = 0;
        if (before >= 0)
            state[i] = frl_reference_activation(run->is.activation, sums[before * units + i]);
    }
    if (before < 0) return;
    look(run, row / run->time, state);
    add_scaled(operands->out[FRL_ATTENDING_CONTEXT] + row * run->value_width, 1, run->context,
               run->value_width);
    for (int64_t i = 0; i < run->value_width; i++)
        run->dcontext[i] = dot(dsums, run->mix + i * units, units);
    for (int64_t head = 0; head < run->is.heads; head++) {
        glance at = glance_of(operands, run->is.heads, row / run->time, head);
        attend_back(&at, run->query, run->dcontext, dquery);
    }
    for (int64_t i = 0; i < units; i++)
        run->dstate[i] = run->query_weights
                             ? dot(dquery, run->query_weights + i * run->key_width, run->key_width)
                             : dquery[i];
}

void frl_reference_attending_gradient(const frl_operands *operands) {
    const attending run = attending_of(operands);
    for (int64_t row = frl_shape_rows(frl_input_shape(operands, 0)) - 1; row >= 0; row--)
        if (is_real(operands, FRL_ATTENTION_KEY_MASK, row)) go_back(&run, row);
}
