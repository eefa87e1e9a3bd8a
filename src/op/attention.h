// Attention. The channels of queries, keys and values are cut into `heads` equal parts, and for
// each
//   y = softmax(q . keys / sqrt(the part's size)) values
// over the real keys. A query that is masked, or has no key to see, gives zeros.
#ifndef FRL_OP_ATTENTION_H
#define FRL_OP_ATTENTION_H

#include "op/ops.h"

typedef struct {
    int64_t heads;
    bool causal; // Real query number k sees the real keys up to number k, whatever the padding.
    frl_dropout_attributes dropout; // Of the weights, if there is a clock.
} frl_attention_attributes;

// The first three are [batch, time, channels]. The masks and the clock are optional.
enum {
    FRL_ATTENTION_QUERIES,
    FRL_ATTENTION_KEYS,
    FRL_ATTENTION_VALUES,
    FRL_ATTENTION_KEY_MASK,
    FRL_ATTENTION_QUERY_MASK,
    FRL_ATTENTION_CLOCK,
    FRL_ATTENTION_GRADIENT, // The gradient op also takes dy, and gives those of the first three.
};

extern const frl_op frl_op_attention, frl_op_attention_gradient;

// A weight is dropped if frl_random_narrow(this, its key's number) is below the threshold.
uint64_t frl_attention_dropout_key(const frl_attention_attributes *attributes, const int64_t *clock,
                                   int64_t example, int64_t head, int64_t query_number);

// Recurrent attention: at each real step, with h the output of the real step before,
//   sum = x + attention(h query_weights, keys, values) mix;  y = activation(sum)
// The first real step has no attention term. Masked steps give zeros.
typedef struct {
    int64_t heads;
    frl_activation activation;
} frl_attending_attributes;

// It takes x, keys, values and the mask in the places of the first four operands above, then:
enum {
    FRL_ATTENDING_QUERY_WEIGHTS = FRL_ATTENTION_KEY_MASK + 1, // If absent, h is the query.
    FRL_ATTENDING_MIX,
    FRL_ATTENDING_SUMS, // The gradient op also takes these two.
    FRL_ATTENDING_GRADIENT,
};

// The gradient op gives those of x, keys and values; then, for each step, the factors of the two
// matrices' gradients.
enum { FRL_ATTENDING_CONTEXT = 3, FRL_ATTENDING_PREVIOUS, FRL_ATTENDING_QUERY_GRADIENT };

extern const frl_op frl_op_attending; // -> y, sums
extern const frl_op frl_op_attending_gradient;

#endif
