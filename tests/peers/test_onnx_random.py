"""Random graphs that move axes about must give what ONNX Runtime gives, or be refused."""

import os

import numpy as np
import pytest

from binding import Opened
from onnx_graphs import Graph, start_runtime

# Primes that no fixed size has, so that a size shows which of them it varies with.
BATCH, TIME = 11, 13
COUNT = int(os.environ.get("FERRULE_RANDOM_GRAPHS", "400"))


class Chain:
    """A graph that grows a node at a time, with the shape of its last value at those sizes."""

    def __init__(self, seed):
        self.random, self.graph = np.random.default_rng(seed), Graph()
        self.kind = ["free", "free", "one", "fixed"][seed % 4]
        self.batch = {"free": BATCH, "one": 1, "fixed": 2}[self.kind]
        self.first = [self.batch, *self.pick([[TIME, 4], [2, TIME, 6], [3, 4, 2], [6], [1, 4]])]
        names = {BATCH: "batch", TIME: "time"}
        self.x = self.graph.input("x", [names.get(size, size) for size in self.first])
        self.shape, self.earlier = list(self.first), []

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def varies(self, axis):
        return self.shape[axis] % BATCH == 0 or self.shape[axis] % TIME == 0

    def axis(self, may_vary=True):
        """Seldom the batch's, since that would end its independence."""
        axes = [axis for axis in range(len(self.shape)) if may_vary or not self.varies(axis)]
        others = [axis for axis in axes if self.shape[axis] % BATCH]
        return self.pick(others if self.random.random() < 0.97 else axes)

    def size(self, axis):
        if not self.varies(axis):
            return [self.shape[axis]]
        return self.graph("Shape", self.x, start=axis, end=axis + 1)

    def reshape(self, sizes, shape):
        self.x = self.graph("Reshape", self.x, self.graph("Concat", *sizes, axis=0))
        self.shape = shape

    def weights(self, *shape):
        return self.random.normal(size=shape)

    def transpose(self):
        order = self.random.permutation(len(self.shape)).tolist()
        self.x, self.shape = (
            self.graph("Transpose", self.x, perm=order),
            [self.shape[i] for i in order],
        )

    def merge(self):
        axis, shape = self.pick(range(len(self.shape) - 1)), self.shape
        sizes = [self.size(i) for i in range(len(shape))]
        sizes[axis : axis + 2] = [[-1]]
        self.reshape(sizes, [*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]])

    def split(self):
        axis, shape = self.pick(range(len(self.shape))), self.shape
        factor = self.pick([size for size in (1, 2, 3) if shape[axis] % size == 0])
        sizes, parts = [self.size(i) for i in range(len(shape))], [shape[axis] // factor, factor]
        step = self.pick([1, -1])
        sizes[axis : axis + 1] = [[-1], [factor]][::step]
        self.reshape(sizes, [*shape[:axis], *parts[::step], *shape[axis + 1 :]])

    def restore(self):
        """Reshapes as an earlier value, and adds that."""
        x, shape = self.pick(
            [item for item in self.earlier if np.prod(item[1]) == np.prod(self.shape)]
        )
        self.x = self.graph("Add", self.graph("Reshape", self.x, self.graph("Shape", x)), x)
        self.shape = list(shape)

    def scale(self):
        shape = [
            1 if self.varies(i) or self.random.random() < 0.5 else size
            for i, size in enumerate(self.shape)
        ]
        self.x = self.graph(self.pick(["Add", "Mul", "Max"]), self.weights(*shape), self.x)

    def centre(self):
        op, axes = self.pick(["ReduceMean", "ReduceMax"]), sorted({self.axis(), self.axis()})
        self.x = self.graph("Sub", self.x, self.graph(op, self.x, axes))

    def reduce(self):
        axis = self.axis()
        self.x = self.graph("ReduceMean", self.x, [axis], keepdims=0)
        del self.shape[axis]

    def softmax(self):
        self.x = self.graph("Softmax", self.x, axis=self.axis())

    def slice(self):
        axis = self.axis(may_vary=False) if self.random.random() < 0.7 else self.axis()
        choices = [(-1, -(2**62), -1), (0, 1, 1), (-1, 2**62, 1)]
        if not self.varies(axis):
            choices += [(0, 99, 2), (self.shape[axis] // 2, 99, 1), (99, -99, -2)]
        start, end, step = self.pick(choices)
        self.x = self.graph("Slice", self.x, [start], [end], [axis], [step])
        self.shape[axis] = len(range(self.shape[axis])[start:end:step])

    def gather(self):
        axis = self.axis(may_vary=False)
        indices = self.random.integers(
            -self.shape[axis], self.shape[axis], self.pick([(), (2,), (3, 4)])
        )
        self.x = self.graph("Gather", self.x, indices, axis=axis)
        self.shape[axis : axis + 1] = indices.shape

    def concat(self):
        axis = self.axis()
        self.x = self.graph("Concat", self.x, self.graph("Tanh", self.x), axis=axis)
        self.shape[axis] *= 2

    def tile(self):
        repeats = [1] * len(self.shape)
        repeats[self.axis()] = 2
        self.x = self.graph("Tile", self.x, repeats)
        self.shape = [size * count for size, count in zip(self.shape, repeats, strict=True)]

    def pad(self):
        axis = self.axis(may_vary=False)
        mode = self.pick(["constant", "edge", "wrap"])
        self.x = self.graph("Pad", self.x, [1, 1], self.pick([0.0, 2.0]), [axis], mode=mode)
        self.shape[axis] += 2

    def dense(self):
        self.pick([] if self.varies(-1) else [None])
        self.x = self.graph("MatMul", self.x, self.weights(self.shape[-1], 3) / self.shape[-1])
        self.shape[-1] = 3

    def gram(self):
        rank = len(self.shape)
        self.pick([] if rank < 3 else [None])
        other = self.graph("Transpose", self.x, perm=[*range(rank - 2), rank - 1, rank - 2])
        self.x = self.graph("Tanh", self.graph("MatMul", self.x, other))
        self.shape[-1] = self.shape[-2]

    def convolve(self):
        axes = len(self.shape) - 2
        self.pick([] if not 1 <= axes <= 3 or self.varies(1) else [None])
        weights = self.weights(2, self.shape[1], *[3] * axes) / self.shape[1]
        self.x = self.graph("Conv", self.x, weights, self.weights(2), pads=[1, 1] * axes)
        self.shape[1] = 2

    STEPS = (transpose, transpose, merge, merge, split, split, restore, restore, scale, centre)
    STEPS += (reduce, softmax, slice, gather, concat, tile, pad, dense, gram, convolve)

    def grow(self):
        for _ in range(self.random.integers(2, 12)):
            if not 0 < len(self.shape) < 6 or np.prod(self.shape) > 50000:
                break
            self.earlier.append((self.x, list(self.shape)))
            try:
                self.pick(self.STEPS)(self)
            except ValueError:  # There is nothing to pick, so this step does not suit the shape.
                continue
        return self.graph("Identity", self.x)


def by_example(chain, run, x):
    """What a batch of examples gives, where the file's own batch is fixed."""
    return np.concatenate([run(part) for part in np.split(x, len(x) // chain.batch)])


def compare(chain, file, output):
    runtime = start_runtime(file)

    def run(x):
        return runtime.run(None, {"x": x})[0]

    with Opened(file) as model:
        is_whole = any("new first axis" in line for line in model.log)
        is_moved = any("examples first" in line for line in model.log)
        for batch, time in ((BATCH, TIME), (4, 6)):
            sizes = [{BATCH: batch, TIME: time}.get(size, size) for size in chain.first]
            if chain.kind != "free" and not is_whole:
                sizes[0] *= 3
            x = chain.random.normal(size=sizes).astype("f")
            if is_whole:
                expected, actual = (
                    np.stack([run(x), run(-x)]),
                    model.predict({"x": np.stack([x, -x])}),
                )
            else:
                expected = (
                    run(x)
                    if chain.kind == "free"
                    else by_example(chain, lambda x: np.atleast_1d(run(x)), x)
                )
                actual = model.predict({"x": x}, output)
            if is_moved:
                expected = np.moveaxis(expected, chain.shape.index(BATCH), 0)
            np.testing.assert_allclose(actual.ravel(), expected.ravel(), rtol=1e-3, atol=1e-4)


def test_random_graphs_agree_or_are_refused(tmp_path):
    refused = []
    for seed in range(COUNT):
        chain = Chain(seed)
        output = chain.grow()
        try:
            compare(chain, chain.graph.save(tmp_path / "random.onnx", output), output)
        except RuntimeError as error:
            if "not supported" not in str(error):
                pytest.fail(f"seed {seed}: {error}")
            refused.append(f"seed {seed}: {error}")
        except AssertionError as error:
            pytest.fail(f"seed {seed}: {error}")
    assert len(refused) < COUNT / 10, refused
