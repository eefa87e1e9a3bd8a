"""Layers and losses of your own."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from ferrule._library import Handle, LayerFunction, Shape, ValueId, call, callbacks, library
from ferrule._text import encode, option_text
from ferrule.errors import ShapeError, UsageError
from ferrule.expression import Trace, Value, active_trace, current_trace
from ferrule.graph import Layer, Variant

# The option by which the library's one function for a type finds the object to call.
INSTANCE = "instance"


class CustomLayer(Layer, ABC):
    """A layer that is written with operators and `ferrule.ops`, and needs no backward code.

    `forward` is called only while a model is laid out, for prediction and for training. The model
    keeps the ops and saves them, so its file runs and trains without Python.
    """

    stepwise = False
    """Your promise that each step of the output depends on that step of the inputs alone."""

    # To a type checker, these arguments let a subclass take any number of values.
    @abstractmethod
    def forward(self, *inputs: Any, **unused: Any) -> Value:
        """The output, of shape [batch, ..., channels], from a value for each input."""

    @property
    def training(self) -> bool:
        """Whether this call of `forward` is for training, rather than for prediction."""
        return bool(library.ferrule_is_training(current_trace()))

    def weight(
        self, name: str, shape: int | Sequence[int], initializer: Variant = "glorot_uniform"
    ) -> Value:
        """The trainable tensor "LAYER.name". The same name gives the same tensor."""
        trace, sizes = current_trace(), shape if isinstance(shape, Sequence) else [shape]
        if None in sizes:
            raise ShapeError(f"weight '{name}' has shape {list(sizes)}; give it fixed sizes")
        text = option_text({"initializer": initializer})
        return trace.keep(library.ferrule_weight(trace, encode(name), Shape.of(sizes), text))

    def set_mask(self, mask: Value | None) -> None:
        """Sets the output's mask, which is otherwise the first input's. None says all is real."""
        trace = current_trace()
        library.ferrule_set_mask(trace, ValueId() if mask is None else trace.id_of(mask))

    def _type_options(self) -> dict[str, object]:
        return {"inputs": "auto", "stepwise": self.stepwise}

    def _build(self, inputs: list[Value]) -> Value:
        return _checked(self, "forward", self.forward(*inputs))


class CustomLoss(CustomLayer):
    """An output of a model, with a loss of your own.

    `forward` gives the scores, `predict` makes the prediction from them, and `loss` judges them.
    """

    labels: Literal["values", "unscaled", "classes", "binary", "none"] = "values"
    """What it learns: `values`, which may be standardised; `unscaled` ones; `classes`, which it
    gets one-hot; `binary` labels, for which it predicts probabilities; or `none`."""

    def forward(self, *inputs: Any, **unused: Any) -> Value:
        """The scores, which are the input itself unless the layer has weights of its own."""
        if len(inputs) > 1:
            raise TypeError(f"{type(self).__name__} has several inputs; give it a `forward`")
        return _checked(self, "forward", inputs[0])

    def predict(self, scores: Value) -> Value:
        """The prediction, which is the scores themselves unless they are, say, logits."""
        return scores

    @abstractmethod
    def loss(self, scores: Value, labels: Any) -> Value:
        """A loss for each example, position or value. Training lowers their mean.

        `labels` is a value of the prediction's shape, or None for the kind `none`.
        """

    def _type_options(self) -> dict[str, object]:
        return super()._type_options() | {"labels": self.labels}

    def _build(self, inputs: list[Value]) -> Value:
        trace, scores, labels = current_trace(), super()._build(inputs), None
        prediction = _checked(self, "predict", self.predict(scores))
        if self.labels != "none":
            labels = trace.keep(library.ferrule_labels(trace, trace.id_of(prediction)))
        losses = _checked(self, "loss", self.loss(scores, labels))
        library.ferrule_set_loss(trace, trace.id_of(losses))
        return prediction


def _checked(layer: CustomLayer, method: str, result: object) -> Value:
    if isinstance(result, Value):
        return result
    raise TypeError(f"{type(layer).__name__}.{method} must return one value, not {result!r}")


def _add_type(context: Handle, function: object, layer: CustomLayer, index: int) -> str:
    """Names the type after the class, unless that name is taken or is not a word."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(layer).__name__).lower()
    arguments = function, None, option_text(layer._type_options())
    try:
        call("context_add_layer", context, encode(name), *arguments)
    except UsageError:
        name = f"custom_{index + 1}"
        call("context_add_layer", context, encode(name), *arguments)
    return name


def add_layers(context: Handle, layers: Sequence[CustomLayer]) -> dict[int, dict[str, Any]]:
    """Returns how a description refers to each, by its `id`."""

    def build(user: None, expression: int, inputs: Any, count: int) -> int:
        trace = Trace(expression)
        token = active_trace.set(trace)
        try:
            layer = layers[int(library.ferrule_option(trace, INSTANCE.encode(), math.nan))]
            values = [trace.keep(ValueId(inputs[index].id)) for index in range(count)]
            return int(trace.id_of(layer._build(values)).id)
        except BaseException as failure:
            callbacks.failure = failure
            return 0
        finally:
            active_trace.reset(token)

    function = LayerFunction(build)
    context.needs.append(function)
    types: dict[object, str] = {}
    entries = {}
    for index, layer in enumerate(layers):
        kind = type(layer), option_text(layer._type_options())
        if kind not in types:
            types[kind] = _add_type(context, function, layer, index)
        entries[id(layer)] = {"type": types[kind], INSTANCE: index}
    return entries
