// The activations of recurrent cells, as ONNX names them.
#ifndef FRL_IO_ONNX_CELL_FUNCTIONS_H
#define FRL_IO_ONNX_CELL_FUNCTIONS_H

#include "op/ops.h"

typedef struct {
    const char *name;
    frl_activation activation;
    int parameters; // How many of alpha and beta it takes.
    double values[2], defaults[2];
} onnx_cell_function;

// Ends with {0}.
static const onnx_cell_function onnx_cell_functions[] = {
    {"Sigmoid", FRL_SIGMOID},
    {"Tanh", FRL_TANH},
    {"Relu", FRL_RELU},
    {"Softsign", FRL_SOFTSIGN},
    {"Softplus", FRL_SOFTPLUS},
    {"Elu", FRL_ELU, 1, {1}, {1}},
    {"LeakyRelu", FRL_LEAKY_RELU, 1, {FRL_LEAKY_SLOPE}, {0.01}},
    {"ThresholdedRelu", FRL_THRESHOLDED_RELU, 1, {1}, {1}},
    {"Affine", FRL_IDENTITY, 2, {1, 0}, {1, 0}},
    {"HardSigmoid", FRL_HARD_SIGMOID, 2, {1.0 / 6, 0.5}, {0.2, 0.5}},
    {"HardSigmoid", FRL_DL4J_HARD_SIGMOID, 2, {0.2, 0.5}, {0.2, 0.5}},
    {0},
};

#endif
