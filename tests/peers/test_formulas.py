"""Outputs and gradients against the NumPy statements in formulas.py."""

from functools import partial

import numpy as np
import pytest
import torch

import formulas
from binding import Model, Predictor
from formulas import pooled, recur
from sequences import BATCH, CHANNELS, PADDINGS, STEPS, Masked, as_arrays, describe, draw, whole
from twins import check_close, parse

NUDGE = 1e-30j  # f(x + ih) = f(x) + ih f'(x) for so small an h, with no cancellation.
padded = pytest.mark.parametrize("padding", PADDINGS)


def spread(real, values):
    return np.broadcast_to(
        real.reshape(real.shape + (1,) * (values.ndim - real.ndim)), values.shape
    )


def scatter_tensors(model, random):
    for name, tensor in model.tensors().items():
        model.set_tensor(name, tensor + random.uniform(-0.3, 0.3, tensor.shape))
    return model.tensors()


def own(tensors, prefix="tested."):
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def check(layer, formula, inputs, path, random, width=CHANNELS):
    """A dense layer of this width, on the first input, learns from the gradient of that input.

    `formula` is given the values and the mask of one example of each input in turn.
    """
    first, *others = inputs
    layers = [
        f"dense name=front units={width} inputs={first}",
        f"{layer} name=tested inputs={','.join(['front', *others])}",
        "loss loss=squared_error",
    ]
    x, *rest = (part.numpy() for item in inputs.values() for part in item)

    def forward(tensors):
        examples = zip(x @ tensors["front.weight"] + tensors["front.bias"], *rest, strict=True)
        results = [formula(*example, **own(tensors)) for example in examples]
        values, real = map(np.array, zip(*results, strict=True))
        return values, spread(real, values)

    def loss(tensors):
        values, real = forward(tensors)
        return ((values - target)[real] ** 2).mean()

    with Model(describe(layers, inputs), path.dtype, path.isa) as model:
        before, arrays = scatter_tensors(model, random), as_arrays(inputs)
        values, real = forward(before)
        check_close(
            "outputs", model.predict(arrays), np.where(real, values.real, 0), path.tolerance
        )
        target = random.normal(0, 100, values.shape)
        # Otherwise a target as long as the input shares its padding, which a layer may have moved.
        if values.ndim > 2 and values.shape[1] == x.shape[1]:
            arrays["y_lengths"] = np.full(BATCH, values.shape[1])
        losses = model.train({**arrays, "y": target}, f"batch={BATCH}")
        check_close("loss", np.array(losses), np.array([loss(before).real]), path.tolerance)
        for name, after in model.tensors().items():
            gradient = before[name] - after
            direction = random.normal(size=gradient.shape)
            slope = loss({**before, name: before[name] + NUDGE * direction}).imag / NUDGE.imag
            scale = max(1, np.linalg.norm(gradient))
            assert abs(np.vdot(gradient, direction) - slope) < path.tolerance * scale, name


UNITS = 18
SIZED = f"units={UNITS} return_sequences=true"
PADDLE = f"gru {SIZED} projected=true reset_after=false update_weights=new"
CELLS = {
    "peepholes": (f"lstm {SIZED} peepholes=true", formulas.lstm, CHANNELS),
    "projected_lstm": (f"lstm {SIZED} projected=true", formulas.lstm, 4 * UNITS),
    "paddle": (PADDLE, formulas.paddle_gru, 3 * UNITS),
    "simple": (f"simple_rnn {SIZED}", formulas.simple, CHANNELS),
    "layer_norm": (
        f"simple_rnn {SIZED} layer_norm=true",
        partial(formulas.normalized_simple, epsilon=1e-5),
        CHANNELS,
    ),
    "layer_norm_without_epsilon": (
        f"simple_rnn {SIZED} layer_norm=true epsilon=0",
        partial(formulas.normalized_simple, epsilon=0),
        CHANNELS,
    ),
}


@pytest.mark.parametrize(
    ("padding", "masked_state"), [("none", "carry"), ("gaps", "carry"), ("gaps", "reset")]
)
@pytest.mark.parametrize("backward", ["false", "true"])
@pytest.mark.parametrize("kind", CELLS)
def test_cell(kind, backward, masked_state, padding, path, random):
    layer, cell, width = CELLS[kind]
    layer += f" reversed={backward} masked_state={masked_state}"
    formula = partial(recur, cell, backward=backward == "true", resets=masked_state == "reset")
    check(layer, formula, {"x": draw(random, padding)}, path, random, width)


@pytest.mark.parametrize("kind", CELLS)
def test_initial_and_final_state(kind, path, random):
    layer, cell, width = CELLS[kind]

    def formula(x, real, hidden, is_real, **tensors):
        return recur(cell, x, real, hidden=hidden, **tensors)[0][real][-1], is_real

    hidden = whole(torch.from_numpy(random.normal(size=(BATCH, UNITS))))
    inputs = {"x": draw(random, "gaps"), "s": hidden}
    check(f"{layer} return_sequences=false", formula, inputs, path, random, width)


@padded
def test_graves_bidirectional_lstm(padding, path, random):
    def formula(x, real, **tensors):
        forward = recur(formulas.lstm, x, real, **own(tensors, "forward_"))[0]
        backward = recur(formulas.lstm, x, real, backward=True, **own(tensors, "backward_"))[0]
        return forward + backward, real

    layer = f"bidirectional layer=lstm {SIZED} peepholes=true merge=add"
    check(layer, formula, {"x": draw(random, padding)}, path, random)


@pytest.mark.parametrize("backward", ["false", "true"])
def test_packed_paddle_gru(backward, path, random):
    layer = parse(f"{PADDLE} name=tested reversed={backward}")
    description = {"inputs": {"x": [None, 3 * UNITS]}, "layers": [layer]}
    starts = [0, 3, 4, 15, 22, 24]
    steps = random.normal(size=(starts[-1], 3 * UNITS))
    with Model(description, path.dtype, path.isa) as model:
        tensors = own(scatter_tensors(model, random))
        with Predictor(model) as predictor:
            ours = predictor.run_packed(steps, starts)
    theirs = [
        recur(formulas.paddle_gru, x, [True] * len(x), backward == "true", **tensors)[0]
        for x in np.split(steps, starts[1:-1])
    ]
    check_close("outputs", ours, np.concatenate(theirs), path.tolerance)


LEARNED, RECURRENT = formulas.learned_self_attention, formulas.recurrent_attention
LAYERS = {
    "learned_self_attention": partial(LEARNED, heads=1),
    "learned_self_attention queries=5 project=false": partial(LEARNED, heads=1),
    "learned_self_attention queries=3 heads=2 units=10 bias=false": partial(LEARNED, heads=2),
    "learned_self_attention queries=4 heads=3 head_size=17 value_size=2": partial(LEARNED, heads=3),
    "recurrent_attention project=false": partial(RECURRENT, heads=1),
    "recurrent_attention heads=2 units=18": partial(RECURRENT, heads=2),
    "recurrent_attention heads=3 units=7 head_size=5 value_size=17": partial(RECURRENT, heads=3),
    "conv1d filters=5 kernel=3 masking=pooled": partial(pooled, formulas.correlate, 3, 1, (0, 0)),
    "conv1d filters=5 kernel=4 stride=2 padding=same masking=pooled": partial(
        pooled, formulas.correlate, 4, 2, (1, 2)
    ),
    "conv1d filters=5 kernel=3 padding=causal masking=pooled": partial(
        pooled, formulas.correlate, 3, 1, (2, 0)
    ),
    "max_pool1d size=3 stride=2 padding=1 masking=pooled": partial(
        pooled, formulas.largest, 3, 2, (1, 1)
    ),
    "avg_pool1d masking=pooled": partial(pooled, formulas.mean, 2, 2, (0, 0)),
    "reverse_sequence": formulas.reverse_sequence,
    "last_step": formulas.last_step,
}


@padded
@pytest.mark.parametrize("layer", LAYERS)
def test_layer(layer, padding, path, random):
    check(layer, LAYERS[layer], {"x": draw(random, padding)}, path, random)


def draw_cells(random, shape, mask_rank):
    """Unless whole examples are masked, each has something real."""
    real = random.uniform(size=shape[:mask_rank]) < 0.5
    real.reshape(BATCH, -1)[:, 0] |= mask_rank > 1
    return Masked(torch.from_numpy(random.normal(size=shape)), torch.from_numpy(real))


@pytest.mark.parametrize(("rank", "mask_rank"), [(2, 1), (3, 1), (3, 2), (4, 1), (4, 2), (4, 3)])
def test_mask(rank, mask_rank, path, random):
    x = draw_cells(random, (*(BATCH, 4, 5)[: rank - 1], 3), mask_rank)
    check("mask", lambda x, real: (x, real), {"x": x}, path, random)


@pytest.mark.parametrize("mask_rank", [2, 3])
@pytest.mark.parametrize("layer", ["reverse_sequence", "last_step"])
def test_steps_of_several_cells(layer, mask_rank, path, random):
    x = draw_cells(random, (BATCH, STEPS, 2, 3), mask_rank)
    check(layer, LAYERS[layer], {"x": x}, path, random)


@padded
def test_duplicate_to_sequence(padding, path, random):
    def formula(vector, is_real, steps, real):
        return np.tile(vector, (len(steps), 1)), is_real & real

    inputs = {"v": draw_cells(random, (BATCH, 3), 1), "x": draw(random, padding)}
    check("duplicate_to_sequence", formula, inputs, path, random)


def test_repeat_vector_as_in_dl4j(path):
    """DL4J's own example: 1 2 3 four times, and a gradient of ones that sums to 4 4 4."""
    layers = ["dense name=front units=3", "repeat_vector count=4", "loss loss=squared_error"]
    x = np.array([[1.0, 2, 3]])
    description = describe(layers, {"x": Masked(torch.from_numpy(x), torch.tensor([True]))})
    with Model(description, path.dtype, path.isa) as model:
        model.set_tensor("front.weight", np.eye(3))
        outputs = model.predict({"x": x})
        assert outputs[0].T.tolist() == [[1, 1, 1, 1], [2, 2, 2, 2], [3, 3, 3, 3]]
        model.train({"x": x, "y": outputs - outputs.size / 2}, None)
        assert -model.tensors()["front.bias"] == pytest.approx([4, 4, 4])
