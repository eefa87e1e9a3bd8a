"""Models written as ONNX must pass its checker, and give our outputs in ONNX Runtime."""

import ctypes
import itertools
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from binding import ROOT, Model, Opened, Predictor, call, library, run_tool

library.catalogue_model.restype = ctypes.POINTER(ctypes.c_char_p)
onnxruntime.set_default_logger_severity(3)


class Catalogued(Model):
    def __init__(self, row, options):
        ExitStack.__init__(self)
        self.handle = ctypes.c_void_p()
        found = library.catalogue_model(ctypes.byref(self.handle), ctypes.c_size_t(row), options)
        self.callback(library.ferrule_model_free, self.handle)
        self.label = found and b"%s %s" % (found[0], found[1] or b"")


def catalogue():
    for row in itertools.count():
        with Catalogued(row, b"") as model:
            if not model.label:
                return
            if not model.label.startswith(b"remask"):  # Its second input is only a mask.
                yield pytest.param(row, id=model.label.decode())


def start(file):
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def randomize(model, random):
    for name, values in model.tensors().items():
        drawn = values + random.normal(0, 0.1, values.shape)
        model.set_tensor(name, np.abs(drawn) if name.endswith("variance") else drawn)


def draw(session, random, batch, length):
    """Inputs with gaps of zeros in them, which some layers take for padding."""
    inputs = {}
    for port in session.get_inputs():
        shape = [batch, *(size if isinstance(size, int) else length for size in port.shape[1:])]
        is_real = port.type == "tensor(float)"
        values = random.normal(size=shape).astype("f") if is_real else random.integers(0, 2, shape)
        if len(shape) > 1 + is_real:
            values[random.random(shape[:2]) < 0.3] = 0
            values[:, -1] = 1
        inputs[port.name] = values
    return inputs


def compare(model, session, inputs):
    for port, actual in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        with Predictor(model, "batch=4") as predictor:
            expected = predictor.run(inputs, port.name)
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def check(model, file, random, *, reads_back=True):
    call("model_save_onnx", model.handle, str(file))
    session = start(file)
    for batch, length in ((4, 12), (8, 9)):
        inputs = draw(session, random, batch, length)
        compare(model, session, inputs)
    if reads_back:
        with Opened(file) as again:
            compare(again, session, inputs)
    return session


REFUSED = {"recurrent_attention": "the op 'attending'", "simple_rnn .*layer_norm": "layer_norm"}

# These rearrange the batch, or a mask's steps, which an imported graph may not.
NOT_READ_BACK = "locally|with_batch|resize_rows|_to_batch|batch_to|stack|^capsule |mask"


def test_what_the_file_cannot_hold_is_not_lost_in_silence(tmp_path):
    source, file = tmp_path / "model.json", str(tmp_path / "model.onnx")
    for rows in 0, 2:
        layer = {"type": "gru", "name": "it", "units": 1, "stateful": rows}
        source.write_text(json.dumps({"inputs": {"x": [3, 1]}, "layers": [layer]}))
        with Opened(source, "dtype=float64") as model:
            call("model_save_onnx", model.handle, file)
            assert ["keeps no state" in line for line in model.log] == [True] * (rows > 0)
            model.set_tensor("it.weight", [1, 1e39, 1])
            with pytest.raises(RuntimeError, match="too large for float32"):
                call("model_save_onnx", model.handle, file)


@pytest.mark.parametrize("row", list(catalogue()))
def test_every_layer(row, random, tmp_path):
    with Catalogued(row, b"") as model:
        label = model.label.decode()
        randomize(model, random)
        for pattern, cause in REFUSED.items():
            if re.match(pattern, label):
                with pytest.raises(RuntimeError, match=f"{cause}.*layer '{label.split()[0]}_1'"):
                    check(model, tmp_path / "layer.onnx", random)
                assert not list(tmp_path.iterdir())
                return
        check(
            model, tmp_path / "layer.onnx", random, reads_back=not re.search(NOT_READ_BACK, label)
        )


@pytest.mark.parametrize(
    "layers",
    [
        "lstm units=3 return_sequences peepholes",
        "gru units=3 reversed | dense units=2",
        "bidirectional layer=gru units=3 return_sequences fill_padding | remask",
        "simple_rnn units=3 return_sequences | last_step",
        "conv1d filters=2 kernel=3 padding=same | reverse_sequence",
        "conv1d filters=2 kernel=3 padding=same stride=2 | global_pool mode=max",
        "max_pool1d size=2 | global_pool",
        "avg_pool1d size=3 stride=1 padding=causal | pad1d padding=2",
        "conv_transpose1d filters=2 kernel=3 stride=2 | upsample1d size=2",
        "position_embedding length=20 | attention heads=2 causal | group_norm groups=2",
        "learned_self_attention queries=2",
    ],
)
def test_layers_that_are_masked_within_the_model(layers, random, tmp_path):
    described = [{"type": "embedding", "vocabulary": 2, "units": 4, "mask_zero": True}]
    for layer in layers.split(" | "):
        kind, *options = layer.split()
        pairs = (option.partition("=") for option in options)
        described.append({"type": kind} | {name: value or True for name, _, value in pairs})
    with Model({"inputs": {"x": [None]}, "layers": described}) as model:
        randomize(model, random)
        check(model, tmp_path / "masked.onnx", random, reads_back=False)


def test_channels_first_and_scaled_arrays(random, tmp_path):
    layers = [
        {"type": "conv2d", "filters": 3, "kernel": 3, "stride": 2, "padding": "same"},
        {"type": "batch_norm"},
        {"type": "upsample2d", "size": 2, "interpolation": "bilinear"},
        {"type": "output", "units": 2},
    ]
    described = {"inputs": {"x": [4, None, 6]}, "layout": "channels_first", "standardize": True}
    with Model(described | {"layers": layers}) as model:
        x, y = random.normal(5, 3, (9, 4, 8, 6)), random.normal(-40, 9, (9, 2, 8, 6))
        model.train({"x": x, "y": y}, "epochs=2")
        check(model, tmp_path / "scaled.onnx", random)


def test_a_table_model_takes_raw_numbers_and_names_its_classes(random, tmp_path):
    sizes, colours = random.normal(50, 9, 60), random.integers(0, 2, 60)
    sizes[0] = np.nan
    rows = [
        f"{size:.9g},{['blue', 'red'][colour]},{'small' if size < 50 else 'large'}"
        for size, colour in zip(sizes, colours, strict=True)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["size,colour,kind", *rows]))
    run_tool("train", "--data", tmp_path / "t.csv", "--epochs", 3, "--out", tmp_path / "m")
    run_tool("predict", tmp_path / "m", "--data", tmp_path / "t.csv", "--out", tmp_path / "y.npz")
    run_tool("convert", tmp_path / "m", tmp_path / "m.onnx")
    session = start(tmp_path / "m.onnx")
    x = np.column_stack([sizes, 1 - colours, colours]).astype("f")
    np.testing.assert_allclose(
        session.run(None, {"x": x})[0], np.load(tmp_path / "y.npz")["y"], 1e-4
    )
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["class_names"]) == ["large", "small"]
    columns = json.loads(metadata["preprocessing"])["x"]["columns"]
    assert [column["name"] for column in columns] == ["size", "colour"]


def data_for(example, folder, random):
    """A little data of the kind that an example's description is for."""
    described, count = json.loads(example.read_text()), 80
    options, numbers = described.get("data", {}), random.integers(0, 5, (count, 4))
    if "tokens" in options:
        (folder / "data").write_text("".join(random.choice(list("abcde \n"), 3000)))
    elif options:
        columns = "userId,movieId,liked" if "route" in options else "Date,NMHC(GT),T,C6H6(GT)"
        rows = numbers[:, :3] % [5, 5, 2] if "route" in options else numbers
        np.savetxt(folder / "data", rows, "%d", ",", header=columns, comments="")
    else:
        shapes = described.get("inputs", {"x": [9, 12]})
        arrays = {name: random.random((count, *(shape or [6]))) for name, shape in shapes.items()}
        arrays |= {"user": numbers[:, :1]} if "user" in shapes else {}
        with (folder / "data").open("wb") as file:
            np.savez(
                file, **arrays, y=arrays["items"].round() if "user" in shapes else numbers[:, 0]
            )
    return folder / "data"


def check_identifiers(trained, table, folder):
    """Our own predictor takes these only as a table, and the file as indices from 1."""
    run_tool("convert", trained, folder / "example.onnx")
    run_tool("predict", trained, "--data", table, "--out", folder / "y.npz")
    session, rows = (
        start(folder / "example.onnx"),
        np.genfromtxt(table, "i", delimiter=",", names=True),
    )
    encoders = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])

    def indices(column):
        return [column["categories"].index(str(cell)) + 1 for cell in rows[column["name"]]]

    inputs = {
        port.name: np.column_stack([indices(column) for column in encoders[port.name]["columns"]])
        for port in session.get_inputs()
    }
    np.testing.assert_allclose(
        session.run(None, inputs)[0], np.load(folder / "y.npz")["y"], 1e-4, 1e-5
    )


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.json")))
def test_every_example_description(name, random, tmp_path):
    example, trained = ROOT / "examples" / name, tmp_path / "trained.safetensors"
    data = data_for(example, tmp_path, random)
    run_tool("train", example, "--data", data, "--epochs", 1, "--out", trained)
    if "route" in example.read_text():
        check_identifiers(trained, data, tmp_path)
        return
    with Model(trained) as model:
        check(model, tmp_path / "example.onnx", random, reads_back=False)


# Stops a program once it has built its model, and saves that.
STOP_AND_SAVE = """
#include <ferrule/ferrule.h>
#include <stdlib.h>
#define ferrule_model_build(out, ...) \\
    (exit(ferrule_model_build(out, __VA_ARGS__) || ferrule_model_save(*(out), "built")), FERRULE_OK)
"""
FASHION = Path("/usr/share/datasets/fashion-mnist")
OPERANDS = {
    "anomaly.c": [FASHION, "0"],
    "finetune.c": [FASHION],
    "siamese.c": [ROOT.parent / "shared/data/omniglot"],
}
BUILDERS = [
    path
    for path in sorted(ROOT.glob("examples/*.c"))
    if "_model_build" in path.read_text() and "<ferrule/mpi.h>" not in path.read_text()
]


@pytest.mark.parametrize("name", [path.name for path in BUILDERS])
def test_every_example_program(name, random, tmp_path):
    (tmp_path / "stop.h").write_text(STOP_AND_SAVE)
    sources = [ROOT / "examples" / name, library._name, "-lm"]
    compiler = ["cc", "-include", "stop.h", f"-I{ROOT}/include", *sources, "-o", "example"]
    subprocess.run(compiler, cwd=tmp_path, check=True)
    operands = OPERANDS.get(name, [])
    if operands and not operands[0].exists():
        pytest.skip(f"{operands[0]} is absent")
    subprocess.run([tmp_path / "example", *operands], cwd=tmp_path, check=True)
    with Model(tmp_path / "built") as model:
        randomize(model, random)
        check(model, tmp_path / "example.onnx", random, reads_back=False)
