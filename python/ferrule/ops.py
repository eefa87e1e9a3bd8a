"""Functions of the values in a layer of your own. `apply` reaches any op that has none here."""

from collections.abc import Callable, Sequence

from ferrule._library import library
from ferrule.expression import Operand, Value, apply, current_trace

__all__ = [
    "apply", "atan", "avg_pool", "binary_cross_entropy", "clip", "concat", "convolution", "cos",
    "cross_entropy", "dropout", "elu", "erf", "exp", "floor", "gather", "gelu", "leaky_relu", "log",
    "log_softmax", "log_sum_exp", "mask", "max_pool", "maximum", "minimum", "normal", "pad",
    "positions", "relu", "select", "sigmoid", "sign", "silu", "sin", "softmax", "softplus", "sqrt",
    "square", "standardize", "stop_gradient", "tanh", "uniform",
]  # fmt: skip

PerAxis = int | Sequence[int]
Padding = str | int | Sequence[int | Sequence[int]]


def _of_one(op: str, summary: str) -> Callable[[Operand], Value]:
    def function(x: Operand) -> Value:
        return apply(op, x)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = summary
    return function


exp = _of_one("exp", "e to the power of each element.")
log = _of_one("log", "The natural logarithm.")
sqrt = _of_one("sqrt", "The square root.")
square = _of_one("square", "x * x.")
sign = _of_one("sign", "-1, 0 or 1.")
floor = _of_one("floor", "The greatest whole number that is not above x.")
sin = _of_one("sin", "The sine.")
cos = _of_one("cos", "The cosine.")
atan = _of_one("atan", "The inverse tangent.")
erf = _of_one("erf", "The error function.")
tanh = _of_one("tanh", "The hyperbolic tangent.")
sigmoid = _of_one("sigmoid", "1 / (1 + exp(-x)).")
relu = _of_one("relu", "x, or 0 below zero.")
leaky_relu = _of_one("leaky_relu", "x, or 0.2 x below zero.")
elu = _of_one("elu", "x, or exp(x) - 1 below zero.")
gelu = _of_one("gelu", "x times the standard normal distribution function of x.")
silu = _of_one("silu", "x * sigmoid(x).")
softplus = _of_one("softplus", "log(1 + exp(x)).")
softmax = _of_one("softmax", "Probabilities over the last axis.")
log_softmax = _of_one("log_softmax", "Their logarithms.")
log_sum_exp = _of_one("log_sum_exp", "log(sum(exp(x))) over the last axis, which it drops.")
stop_gradient = _of_one("stop_gradient", "x, through which no gradient passes.")
uniform = _of_one("uniform", "Draws from [0, 1), in the shape of x.")
normal = _of_one("normal", "Draws from the standard normal, in the shape of x.")


def maximum(a: Operand, b: Operand) -> Value:
    """The larger of each pair of elements."""
    return apply("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller of each pair of elements."""
    return apply("minimum", a, b)


def clip(x: Operand, lowest: float | None = None, highest: float | None = None) -> Value:
    """x, kept between two numbers."""
    return apply("clip", x, lowest=lowest, highest=highest)


def select(condition: Operand, yes: Operand, no: Operand) -> Value:
    """`yes` where the condition is not 0, and `no` elsewhere."""
    return apply("select", condition, yes, no)


def concat(values: Sequence[Operand], axis: int = -1) -> Value:
    """Joins up to 12 values along an axis."""
    return apply("concat", *values, axis=axis)


def pad(x: Value, before: int = 0, after: int = 0, axis: int = -1) -> Value:
    """Adds zeros along an axis."""
    return apply("pad", x, before=before, after=after, axis=axis)


def gather(table: Operand, indices: Operand) -> Value:
    """The rows of a [rows, width] table, and zeros for an index that is not a row."""
    return apply("gather", table, indices)


def positions(x: Value, axis: int) -> Value:
    """0, 1, 2, ... as long as an axis of x, which may vary."""
    return apply("positions", x, axis=axis)


def standardize(x: Value, epsilon: float = 1e-5) -> Value:
    """Gives the last axis a mean of 0 and a variance of 1."""
    return apply("standardize", x, epsilon=epsilon)


def dropout(x: Value, rate: float) -> Value:
    """In training, zeroes this share of the elements, and scales up the rest."""
    return apply("dropout", x, rate=rate)


def convolution(
    x: Value,
    weights: Operand,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = "valid",
    groups: int = 1,
) -> Value:
    """Of [batch, positions..., channels] with [window..., channels / groups, filters]."""
    return apply(
        "convolution", x, weights, stride=stride, dilation=dilation, padding=padding, groups=groups
    )


def max_pool(
    x: Value, size: PerAxis = 2, *, stride: PerAxis | None = None, padding: Padding = "valid"
) -> Value:
    """The largest in each window of [batch, positions..., channels]."""
    return apply("max_pool", x, size=size, stride=stride, padding=padding)


def avg_pool(
    x: Value, size: PerAxis = 2, *, stride: PerAxis | None = None, padding: Padding = "valid"
) -> Value:
    """The mean of each window of [batch, positions..., channels]."""
    return apply("avg_pool", x, size=size, stride=stride, padding=padding)


def cross_entropy(logits: Value, labels: Operand) -> Value:
    """Of a softmax over the last axis, which it drops."""
    return apply("cross_entropy", logits, labels)


def binary_cross_entropy(logits: Value, labels: Operand) -> Value:
    """Of a sigmoid, for each element."""
    return apply("binary_cross_entropy", logits, labels)


def mask(x: Value) -> Value:
    """1 where a layer's input is real and 0 for padding, with a last axis of size 1."""
    trace = current_trace()
    return trace.keep(library.ferrule_mask(trace, trace.id_of(x)))
