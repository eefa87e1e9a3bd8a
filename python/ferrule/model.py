"""Models: making, training, using and saving them."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np

from ferrule import _arrays, _progress, _training, custom, graph, prediction
from ferrule._arrays import Array
from ferrule._context import new_context, shared_context, split_options
from ferrule._library import Handle, Shape, call, library, report
from ferrule._native import NativeModel
from ferrule._text import Path, encode, option_text, to_json
from ferrule.callbacks import Callback, History, Hook, Run
from ferrule.data import Data, Purpose, Use
from ferrule.errors import DataError, OptionError, ShapeError, UsageError
from ferrule.options import TrainingOptions


class ModelOptions(TypedDict, total=False):
    """The keys at the top of a description, and then the options of a C context.

    `threads` is by default 0: every processor that the process may use.
    """

    seed: int
    dtype: Literal["float32", "float64", "float16", "bfloat16"]
    standardize: bool
    raw_tables: bool
    layout: Literal["channels_last", "channels_first"]
    initializer: graph.Variant
    bias_initializer: graph.Variant
    train: TrainingOptions
    data: Mapping[str, object]
    threads: int
    backend: str
    isa: str
    winograd: bool
    device: str
    tf32: bool
    replay: bool


class Model:
    """A network, its weights, the fitted preprocessing and the position in training.

    Any threads may share one. Calls that only read it run side by side, and take turns with `fit`.

    Args:
        network: A list of layers, which may start with an `Input`; the output of a graph, or a
            list of them; or a JSON description as a dict.
    """

    def __init__(
        self, network: graph.Network | Mapping[str, Any], **options: Unpack[ModelOptions]
    ) -> None:
        context_options, others = split_options(options)
        if isinstance(network, Mapping):
            self._attach(context_options)
            self._load(to_json({**network, **others}))
            return
        nodes = graph.list_nodes(network)
        layers = {id(node.layer): node.layer for node in nodes if node.layer}
        own = [layer for layer in layers.values() if isinstance(layer, custom.CustomLayer)]
        entries = self._attach(context_options, own)
        entries |= {key: graph.entry_of(one) for key, one in layers.items() if key not in entries}
        self._load(to_json(graph.describe(nodes, entries) | others))

    def _attach(
        self, context_options: bytes, custom_layers: Sequence[custom.CustomLayer] = ()
    ) -> dict[int, dict[str, Any]]:
        """Finds a context. One that is given layer types must be this model's alone."""
        self._context_options, self._custom_layers = context_options, custom_layers
        self._context = (new_context if custom_layers else shared_context)(context_options)
        self._native = NativeModel(self._context)
        return custom.add_layers(self._context, custom_layers) if custom_layers else {}

    def _load(self, contents: bytes, options: bytes | None = None) -> None:
        out = self._native.handle.out
        call("model_load_memory", out, self._context, contents, len(contents), options)

    @classmethod
    def load(cls, source: Path | bytes, **options: object) -> Self:
        """Opens a saved model, a JSON description, or a Keras, ONNX or Deeplearning4j file.

        Args:
            source: A path, or the bytes of a saved model or a description.
            **options: Such as `dtype`, `threads`, or `weights` for a file that lacks them.
        """
        model = cls.__new__(cls)
        context_options, others = split_options(options)
        model._attach(context_options)
        if isinstance(source, bytes | bytearray | memoryview):
            model._load(bytes(source), option_text(others))
        else:
            out = model._native.handle.out
            call("model_open", out, model._context, encode(source), option_text(others))
        return model

    @classmethod
    def choose(
        cls,
        x: object,
        y: object = None,
        *,
        target: str | None = None,
        task: Literal["auto", "classify", "regress"] = "auto",
        **options: object,
    ) -> Self:
        """Makes a model that suits some data, set to train until held-back rows stop improving."""
        model, data = cls.__new__(cls), Data._of(None, x, y, target=target)
        context_options, others = split_options(options)
        model._attach(context_options)
        text = option_text({"task": task, **others})
        call("model_choose", model._native.handle.out, model._context, data._handle, text)
        return model

    def _data(self, purpose: Purpose, *arguments: Any) -> Data:
        with self._native.reading() as handle:
            use = Use(handle, self._native.description.get("data", {}), purpose)
            return Data._of(use, *arguments)

    def adapt(self, x: object, y: object = None, *, target: str | None = None) -> None:
        """Fits the preprocessing, and settles what was left to the data, as `fit` first does."""
        data = self._data("train", x, y, None, target)
        with self._native.writing() as handle:
            call("model_adapt", handle, data._handle)

    def fit(
        self,
        x: object,
        y: object = None,
        *,
        target: str | None = None,
        sample_weight: object = None,
        validation_data: object = None,
        callbacks: Iterable[Callback | Hook] = (),
        progress: bool | None = None,
        seed: int | None = None,
        checkpoint: Path | None = None,
        resume: bool = False,
        report: Path | None = None,
        tensorboard: Path | None = None,
        log: Path | None = None,
        **options: Unpack[TrainingOptions],
    ) -> History:
        """Trains for `epochs` more epochs.

        Ctrl-C ends the run between two steps, and leaves the model ready for `resume=True`.

        Args:
            x, y, sample_weight: As for `Data`, or else `x` is one.
            target: The column of a table to predict. Default: the last.
            validation_data: What `x` could be, or a tuple `(x, y)`, to measure after each epoch.
            callbacks: Objects of `Callback`, or functions to call with the `Run` after each epoch.
            progress: Whether to show it on standard error. Default: in a terminal or a notebook.
            seed: Replaces the model's. Weights never trained, set or loaded are drawn anew.
            checkpoint: Where to save the model after every epoch, and on Ctrl-C.
            resume: Whether to go on with the model's last run, up to `epochs` in all.
            report, tensorboard, log: Record the run as a web page, a folder of events, JSON lines.
            **options: Such as `epochs`, `batch` and `optimizer`. `TrainingOptions` lists them.
        """
        hooks = _training.Hooks(callbacks)
        data = self._data("train", x, y, sample_weight, target)
        validation = None
        if validation_data is not None:
            pair = validation_data if isinstance(validation_data, tuple) else (validation_data,)
            validation = self._data("test", *pair)._handle
        text = option_text({"seed": seed, "checkpoint": checkpoint, "resume": resume, **options})
        records = option_text({"report": report, "tensorboard": tensorboard, "log": log})
        trainer = Handle("trainer", self._native.handle, data, validation)
        run = Run(self, self._native, trainer)
        try:
            with self._native.writing() as model:
                call(
                    "trainer_new_with_validation",
                    trainer.out,
                    model,
                    data._handle,
                    validation,
                    text,
                )
                if records:
                    call("trainer_record", trainer, None, records)
            _training.train(run, hooks, _progress.is_watched() if progress is None else progress)
        except KeyboardInterrupt:
            if checkpoint and run.figure("saved") == 0:
                self.save(checkpoint)
            raise
        finally:
            with self._native.writing():
                trainer.free()
        return run.history

    def predict(self, x: object, *, batch: int = 256) -> Any:
        """Returns an array, or a dict of them if there are several outputs.

        A classifier gives its probabilities, in the order of `classes`. Values are in the target's
        own unit, and padding is zero. For sequences of different lengths, an output that has steps
        is a list.
        """
        data = self._data("predict", x)
        read = prediction.read_sequences if data._is_ragged else prediction.read_values
        return prediction.predict_all(self._native, data, batch, read)

    def classify(self, x: object, *, batch: int = 256) -> Any:
        """Returns an array of each example's likeliest class: its name, or else its number."""
        data = self._data("predict", x)
        return prediction.predict_all(self._native, data, batch, prediction.read_classes)

    def stepper(self, batch: int = 1) -> prediction.Stepper:
        """Makes an object that predicts a step at a time, and keeps the state between calls."""
        return prediction.Stepper(self._native, batch)

    def evaluate(
        self,
        x: object,
        y: object = None,
        *,
        target: str | None = None,
        sample_weight: object = None,
        **options: object,
    ) -> dict[str, Any]:
        """Returns `examples`, `loss`, `accuracy` or `rmse`, and the other metrics.

        `options` are those of the metrics, such as `top` and `threshold`.
        """
        data = self._data("test", x, y, sample_weight, target)
        return self._report("model_evaluate", data._handle, option_text(options))

    def _report(self, name: str, *arguments: object) -> dict[str, Any]:
        with self._native.reading() as handle:
            return report(name, handle, *arguments)

    def describe(self) -> dict[str, Any]:
        """The JSON description, with every option spelt out."""
        return self._report("model_describe")

    def summary(self, **options: object) -> dict[str, Any]:
        """Returns `parameters`, `train_bytes`, `predict_bytes`, `layers` and more."""
        return self._report("model_summarize", option_text(options))

    def check_gradients(self, **options: object) -> dict[str, Any]:
        """Compares derivatives with finite differences, and returns `max_relative_error`."""
        return self._report("model_check_gradients", option_text(options))

    @property
    def classes(self) -> list[str]:
        """The names that the classes of the only output had in the training data, if any."""
        with self._native.reading() as handle:
            return prediction.class_names(handle, None)

    def _tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        shape, handle = Shape(), self._native.handle
        while name := library.ferrule_model_tensor(handle, len(shapes), byref(shape)):
            shapes[name.decode()] = shape.as_tuple()
        return shapes

    def get_weights(self) -> dict[str, Array]:
        """Copies of the parameters and running statistics, by names such as "dense_1.weight"."""
        with self._native.reading() as handle:
            shapes = self._tensor_shapes()
            weights = {name: np.empty(shape, self._native.dtype) for name, shape in shapes.items()}
            for name, array in weights.items():
                dtype, _, address = _arrays.lend(array)
                call("model_get_tensor", address, handle, encode(name), dtype, array.size)
        return weights

    def set_weights(self, weights: Mapping[str, object]) -> None:
        """Replaces some or all of those. If one is refused, none is replaced."""
        with self._native.writing() as handle:
            shapes, dtype = self._tensor_shapes(), self._native.dtype
            with np.errstate(over="ignore"):
                arrays = {
                    name: _arrays.as_array(name, x).astype(dtype) for name, x in weights.items()
                }
            for name, array in arrays.items():
                _check_tensor(name, array, shapes)
            for name, array in arrays.items():
                number, _, address = _arrays.lend(array)
                call("model_set_tensor", handle, encode(name), number, array.size, address)

    def drop_training_state(self) -> None:
        """Makes the saved model smaller. It predicts as before, but cannot resume."""
        with self._native.writing() as handle:
            call("model_drop_training_state", handle)

    def save(self, path: Path) -> None:
        """Writes the one file that Python, C and the command line all load."""
        with self._native.reading() as handle:
            call("model_save", handle, encode(path))

    def export(self, path: Path) -> None:
        """Writes an ONNX file that predicts as the model does."""
        with self._native.reading() as handle:
            call("model_save_onnx", handle, encode(path))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        size = ctypes.c_size_t()
        with self._native.reading() as handle:
            call("model_save_memory", byref(size), handle, None, 0)
            buffer = ctypes.create_string_buffer(size.value)
            call("model_save_memory", byref(size), handle, buffer, size)
        return buffer.raw

    def __getstate__(self) -> dict[str, Any]:
        """The model's file, or the description of one that still waits for its shapes."""
        state = {
            key: value for key, value in vars(self).items() if key not in ("_context", "_native")
        }
        try:
            return state | {"_contents": self.to_bytes(), "_custom_layers": ()}
        except (ShapeError, UsageError, OptionError):
            return state | {"_contents": to_json(self.describe())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach(self._context_options, self._custom_layers)
        self._load(vars(self).pop("_contents"))

    def __repr__(self) -> str:
        names = [layer["name"] for layer in self.describe()["layers"]]
        shown = names if len(names) <= 8 else [*names[:4], "...", *names[-3:]]
        return f"<ferrule.Model: {', '.join(shown)}>"


def _check_tensor(name: str, array: Array, shapes: Mapping[str, tuple[int, ...]]) -> None:
    if name not in shapes:
        raise UsageError(f"the model has no tensor '{name}'; `get_weights` gives their names")
    if array.shape != shapes[name]:
        raise ShapeError(f"'{name}' has shape {list(shapes[name])}, not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise DataError(f"the values given for '{name}' are not all finite")
