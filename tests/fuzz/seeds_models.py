"""Descriptions and model files: the catalogue of layers, the examples, and ways to train."""

import ctypes
import json
import math
import struct
from contextlib import ExitStack, suppress

from binding import ROOT, call, library, make, run_tool
from test_onnx_export import catalogue

TRAINING = [
    "optimizer=sgd, momentum=0.9, nesterov=true, schedule=cosine[warmup=2], clip_global_norm=1",
    "optimizer=amsgrad, bias.l2=0.1, constraint=max_norm[most=2, axes=[0]], drop_connect=0.1",
    "optimizer=lbfgs, history=2, validation=0.3, patience=2, monitor=loss",
    "optimizer=rmsprop, centered=true, schedule=piecewise[at=[1, 3], factors=[0.5, 0.1]]",
    "weight_noise=normal[deviation=0.1], truncate=2, memory_limit=1M, class_weights=[1, 2]",
    "pretrain_epochs=1, sparse=true, flip=both, shift=0.1, normalize_gradients=layer",
]
LOADING = ["seed=3", "dtype=float64", "dtype=bfloat16", "standardize=true", "layout=channels_first"]
PROGRAM = """x = input()
w = weight(name="w", shape=[2, 2], initializer=ones)
c = constant(values=[1, 2])
y = matmul(x, w)
y = multiply(y, c)
s = sum(y, axes=-1)
output(y)"""
TABLE = "weight,colour,fruit\n" + "150,red,apple\n120,green,lime\nNA,green,melon\n" * 4


def catalogue_models():
    """Each is alive until the next is asked for."""
    for row in range(len(list(catalogue()))):
        model = ctypes.c_void_p()
        found = library.catalogue_model(ctypes.byref(model), ctypes.c_size_t(row), b"")
        yield model, found[0], found[1]
        library.ferrule_model_free(model)


def descriptions(_scratch):
    train = {"optimizer": {"type": "adam"}, "bias": {"l1": 0.1}, "schedule": {"type": "cosine"}}
    for row, (model, kind, options) in enumerate(catalogue_models()):
        with ExitStack() as stack:
            report = make(stack, "report", "model_describe", model)
            description = json.loads(library.ferrule_report_json(report))
        if "output" not in kind.decode() and kind != b"loss":
            description["layers"].append({"type": "loss", "loss": "mse", "train": {"l2": 0.1}})
        yield description, LOADING[row % 4], TRAINING[row % len(TRAINING)]
        if row % 3 == 0:
            yield kind, LOADING[row % len(LOADING)], "epochs=1", options or "name=a"
    for path in sorted(ROOT.glob("examples/*.json")):
        yield (path.read_bytes(),)
    layers = [{"type": "expression", "program": PROGRAM.split("\n")}, {"type": "output"}]
    data = {"target": "fruit", "ignore": ["a", 2], "route": {"x": ["weight"]}}
    yield ({"inputs": {"x": [None, 2]}, "layers": layers, "train": train, "data": data},)
    yield (json.dumps({"layers": layers[1:]}).encode("utf-16"),)


def opened_up(path):
    """The header, with the JSON in its metadata parsed."""
    contents = path.read_bytes()
    header = json.loads(contents[8 : 8 + struct.unpack_from("<Q", contents)[0]])
    for key, text in header["__metadata__"].items():
        header["__metadata__"][key] = json.loads(text) if text.startswith("{") else text
    return header


def pytorch_weights():
    shapes = {"a.weight": [2, 2, 2], "c.in_proj_weight": [6, 2], "c.in_proj_bias": [6]}
    shapes |= {"c.out_proj.weight": [2, 2], "e.weight": [2, 4], "b.num_batches_tracked": []}
    shapes |= dict.fromkeys(["a.bias", "b.weight", "b.bias", "b.running_mean", "e.bias"], (2,))
    for end in "", "_reverse":
        shapes |= {f"d.weight_{kind}_l0{end}": [6, 2] for kind in ("ih", "hh")}
        shapes |= {f"d.bias_{kind}_l0{end}": [6] for kind in ("ih", "hh")}
    return {
        name: {"dtype": "F32", "shape": shape, "data_offsets": [0, 4 * math.prod(shape)]}
        for name, shape in shapes.items()
    }


def model_files(scratch):
    path, pattern = scratch / "model", struct.pack("<3f", 0.5, 0.25, 1)
    for row, (model, _, _) in enumerate(catalogue_models()):
        if row % 4 == 0:
            call("model_save", model, str(path))
            yield opened_up(path), pattern
    dense, output = {"type": "dense", "units": 2}, {"type": "output"}
    tokens = [{"type": "embedding", "units": 2}, {"type": "gru", "units": 1}, output]
    tokens[1]["return_sequences"] = True
    runs = [
        (TABLE, {"layers": [dense, {"type": "batch_norm"}, output], "dtype": dtype} | more)
        for dtype in ("float32", "float64", "float16")
        for more in ({}, {"data": {"target": "weight"}}, {"train": {"patience": 2}})
    ]
    runs.append((TABLE, {"layers": [output], "train": {"optimizer": "lbfgs", "history": 2}}))
    for kind in "words", "characters":
        runs.append(
            ("to be or not " * 9, {"layers": tokens, "data": {"tokens": kind, "window": 4}})
        )
    for text, description in runs:
        (scratch / "data").write_text(text)
        (scratch / "model.json").write_text(json.dumps(description))
        flags = "--data", scratch / "data", "--epochs", 1, "--batch", 2, "--out", path
        run_tool("train", scratch / "model.json", *flags)
        yield opened_up(path), pattern, "dtype=float32", "resume=true, epochs=3"
    yield opened_up(ROOT / "tests/model/formats/1-table.safetensors"), pattern
    yield pytorch_weights(), pattern, "partial_weights=true"


def exports(scratch):
    for model, _, _ in catalogue_models():
        with suppress(RuntimeError):
            call("model_save_onnx", model, str(scratch / "model"))
            yield (scratch / "model").read_bytes()
