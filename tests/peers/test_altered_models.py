"""A configuration with any one value changed opens or is refused, and never crashes."""

import json
import os

import pytest

from binding import Opened
from keras_models import MODELS
from test_dl4j_layers import CASES

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("keras_defaults")]

TRIALS = int(os.environ.get("FERRULE_ALTERATIONS", "25"))
VALUES = [None, -1, 0, 7, 0.5, 1e300, True, "", "x", [], [0], [[-1, 9]], {}, {"a": None}]


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


def open_altered(configuration, random, path, options=""):
    """Returns how many were refused."""
    found, refusals = list(places(configuration)), []
    for _ in range(TRIALS):
        node, key = found[random.integers(len(found))]
        kept, node[key] = node[key], VALUES[random.integers(len(VALUES))]
        path.write_text(json.dumps(configuration))
        node[key] = kept
        try:
            Opened(path, options).close()
        except RuntimeError as error:
            refusals.append(str(error))
    assert all(path.name in refusal for refusal in refusals)
    return len(refusals)


def test_keras(random, tmp_path):
    configurations = [json.loads(make().to_json()) for make in MODELS.values()]
    assert sum(open_altered(each, random, tmp_path / "model.json") for each in configurations)


def test_dl4j(random, tmp_path):
    for vertex, shapes, _, _ in CASES.values():
        inputs = [f"x{i}" for i in range(len(shapes))]
        graph = {"networkInputs": inputs, "networkOutputs": ["v"], "vertices": {"v": vertex}}
        graph = json.loads(json.dumps(graph | {"vertexInputs": {"v": inputs}}))
        options = f"input_shapes={json.dumps(shapes)}"
        assert open_altered(graph, random, tmp_path / "model.json", options)
