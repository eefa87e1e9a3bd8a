"""Python's values as the text that the library reads: names, paths, options and JSON."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ferrule.errors import OptionError, UsageError

Path = str | os.PathLike[str]


def encode(text: Path) -> bytes:
    """A name or a path. C would take a NUL in it for its end."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} has a NUL character in it; take that out")
    return encoded


def plain(name: str, value: Any) -> Any:
    """An option's value in the types of JSON, with no NumPy scalar, tuple or path."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(key, member) for key, member in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(name, item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise OptionError(f"'{name}' must be finite, but is {value}")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise OptionError(
        f"'{name}' cannot be a {type(value).__name__}; give a number, text, a list or a dict"
    )


def to_json(description: Mapping[str, object]) -> bytes:
    return json.dumps(plain("description", description)).encode()


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _pairs(options: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """A dict means what an object does in a description's "train" section."""
    for name, value in options.items():
        if not name.replace(".", "_").isidentifier():
            raise OptionError(f"unknown option {name!r}")
        if not isinstance(value, dict):
            if value is not None:
                written = _quote(value) if isinstance(value, str) else json.dumps(value)
                yield f"{prefix}{name}={written}"
            continue
        own = {key: member for key, member in value.items() if key != "type"}
        if name == "optimizer":
            yield from _pairs({name: value.get("type"), **own}, prefix)
        elif "type" in value:
            variant = f"{value['type']}[{', '.join(_pairs(own))}]" if own else value["type"]
            yield from _pairs({name: variant}, prefix)
        else:
            yield from _pairs(own, f"{prefix}{name}.")


def option_text(options: Mapping[str, object]) -> bytes:
    """What a function of the library takes for its `options`. None leaves one out."""
    return encode(", ".join(_pairs(plain("options", options))).replace("%", "%%"))
