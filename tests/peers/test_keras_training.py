"""Training goes on, from a file that Keras saved in mid-run, as it does in Keras."""

import keras
import numpy as np
import pytest
from keras import constraints, losses, optimizers, regularizers
from keras import layers as L
from keras.optimizers import schedules

from binding import Opened
from keras_models import MODELS, as_keras_takes, by_name, disturb, draw_inputs, plain

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("keras_defaults")]

ROWS = 6


def small(activation=None, **options):
    hidden = L.Dense(5, "tanh", **options)
    return keras.Sequential([keras.Input((3,), name="x"), hidden, L.Dense(4, activation)])


def expect_same_steps(model, arrays, targets, path, earlier=2):
    """Compares the losses of two steps, and then the predictions."""
    inputs = as_keras_takes(model, arrays)

    def step():
        model.reset_metrics()
        return float(model.train_on_batch(inputs, targets, return_dict=True)["loss"])

    for _ in range(earlier):
        step()
    model.save(path)
    expected = [step(), step()]
    data = plain(arrays) | {name or "y": array for name, array in by_name(model, targets).items()}
    with Opened(path) as ours:
        actual = ours.train(data, f"epochs=2, batch={ROWS}, shuffle=false")
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-6)
        for name, values in by_name(model, model.predict_on_batch(inputs)).items():
            np.testing.assert_allclose(ours.predict(plain(arrays), name), values, 1e-4, 1e-5)


def draw(random, *shape):
    return random.normal(size=(ROWS, *shape)).astype("float32")


OPTIMIZERS = {
    "sgd": lambda: optimizers.SGD(0.1, momentum=0.8),
    "nesterov": lambda: optimizers.SGD(0.1, momentum=0.8, nesterov=True, clipvalue=0.05),
    "adam": lambda: optimizers.Adam(0.05, beta_1=0.8, epsilon=1e-3, clipnorm=0.1),
    "amsgrad": lambda: optimizers.Adam(0.05, beta_2=0.5, amsgrad=True, global_clipnorm=0.2),
    "adamw": lambda: optimizers.AdamW(0.05, weight_decay=0.3),
    "adamax": lambda: optimizers.Adamax(schedules.ExponentialDecay(0.1, 2, 0.5)),
    "nadam": lambda: optimizers.Nadam(schedules.InverseTimeDecay(0.1, 2, 0.5)),
    "rmsprop": lambda: optimizers.RMSprop(schedules.CosineDecay(0.05, 6, 0.1)),
    "centered": lambda: optimizers.RMSprop(0.02, momentum=0.5, centered=True),
    "adagrad": lambda: optimizers.Adagrad(schedules.PolynomialDecay(0.2, 5, 0.01, 2)),
    "adadelta": lambda: optimizers.Adadelta(schedules.PiecewiseConstantDecay([2], [9.0, 3.0])),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(name, random, tmp_path):
    model = small()
    model.compile(OPTIMIZERS[name](), "mse")
    expect_same_steps(model, {"x": draw(random, 3)}, draw(random, 4), tmp_path / "model.keras")


def test_the_state_in_an_h5_file(random, tmp_path):
    model = small()
    model.compile(optimizers.Adam(0.05), "mean_squared_error")
    expect_same_steps(model, {"x": draw(random, 3)}, draw(random, 4), tmp_path / "model.h5")


LOSSES = {
    "absolute": (None, "mae", "real"),
    "huber": (None, losses.Huber(), "real"),
    "log_cosh": (None, "log_cosh", "real"),
    "percentage": (None, "mape", "real"),
    "logarithmic": ("softplus", "msle", "binary"),
    "poisson": ("softplus", "poisson", "binary"),
    "cosine": (None, "cosine_similarity", "real"),
    "hinge": (None, "hinge", "binary"),
    "squared_hinge": (None, "squared_hinge", "binary"),
    "divergence": ("softmax", "kl_divergence", "one_hot"),
    "binary": ("sigmoid", "binary_crossentropy", "binary"),
    "binary_logits": (None, losses.BinaryCrossentropy(True, label_smoothing=0.2), "binary"),
    "smooth": ("softmax", losses.CategoricalCrossentropy(label_smoothing=0.2), "one_hot"),
    "sparse": ("softmax", "sparse_categorical_crossentropy", "index"),
    "sparse_logits": (None, losses.SparseCategoricalCrossentropy(from_logits=True), "index"),
}


@pytest.mark.parametrize("name", LOSSES)
def test_losses(name, random, tmp_path):
    activation, loss, kind = LOSSES[name]
    model = small(activation)
    model.compile(optimizers.SGD(0.01), loss)
    classes = random.integers(0, 4, ROWS, "int32")
    targets = {
        "real": draw(random, 4),
        "binary": (draw(random, 4) > 0).astype("float32"),
        "one_hot": np.eye(4, dtype="float32")[classes],
        "index": classes,
    }
    expect_same_steps(model, {"x": draw(random, 3)}, targets[kind], tmp_path / "model.keras", 0)


LIMITS = {
    "penalties": {"kernel_regularizer": regularizers.L1L2(0.1, 0.2), "bias_regularizer": "l2"},
    "max_norm": {"kernel_constraint": constraints.MaxNorm(0.5), "bias_constraint": "non_neg"},
    "unit_norm": {"kernel_constraint": "unit_norm"},
    "frozen": {"trainable": False},
}


@pytest.mark.parametrize("name", LIMITS)
def test_limits(name, random, tmp_path):
    model = small(**LIMITS[name])
    model.compile(optimizers.Adam(0.05), "mse")
    expect_same_steps(model, {"x": draw(random, 3)}, draw(random, 4), tmp_path / "model.keras")


# These draw at random, or are refused.
NOT_FOR_TRAINING = {"noise", "preprocessing", "each_frame", "merges"}


@pytest.mark.parametrize("name", [name for name in MODELS if name not in NOT_FOR_TRAINING])
def test_layers(name, random, tmp_path):
    model = MODELS[name]()
    disturb(model, random)
    arrays = draw_inputs(model, random, ROWS, 5)
    outputs = model.predict_on_batch(as_keras_takes(model, arrays))
    each = keras.tree.map_structure(lambda _: "mse", outputs)
    model.compile(optimizers.SGD(0.05, momentum=0.5), each)
    targets = keras.tree.map_structure(lambda output: draw(random, *output.shape[1:]), outputs)
    expect_same_steps(model, arrays, targets, tmp_path / "model.keras", 1)


def test_what_training_cannot_do_is_refused(random, tmp_path):
    model = small(activity_regularizer="l1")
    model.compile(optimizers.Lion(), "mse")
    model.save(tmp_path / "model.keras")
    arrays = {"x": draw(random, 3), "y": draw(random, 4)}
    with Opened(tmp_path / "model.keras") as ours:
        with pytest.raises(RuntimeError, match=r"activity_regularizer.*Lion|Lion.*activity"):
            ours.train(arrays, "epochs=1")
        assert len(ours.train(arrays, "epochs=1, approximate=true")) == 1
