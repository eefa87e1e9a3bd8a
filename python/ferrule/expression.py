"""The values that a layer of your own computes with."""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from types import EllipsisType
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ferrule import _arrays
from ferrule._library import FREE, OpFailure, ValueId, last_error, library
from ferrule._text import encode, option_text
from ferrule.errors import UsageError

Operand: TypeAlias = "Value | ArrayLike"
Axes = int | Sequence[int]
Index = int | slice | EllipsisType | None


class Trace:
    """One call of a layer's function, during which the library records its ops."""

    def __init__(self, expression: int) -> None:
        self._as_parameter_ = expression

    def keep(self, made: ValueId) -> "Value":
        """Stops at the first mistake, so that the traceback shows its line."""
        if not made.id:
            raise OpFailure(last_error())
        return Value(self, made)

    def id_of(self, operand: Operand) -> ValueId:
        if isinstance(operand, Value):
            if operand._trace is not self:
                raise UsageError("a value is from another call of `forward`; keep none in `self`")
            return operand._id
        array = _arrays.as_array("a constant", operand).astype(np.float64)
        return self.keep(library.ferrule_constant(self, *_arrays.lend(array)))._id


active_trace: ContextVar[Trace] = ContextVar("active_trace")


def current_trace() -> Trace:
    trace = active_trace.get(None)
    if trace is None:
        raise UsageError("ops and weights can be used only inside the `forward` of a layer")
    return trace


def apply(op: str, *operands: Operand, **options: object) -> "Value":
    """Applies any op that include/ferrule/ops.h lists, by its name."""
    trace = current_trace()
    ids = (ValueId * len(operands))(*map(trace.id_of, operands))
    text = option_text(options)
    return trace.keep(library.ferrule_combine(trace, encode(op), ids, len(ids), text))


def _spread(given: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sizes or axes may come one by one, or as one sequence."""
    return tuple(given[0]) if len(given) == 1 and isinstance(given[0], Sequence) else given


class Value:
    """An array of reals whose shape is known, and whose elements never are.

    It has NumPy's operators and broadcasting. A comparison gives 1 or 0. Axis 0 is the batch.
    """

    __array_ufunc__ = None  # So that an array on the left of an operator leaves the work to this.

    def __init__(self, trace: Trace, made: ValueId) -> None:
        self._trace, self._id = trace, made
        sizes = library.ferrule_value_shape(trace, made).as_tuple()
        self.shape: tuple[Any, ...] = tuple(None if size == FREE else size for size in sizes)
        """The sizes of the axes: None for the batch, and for any other that varies."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<ferrule.Value of shape {self.shape}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a layer sees shapes, never data; to branch on data, use ops.select")

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("a layer sees shapes, never data; use ferrule.ops in place of NumPy")

    def __add__(self, other: Operand) -> "Value":
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> "Value":
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> "Value":
        return apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Value":
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return apply("multiply", self, other)

    def __rmul__(self, other: Operand) -> "Value":
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> "Value":
        return apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return apply("divide", other, self)

    def __matmul__(self, other: Operand) -> "Value":
        return apply("matmul", self, other)

    def __rmatmul__(self, other: Operand) -> "Value":
        return apply("matmul", other, self)

    def __pow__(self, exponent: float) -> "Value":
        if isinstance(exponent, Value):
            raise TypeError("an exponent must be a number; write ops.exp(y * ops.log(x))")
        return apply("pow", self, exponent=exponent)

    def __rpow__(self, base: float) -> "Value":
        return apply("exp", self * math.log(base))

    def __neg__(self) -> "Value":
        return apply("negate", self)

    def __pos__(self) -> "Value":
        return self

    def __abs__(self) -> "Value":
        return apply("abs", self)

    def __lt__(self, other: Operand) -> "Value":
        return apply("less", self, other)

    def __le__(self, other: Operand) -> "Value":
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Value":
        return apply("greater", self, other)

    def __ge__(self, other: Operand) -> "Value":
        return apply("greater_equal", self, other)

    def __eq__(self, other: Operand) -> "Value":  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Operand) -> "Value":  # type: ignore[override]
        return apply("not_equal", self, other)

    def _cut(self, axis: int, part: slice) -> "Value":
        size = self.shape[axis]
        first, end = (part.start or 0, part.stop) if size is None else part.indices(size)[:2]
        if part.step not in (None, 1) or end == 0 or (size is not None and first >= end):
            raise IndexError(f"a slice must have a step of 1 and must not be empty, unlike {part}")
        if first == 0 and end == size:
            return self
        return apply("slice", self, axis=axis, first=first, end=end)

    def _pick(self, axis: int, position: int) -> "Value":
        size = self.shape[axis]
        if size is None or not -size <= position < size:
            raise IndexError(f"axis {axis} of shape {self.shape} has no fixed position {position}")
        return self._cut(axis, slice(position % size, position % size + 1)).sum(axis)

    def _add_axis(self, axis: int) -> "Value":
        sizes = [size or 0 for size in self.shape]
        sizes.insert(axis, 1)
        varying = [index for index, size in enumerate(self.shape) if size is None]
        return apply("regroup", self, self, shape=sizes, axes=varying or None)

    def __getitem__(self, index: Index | tuple[Index, ...]) -> "Value":
        """Takes positions, slices, `...` and None, as NumPy does."""
        parts = index if isinstance(index, tuple) else (index,)
        spare = self.ndim - sum(part is not None and part is not ... for part in parts)
        if spare < 0 or sum(part is ... for part in parts) > 1:
            raise IndexError(f"there are too many indices for shape {self.shape}")
        value, axis = self, 0
        for part in parts:
            if part is ...:
                axis += spare
            elif part is None:
                value, axis = value._add_axis(axis), axis + 1
            elif isinstance(part, slice):
                value, axis = value._cut(axis, part), axis + 1
            elif isinstance(part, int | np.integer):
                value = value._pick(axis, int(part))
            else:
                raise TypeError(f"a value cannot be indexed by {part!r}; use ops.gather")
        return value

    def __iter__(self) -> NoReturn:
        raise TypeError("a value cannot be iterated over; index or slice it")

    def reshape(self, *shape: int | Sequence[int | None] | None) -> "Value":
        """None keeps the size that the axis has, and one -1 takes what is left."""
        return apply("reshape", self, shape=[size or 0 for size in _spread(shape)])

    def transpose(self, *order: Axes) -> "Value":
        """Axis i of the result is axis `order[i]`."""
        return apply("transpose", self, order=_spread(order))

    @property
    def mT(self) -> "Value":
        """With the last two axes swapped."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def sum(self, axis: Axes, *, keepdims: bool = False) -> "Value":
        return apply("sum", self, axes=axis, keep=keepdims)

    def mean(self, axis: Axes, *, keepdims: bool = False) -> "Value":
        return apply("mean", self, axes=axis, keep=keepdims)

    def max(self, axis: Axes, *, keepdims: bool = False) -> "Value":
        return apply("max", self, axes=axis, keep=keepdims)

    def min(self, axis: Axes, *, keepdims: bool = False) -> "Value":
        return apply("min", self, axes=axis, keep=keepdims)
