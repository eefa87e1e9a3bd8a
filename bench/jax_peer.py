"""Time one float32 training step in JAX, on the workloads that torch_peer.py defines.

The whole step is one compiled function that updates its buffers in place.
"""

import os
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import timing

Forward = Callable[[Any, Array], Array]
Net = tuple[Any, Forward]
random = np.random.default_rng(0)


def weights(*shape: int) -> Array:
    return jnp.asarray(random.normal(size=shape) / np.sqrt(np.prod(shape[:-1])), jnp.float32)


def linear(inputs: int, outputs: int) -> tuple[Array, Array]:
    return weights(inputs, outputs), jnp.zeros(outputs)


def affine(p: tuple[Array, Array], x: Array) -> Array:
    return x @ p[0] + p[1]


def conv(w: Array, x: Array, stride: int = 1) -> Array:
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def mlp(*sizes: int) -> Net:
    def forward(params: Any, x: Array) -> Array:
        for p in params[:-1]:
            x = jax.nn.relu(affine(p, x))
        return affine(params[-1], x)

    return [linear(a, b) for a, b in pairwise(sizes)], forward


def convnet() -> Net:
    head, classify = mlp(3136, 128, 10)

    def forward(params: Any, x: Array) -> Array:
        for w, bias in params[0]:
            x = lax.reduce_window(
                jax.nn.relu(conv(w, x) + bias),
                -jnp.inf,
                lax.max,
                (1, 2, 2, 1),
                (1, 2, 2, 1),
                "VALID",
            )
        return classify(params[1], x.reshape(len(x), -1))

    return ([(weights(3, 3, a, b), jnp.zeros(b)) for a, b in ((1, 32), (32, 64))], head), forward


def resnet20() -> Net:
    def unit(size: int, inputs: int, outputs: int) -> tuple[Array, Array, Array]:
        return weights(size, size, inputs, outputs), jnp.ones(outputs), jnp.zeros(outputs)

    def conv_norm(p: tuple[Array, Array, Array], x: Array, stride: int) -> Array:
        x = conv(p[0], x, stride)
        return (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * p[1] + p[2]

    def forward(params: Any, x: Array) -> Array:
        x = jax.nn.relu(conv_norm(params[0], x, 1))
        for first, second, skip in params[1]:
            stride = 1 if skip is None else 2
            body = conv_norm(second, jax.nn.relu(conv_norm(first, x, stride)), 1)
            x = jax.nn.relu(body + (x if skip is None else conv_norm(skip, x, 2)))
        return affine(params[2], x.mean((1, 2)))

    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = [
        (unit(3, a, b), unit(3, b, b), None if a == b else unit(1, a, b))
        for a, b in pairwise(widths)
    ]
    return (unit(3, 3, 16), blocks, linear(64, 10)), forward


def char_lstm() -> Net:
    def cell(recurrent: Array, state: tuple[Array, Array], gates: Array) -> Any:
        i, f, g, o = jnp.split(gates + state[0] @ recurrent, 4, 1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    def forward(params: Any, tokens: Array) -> Array:
        x, zero = params[0][tokens.T], jnp.zeros((len(tokens), 256))
        for project, recurrent in params[1]:
            x = lax.scan(partial(cell, recurrent), (zero, zero), affine(project, x))[1]
        return affine(params[2], x).reshape(-1, 65)

    return (
        weights(65, 64),
        [(linear(n, 1024), weights(256, 1024)) for n in (64, 256)],
        linear(256, 65),
    ), forward


def ragged_gru() -> Net:
    def cell(recurrent: tuple[Array, Array], h: Array, step: tuple[Array, Array]) -> Any:
        (xr, xz, xn), (hr, hz, hn) = jnp.split(step[0], 3, 1), jnp.split(affine(recurrent, h), 3, 1)
        z = jax.nn.sigmoid(xz + hz)
        return jnp.where(
            step[1], (1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h, h
        ), None

    def forward(params: Any, x: Array) -> Array:
        live = (jnp.arange(64)[:, None] < 64 - (7 * jnp.arange(len(x))) % 57)[..., None]
        last = [
            lax.scan(
                partial(cell, recurrent),
                jnp.zeros((len(x), 128)),
                (affine(project, x.swapaxes(0, 1)), live),
                reverse=bool(way),
            )[0]
            for way, (project, recurrent) in enumerate(params[0])
        ]
        return affine(params[1], jnp.concatenate(last, 1))

    return ([(linear(32, 384), linear(128, 384)) for _ in range(2)], linear(256, 10)), forward


WORKLOADS: dict[str, tuple[Callable[[], Net], tuple[int, ...]]] = {
    "mlp-small": (lambda: mlp(784, 256, 128, 10), (64, 784)),
    "mlp-wide": (lambda: mlp(1024, 2048, 2048, 10), (256, 1024)),
    "convnet": (convnet, (64, 28, 28, 1)),
    "resnet20": (resnet20, (64, 32, 32, 3)),
    "char-lstm": (char_lstm, (32, 64)),
    "ragged-gru": (ragged_gru, (32, 64, 32)),
}


def make_step(name: str, params: Any, forward: Forward) -> timing.Step:
    shape = WORKLOADS[name][1]
    x = jnp.asarray(
        random.integers(65, size=shape) if name == "char-lstm" else random.normal(size=shape)
    )
    labels = jnp.asarray(random.integers(10, size=(len(jax.eval_shape(forward, params, x)), 1)))

    def loss(p: Any, x: Array, labels: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(forward(p, x)), labels, 1).mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, x: Array, labels: Array) -> Any:
        p, m, v = state
        g = jax.grad(loss)(p, x, labels)
        if name == "resnet20":
            m = jax.tree.map(lambda m, g: 0.9 * m + g, m, g)
            return jax.tree.map(lambda p, m: p - 1e-3 * m, p, m), m, v
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        return jax.tree.map(lambda p, m, v: p - 1e-4 * m / (jnp.sqrt(v) + 1e-8), p, m, v), m, v

    state = params, jax.tree.map(jnp.zeros_like, params), jax.tree.map(jnp.zeros_like, params)

    def step() -> None:
        nonlocal state
        state = jax.block_until_ready(update(state, x, labels))

    return step


def main() -> None:
    arguments = timing.parser(__doc__, WORKLOADS).parse_args()
    # XLA sizes its thread pool by the processors that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    params, forward = WORKLOADS[arguments.workload][0]()
    parameters = sum(leaf.size for leaf in jax.tree.leaves(params))
    step = make_step(arguments.workload, params, forward)
    timing.report(step, arguments.seconds, parameters, jax.__version__)


if __name__ == "__main__":
    main()
