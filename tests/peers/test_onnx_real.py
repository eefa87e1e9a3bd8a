"""Published models, downloaded from Hugging Face, against ONNX Runtime."""

import json
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from binding import ROOT, Model, Opened, run_tool
from onnx_graphs import start_runtime

pytestmark = pytest.mark.slow


def check(file, batches, tmp_path):
    """As it is opened, and once it has been converted to our format and back to ONNX."""
    runtime = start_runtime(file)
    run_tool("convert", file, tmp_path / "ours.safetensors")
    run_tool("convert", tmp_path / "ours.safetensors", tmp_path / "again.onnx")
    again = start_runtime(tmp_path / "again.onnx")
    with Opened(file) as model, Model(tmp_path / "ours.safetensors") as saved:
        for inputs in batches:
            expected, actual = runtime.run(None, inputs)[0], model.predict(inputs)
            print(f"largest difference: {np.abs(actual - expected).max():.1e}")
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
            np.testing.assert_array_equal(saved.predict(inputs), actual)
            np.testing.assert_allclose(again.run(None, inputs)[0], expected, rtol=1e-4, atol=1e-4)
    assert "reference" not in json.dumps(json.loads(run_tool("summary", file, "--json"))["layers"])


def test_resnet(random, tmp_path):
    script = ROOT / "examples/export_resnet.py"
    subprocess.run([sys.executable, script, tmp_path / "resnet.onnx"], check=True)
    batches = [{"image": random.normal(size=(count, 3, 224, 224)).astype("f")} for count in (1, 3)]
    check(tmp_path / "resnet.onnx", batches, tmp_path)


def test_minilm(random, tmp_path):
    def batch(count, length):
        is_real = np.arange(length) < random.integers(1, length + 1, (count, 1))
        return {
            "input_ids": random.integers(1000, 30522, (count, length)) * is_real,
            "attention_mask": is_real.astype(np.int64),
            "token_type_ids": random.integers(0, 2, (count, length)),
        }

    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    check(file, [batch(1, 5), batch(4, 37), batch(2, 512)], tmp_path)
