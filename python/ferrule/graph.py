"""Layers, the graphs that they form, and the description that the library builds one from."""

import inspect
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from ferrule.errors import OptionError, UsageError

Variant = str | Mapping[str, object]
"""A choice with options of its own: "step[every=10]", or {"type": "step", "every": 10}."""


class Node:
    """An input, or what a layer gives for other nodes."""

    def __init__(self, layer: "Layer | None", sources: tuple["Node", ...]) -> None:
        self.layer = layer
        self.sources = sources


class Input(Node):
    """An input of a model.

    Args:
        *shape: That of one example, with None for a size that varies. With no sizes at all, it is
            left to the data.
        name: That of the array which feeds it.
    """

    def __init__(self, *shape: int | Sequence[int | None] | None, name: str = "x") -> None:
        super().__init__(None, ())
        self.shape = tuple(shape[0]) if shape and isinstance(shape[0], Sequence) else shape
        self.name = name


class Layer:
    """What a layer is to be. Its weights belong to the models that are made from it.

    A list of layers is a chain. For any other graph, call each on the nodes that it takes. A layer
    that is used twice in a model has one set of weights.

    Args:
        name: Prefixes its tensors. Default: its type and a count, such as `dense_1`.
        train: Training options of its own, such as `{"frozen": True}`.
        bias_initializer: Takes the place of zeros for its biases.
        weights_of: The name of an earlier layer whose tensors it uses.
    """

    type_name: str
    options: Mapping[str, object] = MappingProxyType({})
    common_options: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        *,
        name: str | None = None,
        train: Mapping[str, object] | None = None,
        bias_initializer: Variant | None = None,
        weights_of: str | None = None,
    ) -> None:
        given = {
            "name": name,
            "train": train,
            "bias_initializer": bias_initializer,
            "weights_of": weights_of,
        }
        self.common_options = {key: value for key, value in given.items() if value is not None}

    def __call__(self, *nodes: Node | Sequence[Node]) -> Node:
        sources = [
            one for each in nodes for one in (each if isinstance(each, Sequence) else [each])
        ]
        if not sources or not all(isinstance(source, Node) for source in sources):
            raise TypeError(
                f"{type(self).__name__} is called on an Input, or on what other layers gave; "
                "to compute with it, make a Model"
            )
        return Node(self, tuple(sources))

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        shown = [
            f"{name}={value!r}"
            for name, value in {**self.options, **self.common_options}.items()
            if name not in parameters or repr(value) != repr(parameters[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


Network = Node | Sequence[Layer | Node]


def _chain(items: Sequence[Layer | Node]) -> Node:
    node: Node = items[0] if isinstance(items[0], Input) else Input()
    for layer in items[1:] if node is items[0] else items:
        if not isinstance(layer, Layer):
            raise TypeError(
                f"a chain is an Input, if any, and then layers such as Flatten(), not {layer!r}"
            )
        node = layer(node)
    return node


def list_nodes(network: Network) -> list[Node]:
    """All that the network's outputs depend on, each after its sources."""
    if not isinstance(network, Node | list | tuple):
        raise TypeError(
            "a model is made from a list of layers, the outputs of a graph, or a description, not "
            f"a {type(network).__name__}; for a file, call ferrule.load"
        )
    items: list[Any] = [network] if isinstance(network, Node) else list(network)
    outputs = items if all(isinstance(item, Node) for item in items) else [_chain(items)]
    listed: dict[Node, None] = {}
    pending = outputs[::-1]  # A deep network would pass the limit of recursion.
    while pending:
        unlisted = [source for source in pending[-1].sources if source not in listed]
        pending += unlisted[::-1]
        if not unlisted:
            listed[pending.pop()] = None
    return list(listed)


def entry_of(layer: Layer) -> dict[str, Any]:
    """A built-in layer's type and options. Those of one that it wraps stand beside its own."""
    entry: dict[str, Any] = {"type": layer.type_name}
    for name, value in layer.options.items():
        if not isinstance(value, Layer):
            entry[name] = value
        elif value.common_options or not hasattr(value, "type_name"):
            raise OptionError(
                f"{type(layer).__name__} takes a built-in layer with no name or training options, "
                f"not {value!r}; give those to the wrapper"
            )
        else:
            entry |= {name: value.type_name, **value.options}
    return entry


def describe(nodes: list[Node], entries: Mapping[int, dict[str, Any]]) -> dict[str, Any]:
    """The description of a graph, given the type and options of each layer by its `id`."""
    taken = {node.layer.common_options.get("name") if node.layer else None for node in nodes}
    taken |= {node.name for node in nodes if isinstance(node, Input)}
    names: dict[Node, str] = {}
    owners: dict[int, str] = {}
    counts: dict[str, int] = {}
    inputs: dict[str, object] = {}
    layers = []
    for node in nodes:
        if isinstance(node, Input):
            if node.name in inputs:
                raise UsageError(f"two inputs are named '{node.name}'; give each its own name")
            names[node], inputs[node.name] = node.name, node.shape or None
            continue
        assert node.layer
        entry = entries[id(node.layer)] | dict(node.layer.common_options)
        if id(node.layer) in owners:
            entry |= {"name": None, "weights_of": owners[id(node.layer)]}
        number = counts[entry["type"]] = counts.get(entry["type"], 0) + 1
        if entry.get("name") is None:
            while f"{entry['type']}_{number}" in taken:
                number += 1
            entry["name"] = f"{entry['type']}_{number}"
        names[node] = entry["name"]
        taken.add(entry["name"])
        owners.setdefault(id(node.layer), entry["name"])
        layers.append(entry | {"inputs": [names[source] for source in node.sources]})
    return {"inputs": inputs, "layers": layers}
