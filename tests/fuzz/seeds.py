"""Write the inputs that the fuzzers start from. Each seeds_*.py yields the parts of its own."""

import json
import os
import shutil
import tempfile
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"  # Read when Keras is first imported.

import seeds_data
import seeds_imports
import seeds_models
import seeds_onnx

from run import WORK

MAKERS = {
    "data": seeds_data.files,
    "description": seeds_models.descriptions,
    "dl4j": seeds_imports.dl4j_models,
    "keras": seeds_imports.keras_models,
    "model_file": seeds_models.model_files,
    "onnx": seeds_onnx.graphs,
}


def encode(part):
    if isinstance(part, dict):
        part = json.dumps(part, separators=(",", ":"))
    return part.encode() if isinstance(part, str) else part


for name, make in MAKERS.items():
    folder = WORK / name / "seeds"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, parts in enumerate(make(Path(scratch))):
            (folder / str(number)).write_bytes(b"\n@@@@\n".join(map(encode, parts)))
