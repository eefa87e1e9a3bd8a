"""pandas tables, as the cells of text that the library's own tables hold."""

import csv
import sys
from collections.abc import Iterator, Mapping
from ctypes import c_char_p
from typing import Any

import numpy as np

from ferrule._context import shared_context
from ferrule._library import Handle, call
from ferrule._text import Path, encode, option_text
from ferrule.errors import DataError, OptionError, ShapeError

CELLS_AT_A_TIME = 1 << 16


def is_table(given: object) -> bool:
    pandas = sys.modules.get("pandas")  # Without it there can be none, and it is slow to import.
    return pandas is not None and isinstance(given, pandas.DataFrame)


def names_of(table: Any) -> list[str]:
    return [str(name) for name in table.columns]


def check_columns(table: Any, options: Mapping[str, object]) -> None:
    """The library would take a number that is no name as a position from 1, unlike pandas."""
    if table.shape[1] == 0:
        raise DataError("the table has no columns")
    for option in "target", "weight", "ignore", "categorical":
        given = options.get(option)
        for column in given if isinstance(given, list | tuple) else [given]:
            if isinstance(column, int | np.integer) and column not in table.columns:
                raise OptionError(f"'{option}': no column is named {column}; give a column's name")


def with_column(table: Any, values: Any, fallback_name: str) -> tuple[Any, str]:
    """A table that has `values` too, matched by position, and the name of their column."""
    if is_table(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    own_name = getattr(values, "name", None)
    if own_name is not None and str(own_name) in names_of(table):
        raise DataError(
            f"the table has a column '{own_name}', which is also given beside it, and would be an "
            "input too; drop it from the table, or only name it"
        )
    name = fallback_name if own_name is None else str(own_name)
    while name in names_of(table):
        name += "_"
    if not hasattr(values, "iloc"):
        values = np.asarray(values)
    if values.shape not in ((len(table),), (len(table), 1)):
        raise ShapeError(
            f"'{fallback_name}' has shape {list(values.shape)}, but a table takes one value for "
            f"each of its {len(table)} rows; for more, give arrays"
        )
    joined = table.copy(deep=False)
    joined.insert(table.shape[1], name, values.array if hasattr(values, "iloc") else values.ravel())
    return joined, name


def categorical_columns(table: Any) -> list[str]:
    """A name with a comma cannot stand in a list, but its number can."""
    columns = enumerate(zip(names_of(table), table.dtypes, strict=True), start=1)
    return [
        str(number) if "," in name else name
        for number, (name, dtype) in columns
        if dtype.name == "category"
    ]


def _cells(column: Any) -> list[str]:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    # As a Python float, a float32 would show digits that it was never given.
    values = column.to_numpy() if column.dtype == np.float32 else column.tolist()
    pairs = zip(values, column.isna().tolist(), strict=True)
    cells = ["" if is_missing else str(value) for value, is_missing in pairs]
    if "\0" in "".join(cells):
        raise DataError(f"a cell of column '{column.name}' has a NUL character; take that out")
    return cells


def _blocks_of_rows(table: Any) -> Iterator[list[tuple[str, ...]]]:
    count = max(CELLS_AT_A_TIME // table.shape[1], 1024)
    for first in range(0, len(table), count):
        part = table.iloc[first : first + count]
        yield list(zip(*(_cells(column) for _, column in part.items()), strict=True))


def copy_table(table: Any, options: Mapping[str, object]) -> Handle:
    context, width = shared_context(), table.shape[1]
    data, Row = Handle("data", context), c_char_p * width
    names = Row(*map(encode, names_of(table)))
    call("data_new_table", data.out, context, names, width, option_text(options))
    for rows in _blocks_of_rows(table):
        text = "\0".join(map("\0".join, rows)).encode(errors="surrogateescape")
        call("python_add_rows", data, text, len(rows), Row(), width)
    return data


def write_table(table: Any, path: Path) -> dict[str, str]:
    """Returns the options with which the file is read back as it was."""
    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(names_of(table))
        for rows in _blocks_of_rows(table):
            writer.writerows(rows)
    return {"separator": "comma", "header": "yes", "decimal": "point"}
