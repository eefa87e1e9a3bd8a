"""The generated classes, and graphs of them. mypy checks that each `type: ignore` is needed."""

import inspect

import numpy as np
import pytest

import ferrule
from ferrule import Input, Model, graph, layers
from samples import noise, tool

CLASSES = {getattr(layers, name).type_name: getattr(layers, name) for name in layers.__all__}
TYPES = tool("layers")["layers"]


def test_every_type_has_a_class_with_its_options_and_their_help() -> None:
    assert set(CLASSES) == {listed["type"] for listed in TYPES}
    for listed in TYPES:
        made = CLASSES[listed["type"]]
        parameters, text = inspect.signature(made).parameters, " ".join(made.__doc__.split())
        assert listed["summary"] in text
        for option in listed["options"]:
            parameter = parameters.get(option["name"]) or parameters[option["name"] + "_"]
            assert (parameter.default is parameter.empty) == option["required"]
            assert option["help"] in text


def test_every_default_is_the_librarys_own() -> None:
    """Spelt out by a class, it gives the description that leaving it out does."""
    examples = {"layer": layers.GRU(2), "priors": [1, 1], "rate": 0.5, "activation": "relu"}
    for listed in TYPES:
        required = [option["name"] for option in listed["options"] if option["required"]]
        given = {name: examples.get(name, 2) for name in required}
        spelt = graph.entry_of(CLASSES[listed["type"]](*given.values()))
        brief = {"type": listed["type"], **given}
        if "layer" in given:
            brief |= {"layer": "gru", "units": 2}
        descriptions = []
        for entry in spelt, brief:
            # Some types take two inputs, and must be refused alike if they want yet more.
            for inputs in ["x"], ["x", "x"], ["x", "x", "x"]:
                try:
                    descriptions.append(Model({"layers": [entry | {"inputs": inputs}]}).describe())
                    break
                except ferrule.FerruleError as error:
                    refusal = error
            else:
                raise refusal
        assert descriptions[0] == descriptions[1]


def test_every_training_option_is_typed() -> None:
    assert list(ferrule.TrainingOptions.__annotations__) == [
        option["name"] for option in tool("options")["options"]
    ]


def test_mistakes_are_found_by_the_type_checker_and_at_run_time() -> None:
    with pytest.raises(TypeError, match="unit"):
        layers.Dense(unit=3)  # type: ignore[call-arg]
    with pytest.raises(ferrule.OptionError, match=r"dense_1.*did you mean 'relu'"):
        Model([layers.Dense(3, activation="rellu")])  # type: ignore[arg-type]
    with pytest.raises(ferrule.OptionError, match="did you mean 'epochs'"):
        Model([layers.Output()]).fit([[1.0]], [1.0], epoch=3)  # type: ignore[call-arg]
    with pytest.raises(TypeError, match="layers such as Flatten"):
        Model([layers.Flatten])  # type: ignore[list-item]
    with pytest.raises(TypeError, match="called on an Input"):
        layers.Dense(3)(noise(2, 2))  # type: ignore[arg-type]
    with pytest.raises(TypeError, match=r"for a file, call ferrule\.load"):
        Model("model.json")  # type: ignore[arg-type]
    with pytest.raises(ferrule.OptionError, match="give those to the wrapper"):
        Model([layers.Bidirectional(layers.GRU(2, name="inner"))])
    with pytest.raises(ferrule.UsageError, match="two inputs are named 'x'"):
        Model(layers.Add()(Input(2), Input(2)))


def test_repr_shows_what_was_chosen() -> None:
    layer = layers.Bidirectional(layers.GRU(8), name="both")
    assert repr(layer) == "Bidirectional(layer=GRU(units=8), name='both')"


def test_a_graph_with_a_shared_layer_and_two_outputs() -> None:
    left, right = Input(3, name="left"), Input(3, name="right")
    shared = layers.Dense(2, activation="tanh", name="shared")
    ends = shared(left), shared(right)
    model = Model([layers.Subtract(name="gap")(*ends), layers.Concat(name="both")(ends)])
    weights = model.get_weights()
    assert list(weights) == ["shared.weight", "shared.bias"]

    x = {"left": noise(5, 3), "right": noise(5, 3, seed=1)}
    a, b = (np.tanh(each @ weights["shared.weight"]) for each in x.values())
    outputs = model.predict(x)
    np.testing.assert_allclose(outputs["gap"], a - b, atol=1e-6)
    np.testing.assert_allclose(outputs["both"], np.hstack([a, b]), atol=1e-6)


def test_automatic_names_avoid_chosen_ones() -> None:
    model = Model([layers.Dense(2), layers.Dense(2, name="dense_1"), layers.Dense(2)])
    assert repr(model) == "<ferrule.Model: dense_2, dense_1, dense_3>"


def test_a_layers_own_training_options() -> None:
    model = Model([Input(2), layers.Dense(2, train={"frozen": True}), layers.Output(1)])
    before = model.get_weights()
    model.fit(noise(8, 2), noise(8, 1), epochs=1)
    changed = [name for name, x in model.get_weights().items() if (x != before[name]).any()]
    assert changed == ["output_1.weight", "output_1.bias"]


def test_a_chain_deeper_than_the_limit_of_recursion() -> None:
    model = Model([Input(1), *(layers.Shift(1) for _ in range(1500))])
    assert model.predict([[0.5]]) == 1500.5
