"""The C API through ctypes, which releases the GIL for each call."""

import ctypes
import json
import logging
import sys
import threading
import warnings
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NoReturn

from ferrule import errors

MAX_RANK = 8
FREE = -1
MOST_EPOCHS = 256
LOG_WARNING = 1
# In the orders of ferrule_dtype and ferrule_status.
DTYPES = ("float32", "float64", "int32", "int64", "uint8", "float16", "bfloat16")
ERRORS = dict(
    enumerate(
        [
            errors.OutOfMemoryError,
            errors.UsageError,
            errors.OptionError,
            errors.ShapeError,
            errors.DataError,
            errors.FormatError,
            errors.FileError,
            errors.NumericError,
        ],
        start=1,
    )
)


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("sizes", c_int64 * MAX_RANK))

    @classmethod
    def of(cls, sizes: Sequence[int]) -> "Shape":
        if len(sizes) > MAX_RANK:
            raise errors.ShapeError(f"shape {list(sizes)} has over {MAX_RANK} axes; join some")
        return cls(len(sizes), tuple(sizes))

    def as_tuple(self) -> tuple[int, ...]:
        return tuple(self.sizes[: self.rank])


class ValueId(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int32),)


class Epochs(ctypes.Structure):
    _fields_ = (("count", c_int64), ("rows", c_double * 4 * MOST_EPOCHS))


LayerFunction = ctypes.CFUNCTYPE(ctypes.c_int32, c_void_p, c_void_p, POINTER(ValueId), c_size_t)

# The result, and then the arguments, of each function. Any pointer but to text is an address.
status, address, text = c_int, c_void_p, c_char_p
PROTOTYPES: dict[str, list[Any]] = {
    "version": [text],
    "last_error": [text],
    "context_new": [status, address, text],
    "context_add_layer": [status, address, text, address, address, text],
    "context_free": [None, address],
    "report_json": [text, address],
    "report_free": [None, address],
    "data_new": [status, address, address],
    "data_new_table": [status, address, address, address, c_size_t, text],
    "data_open": [status, address, address, text, text],
    "data_open_for": [status, address, address, text, text],
    "data_add_array": [status, address, text, c_int, Shape, address],
    "data_add_sequences": [status, address, text, c_int, Shape, address, address, c_size_t],
    "data_split": [status, address, address, address, c_double, c_int64],
    "data_count": [c_int64, address],
    "data_inspect": [status, address, address, text],
    "data_free": [None, address],
    "model_choose": [status, address, address, address, text],
    "model_open": [status, address, address, text, text],
    "model_load_memory": [status, address, address, address, c_size_t, text],
    "model_save": [status, address, text],
    "model_save_memory": [status, address, address, address, c_size_t],
    "model_save_onnx": [status, address, text],
    "model_drop_training_state": [status, address],
    "model_adapt": [status, address, address],
    "model_describe": [status, address, address],
    "model_summarize": [status, address, address, text],
    "model_evaluate": [status, address, address, address, text],
    "model_check_gradients": [status, address, address, text],
    "model_tensor": [text, address, c_size_t, address],
    "model_get_tensor": [status, address, address, text, c_int, c_size_t],
    "model_set_tensor": [status, address, text, c_int, c_size_t, address],
    "model_class_name": [text, address, text, c_int64],
    "model_free": [None, address],
    "trainer_new_with_validation": [status, address, address, address, address, text],
    "trainer_record": [status, address, address, text],
    "trainer_done": [c_bool, address],
    "trainer_stop": [None, address],
    "trainer_figure": [c_double, address, text],
    "trainer_report": [status, address, address, text],
    "trainer_free": [None, address],
    "predictor_new": [status, address, address, text],
    "predictor_set_data": [status, address, address],
    "predictor_run_examples": [status, address, c_int64, c_int64],
    "predictor_set_input": [status, address, text, c_int, Shape, address],
    "predictor_set_mask": [status, address, text, c_int, Shape, address],
    "predictor_run": [status, address],
    "predictor_reset": [status, address, text, c_int64],
    "predictor_output_shape": [status, address, address, text],
    "predictor_get_output": [status, address, address, text, c_int, c_size_t],
    "predictor_get_mask": [status, address, address, text, c_size_t],
    "predictor_class": [c_int64, address, text, c_int64],
    "predictor_free": [None, address],
    "combine": [ValueId, address, text, address, c_size_t, text],
    "constant": [ValueId, address, c_int, Shape, address],
    "weight": [ValueId, address, text, Shape, text],
    "labels": [ValueId, address, ValueId],
    "mask": [ValueId, address, ValueId],
    "set_mask": [None, address, ValueId],
    "set_loss": [None, address, ValueId],
    "value_shape": [Shape, address, ValueId],
    "is_training": [c_bool, address],
    "option": [c_double, address, text, c_double],
    "python_queue_log": [None, address],
    "python_take_message": [text, address],
    "python_add_rows": [status, address, text, c_size_t, address, c_size_t],
    "python_note_epochs": [status, address, address],
    "python_advance": [status, address, address, c_int64, c_double],
}


def _load() -> ctypes.CDLL:
    # An editable install has the sources in one folder, and what was built in another.
    paths = [Path(folder, "libferrule_python.so") for folder in sys.modules["ferrule"].__path__]
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise ImportError(f"{paths[0]} has not been built; run `pip install .` in the checkout")
    loaded = ctypes.CDLL(str(path))
    for name, (result, *arguments) in PROTOTYPES.items():
        function = getattr(loaded, f"ferrule_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()
logger = logging.getLogger("ferrule")


class OpFailure(errors.FerruleError):
    """The line of a user's layer at which the library's own error arose."""


class _Callbacks(threading.local):
    """An exception cannot pass through C, so that of a user's layer waits here for `call`."""

    failure: BaseException | None = None


callbacks = _Callbacks()


def last_error() -> str:
    return str(library.ferrule_last_error(), errors="replace")


def _user_stack_level() -> int:
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == "ferrule":
        frame, level = frame.f_back, level + 1
    return level


def _pass_on_messages() -> None:
    level, messages = c_int(), []
    while (message := library.ferrule_python_take_message(byref(level))) is not None:
        messages.append((level.value, message.decode(errors="replace")))
    for kind, message in messages:
        if kind == LOG_WARNING:
            warnings.warn(message, errors.FerruleWarning, stacklevel=_user_stack_level())
        else:
            logger.info("%s", message)


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns a status, and passes on what it logs or fails with."""
    failed = getattr(library, f"ferrule_{name}")(*arguments)
    cause, callbacks.failure = callbacks.failure, None
    # That a model reached the library as bytes is of no interest to whoever listed its layers.
    message = last_error().removeprefix("the model in memory: ") if failed else ""
    _pass_on_messages()
    if not failed:
        return
    if cause and not isinstance(cause, OpFailure):
        raise cause
    raise ERRORS.get(failed, errors.FerruleError)(message) from cause


def _release(kind: str, pointer: c_void_p, needs: list[object]) -> None:
    getattr(library, f"ferrule_{kind}_free")(pointer)
    pointer.value = None
    needs.clear()


class Handle:
    """Owns an object of the library, and keeps alive what that `needs` until it has been freed.

    It is empty until `out` has been passed to a constructor, so no interrupt can lose the object.
    """

    def __init__(self, kind: str, *needs: object) -> None:
        self._as_parameter_ = c_void_p()
        self.out = byref(self._as_parameter_)
        self.needs = list(needs)
        self.free = weakref.finalize(self, _release, kind, self._as_parameter_, self.needs)
        # A daemon thread may still be using it then. The stubs take this property for a slot.
        self.free.atexit = False  # type: ignore[misc]

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Data, a Stepper or a Run cannot be pickled; pickle what it was made from"
        )


def report(name: str, *arguments: object) -> dict[str, Any]:
    made = Handle("report")
    try:
        call(name, made.out, *arguments)
        results: dict[str, Any] = json.loads(library.ferrule_report_json(made))
    finally:
        made.free()
    return results
