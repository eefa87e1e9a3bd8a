"""Time ONNX Runtime's prediction of one example on one thread, or export a workload for it.

Its inputs and outputs are bound beforehand, and the time of a graph that does nothing is taken
off, so that it is not charged for Python.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import timing


def export(workload: str, path: Path) -> None:
    import torch

    import torch_peer

    work = torch_peer.WORKLOADS[workload]
    model = work.build().eval()
    shape = (1, *work.example)
    x = torch.randint(65, shape) if work.tokens else torch.randn(shape)
    torch.onnx.export(model, (x,), path, dynamo=False)


def median_ms(model: str | bytes, length: int, seconds: float) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    inputs = {}
    for port in session.get_inputs():
        shape = [1, *(size if isinstance(size, int) else length for size in port.shape[1:])]
        is_real = port.type == "tensor(float)"
        inputs[port.name] = random.standard_normal(shape, "f") if is_real else np.ones(shape, int)
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    results = [onnxruntime.OrtValue.ortvalue_from_numpy(y) for y in session.run(None, inputs)]
    for port, result in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(port.name, result)
    return timing.median_ms(lambda: session.run_with_iobinding(binding), seconds)


def empty_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "empty", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--export", metavar="WORKLOAD", help="write it to MODEL")
    parser.add_argument("--length", type=int, default=1, help="of any axis that varies")
    parser.add_argument("--seconds", type=float, default=2.0)
    arguments = parser.parse_args()
    if arguments.export:
        export(arguments.export, arguments.model)
        return
    ms = median_ms(str(arguments.model), arguments.length, arguments.seconds)
    ms -= median_ms(empty_model(), 1, 0.1)
    print(json.dumps({"ms": ms, "version": onnxruntime.__version__}))


if __name__ == "__main__":
    main()
