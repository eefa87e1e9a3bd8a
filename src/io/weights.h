// Weights by name, from any safetensors file into a model that is already laid out.
#ifndef FRL_IO_WEIGHTS_H
#define FRL_IO_WEIGHTS_H

#include "io/import.h"
#include "model/safetensors.h"

// Fills `import->model` from the file that the option `weights` names.
ferrule_status frl_weights_load(frl_import *import);

// Where a file keeps one of the model's tensors.
typedef struct {
    // Those of a second tensor, which is added to the first, may be empty.
    char names[2][2 * FRL_NAME_SIZE + 32];
    ferrule_shape shape; // In the file.

    // Our values, in our order, from the start of the file's. The shape may divide ours further.
    frl_strided view;
    int64_t first;

    bool swaps_gates; // The first two of three blocks along our last axis change places.
} frl_weight_source;

// As PyTorch's state_dict has it. `network` is the model's. Fails for a layer that PyTorch lacks.
ferrule_status frl_pytorch_source(frl_weight_source *out, const frl_network *network,
                                  const frl_parameters *table, const frl_parameter *item,
                                  const frl_safetensors *file);

// Warns of each layer whose defaults are not PyTorch's, and fails where a flatten's order is lost.
ferrule_status frl_pytorch_check(const frl_network *network);

#endif
