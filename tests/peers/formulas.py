"""Layers that neither PyTorch nor Keras has, in NumPy, as DL4J and PaddlePaddle define them.

Each takes one sequence x [time, channels], its mask `real` [time], and its tensors by name. They
work on complex numbers too, which is how they are differentiated.
"""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(x, state, recurrent_weight, bias, weight=None, peephole=None):
    """The input and forget gates peep at the old cell, and the output gate at the new."""
    hidden, cell = state
    sums = (x if weight is None else x @ weight) + hidden @ recurrent_weight + bias
    enter, forget, candidate, leave = np.split(sums, 4)
    see_enter, see_forget, see_leave = (0, 0, 0) if peephole is None else np.split(peephole, 3)
    kept = sigmoid(forget + see_forget * cell) * cell
    cell = kept + sigmoid(enter + see_enter * cell) * np.tanh(candidate)
    return sigmoid(leave + see_leave * cell) * np.tanh(cell), cell


def paddle_gru(x, state, recurrent_weight, bias):
    hidden = state[0]
    x_update, x_reset, x_candidate = np.split(x + bias, 3)
    w_update, w_reset, w_candidate = np.split(recurrent_weight, 3, axis=1)
    update = sigmoid(x_update + hidden @ w_update)
    reset = sigmoid(x_reset + hidden @ w_reset)
    candidate = np.tanh(x_candidate + (reset * hidden) @ w_candidate)
    return ((1 - update) * hidden + update * candidate,)


def simple(x, state, weight, recurrent_weight, bias):
    return (np.tanh(x @ weight + state[0] @ recurrent_weight + bias),)


def normalize(x, epsilon):
    """With no epsilon, 0 / 0 is 0."""
    centered = x - x.mean()
    deviation = np.sqrt((centered * centered).mean() + epsilon)
    return centered / deviation if deviation else centered


def normalized_simple(x, state, weight, gain, recurrent_weight, bias, recurrent_gain, epsilon):
    fresh = gain * normalize(x @ weight, epsilon)
    looped = recurrent_gain * normalize(state[0] @ recurrent_weight, epsilon)
    return (np.tanh(fresh + looped + bias),)


def recur(cell, x, real, backward=False, resets=False, hidden=None, **tensors):
    zeros = np.zeros(len(tensors["recurrent_weight"]))
    state, outputs = (zeros if hidden is None else hidden, zeros), [zeros] * len(x)
    for step in range(len(x))[:: -1 if backward else 1]:
        if real[step]:
            state = cell(x[step], state, **tensors)
            outputs[step] = state[0]
        elif resets:
            state = zeros, zeros
    return np.array(outputs), real


def attend(queries, x, heads, **tensors):
    """A projection or a bias that is not among the tensors is left out."""

    def project(role, values):
        weight = tensors.get(f"{role}_weight")
        return values if weight is None else values @ weight + tensors.get(f"{role}_bias", 0)

    projected = project("query", queries), project("key", x), project("value", x)
    results = []
    for query, key, value in zip(*(np.split(part, heads, 1) for part in projected), strict=True):
        shares = np.exp(query @ key.T / np.sqrt(key.shape[1]))
        results.append(shares / shares.sum(1, keepdims=True) @ value)
    return project("output", np.concatenate(results, 1))


def learned_self_attention(x, real, queries, **rest):
    return attend(queries, x[real], **rest), np.ones(len(queries), bool)


def recurrent_attention(x, real, weight, bias, recurrent_weight, **rest):
    outputs, before = np.zeros((len(x), len(bias)), complex), None
    for step in np.flatnonzero(real):
        sums = x[step] @ weight + bias
        if before is not None:
            sums = sums + attend(before[None], x[real], **rest)[0] @ recurrent_weight
        outputs[step] = before = np.tanh(sums)
    return outputs, real


def windows(values, size, stride, padding):
    padded = np.pad(values, [padding] + [(0, 0)] * (values.ndim - 1))
    return [padded[start : start + size] for start in range(0, len(padded) - size + 1, stride)]


def pooled(reduce, size, stride, padding, x, real, **tensors):
    """A window is real if any step under it is. `reduce` is given the steps and their mask."""
    masks = windows(real, size, stride, padding)
    steps = windows(x * real[:, None], size, stride, padding)
    outputs = [reduce(*window, **tensors) for window in zip(steps, masks, strict=True)]
    return np.array(outputs), np.any(masks, 1)


def correlate(steps, _, weight, bias):
    return np.tensordot(steps, weight, 2) + bias


def largest(steps, real):
    return steps[real].max(0) if real.any() else steps[0]


def mean(steps, real):
    return steps.sum(0) / max(real.sum(), 1)


def real_steps(real):
    """The steps at which any cell is real."""
    return np.flatnonzero(real.reshape(len(real), -1).any(1))


def reverse_sequence(x, real):
    order, steps = np.arange(len(x)), real_steps(real)
    order[steps] = steps[::-1]
    return x[order], real[order]


def last_step(x, real):
    last = real_steps(real)[-1]
    return x[last], real[last]
