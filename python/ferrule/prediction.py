"""Prediction of a whole data set, and of sequences a step at a time."""

import threading
from collections.abc import Callable, Mapping
from ctypes import byref
from typing import Any

import numpy as np

from ferrule import _arrays
from ferrule._arrays import Array
from ferrule._library import Handle, Shape, call, library
from ferrule._native import NativeModel
from ferrule._text import encode, option_text
from ferrule.data import Data
from ferrule.errors import DataError, OptionError, UsageError

ALL_ROWS = -1

Reader = Callable[[NativeModel, Handle, bytes | None], Any]
"""Takes one output of a predictor's latest run."""


def _output_shape(predictor: Handle, name: bytes | None) -> tuple[int, ...]:
    shape = Shape()
    call("predictor_output_shape", byref(shape), predictor, name)
    return shape.as_tuple()


def read_values(model: NativeModel, predictor: Handle, name: bytes | None) -> Array:
    values = np.empty(_output_shape(predictor, name), model.dtype)
    dtype, _, address = _arrays.lend(values)
    call("predictor_get_output", address, predictor, name, dtype, values.size)
    return values


def read_sequences(model: NativeModel, predictor: Handle, name: bytes | None) -> Any:
    """As read_values, but an output with steps is a list, each item cut after its last real one."""
    values = read_values(model, predictor, name)
    if values.ndim < 3:
        return values
    is_turned = model.description["layout"] == "channels_first"
    steps_first = np.moveaxis(values, 1, -1) if is_turned else values
    mask = np.empty(steps_first.shape[:-1], np.uint8)
    call("predictor_get_mask", mask.ctypes.data, predictor, name, mask.size)
    is_real = mask.reshape(*mask.shape[:2], -1).any(axis=2)
    ends = (is_real * np.arange(1, is_real.shape[1] + 1)).max(axis=1)
    pairs = zip(values, ends, strict=True)
    return [(each[:, :end] if is_turned else each[:end]).copy() for each, end in pairs]


def class_names(model: Handle, output: bytes | None) -> list[str]:
    names: list[str] = []
    while (name := library.ferrule_model_class_name(model, output, len(names))) is not None:
        names.append(name.decode())
    return names


def read_classes(model: NativeModel, predictor: Handle, name: bytes | None) -> Array:
    count = _output_shape(predictor, name)[0]
    indices = np.array([library.ferrule_predictor_class(predictor, name, i) for i in range(count)])
    if (indices < 0).any():
        raise UsageError("the output is not one class for each example; call `predict` instead")
    names = class_names(model.handle, name)
    return np.array(names)[indices] if names else indices


def _read_outputs(model: NativeModel, predictor: Handle, read: Reader) -> dict[str | None, Any]:
    """By their names, or by None if there is one."""
    has_several = library.ferrule_predictor_output_shape(byref(Shape()), predictor, None)
    if not has_several:
        return {None: read(model, predictor, None)}
    return {name: read(model, predictor, encode(name)) for name in model.output_names}


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], list):
        return [sequence for part in parts for sequence in part]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def predict_all(model: NativeModel, data: Data, batch: int, read: Reader) -> Any:
    """The only output, or a dict of them. Ctrl-C is heard between batches."""
    if batch < 1:
        raise OptionError(f"'batch' must be at least 1, but is {batch}")
    count, batches = len(data), []
    if count == 0:
        raise DataError("there are no examples")
    with model.reading(), model.predictor() as predictor:
        predictor.needs.append(data)
        call("predictor_set_data", predictor, data._handle)
        for first in range(0, count, batch):
            call("predictor_run_examples", predictor, first, min(batch, count - first))
            batches.append(_read_outputs(model, predictor, read))
        call("predictor_set_data", predictor, None)
        predictor.needs.pop()
    outputs = {name: _join([each[name] for each in batches]) for name in batches[0]}
    return outputs.get(None, outputs)


class Stepper:
    """Predicts sequences a piece at a time, each piece going on from the state of the last.

    `Model.stepper` makes one, with the weights that the model has then.
    """

    def __init__(self, model: NativeModel, batch: int) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._lent: list[Array] = []  # Until a run has read them, which a failed call puts off.
        with model.reading() as handle:
            self._handle = Handle("predictor", handle)
            text = option_text({"stateful": True, "batch": batch})
            call("predictor_new", self._handle.out, handle, text)

    def _give(self, function: str, arrays: object) -> None:
        for name, given in (arrays if isinstance(arrays, Mapping) else {None: arrays}).items():
            array = _arrays.as_array(name or "x", given)
            self._lent.append(array)
            call(function, self._handle, name and encode(name), *_arrays.lend(array))

    def step(self, x: object, mask: object = None) -> Any:
        """Takes [batch, channels] for one step, or [batch, steps, channels] for several.

        Args:
            x: An array, or a dict with one for each input.
            mask: 0 where an example has no step, and waits. Likewise an array or a dict.
        """
        with self._lock, self._model.reading():
            self._give("predictor_set_input", x)
            if mask is not None:
                self._give("predictor_set_mask", mask)
            call("predictor_run", self._handle)
            self._lent.clear()
            outputs = _read_outputs(self._model, self._handle, read_values)
        return outputs.get(None, outputs)

    def reset(self, row: int | None = None) -> None:
        """Starts one example of the batch anew, or all."""
        if row is not None and row < 0:
            raise UsageError(f"'row' counts from 0, but is {row}")
        with self._lock, self._model.reading():
            call("predictor_reset", self._handle, None, ALL_ROWS if row is None else row)
