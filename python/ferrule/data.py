"""Data sets: arrays, pandas tables and files."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from ferrule import _arrays, _tables
from ferrule._context import shared_context
from ferrule._library import Handle, call, library, report
from ferrule._text import Path, encode, option_text
from ferrule.errors import OptionError, UsageError

Purpose = Literal["train", "test", "predict"]

# Only the reader of files cuts a table into sequences.
CUTTING_OPTIONS = ("sequence", "window")
LISTS = ("ignore", "categorical", "missing")


@dataclass(frozen=True)
class Use:
    """What a model wants some data for, and the "data" section of its description."""

    model: Handle
    section: Mapping[str, Any]
    purpose: Purpose

    def defaults_for(self, columns: list[str]) -> dict[str, Any]:
        """A trained model knows its columns, which a later table need not all have."""
        names = ["missing", "route", "hiding"]
        if self.purpose == "train":
            names += ["target", "ignore", "categorical", "weight"]
        elif self.purpose == "test" and self.section.get("weight") in columns:
            names += ["weight"]
        return {name: self.section[name] for name in names if name in self.section}


def _listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _spell_lists(options: Mapping[str, Any]) -> dict[str, Any]:
    spelt = {name: value for name, value in options.items() if value is not None}
    spelt |= {name: _listed(spelt[name]) for name in LISTS if name in spelt}
    if isinstance(route := spelt.get("route"), Mapping):
        spelt["route"] = ",".join(f"{name}={_listed(columns)}" for name, columns in route.items())
    return spelt


def _open_file(path: Path, options: dict[str, Any], use: Use | None) -> Handle:
    if use:
        name, owner, options = "data_open_for", use.model, {"purpose": use.purpose} | options
    else:
        name, owner = "data_open", shared_context()
    data = Handle("data", owner)
    call(name, data.out, owner, encode(path), option_text(options))
    return data


def _open_table(
    table: Any, beside: dict[str, Any], given: dict[str, Any], use: Use | None
) -> Handle:
    options = (use.defaults_for(_tables.names_of(table)) if use else {}) | given
    for option, name in [("weight", "sample_weight"), ("target", "y")]:
        if name in beside and option in given:
            raise OptionError(f"give '{name}' or '{option}', not both")
        if name in beside:
            table, options[option] = _tables.with_column(table, beside[name], name)
    categorical = [str(options.get("categorical", "")), *_tables.categorical_columns(table)]
    options["categorical"] = ",".join(filter(None, categorical))
    if not any(name in options or (use and name in use.section) for name in CUTTING_OPTIONS):
        return _tables.copy_table(table, options)
    with tempfile.TemporaryDirectory(prefix="ferrule-") as folder:
        path = os.path.join(folder, "table.csv")
        return _open_file(path, _tables.write_table(table, path) | options, use)


def _open_arrays(arrays: dict[str, object]) -> Handle:
    context = shared_context()
    data = Handle("data", context)
    call("data_new", data.out, context)
    for name, given in arrays.items():
        if _arrays.is_ragged(given):
            array, starts = _arrays.pack(name, given)
            arguments = (*_arrays.lend(array), starts.ctypes.data, len(starts) - 1)
            call("data_add_sequences", data, encode(name), *arguments)
        else:
            array = _arrays.as_array(name, given)
            call("data_add_array", data, encode(name), *_arrays.lend(array))
        data.needs.append(array)
    return data


def _name_arrays(x: object, beside: dict[str, Any]) -> dict[str, object]:
    arrays: dict[str, object] = {}
    for usual, given in ({"x": x} | beside).items():
        for name, array in (given if isinstance(given, Mapping) else {usual: given}).items():
            if name in arrays:
                raise UsageError(f"there are two arrays named '{name}'; leave one out")
            arrays[name] = array
    return arrays


class Data:
    """Examples to train on, evaluate or predict.

    A model's methods take the same `x` and `y`, so make one of these only to give it options, to
    split it, or to convert a table once for several calls.

    Args:
        x: An array, or anything with DLPack; a list of sequences of different lengths; a dict of
            those, by the names of inputs, targets, masks and lengths; a pandas DataFrame; or the
            path of a file or folder. Arrays are borrowed, so a change to one shows here.
        y: The target, or a dict of them. That of a table may be among its columns instead.
        sample_weight: Multiplies the loss of each example.
        **options: For a table or a file, such as `target`, `ignore`, `categorical` and `missing`.
    """

    def __init__(
        self, x: object, y: object = None, *, sample_weight: object = None, **options: object
    ) -> None:
        self._open(x, {"y": y, "sample_weight": sample_weight}, options, None)

    def _open(
        self, x: object, beside: dict[str, object], options: dict[str, object], use: Use | None
    ) -> None:
        beside = {name: value for name, value in beside.items() if value is not None}
        if _tables.is_table(x):
            _tables.check_columns(x, options)
        options = _spell_lists(options)
        self._is_ragged = False
        if isinstance(x, str | os.PathLike):
            if beside:
                raise UsageError(f"a file holds all its own data; leave out '{next(iter(beside))}'")
            self._handle = _open_file(x, options, use)
        elif _tables.is_table(x):
            self._handle = _open_table(x, beside, options, use)
        elif options:
            raise OptionError(f"'{next(iter(options))}' is no option of arrays; leave it out")
        else:
            self._handle = _open_arrays(_name_arrays(x, beside))
            self._is_ragged = any(map(_arrays.is_ragged, _name_arrays(x, {}).values()))

    @classmethod
    def _of(
        cls,
        use: Use | None,
        x: object,
        y: object = None,
        sample_weight: object = None,
        target: str | None = None,
    ) -> "Data":
        """What a model's method was given."""
        if not isinstance(x, Data):
            data = cls.__new__(cls)
            data._open(x, {"y": y, "sample_weight": sample_weight}, {"target": target}, use)
            return data
        if y is not None or sample_weight is not None or target is not None:
            raise UsageError("a Data has its own targets and weights; give them when you make it")
        return x

    def __len__(self) -> int:
        return int(library.ferrule_data_count(self._handle))

    def __repr__(self) -> str:
        return f"<ferrule.Data of {len(self)} examples>"

    def split(self, fraction: float, seed: int = 0) -> tuple[Self, Self]:
        """Returns the examples that are kept, and `fraction` of them held out. Copies nothing."""
        kept, held_out = parts = self.__new__(type(self)), self.__new__(type(self))
        for part in parts:
            part._handle, part._is_ragged = Handle("data", self._handle), self._is_ragged
        call("data_split", kept._handle.out, held_out._handle.out, self._handle, fraction, seed)
        return parts

    def inspect(self) -> dict[str, Any]:
        """How the data was understood: each column's kind, missing values, classes and doubts."""
        return report("data_inspect", self._handle, None)
