// One example of an array on its way into a batch: which of its values are real, where they lie,
// and how they are checked and written. Nothing here allocates. To feed a port:
//
//     frl_port_accept(&shape, port, &given);               // The shape that the network sees.
//     frl_example example = frl_example_of(port, dtype, &shape);
//     example.is_ragged = true;                            // If there are lengths.
//     frl_example_expect_mask(&example, dtype, &mask);     // If there is a mask.
//
// Build the network with frl_example_mask_rank, or a higher one. Then for each example, set
// `values`, `length` and `mask.values`, and call frl_example_check and frl_example_write.
#ifndef FRL_DATA_EXAMPLE_H
#define FRL_DATA_EXAMPLE_H

#include "data/encoder.h"

typedef struct {
    bool exists;
    ferrule_dtype dtype;
    const void *values;
    int depth;                         // How many of the example's axes it covers.
    int64_t strides[FERRULE_MAX_RANK]; // 0 along an axis that is broadcast.
} frl_mask;

typedef struct frl_example {
    const frl_port *port;
    ferrule_dtype dtype;
    const void *values;
    ferrule_shape shape; // As the network sees it. Every index here counts in that order.
    bool as_indices;     // Whole numbers, with no axis of channels.
    int64_t plane;       // With channels first, the values of one channel that lie together; or 0.

    bool is_ragged, may_be_absent;
    int64_t length; // Steps from here on are padding, and need not exist. 0 if it is absent.
    frl_mask mask;

    // For a target, the inputs with which it shares `led_depth` axes. It is real where any is.
    const struct frl_example **leaders;
    int leader_count, led_depth;
} frl_example;

// A whole example. Classes are taken as indices if `shape` lacks the port's last axis.
frl_example frl_example_of(const frl_port *port, ferrule_dtype dtype, const ferrule_shape *shape);

// The axes before the channels.
static inline int frl_example_positions(const frl_example *example) {
    return example->shape.rank - (!example->as_indices && example->shape.rank > 0);
}

// `given` is the shape of one example's mask, in the data's layout.
ferrule_status frl_example_expect_mask(frl_example *example, ferrule_dtype dtype,
                                       const ferrule_shape *given);

// The axes of the mask that the network needs, the batch included; 0 for none.
int frl_example_mask_rank(const frl_example *example);

// Values [start, end) are all real. Start one as `(frl_run){.limit = size}`.
typedef struct {
    int64_t start, end, limit;
} frl_run;

// Moves on to the next real values, or returns false.
bool frl_example_next_run(const frl_example *example, frl_run *run);

// The steps up to and including the last real one.
int64_t frl_example_extent(const frl_example *example);

double frl_example_get(const frl_example *example, int64_t index);

// Whether value `index` is in a step that a mask_value layer will take as padding.
bool frl_example_is_filler(const frl_example *example, int64_t index);

// Refuses a real value that the port cannot take. Padding may hold anything.
ferrule_status frl_example_check(const frl_example *example);

// Writes a checked example as row `slot` of a batch, in the network's units and layout, with zeros
// for padding. A sequence gives as many steps from `first_step` on as `to` has. `mask` may be NULL.
void frl_example_write(const frl_example *example, const frl_tensor *to, const frl_tensor *mask,
                       int64_t slot, int64_t first_step);

#endif
