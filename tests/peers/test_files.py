"""Other tools open the files that Ferrule writes, and they are as docs/model-file.md says."""

import json
import re

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from binding import ROOT, Model, run_tool

DESCRIPTION = {
    "inputs": {"x": [4]},
    "layers": [
        {"type": "dense", "name": "hidden", "units": 5, "activation": "tanh"},
        {"type": "batch_norm", "name": "norm"},
        {"type": "output", "name": "answer", "units": 3, "loss": "cross_entropy"},
    ],
}


@pytest.fixture
def arrays(random):
    return {"x": random.normal(size=(20, 4)).astype("float32"), "y": random.integers(3, size=20)}


@pytest.fixture
def saved(tmp_path, arrays):
    with Model(DESCRIPTION) as model:
        model.train(arrays, "epochs=2, batch=8, patience=2")
        model.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def predict_with_numpy(w, x):
    hidden = np.tanh(x @ w["hidden.weight"] + w["hidden.bias"])
    standard = (hidden - w["norm.mean"]) / np.sqrt(w["norm.variance"] + 1e-3)
    odds = np.exp(
        (standard * w["norm.gamma"] + w["norm.beta"]) @ w["answer.weight"] + w["answer.bias"]
    )
    return odds / odds.sum(1, keepdims=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_safetensors_reads_every_tensor(tmp_path, arrays, dtype):
    with Model(DESCRIPTION, dtype) as model:
        model.train(arrays, "epochs=2")
        model.save(tmp_path / "model.safetensors")
        ours = model.tensors()
    theirs = load_file(tmp_path / "model.safetensors")
    trainable = set(ours) - {"norm.mean", "norm.variance"}
    state = {f"training/{slot}_moment/{name}" for slot in ["first", "second"] for name in trainable}
    assert set(theirs) == set(ours) | state
    for name, values in ours.items():
        np.testing.assert_array_equal(theirs[name], values.astype(dtype), strict=True)


def test_the_manual_names_all_that_the_metadata_holds(tmp_path):
    rows = "".join(f"{i},{'red' if i % 3 else 'green'},{'ab'[i % 2]}\n" for i in range(40))
    (tmp_path / "table.csv").write_text("size,colour,kind\n" + rows)
    run_tool("train", "--data", tmp_path / "table.csv", "--out", tmp_path / "table.safetensors")
    with safe_open(tmp_path / "table.safetensors", "numpy") as file:
        metadata = file.metadata()
    assert metadata["ferrule_format"] == "1"
    training = json.loads(metadata["training"])
    names = {*metadata, *training, *training["figures"]}
    names |= {slot["name"] for slot in training["slots"]}
    for encoder in json.loads(metadata["preprocessing"]).values():
        names |= {*encoder, *(key for column in encoder["columns"] for key in column)}
    manual = (ROOT / "docs/model-file.md").read_text()
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_manuals_examples_run(saved, monkeypatch, capsys):
    monkeypatch.chdir(saved.parent)
    for code in re.findall("```python\n(.*?)```", (ROOT / "docs/model-file.md").read_text(), re.S):
        exec(code, {})
    assert capsys.readouterr().out == "['dense', 'batch_norm', 'output']\n(4, 5)\nTrue\n"


def test_a_file_rewritten_by_another_tool_is_refused(saved):
    with safe_open(saved, "numpy") as file:
        metadata = file.metadata()
    tensors = load_file(saved)
    save_file({**tensors, "hidden.bias": tensors["hidden.bias"] + 1}, saved, metadata)
    with pytest.raises(RuntimeError, match="checksum does not match"):
        Model(saved)


def test_numpy_reads_the_predictions(saved, arrays, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", x=arrays["x"])
    run_tool("predict", saved, "--data", tmp_path / "in.npz", "--out", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as predictions:
        assert list(predictions) == ["y"]
        expected = predict_with_numpy(load_file(saved), arrays["x"])
        np.testing.assert_allclose(predictions["y"], expected, atol=1e-6, strict=True)
