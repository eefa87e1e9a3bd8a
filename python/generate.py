"""Write the modules that come from the library's field tables: layers.py and options.py."""

import argparse
import json
import keyword
import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]

WIDTH = 100
NOTICE = "# Generated from the library's field tables by python/generate.py."
SPELLINGS = {
    word.lower(): word for word in ["LSTM", "GRU", "RNN", "LRN", "CDAE", "PReLU", "RReLU", "PNorm"]
}
CELLS = "int | Sequence[int | Sequence[int]]"
# The annotation for each way in which a field describes its values. The first to match counts.
ANNOTATIONS = {
    "true or false": "bool",
    "a whole number.*a list": "int | Sequence[int]",
    "a whole number": "int",
    "a number of cells": CELLS,
    "valid, same, causal, a number of cells": f'Literal["valid", "same", "causal"] | {CELLS}',
    "a number": "float",
    r"a list of up to \d+ whole numbers": "Sequence[int]",
    r"a list of up to \d+ numbers": "Sequence[float]",
    "text": "str",
    "a size in bytes": "int | str",
    "a layer type": "Layer",
    "a distribution or a loss, or a list": "Variant | Sequence[Variant]",
    "an initializer|a schedule|a constraint|a distribution": "Variant",
}
COMMON = {
    "name": "str",
    "train": "Mapping[str, object]",
    "bias_initializer": "Variant",
    "weights_of": "str",
}


def ask(tool: Path, command: str) -> list[Record]:
    output = subprocess.run([tool, command, "--json"], check=True, stdout=subprocess.PIPE).stdout
    records: list[Record] = json.loads(output)[command]
    return records


def class_name(layer_type: str) -> str:
    words = [SPELLINGS.get(word, word.capitalize()) for word in layer_type.split("_")]
    return re.sub(r"(\d)d$", r"\1D", "".join(words))


def parameter_name(option: Record) -> str:
    return f"{option['name']}_" if keyword.iskeyword(option["name"]) else str(option["name"])


def annotation(option: Record) -> str:
    described: str = option["type"]
    if described.startswith("one of "):
        return f"Literal{json.dumps(described.removeprefix('one of ').split(', '))}"
    for pattern, found in ANNOTATIONS.items():
        if re.match(pattern, described):
            is_open = option["default"] == "auto" and found not in ("str", "Variant")
            return f'{found} | Literal["auto"]' if is_open else found
    raise SystemExit(f"option '{option['name']}' is {described}; add that to ANNOTATIONS")


def follows_model(option: Record) -> bool:
    """Whether a model's `initializer` takes the place of this default."""
    return (option["name"], option["default"]) == ("initializer", "glorot_uniform")


def parameter(option: Record) -> str:
    start = f"{parameter_name(option)}: {annotation(option)}"
    if follows_model(option):
        return f"{start} | None = None"
    default = option["default"]
    if isinstance(default, list):
        default = tuple(default)
    return start if option["required"] else f"{start} = {default!r}"


def wrap(text: str, indent: int, hanging: int = 0) -> str:
    return textwrap.fill(
        text.replace("\\", "\\\\"),
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
    )


def explain(option: Record) -> str:
    value: str = option["type"]
    text = f"{parameter_name(option)}: {option['help']} {value[0].upper()}{value[1:]}."
    if follows_model(option):
        return f"{text} Default: the model's, or else `glorot_uniform`."
    return text


def docstring(summary: str, heading: str, entries: list[str]) -> Iterator[str]:
    yield wrap(f'"""{summary}', 4)
    if entries:
        yield f"\n    {heading}:"
        yield from (wrap(entry, 8, 4) for entry in entries)
    yield '    """\n'


def layer_class(layer: Record) -> Iterator[str]:
    """Options that are required, or else the first unless it is a switch, may go by position."""
    options: list[Record] = layer["options"]
    leading = [option for option in options if option["required"]]
    leading = leading or [option for option in options[:1] if annotation(option) != "bool"]
    others = [option for option in options if option not in leading]
    yield f"\n\nclass {class_name(layer['type'])}(Layer):"
    yield from docstring(layer["summary"], "Args", [explain(each) for each in leading + others])
    yield f'    type_name = "{layer["type"]}"\n'
    yield "    def __init__("
    common = [f"{name}: {kind} | None = None" for name, kind in COMMON.items()]
    for each in ["self", *map(parameter, leading), "*", *map(parameter, others), *common]:
        yield f"        {each},"
    yield "    ) -> None:"
    yield wrap(f"super().__init__({', '.join(f'{name}={name}' for name in COMMON)})", 8, 4)
    if options:
        yield "        self.options = {"
        yield from (f'            "{each["name"]}": {parameter_name(each)},' for each in options)
        yield "        }"


def layers_module(layers: list[Record]) -> Iterator[str]:
    yield NOTICE
    yield '"""A class for each type of layer. `Layer` explains the options that they all take."""\n'
    yield "from __future__ import annotations\n"
    yield "from collections.abc import Mapping, Sequence"
    yield "from typing import Literal\n"
    yield "from ferrule.graph import Layer, Variant\n"
    yield wrap(f"__all__ = {json.dumps([class_name(layer['type']) for layer in layers])}", 0, 4)
    for layer in layers:
        yield from layer_class(layer)


def options_module(options: list[Record]) -> Iterator[str]:
    yield NOTICE
    yield '"""The options of training."""\n'
    yield "from collections.abc import Sequence"
    yield "from typing import Literal, TypedDict\n"
    yield "from ferrule.graph import Variant\n\n"
    yield "class TrainingOptions(TypedDict, total=False):"
    entries = [f"{explain(option)} Default: {option['default']!r}." for option in options]
    yield from docstring("What `Model.fit` takes, and the model then keeps.", "Keys", entries)
    yield from (f"    {option['name']}: {annotation(option)}" for option in options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the ferrule command")
    parser.add_argument("folder", type=Path, help="where to write")
    arguments = parser.parse_args()
    for name, module in [("layers", layers_module), ("options", options_module)]:
        text = "\n".join(module(ask(arguments.tool, name))) + "\n"
        (arguments.folder / f"{name}.py").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
