#include "model/sample.h"

#include "base/options.h"

#include <stdlib.h>

enum { LONGEST_TRIED = 1 << 16 };

static ferrule_status measure(frl_network *network, const frl_sample *sample, int64_t length) {
    frl_graph *graph = &network->graph;
    for (int64_t i = 0; i < network->input_count; i++) {
        const frl_terminal *input = &network->terminals[i];
        ferrule_shape shape = frl_description_input_shape(network->description, input->entry);
        for (int axis = 0; axis < shape.rank; axis++)
            if (shape.sizes[axis] == FERRULE_FREE) shape.sizes[axis] = length;
        if (input->is_sequence && sample->piece)
            shape.sizes[0] = frl_min(shape.sizes[0], sample->piece);
        frl_network_set_shape(network, i, frl_shape_batched(sample->batch, &shape));
    }
    frl_network_resize_states(network, sample->batch);
    for (int64_t i = 0; i < graph->node_count; i++)
        (void)frl_node_infer(graph, &graph->nodes[i]); // Measuring reports it.
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        frl_value target = frl_network_fed(network, i);
        ferrule_shape predicted = frl_shape_of(graph, network->terminals[i].value);
        ferrule_shape shape = network->terminals[i].objective.target_shape;
        // After a layer that failed, sizes stay free. A 1 there lets the error be that layer's.
        for (int axis = 0; axis < shape.rank; axis++)
            if (shape.sizes[axis] == FERRULE_FREE)
                shape.sizes[axis] = frl_max(predicted.sizes[axis], 1);
        shape.rank = frl_shape_of(graph, target).rank;
        if (target) frl_network_set_shape(network, i, shape);
    }
    return frl_network_measure(network);
}

// A position embedding may need fewer steps than is usual, and a stack of windows more. A
// flattened image may suit only the size that the "data" section gives.
ferrule_status frl_network_sample(frl_network *network, frl_sample *sample) {
    if (sample->length) return measure(network, sample, sample->length);
    frl_option height;
    if (!frl_option_find(&height, frl_text_string(&network->description->data), "height")) {
        sample->length = frl_min(strtoll(height.value, NULL, 10), LONGEST_TRIED);
        if (sample->length > 0 && !measure(network, sample, sample->length)) return FERRULE_OK;
    }
    for (sample->length = sample->usual; sample->length > 0; sample->length--)
        if (!measure(network, sample, sample->length)) return FERRULE_OK;
    for (sample->length = 2 * sample->usual; sample->length <= LONGEST_TRIED; sample->length *= 2)
        if (!measure(network, sample, sample->length)) return FERRULE_OK;
    sample->length = sample->usual;
    return measure(network, sample, sample->length);
}
