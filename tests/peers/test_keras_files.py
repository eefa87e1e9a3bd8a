"""The command line on Keras's files, sound and bad, and its stateful layers."""

import json
import re
import subprocess
import zipfile
from ctypes import c_int64
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from keras import layers as L

from binding import BUILD, Opened, Predictor, call, run_tool
from keras_models import MODELS, disturb, draw_inputs

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("keras_defaults")]

PAGE = Path(__file__).parents[2] / "docs/keras.md"


def run(arguments, status):
    command = [BUILD / "ferrule", *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def succeed(*arguments):
    return json.loads(run(arguments, 0).stdout.splitlines()[-1])


def fail(*arguments):
    return run(arguments, 1).stderr


def two_layers():
    layers = [L.Dense(5, "relu", name="first"), L.Dense(2, "softmax", name="second")]
    return keras.Sequential([keras.Input((3,)), *layers])


def record_as_documented(model, x):
    code = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL).group(1)
    exec(code, {"keras": keras, "np": np, "model": model, "x": x})


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["every_activation", "tagger", "mask_flattened", "preprocessing"])
def test_verify_compares_every_layer(name, random, here):
    model = MODELS[name]()
    disturb(model, random)
    model.save("model.keras")
    record_as_documented(model, *draw_inputs(model, random, 40, 5).values())
    report = succeed("verify", "model.keras", "--data", "recorded.npz")
    assert len(report["arrays"]) == len(np.load("recorded.npz")) - 1
    assert report["max_difference"] < 1e-5


def test_verify_names_the_first_that_differs(random, here):
    model = two_layers()
    model.save("model.keras")
    model.layers[0].bias.assign(np.full(5, 0.01))
    x = random.normal(size=(4, 3))
    record_as_documented(model, x)
    assert "'first' is the first" in fail("verify", "model.keras", "--data", "recorded.npz")
    succeed("verify", "model.keras", "--data", "recorded.npz", "--tolerance", 0.1)
    for wrong in np.zeros((4, 3)), np.full((4, 2), np.nan):
        np.savez("output.npz", x=x, y=wrong)
        assert "'y' is the first" in fail("verify", "model.keras", "--data", "output.npz")
    np.savez("nothing.npz", x=x, third=x)
    assert "no recorded results" in fail("verify", "model.keras", "--data", "nothing.npz")


def test_the_commands_take_a_model(random, here):
    model = two_layers()
    model.compile("adam", "sparse_categorical_crossentropy")
    model.save("model.keras")
    model.save_weights("model.weights.h5")
    Path("model.json").write_text(model.to_json())
    x = random.normal(5, 3, (8, 3))
    np.savez("rows.npz", x=x, y=np.arange(8) % 2)
    succeed("summary", "model.keras")
    for given in ["model.keras"], ["model.json", "--weights", "model.weights.h5"]:
        succeed("predict", *given, "--data", "rows.npz", "--out", "answers.npz")
        np.testing.assert_allclose(np.load("answers.npz")["y"], model.predict(x), 1e-5, 1e-6)
    succeed("train", "model.keras", "--data", "rows.npz", "--out", "new.safetensors")


def test_bytes_reach_a_model_that_scales_them(random, here):
    model = keras.Sequential(
        [keras.Input((2, 2, 3), name="x"), L.Rescaling(1 / 127.5, -1), L.Conv2D(2, 2)]
    )
    model.save("model.keras")
    x = random.integers(0, 256, (3, 2, 2, 3), "uint8")
    with Opened("model.keras") as ours:
        np.testing.assert_allclose(ours.predict({"x": x}), model.predict(x), 1e-5, 1e-5)


def test_stateful_layers_go_on_from_batch_to_batch(random, here):
    model = keras.Sequential(
        [
            keras.Input(batch_shape=(2, 3, 4), name="x"),
            L.LSTM(3, stateful=True, return_sequences=True),
            L.GRU(3, return_sequences=True),
            L.Bidirectional(L.SimpleRNN(2, stateful=True)),
        ]
    )
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.save("model.keras")
    x, y = random.normal(size=(6, 3, 4)), random.normal(size=(6, 4))
    expected = model.predict(x, batch_size=2)
    np.savez("recorded.npz", x=x, y=expected)
    succeed("verify", "model.keras", "--data", "recorded.npz")
    assert succeed("eval", "model.keras", "--data", "recorded.npz")["loss"] < 1e-10
    succeed("predict", "model.keras", "--data", "recorded.npz", "--out", "ours.npz")
    np.testing.assert_allclose(np.load("ours.npz")["y"], expected, 1e-5, 1e-5)
    with Opened("model.keras") as ours:
        with Predictor(ours) as predictor:
            actual = [predictor.run({"x": x[first : first + 2]}) for first in (0, 2, 4)]
            call("predictor_reset", predictor.handle, None, c_int64(-1))
            np.testing.assert_array_equal(predictor.run({"x": x[:2]}), actual[0])
        np.testing.assert_allclose(np.concatenate(actual), expected, 1e-5, 1e-5)
        # Keras cannot train these layers on PyTorch, so the weights stay as they are.
        losses = ours.train({"x": x, "y": y}, "epochs=1, learning_rate=1e-12")
    np.testing.assert_allclose(losses, ((expected - y) ** 2).reshape(3, -1).mean(1), 1e-5)


def test_verify_prints_no_control_character_from_an_arrays_name(here):
    model, x = two_layers(), np.ones((1, 3))
    model.save("model.keras")
    np.savez("recorded.npz", x=x, y=model.predict(x), **{"odd\x9b2J": x})
    assert "odd??2J" in run_tool("verify", "model.keras", "--data", "recorded.npz")


def test_all_that_is_missing_is_listed(here):
    frames = keras.Input((2, 4, 4, 1))
    doubled = L.Lambda(lambda x: 2 * x, name="twice")(L.ConvLSTM2D(1, 2, name="watch")(frames))
    keras.Model(frames, L.Discretization([0.5])(doubled)).save("model.keras")
    message = fail("summary", "model.keras")
    for part in "ConvLSTM2D", "'watch'", "Lambda", "'twice'", "Discretization":
        assert part in message


@pytest.mark.parametrize("ending", ["softmax", "sigmoid"])
def test_huge_logits_give_the_probabilities_of_keras(ending, here):
    model = keras.Sequential([keras.Input((3,), name="x"), L.Dense(3, ending)])
    model.set_weights([np.eye(3), np.zeros(3)])
    model.save("model.keras")
    x = np.array([[size, -size, size / 2] for size in (90, 800, 1e5, 1e30, 3e38)], "float32")
    with Opened("model.keras") as ours:
        np.testing.assert_allclose(ours.predict({"x": x}), model.predict(x), 0, 1e-6, False)


def test_an_unknown_form_of_connection_names_the_layer_and_the_version(here):
    x = keras.Input((3,))
    config = json.loads(keras.Model(x, L.Dense(3, name="last")(x)).to_json())
    config["config"]["layers"][1]["inbound_nodes"] = [{"sources": ["x"]}]
    Path("model.json").write_text(json.dumps({**config, "keras_version": "3.77.0"}))
    assert re.search(r"layer 'last'.*Keras 3\.77\.0", fail("summary", "model.json"))


@pytest.mark.parametrize(
    ("operation", "named"),
    [
        (lambda x: keras.ops.softmax(x, axis=(1, 2)), "Softmax"),
        (lambda x: keras.ops.log_softmax(x, axis=None), "LogSoftmax"),
        (lambda x: keras.ops.concatenate([x[:, :0], x], axis=1), "GetItem"),
    ],
)
def test_arguments_that_would_change_the_answer_are_refused(operation, named, here):
    x = keras.Input((3, 4))
    keras.Model(x, operation(x)).save("model.keras")
    assert named in fail("summary", "model.keras")


def test_a_cycle_is_refused(here):
    x = keras.Input((3,))
    config = json.loads(keras.Model(x, L.Dense(3, name="b")(L.Dense(3, name="a")(x))).to_json())
    config["config"]["layers"][1]["inbound_nodes"][0]["args"][0]["config"]["keras_history"][0] = "b"
    Path("model.json").write_text(json.dumps(config))
    assert "cycle" in fail("summary", "model.json")


def test_an_archive_is_refused_if_cut_off_or_too_large(here):
    two_layers().save("model.keras")
    whole = Path("model.keras").read_bytes()
    Path("cut.keras").write_bytes(whole[: len(whole) // 2])
    assert "cut.keras" in fail("summary", "cut.keras")
    with zipfile.ZipFile("model.keras") as old, zipfile.ZipFile("large.keras", "w", 8) as new:
        new.writestr("config.json", old.read("config.json") + b" " * 3_000_000)
        new.writestr("model.weights.h5", old.read("model.weights.h5"))
    assert "inflated" in fail("summary", "large.keras", "--inflated-megabytes", 2)


def link_outside(group, name, values):
    with h5py.File("other.h5", "w") as other:
        other["values"] = values
    group[name] = h5py.ExternalLink("other.h5", "values")


def store_outside(group, name, values):
    group.create_dataset(name, data=values, external=[("values.bin", 0, values.nbytes)])


def store_a_row(group, name, values):
    group[name] = values[:1]


def store_by_a_plugin(group, name, values):
    group.create_dataset(name, data=np.zeros_like(values), compression="lzf")


@pytest.mark.parametrize("store", [link_outside, store_outside, store_a_row, store_by_a_plugin])
def test_a_bad_array_is_refused_in_one_line(store, here):
    model = two_layers()
    Path("model.json").write_text(model.to_json())
    model.save_weights("model.weights.h5")
    with h5py.File("model.weights.h5", "a") as file:
        group = file["layers/dense/vars"]
        values = group["0"][()]
        del group["0"]
        store(group, "0", values)
    message = fail("summary", "model.json", "--weights", "model.weights.h5")
    assert message.count("\n") == 1
    assert "layers/dense/vars/0" in message
