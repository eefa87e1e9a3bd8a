"""ONNX graphs: our exports, random chains, and a node of each operator that those leave out."""

from contextlib import suppress

import numpy as np
import seeds_models
from onnx import external_data_helper, helper

from onnx_graphs import Graph
from test_onnx_random import Chain

IMAGE, STEPS, ROWS = ["n", 4, 3, 3], [3, "n", 2], ["n", 4]
PLAIN = """Abs Neg Sign Exp Log Sqrt Erf Floor Sin Cos Atan Reciprocal Ceil Round Tan Asin Acos
    Sinh Cosh Asinh Acosh Atanh Not IsNaN IsInf Identity Dropout HardSwish Mish Gelu Celu Selu
    HardSigmoid ThresholdedRelu Shrink Shape Size Trilu Flatten Squeeze ReduceProd ReduceL1 ReduceL2
    ReduceSumSquare ReduceLogSum ReduceLogSumExp ReduceMin GlobalMaxPool ArgMax ArgMin LogSoftmax
    Hardmax MeanVarianceNormalization LpNormalization"""
PAIRED = "Div Mod Pow Min Sum Mean Equal Less GreaterOrEqual And Xor CastLike PRelu MatMul"
WINDOW = {"kernel_shape": [2, 2], "strides": [1, 2], "pads": [0, 1, 1, 0], "dilations": [1, 1]}
X = "x"


def ones(*shape):
    return np.ones(shape, "f")


def recurrent(op, gates):
    weights = ones(2, 2 * gates, 2), ones(2, 2 * gates, 2), ones(2, 4 * gates)
    return STEPS, op, [X, *weights], {"hidden_size": 2, "direction": "bidirectional", "outputs": 2}


def branch(op):
    node, port = helper.make_node(op, [X], [op]), helper.make_empty_tensor_value_info(op)
    return helper.make_graph([node], op, [], [port])


# fmt: off
NODES = [
    *((IMAGE, op, [X], {}) for op in PLAIN.split()),
    *((IMAGE, op, [X, ones(3, 3)], {}) for op in PAIRED.split()),
    *(recurrent(*cell) for cell in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]),
    (IMAGE, "BatchNormalization", [X, *[ones(4)] * 4], {"epsilon": 0.1, "training_mode": 0}),
    (IMAGE, "InstanceNormalization", [X, ones(4), ones(4)], {}),
    (IMAGE, "GroupNormalization", [X, ones(4), ones(4)], {"num_groups": 2}),
    (IMAGE, "RMSNormalization", [X, ones(3)], {"axis": -1}),
    (IMAGE, "LRN", [X], {"size": 3, "alpha": 0.1}),
    (IMAGE, "Cast", [X], {"to": 7}),
    (ROWS, "Gemm", [X, ones(2, 4), ones(2)], {"transB": 1, "alpha": 0.5}),
    (IMAGE, "Einsum", [X, ones(3, 2)], {"equation": "...ij,jk->...ki"}),
    (IMAGE, "Attention", [X, X, X], {"is_causal": 1, "scale": 0.5}),
    (IMAGE, "Split", [X, [1, 3]], {"axis": 1, "outputs": 2}),
    (IMAGE, "Slice", [X, [3, 0], [-9, 2], [1, 2], [-2, 1]], {}),
    (IMAGE, "Gather", [X, [[0, -1]]], {"axis": 1}),
    ([2, 2], "GatherElements", [X, [[0, 1], [1, 1]]], {"axis": 1}),
    (ROWS, "OneHot", [X, 3, [0.0, 1.0]], {"axis": -1}),
    *((IMAGE, "Pad", [X, [0, 0, 1, 0, 0, 0, 2, 1]], {"mode": mode})
      for mode in ("constant", "reflect", "edge", "wrap")),
    (IMAGE, "Clip", [X, 0.0, 6.0], {}),
    (IMAGE, "Expand", [X, [2, 1, 1, 1, 3]], {}),
    (IMAGE, "Tile", [X, [1, 2, 1, 3]], {}),
    (IMAGE, "DepthToSpace", [X], {"blocksize": 2, "mode": "CRD"}),
    (IMAGE, "SpaceToDepth", [X], {"blocksize": 3}),
    (IMAGE, "Conv", [X, ones(2, 2, 2, 2), ones(2)], WINDOW | {"group": 2}),
    (IMAGE, "ConvTranspose", [X, ones(4, 1, 2, 2)], {"output_shape": [7, 6], "strides": [2, 2]}),
    (IMAGE, "MaxPool", [X], WINDOW | {"ceil_mode": 1}),
    (IMAGE, "AveragePool", [X], {"kernel_shape": [2, 2], "auto_pad": "SAME_LOWER"}),
    (IMAGE, "Resize", [X, "", [1.0, 1.0, 1.5, 2.0]], {"mode": "cubic", "exclude_outside": 1}),
    (IMAGE, "Resize", [X, "", "", [5, 2]], {"axes": [2, 3], "nearest_mode": "ceil"}),
    (IMAGE, "CumSum", [X, 2], {"reverse": 1, "exclusive": 1}),
    ([2, 4], "SoftmaxCrossEntropyLoss", [X, [0, 3], ones(4)], {"ignore_index": 1}),
    ([2, 4], "NegativeLogLikelihoodLoss", [X, [0, 3]], {"reduction": "none"}),
    (ROWS, "If", [True], {"then_branch": branch("Relu"), "else_branch": branch("Tanh")}),
    (ROWS, "Range", [0, 8, 2], {}),
    (ROWS, "ConstantOfShape", [[1, 4]], {}),
    (ROWS, "Constant", [], {"value_ints": [1, 2, 3, 4]}),
    ([4, 4], "EyeLike", [X], {"k": 1}),
]
# fmt: on


def graphs(scratch):
    for contents in seeds_models.exports(scratch):
        yield (contents,)
    for seed in range(80):
        with suppress(ValueError):
            chain = Chain(seed)
            yield (chain.graph.model(chain.grow()).SerializeToString(),)
    for shape, op, inputs, attributes in NODES:
        graph = Graph(23)
        graph.input(X, shape)
        made = graph(op, *inputs, **attributes)
        outputs = made if isinstance(made, list) else [made]
        if not any(item is X for item in inputs):
            outputs = [graph("Add", X, graph("Cast", made, to=1))]
        yield (
            graph.model(*outputs).SerializeToString(),
            "input_mean=0.5" if op == "Conv" else "loss=mse",
        )
    for op in "ReduceProd", "ReduceSum", "ReduceMax":
        graph = Graph()
        size = graph(op, graph("Shape", graph.input(X, IMAGE), start=1))
        model = graph.model(graph("Reshape", X, graph("Concat", [-1], size, axis=0)))
        yield (model.SerializeToString(),)
    graph = Graph()
    model = graph.model(graph("MatMul", graph.input(X, ROWS), ones(4, 2)))
    external_data_helper.set_external_data(model.graph.initializer[0], "model.onnx", 0, 32)
    model.graph.initializer[0].ClearField("raw_data")
    yield (model.SerializeToString(),)
