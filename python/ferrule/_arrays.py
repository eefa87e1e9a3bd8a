"""Anything like an array, as one that the library can read where it lies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ferrule._library import DTYPES, Shape
from ferrule.errors import DataError, ShapeError

Array = NDArray[Any]

# NumPy takes microseconds to spell a name, and has bfloat16 only from other packages.
TYPE_NUMBERS = {np.dtype(name): number for number, name in enumerate(DTYPES) if name != "bfloat16"}


def _from_anything(name: str, given: Any) -> Array:
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        raise DataError(f"'{name}' has masked values; fill them in, or give the array {name}_mask")
    if isinstance(given, np.ndarray) or not hasattr(given, "__dlpack__"):
        try:
            return np.asarray(given)
        except ValueError as error:
            raise ShapeError(f"'{name}' is not an array: {error}") from error
    try:
        return np.from_dlpack(given)
    except (BufferError, RuntimeError, TypeError) as error:
        raise DataError(
            f"'{name}' cannot be shared through DLPack ({error}); give a tensor that is on the "
            "CPU, needs no gradient, and has one of NumPy's types"
        ) from error


def _nearest_type(name: str, array: Array) -> np.dtype[Any]:
    dtype = array.dtype
    if dtype in TYPE_NUMBERS or dtype.name in DTYPES:
        return dtype.newbyteorder("=")
    if dtype.kind in "biu":  # Booleans must not become bytes, which are pixels.
        if dtype.kind == "u" and array.size and int(array.max()) > np.iinfo(np.int64).max:
            raise DataError(f"'{name}' has a number too large for int64; convert it to floats")
        return np.dtype(np.int32 if dtype.itemsize < 4 else np.int64)
    if dtype.kind == "f":
        return np.dtype(np.float64)
    raise DataError(
        f"'{name}' has type {dtype}, but an array must hold real numbers; number any classes from "
        "0 or, for text, categories and dates, give the inputs as a pandas DataFrame"
    )


def as_array(name: str, given: object) -> Array:
    """Copies only what has gaps, another order of axes or bytes, or a type that C lacks."""
    array = _from_anything(name, given)
    if array.dtype == object and array.ndim == 0:
        raise DataError(f"'{name}' is a {type(given).__name__}; give a dense array, or a list")
    if array.dtype == object:
        array = _from_anything(name, array.tolist())
    return np.require(array, _nearest_type(name, array), ["C_CONTIGUOUS", "ALIGNED"])


def is_ragged(given: Any) -> bool:
    """Whether this is a list of sequences that differ in length."""
    of_objects = getattr(given, "dtype", None) == np.dtype(object) and given.ndim == 1
    if not (of_objects or isinstance(given, list | tuple)):
        return False
    try:
        return len({len(item) for item in given if not isinstance(item, str)}) > 1
    except TypeError:
        return False


def pack(name: str, sequences: Any) -> tuple[Array, Array]:
    """The frames of all, end to end, and where each sequence starts."""
    parts = [as_array(f"{name}[{index}]", part) for index, part in enumerate(sequences)]
    filled = [(index, part) for index, part in enumerate(parts) if len(part)]
    first, model = filled[0]
    for index, part in filled:
        if part.shape[1:] != model.shape[1:]:
            raise ShapeError(
                f"{name}[{index}] has shape {list(part.shape)}, but {name}[{first}] has "
                f"{list(model.shape)}; sequences may differ only in their first axis"
            )
    starts = np.cumsum([0, *map(len, parts)], dtype=np.int64)
    return as_array(name, np.concatenate([part for _, part in filled])), starts


def lend(array: Array) -> tuple[int, Shape, int]:
    """The three arguments by which the library takes an array. Keep it alive meanwhile."""
    dtype = array.dtype
    number = TYPE_NUMBERS[dtype] if dtype in TYPE_NUMBERS else DTYPES.index(dtype.name)
    return number, Shape.of(array.shape), array.ctypes.data
