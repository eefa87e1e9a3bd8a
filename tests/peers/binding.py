"""As much of the C API as the comparisons need, over NumPy arrays."""

import ctypes
import itertools
import json
import os
import subprocess
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_double, c_size_t, c_void_p
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FERRULE_BUILD", ROOT / "build/dev"))
# As in ferrule_dtype.
DTYPES = ["float32", "float64", "int32", "int64", "uint8", "float16", "bfloat16"]
FLOAT64 = DTYPES.index("float64")
LOG = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_int, c_char_p)

library = ctypes.CDLL(str(BUILD / "tests/libferrule_for_peers.so"))
library.ferrule_last_error.restype = c_char_p
library.ferrule_model_tensor.restype = c_char_p
library.ferrule_report_json.restype = c_char_p
library.ferrule_trainer_done.restype = ctypes.c_bool
library.ferrule_trainer_figure.restype = c_double


class Shape(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int), ("sizes", ctypes.c_int64 * 8))

    def zeros(self):
        return np.zeros(self.sizes[: self.rank])


class Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int),
        ("is_view", ctypes.c_bool),
        ("shape", Shape),
        ("strides", ctypes.c_int64 * 8),
        ("internal", c_void_p * 4),
    )


def call(name, *arguments):
    arguments = [item.encode() if isinstance(item, str) else item for item in arguments]
    if getattr(library, f"ferrule_{name}")(*arguments) != 0:
        raise RuntimeError(library.ferrule_last_error().decode())


def make(stack, kind, name, *arguments):
    """Makes a handle, which is freed when `stack` closes."""
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    stack.callback(getattr(library, f"ferrule_{kind}_free"), handle)
    return handle


def lend(stack, array):
    """The type, shape and address of an array, which lives until `stack` closes."""
    array = np.ascontiguousarray(array)
    stack.callback(lambda: array)
    return DTYPES.index(array.dtype.name), Shape(array.ndim, array.shape), array.ctypes


class Model(ExitStack):
    """A model made from a description, or loaded from a path. Use it in a `with` statement."""

    def __init__(self, source, dtype="float32", isa="auto"):
        super().__init__()
        text = source.read_bytes() if isinstance(source, Path) else json.dumps(source).encode()
        self.context = make(self, "context", "context_new", f"threads=2, isa={isa}")
        arguments = self.context, text, c_size_t(len(text)), f"dtype={dtype}"
        self.handle = make(self, "model", "model_load_memory", *arguments)

    def tensors(self):
        """Copies of the parameters and statistics, by name and in layer order."""
        tensors, shape = {}, Shape()
        for index in itertools.count():
            name = library.ferrule_model_tensor(self.handle, c_size_t(index), byref(shape))
            if not name:
                return tensors
            array = tensors[name.decode()] = shape.zeros()
            call("model_get_tensor", array.ctypes, self.handle, name, FLOAT64, c_size_t(array.size))

    def set_tensor(self, name, values):
        array = np.ascontiguousarray(values, np.float64)
        call("model_set_tensor", self.handle, name, FLOAT64, c_size_t(array.size), array.ctypes)

    def predict(self, inputs, output=None):
        with Predictor(self) as predictor:
            return predictor.run(inputs, output)

    def train(self, arrays, options, steps=None):
        """Returns the loss of each step, and stops after `steps` of them if that is given."""
        with ExitStack() as stack:
            data = make(stack, "data", "data_new", self.context)
            for name, array in arrays.items():
                call("data_add_array", data, name, *lend(stack, array))
            trainer = make(stack, "trainer", "trainer_new", self.handle, data, options)
            losses = []
            while len(losses) != steps and not library.ferrule_trainer_done(trainer):
                call("trainer_step", trainer)
                losses.append(library.ferrule_trainer_figure(trainer, b"batch_loss"))
            return losses

    def save(self, path):
        call("model_save", self.handle, str(path))


class Opened(Model):
    """A model of any format, from a path."""

    def __init__(self, path, options=""):
        ExitStack.__init__(self)
        self.context = make(self, "context", "context_new", None)
        self.log = []
        self.listener = LOG(lambda _user, _level, message: self.log.append(message.decode()))
        library.ferrule_context_set_log(self.context, self.listener, None)
        self.handle = make(self, "model", "model_open", self.context, str(path), "%s", options)


class Predictor(ExitStack):
    """Use it in a `with` statement, inside that of its model."""

    def __init__(self, model, options=None):
        super().__init__()
        self.handle = make(self, "predictor", "predictor_new", model.handle, options)

    def run(self, inputs, output=None):
        """As in a data set, the array NAME_mask is the mask of NAME, and comes after it."""
        for name, array in inputs.items():
            is_mask = name.endswith("_mask") and name.removesuffix("_mask") in inputs
            setter = "predictor_set_mask" if is_mask else "predictor_set_input"
            call(setter, self.handle, name.removesuffix("_mask" * is_mask), *lend(self, array))
        return self.finish(output)

    def run_packed(self, steps, starts):
        offsets = np.array(starts, np.int64)
        arguments = *lend(self, steps), offsets.ctypes, c_size_t(len(starts) - 1)
        call("predictor_set_packed_input", self.handle, None, *arguments)
        return self.finish(None)

    def finish(self, output):
        call("predictor_run", self.handle)
        shape = Shape()
        call("predictor_output_shape", byref(shape), self.handle, output)
        array = shape.zeros()
        size = c_size_t(array.size)
        call("predictor_get_output", array.ctypes, self.handle, output, FLOAT64, size)
        return array


def run_tool(*arguments):
    command = [BUILD / "ferrule", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout
