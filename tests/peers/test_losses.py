"""Losses and their gradients against Keras's, or formulas that PyTorch differentiates."""

import keras
import numpy as np
import pytest
import torch
from torch.nn import functional

from binding import Model

keras.config.set_floatx("float64")
keras.config.set_dtype_policy("float64")

ROWS, STEPS, CHANNELS, UNITS = 5, 3, 2, 4
SHAPE = (ROWS, STEPS, UNITS)
ONE_STEP = f"optimizer=sgd, learning_rate=1, batch={ROWS}, epochs=1, shuffle=false"


def compare(random, head, arrays, formula, shape=SHAPE, dtype="float64"):
    """One step of plain descent on a dense layer, whose result `formula` makes a loss of."""
    x = random.normal(size=(*shape[:-1], CHANNELS))
    layers = [{"type": "dense", "name": "first", "units": shape[-1]}, {"type": "loss", **head}]
    with Model({"inputs": {"x": x.shape[1:]}, "layers": layers}, dtype) as model:
        weight = torch.tensor(model.tensors()["first.weight"], requires_grad=True)
        (loss,) = model.train({"x": x, **arrays}, ONE_STEP)
        gradient = weight.detach().numpy() - model.tensors()["first.weight"]
    expected = formula(torch.tensor(x) @ weight)
    expected.backward()
    tolerance = 1e-6 if dtype == "float64" else 2e-4
    np.testing.assert_allclose(loss, expected.item(), tolerance)
    np.testing.assert_allclose(gradient, weight.grad, tolerance, tolerance)


def amounts(random):
    return 2 * random.normal(size=SHAPE)


def counts(random):
    return random.poisson(2, SHAPE).astype(float)


def flags(random):
    return random.integers(0, 2, SHAPE).astype(float)


def signs(random):
    return 2 * flags(random) - 1


def distributions(random):
    return random.dirichlet(np.ones(UNITS), SHAPE[:-1])


def classes(random):
    return random.integers(0, UNITS, SHAPE[:-1])


def softmax(z):
    return z.softmax(-1)


def identity(z):
    return z


KERAS = {
    "mean_squared_error": (amounts, identity),
    "mean_absolute_error": (amounts, identity),
    "huber": (amounts, identity),
    "mean_absolute_percentage_error": (amounts, identity),
    "mean_squared_logarithmic_error": (counts, functional.softplus),
    "poisson": (counts, functional.softplus),
    "kl_divergence": (distributions, softmax),
    "hinge": (signs, identity),
    "squared_hinge": (flags, identity),
    "cosine_similarity": (amounts, identity),
    "binary_crossentropy": (flags, torch.sigmoid),
    "categorical_crossentropy": (distributions, softmax),
    "sparse_categorical_crossentropy": (classes, softmax),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("weighed", [None, (ROWS, 1), (ROWS, STEPS)])
@pytest.mark.parametrize("name", KERAS)
def test_keras_losses(random, name, weighed, dtype):
    draw, activate = KERAS[name]
    arrays = {"y": draw(random)}
    if weighed:
        arrays["sample_weight"] = random.uniform(0, 3, weighed)
    function = getattr(keras.losses, name)
    loss = keras.src.losses.LossFunctionWrapper(function)

    def formula(z):
        return loss(torch.tensor(arrays["y"]), activate(z), arrays.get("sample_weight"))

    compare(random, {"loss": name}, arrays, formula, dtype=dtype)


def test_weights_and_a_mask_together(random):
    y, weights = amounts(random), random.uniform(0, 3, SHAPE[:-1])
    mask = random.integers(0, 2, SHAPE[:-1])

    def formula(z):
        keras.src.backend.set_keras_mask(z, torch.tensor(mask, dtype=torch.bool))
        return 0.3 * keras.losses.Huber(delta=0.6)(y, z, weights)

    arrays = {"y": np.where(mask[..., None], y, np.nan), "y_mask": mask, "y_weight": weights}
    compare(random, {"loss": "huber", "delta": 0.6, "loss_weight": 0.3}, arrays, formula)


def test_class_weights_keep_the_full_count(random):
    y, weights = classes(random), [0.5, 2.0, 0.0, 1.25]

    def formula(z):
        scale = torch.tensor(weights, dtype=z.dtype)
        return functional.cross_entropy(z.mT, torch.tensor(y), scale, reduction="none").mean()

    compare(random, {"loss": "cross_entropy", "weights": weights}, {"y": y}, formula)


DL4J = {
    "l1": ({}, lambda z, y: (z - y).abs()),
    "l2": ({}, lambda z, y: (z - y) ** 2),
    "mse": ({}, lambda z, y: (z - y) ** 2 / UNITS),
    "wasserstein": ({}, lambda z, y: z * y / UNITS),
    "binary_cross_entropy": ({"sum_outputs": True}, lambda z, y: functional.softplus(z) - z * y),
}


@pytest.mark.parametrize("reduction", ["mean", "sum_positions"])
@pytest.mark.parametrize("marks", [(1, 1, 1, 1), (1, 3, 2, 1), (1, 1, 1, UNITS), (2, 3, 2, UNITS)])
@pytest.mark.parametrize("name", DL4J)
def test_voxels_with_broadcast_masks(random, name, marks, reduction):
    options, terms = DL4J[name]
    shape, weights = (ROWS, 2, 3, 2, UNITS), random.uniform(0, 2, UNITS)
    y, mask = random.uniform(size=shape), random.integers(0, 2, (ROWS, *marks))
    real = np.broadcast_to(mask, shape)

    def formula(z):
        total = (terms(z, torch.tensor(y)) * torch.tensor(weights * real)).sum()
        return total / (real.sum() / UNITS if reduction == "mean" else ROWS)

    head = {"loss": name, "weights": list(weights), "reduction": reduction, **options}
    compare(random, head, {"y": y, "y_mask": mask}, formula, shape)


@pytest.mark.parametrize("units", [1, 2])
def test_f_measure(random, units):
    y, mask = random.integers(0, 2, (2, ROWS, STEPS))

    def formula(z):
        yes = (z.sigmoid() if units == 1 else z.softmax(-1))[..., -1][mask == 1]
        truth = torch.tensor(y[mask == 1])
        hits, misses, alarms = yes * truth, (1 - yes) * truth, yes * (1 - truth)
        return 1 - 5 * hits.sum() / (5 * hits + 4 * misses + alarms).sum()

    arrays = {"y": y[..., None], "y_mask": mask}
    compare(random, {"loss": "f_measure", "beta": 2}, arrays, formula, (ROWS, STEPS, units))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_multi_label(random, dtype):
    y = flags(random)
    y[0, 0], y[0, 1] = 0, 1

    def formula(z):
        rows = zip(z.flatten(0, 1), y.reshape(-1, UNITS) == 1, strict=True)
        pairs = [(row[~yes][:, None] - row[yes]).exp() for row, yes in rows]
        return sum(each.mean() for each in pairs if each.numel()) / len(pairs)

    compare(random, {"loss": "multi_label"}, {"y": y}, formula, dtype=dtype)


def test_mixture_density(random):
    y = random.normal(size=(ROWS, STEPS, 2))

    def formula(z):
        laws = torch.distributions
        parts = laws.Normal(z[..., 6:].unflatten(-1, (3, 2)), z[..., 3:6, None].exp())
        shares = laws.Categorical(logits=z[..., :3])
        mixture = laws.MixtureSameFamily(shares, laws.Independent(parts, 1))
        return -mixture.log_prob(torch.tensor(y)).mean()

    head = {"loss": "mixture_density", "components": 3}
    compare(random, head, {"y": y}, formula, (ROWS, STEPS, 12))


def yolo_cell(boxes, label, corner, priors):
    confidence = boxes[:, 4].sigmoid()
    if not label[4:].any():
        return 0.3 * (confidence**2).sum()
    center, size = corner + boxes[:, :2].sigmoid(), priors * boxes[:, 2:4].exp()
    low, high = label[:2], label[2:4]
    sides = torch.minimum(center + size / 2, high) - torch.maximum(center - size / 2, low)
    shared = sides.clamp(min=0).prod(1)
    overlap = shared / (size.prod(1) + (high - low).prod() - shared)
    best = overlap.argmax()
    place = (center[best] - (low + high) / 2) ** 2 + (size[best].sqrt() - (high - low).sqrt()) ** 2
    kind = (boxes[best, 5:].softmax(0) - label[4:]) ** 2
    idle = (confidence**2).sum() - confidence[best] ** 2
    return 4 * place.sum() + (confidence[best] - overlap[best]) ** 2 + kind.sum() + 0.3 * idle


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_yolo2(random, dtype):
    priors, grid = [[0.5, 1.0], [2.0, 1.5]], (ROWS, 2, 3)
    y = np.zeros((*grid, 4 + 3))
    for image, row, column in np.argwhere(random.uniform(size=grid) < 0.5):
        center, size = np.add([column, row], random.uniform(size=2)), random.uniform(0.2, 2, 2)
        kind = np.eye(3)[random.integers(3)]
        y[image, row, column] = [*(center - size / 2), *(center + size / 2), *kind]

    def formula(z):
        boxes, labels, sizes = z.unflatten(-1, (2, 8)), torch.tensor(y), torch.tensor(priors)
        cells = np.ndindex(grid)
        losses = [yolo_cell(boxes[at], labels[at], torch.tensor(at[:0:-1]), sizes) for at in cells]
        return sum(losses) / ROWS

    head = {"type": "yolo2_output", "priors": priors, "lambda_coord": 4, "lambda_no_object": 0.3}
    compare(random, head, {"y": y}, formula, (*grid, 16), dtype)


def test_center_loss_can_divide_its_step_by_the_batch(random):
    x, y = random.normal(size=(ROWS, CHANNELS)), random.integers(0, UNITS, ROWS)
    head = {"type": "center_loss_output", "name": "y", "units": UNITS, "alpha": 0.4}
    description = {"inputs": {"x": [CHANNELS]}, "layers": [head | {"divide_by_batch": True}]}
    with Model(description, "float64") as model:
        model.train({"x": x, "y": y}, ONE_STEP)
        for kind, center in enumerate(model.tensors()["y.centers"]):
            own = x[y == kind]
            np.testing.assert_allclose(center, 0.4 * own.sum(0) / (1 + len(own)) / ROWS)


def test_center_loss_passes_over_padding(random):
    x, y = random.normal(size=(ROWS, STEPS, CHANNELS)), classes(random)
    real = random.integers(0, 2, y.shape) == 1
    centers = random.normal(size=(UNITS, CHANNELS))
    head = {"type": "center_loss_output", "name": "y", "units": UNITS, "alpha": 0.4, "lambda": 0.7}
    with Model({"inputs": {"x": x.shape[1:]}, "layers": [head]}, "float64") as model:
        model.set_tensor("y.centers", centers)
        logits = torch.tensor(x[real] @ model.tensors()["y.weight"])
        (loss,) = model.train({"x": x, "y": y, "y_mask": real.astype(float)}, ONE_STEP)
        moved = model.tensors()["y.centers"]
    distance = ((x - centers[y])[real] ** 2).sum(1).mean()
    entropy = functional.cross_entropy(logits, torch.tensor(y[real])).item()
    np.testing.assert_allclose(loss, entropy + 0.35 * distance)
    for kind, center in enumerate(centers):
        own = x[real & (y == kind)]
        np.testing.assert_allclose(
            moved[kind], center - 0.4 * (center - own).sum(0) / (1 + len(own))
        )


@pytest.mark.parametrize("window", [1, 7, 100])
def test_one_class_takes_the_quantile_of_its_last_scores(random, window):
    x = random.normal(size=(40, CHANNELS)).round()  # So that some scores are equal.
    head = {"type": "one_class_output", "name": "y", "hidden": 3, "activation": "tanh"}
    head |= {"nu": 0.3, "window": window}
    with Model({"inputs": {"x": [CHANNELS]}, "layers": [head]}, "float64") as model:
        v, w = model.tensors()["y.hidden_weight"], model.tensors()["y.weight"]
        options = "optimizer=sgd, learning_rate=1e-30, batch=10, epochs=1, shuffle=false"
        losses = model.train({"x": x}, options)
        predicted = model.predict({"x": x})
    scores = np.tanh(x @ v) @ w
    penalty = ((v**2).sum() + (w**2).sum()) / 2
    np.testing.assert_allclose(np.mean(losses), penalty + (0.1 - scores).clip(0).mean() / 0.3 - 0.1)
    np.testing.assert_allclose(predicted, scores - np.quantile(scores[-window:], 0.3), atol=1e-12)
