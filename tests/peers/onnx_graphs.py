"""Builds ONNX graphs node by node."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Graph:
    def __init__(self, opset=20):
        self.opset, self.nodes, self.inputs, self.initializers = opset, [], [], []

    def input(self, name, shape, dtype="float32"):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype("f") if values.dtype == np.float64 else values
        name = f"constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(values, name))
        return name

    def __call__(self, op, *inputs, outputs=1, **attributes):
        """Inputs that are not names become initializers."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        made = [f"{op}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, names, made, made[0], **attributes))
        return made[0] if outputs == 1 else made

    def model(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, path, *outputs):
        onnx.save(self.model(*outputs), path)
        return path


def start_runtime(model):
    """ONNX Runtime, running the nodes as they are."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)
