"""Graphs that no exporter of the tests makes, and files that are wrong."""

import json
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from binding import Opened, run_tool
from onnx_graphs import Graph, start_runtime

DRAW = np.random.default_rng(1)


def weights(*shape):
    return DRAW.normal(0, 0.5, shape)


def cell(g, op, x, blocks, *more, ways=1, **attributes):
    tensors = weights(ways, blocks * 3, 4), weights(ways, blocks * 3, 3), weights(ways, blocks * 6)
    steps = g("Transpose", x, perm=[1, 0, 2])
    y, hidden = g(op, steps, *tensors, *more, outputs=2, hidden_size=3, **attributes)
    return g("Transpose", g("Add", y, hidden), perm=[2, 0, 1, 3])


def with_lengths(g, x):
    signs = g("Cast", g("Greater", g("Gather", x, 0, axis=2), 0.0), to=TensorProto.INT32)
    lengths = g("Max", g("ReduceSum", signs, [1], keepdims=0), np.int32(1))
    return cell(g, "LSTM", x, 4, lengths, ways=2, direction="bidirectional")


def with_states(g, x):
    state = g("Unsqueeze", g("MatMul", g("Gather", x, 0, axis=1), weights(4, 3)), [0])
    return cell(g, "LSTM", x, 4, "", state, "", weights(1, 9), direction="reverse")


def branch(g, x):
    def graph(op):
        port = helper.make_empty_tensor_value_info(op)
        return helper.make_graph([helper.make_node(op, [x], [op])], op, [], [port])

    is_four = g("Equal", g("Shape", x, start=-1), [4])
    return g("If", is_four, then_branch=graph("Tanh"), else_branch=graph("Exp"))


def gelu(g, x):
    gate = g("Add", g("Erf", g("Div", x, np.sqrt(2))), 1.0)
    return g("Mul", g("Mul", x, gate), 0.5)


def shared(g, x):
    table = g.constant(weights(4, 4))
    return g("MatMul", g("Softmax", g("MatMul", x, table)), g("Transpose", table))


def attention(g, x):
    queries = g("MatMul", x, weights(4, 8))
    return g("Attention", queries, x, x, q_num_heads=4, kv_num_heads=2, is_causal=1)


def per_frame(g, x):
    """Merges time with the batch, for a convolution of each step."""
    frames = g("Conv", g("Reshape", x, [-1, 1, 2, 2]), weights(3, 1, 2, 2), weights(3))
    return g("Reshape", frames, g("Concat", g("Shape", x, end=2), [3], axis=0))


def by_time(op, *inputs, **attributes):
    return lambda g, x: g(op, g("Transpose", x, perm=[0, 2, 1]), *inputs, **attributes)


SEQUENCES = {
    "lengths": (14, with_lengths),
    "states": (14, with_states),
    "gru": (
        7,
        lambda g, x: cell(
            g,
            "GRU",
            x,
            3,
            activations=["HardSigmoid", "Relu"],
            activation_alpha=[0.2],
            activation_beta=[0.5],
        ),
    ),
    "branch": (20, branch),
    "gelu": (11, gelu),
    "shared": (20, shared),
    "attention": (23, attention),
    "per_frame": (20, per_frame),
    "old_softmax": (9, lambda g, x: g("Softmax", x, axis=1)),
    "old_slice": (9, lambda g, x: g("Slice", x, starts=[1, 1], ends=[-1, 3], axes=[1, 2])),
    "old_pad": (7, lambda g, x: g("Pad", x, pads=[0, 1, -1, 0, 2, 1], value=3.0)),
    "old_clip": (7, lambda g, x: g("Clip", x, min=-0.5)),
    "reflect": (20, lambda g, x: g("Pad", x, [2, 1], "", [1], mode="reflect")),
    "running": (20, lambda g, x: g("CumSum", x, 1, reverse=1)),
    "argmax": (20, lambda g, x: g("ArgMax", x, axis=1)),
    "einsum": (20, lambda g, x: g("Einsum", x, weights(4, 2, 4), x, equation="btc,chk,bsk->bhts")),
    "length": (20, lambda g, x: g("Div", x, g("Cast", g("Shape", x, start=1, end=2), to=1))),
    "rms": (23, lambda g, x: g("RMSNormalization", x, weights(4))),
    "swish": (24, lambda g, x: g("Swish", x, alpha=2.0)),
    "unit": (20, lambda g, x: g("LpNormalization", x, axis=1, p=1)),
    "groups": (21, by_time("GroupNormalization", weights(4), weights(4), num_groups=2)),
    "ceiling": (19, by_time("MaxPool", kernel_shape=[3], strides=[2], ceil_mode=1)),
    "mean": (
        19,
        by_time(
            "AveragePool",
            kernel_shape=[3],
            strides=[2],
            pads=[1, 1],
            ceil_mode=1,
            count_include_pad=1,
        ),
    ),
    "same": (11, by_time("Conv", weights(2, 4, 4), strides=[2], auto_pad="SAME_UPPER")),
    "lower": (11, by_time("Conv", weights(2, 4, 4), auto_pad="SAME_LOWER")),
    "spread": (
        11,
        by_time("ConvTranspose", weights(4, 3, 3), strides=[2], group=2, auto_pad="SAME_UPPER"),
    ),
    "upsample": (9, by_time("Upsample", [1.0, 1.0, 3.0])),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_graphs_of_any_batch_and_length(name, random, tmp_path):
    opset, build = SEQUENCES[name]
    g = Graph(opset)
    file = g.save(tmp_path / "m.onnx", build(g, g.input("x", ["batch", "time", 4])))
    runtime = start_runtime(file)
    with Opened(file) as model:
        assert not model.log
        for shape in ((1, 5, 4), (3, 8, 4)):
            x = random.normal(size=shape).astype("f")
            np.testing.assert_allclose(
                model.predict({"x": x}), runtime.run(None, {"x": x})[0], 1e-4, 1e-5
            )
        if name == "shared":
            assert len(model.tensors()) == 1
    if name == "gelu":
        assert json.loads(run_tool("summary", file, "--json"))["layers"][0]["type"] == "activation"
    if name not in ("argmax", "lengths"):
        run_tool("gradcheck", file)


def dense(ending=None):
    g = Graph()
    y = g("Gemm", g.input("x", ["batch", 4]), weights(4, 3), weights(3))
    return g, g(ending, y) if ending else y


@pytest.mark.parametrize("ending", [None, "Softmax", "LogSoftmax"])
def test_the_loss_follows_the_data_and_the_predictions_keep_their_form(ending, random, tmp_path):
    g, y = dense(ending)
    file, x, labels = (
        g.save(tmp_path / "m.onnx", y),
        random.normal(size=(6, 4)).astype("f"),
        np.arange(6) % 3,
    )
    given = start_runtime(file).run(None, {"x": x})[0]
    logits = np.log(given) if ending == "Softmax" else given
    loss = np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(6), labels])
    with Opened(file) as model:
        losses = model.train({"x": x, "y": labels}, "optimizer=sgd, learning_rate=0, epochs=1")
        np.testing.assert_allclose(losses, [loss], 1e-5)
        np.testing.assert_allclose(model.predict({"x": x}), given, 1e-5, 1e-6)
    np.savez(tmp_path / "data.npz", x=x, y=labels)
    results = json.loads(run_tool("eval", file, "--data", tmp_path / "data.npz", "--json"))
    assert results["loss"] == pytest.approx(loss, 1e-5)
    assert results["accuracy"] == pytest.approx(np.mean(given.argmax(1) == labels))


def test_a_table_reaches_the_network_unscaled(random, tmp_path):
    g, y = dense("Softmax")
    file, x = g.save(tmp_path / "m.onnx", y), random.normal(3, 2, (9, 4)).astype("f")
    np.savetxt(tmp_path / "t.csv", np.column_stack([x, np.arange(9) % 3]), "%.9g", ",")
    run_tool("train", file, "--data", tmp_path / "t.csv", "--epochs", 0, "--out", tmp_path / "m")
    run_tool("predict", tmp_path / "m", "--data", tmp_path / "t.csv", "--out", tmp_path / "y.npz")
    expected = start_runtime(file).run(None, {"x": x})[0]
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["y"], expected, 1e-4)


def test_bytes_are_not_scaled_and_large_integers_are_refused(tmp_path):
    g = Graph()
    pixels, counts = g.input("pixels", ["n", 2], "uint8"), g.input("counts", ["n", 2], "int64")
    y = g("Add", g("Cast", pixels, to=1), g("Cast", counts, to=1))
    inputs = {"pixels": np.array([[0, 255]], "B"), "counts": np.array([[-3, 1]])}
    with Opened(g.save(tmp_path / "m.onnx", y)) as model:
        np.testing.assert_array_equal(model.predict(inputs), [[-3, 256]])
        with pytest.raises(RuntimeError, match="takes whole numbers within 16777216"):
            model.predict(inputs | {"counts": np.array([[0, 2**24 + 1]])})


def test_an_index_outside_a_table_is_never_silent(tmp_path):
    g = Graph()
    tokens = g.input("x", ["n", "time"], "int64")
    outputs = g("Gather", weights(5, 2), tokens), g("Gather", weights(5, 2), g("Add", tokens, 2))
    with Opened(g.save(tmp_path / "m.onnx", *outputs)) as model:
        assert np.isnan(model.predict({"x": np.array([[2, 3]])}, outputs[1])).tolist() == [
            [[False] * 2, [True] * 2]
        ]
        with pytest.raises(RuntimeError, match="5 is not an index"):
            model.predict({"x": np.array([[5]])}, outputs[0])


def test_the_input_is_scaled_as_asked(random, tmp_path):
    g = Graph()
    file = g.save(tmp_path / "m.onnx", g("Conv", g.input("x", ["n", 3, 4, 5]), weights(2, 3, 2, 2)))
    x, mean = random.random((2, 3, 4, 5)).astype("f"), np.array([1, 2, 3], "f")
    with Opened(file, "input_mean=[1, 2, 3], input_deviation=0.5") as model:
        expected = start_runtime(file).run(None, {"x": (x - mean[:, None, None]) * 2})[0]
        np.testing.assert_allclose(model.predict({"x": x}), expected, 1e-4, 1e-5)
    with pytest.raises(RuntimeError, match="'input_mean' has 2 numbers"):
        Opened(file, "input_mean=[1, 2]")


def test_all_that_is_missing_is_listed_at_once(tmp_path):
    g = Graph()
    x = g("NonZero", g("NonZero", g.input("x", ["n", 1, 4, 4])))
    y = g("Resize", g("Strange", x, domain="my.own"), "", [1.0] * 4, antialias=1)
    z = g("Reshape", "x", g("Cast", g("ReduceMax", "x", [1, 2, 3], keepdims=0), to=7))
    other = g("Relu", g("Einsum", "x", equation="abcc->ab"), slope=1.0)
    with pytest.raises(RuntimeError) as refusal:
        Opened(g.save(tmp_path / "m.onnx", y, z, other))
    assert str(refusal.value).split("supported: ")[1].split("; ") == [
        "the operator NonZero (node 'NonZero_0_0' and 1 more)",
        "the operator my.own.Strange (node 'Strange_2_0')",
        "Resize with antialias=1 (node 'Resize_3_0')",
        "Reshape with an input 'shape' that depends on the data (node 'Reshape_6_0')",
        "Einsum with a diagonal (node 'Einsum_7_0')",
        "Relu with the attribute 'slope' (node 'Relu_8_0')",
    ]


def make_cycle(model):
    model.graph.node[0].input[0] = model.graph.node[1].output[0]


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (make_cycle, "node 'Gemm_0_0' .Gemm.: it needs 'Softmax_1_0' before .* a cycle"),
        (lambda model: model.graph.initializer.pop(), "nothing makes 'constant_1'"),
        (lambda model: model.graph.node.append(model.graph.node[0]), "defined twice"),
        (lambda model: model.graph.initializer[0].dims.append(2), "does not hold the 24 values"),
        (lambda model: model.graph.initializer[0].dims.append(-1), "size -1, which is negative"),
        (lambda model: model.graph.initializer[0].dims.append(2**60), "which is too large"),
        (lambda model: model.graph.initializer[0].dims.reverse(), "rows of 4 by columns of 3"),
        (lambda model: model.graph.node[0].ClearField("input"), "input number 1 is missing"),
        (lambda model: setattr(model.opset_import[0], "version", 99), "opset 99"),
        (lambda model: model.ClearField("graph"), "cut off or damaged"),
    ],
)
def test_a_file_that_breaks_the_standard_is_refused(spoil, says, tmp_path):
    g, y = dense("Softmax")
    model = g.model(y)
    spoil(model)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(RuntimeError, match=f"m.onnx: .*{says}"):
        Opened(tmp_path / "m.onnx")


def test_external_data_must_lie_beside_the_model(tmp_path):
    g, y = dense()
    folder, x = tmp_path / "models", np.ones((1, 4), "f")
    folder.mkdir()
    onnx.save(
        g.model(y), folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    stored, expected = (
        (folder / "w").read_bytes(),
        start_runtime(folder / "m.onnx").run(None, {"x": x})[0],
    )
    (tmp_path / "w").write_bytes(stored)
    (folder / "short").write_bytes(stored[:-1])
    (folder / "link").symlink_to(tmp_path / "w")
    os.mkfifo(folder / "pipe")
    model = onnx.load(folder / "m.onnx", load_external_data=False)
    outside = dict.fromkeys(["../w", str(tmp_path / "w"), "link"], "does not lie beside the model")
    for location, says in (
        outside | {"short": "cut off", "pipe": "cut off", "gone": "cannot read"}
    ).items():
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        (folder / "other.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(RuntimeError, match=says):
            Opened(folder / "other.onnx")
    # A download cache links both files to one folder elsewhere.
    (tmp_path / "cache").mkdir()
    for name in ("m.onnx", "w"):
        (tmp_path / "cache" / name).symlink_to(folder / name)
    with Opened(tmp_path / "cache/m.onnx") as opened:
        np.testing.assert_allclose(opened.predict({"x": x}), expected, 1e-5)
