"""One frame's step of the layers that both networks share.

A weight matrix is (groups of outputs, inputs + 1, LANES), with the bias as its last input. The
trunk is a dual-path recurrent network (Luo, Chen and Yoshioka, ICASSP 2020) over frequency and
time, with a full-band recurrence between its two blocks (Hao and others, ICASSP 2021).
"""

from typing import Any

import numpy as np

from robobss_ros.dsp.jit import kernel
from robobss_ros.dsp.lanes import LANES, exp, load, store
from robobss_ros.speech.bands import BANDS, TOKENS

FULL_BAND = 96
"""The size of the full-band LSTM."""
SUMMARY = 4
"""Channels that each token exchanges with it."""
TRUNK_LAYERS = 24
_WIDTH = BANDS // TOKENS


def blank_state(rows: int, channels: int) -> np.ndarray:
    """An LSTM's output and cell before the first frame."""
    return np.zeros((2, rows, channels), np.float32)


@kernel
def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


@kernel
def add_dense(x: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    """total ← total + x·W + b. Eight rows at a time keep the processor's multipliers busy."""
    rows, inputs = x.shape
    out = total.reshape(rows, len(weights), LANES)
    for g in range(len(weights)):
        bias = load(weights, (g, inputs))
        for r in range(0, rows - 7, 8):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = bias
            for i in range(inputs):
                w = load(weights, (g, i))
                s0, s1 = s0 + w * x[r, i], s1 + w * x[r + 1, i]
                s2, s3 = s2 + w * x[r + 2, i], s3 + w * x[r + 3, i]
                s4, s5 = s4 + w * x[r + 4, i], s5 + w * x[r + 5, i]
                s6, s7 = s6 + w * x[r + 6, i], s7 + w * x[r + 7, i]
            for k, row in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (r + k, g), load(out, (r + k, g)) + row)
        for r in range(rows - rows % 8, rows):
            row = bias + load(out, (r, g))
            for i in range(inputs):
                row += load(weights, (g, i)) * x[r, i]
            store(out, (r, g), row)


@kernel
def dense(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """x·W + b, with zeros up to a whole number of lanes."""
    out = np.zeros((len(x), len(weights) * LANES), np.float32)
    add_dense(x, weights, out)
    return out


@kernel
def relu(x: np.ndarray) -> np.ndarray:
    flat = x.reshape(-1)
    for i in range(len(flat)):
        flat[i] = max(flat[i], np.float32(0))
    return x


@kernel
def _lstm_cell(entry: Any, forget: Any, candidate: Any, exit_: Any, cell: Any) -> tuple[Any, Any]:
    """The output and the new cell, from the four gates' sums. tanh x is 2σ(2x) − 1."""
    cell = sigmoid(forget) * cell + sigmoid(entry) * (2 * sigmoid(2 * candidate) - 1)
    return sigmoid(exit_) * (2 * sigmoid(2 * cell) - 1), cell


@kernel
def lstm(x: np.ndarray, forward: np.ndarray, back: np.ndarray, state: np.ndarray) -> np.ndarray:
    """One step in time for each row of `x`. The result is part of `state`."""
    sums = dense(x, forward)
    add_dense(state[0], back, sums)
    groups = state.shape[2] // LANES
    gates, lanes = sums.reshape(len(x), 4, groups, LANES), state.reshape(2, len(x), groups, LANES)
    for r in range(len(x)):
        for g in range(groups):
            output, cell = _lstm_cell(
                load(gates, (r, 0, g)),
                load(gates, (r, 1, g)),
                load(gates, (r, 2, g)),
                load(gates, (r, 3, g)),
                load(lanes, (1, r, g)),
            )
            store(lanes, (0, r, g), output)
            store(lanes, (1, r, g), cell)
    return state[0]


@kernel
def _across_frequency(x: np.ndarray, weights: tuple[np.ndarray, ...], first: int) -> np.ndarray:
    """A two-way LSTM of LANES cells over the tokens. Both ways advance together."""
    sums = dense(x, weights[first]), dense(x, weights[first + 2])
    gates = sums[0].reshape(TOKENS, 4, LANES), sums[1].reshape(TOKENS, 4, LANES)
    backs = weights[first + 1], weights[first + 3]
    out = np.empty((TOKENS, 2, LANES), np.float32)
    state = np.zeros((2, 2, LANES), np.float32)
    for step in range(TOKENS):
        for way in range(2):
            token, gate, back = TOKENS - 1 - step if way else step, gates[way], backs[way]
            s0, s1 = load(gate, (token, 0)), load(gate, (token, 1))
            s2, s3 = load(gate, (token, 2)), load(gate, (token, 3))
            for i in range(LANES):
                last = state[way, 0, i]
                s0, s1 = s0 + last * load(back, (0, i)), s1 + last * load(back, (1, i))
                s2, s3 = s2 + last * load(back, (2, i)), s3 + last * load(back, (3, i))
            output, cell = _lstm_cell(s0, s1, s2, s3, load(state, (way, 1)))
            store(state, (way, 0), output)
            store(state, (way, 1), cell)
            store(out, (token, way), output)
    return out.reshape(TOKENS, 2 * LANES)


@kernel
def _dual_path(
    x: np.ndarray, weights: tuple[np.ndarray, ...], first: int, state: np.ndarray
) -> None:
    add_dense(_across_frequency(x, weights, first), weights[first + 4], x)
    add_dense(lstm(x, weights[first + 5], weights[first + 6], state), weights[first + 7], x)


@kernel
def trunk(
    features: np.ndarray, weights: tuple[np.ndarray, ...], states: np.ndarray, full_band: np.ndarray
) -> np.ndarray:
    """(TOKENS, channels) from (features, BANDS), whose first row is the log spectrum."""
    tokens = np.empty((TOKENS, len(features) * _WIDTH), np.float32)
    for token in range(TOKENS):
        for row in range(len(features)):
            for k in range(_WIDTH):
                tokens[token, row * _WIDTH + k] = features[row, token * _WIDTH + k]
    x = dense(tokens, weights[0])
    lanes, positions = x.reshape(TOKENS, -1, LANES), weights[1]
    for token in range(TOKENS):
        for g in range(len(positions)):
            store(lanes, (token, g), load(lanes, (token, g)) + load(positions, (g, token)))
    _dual_path(relu(x), weights, 2, states[0])

    summaries, whole = dense(x, weights[10]), np.empty((1, TOKENS * SUMMARY + BANDS), np.float32)
    for i in range(TOKENS * SUMMARY):
        whole[0, i] = summaries[i // SUMMARY, i % SUMMARY]
    for band in range(BANDS):
        whole[0, TOKENS * SUMMARY + band] = features[0, band]
    context = lstm(relu(dense(whole, weights[11])), weights[12], weights[13], full_band)
    add_dense(dense(context, weights[14]).reshape(TOKENS, SUMMARY), weights[15], x)

    _dual_path(x, weights, 16, states[1])
    return x


@kernel
def band_masks(x: np.ndarray, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(BANDS,) from 0 to 1. Each token gives its bands an offset and slopes on their features."""
    terms, masks = dense(x, weights), np.empty(BANDS, np.float32)
    for band in range(BANDS):
        token = band // _WIDTH
        total = terms[token, band % _WIDTH]
        for row in range(len(features)):
            total += terms[token, _WIDTH + row] * features[row, band]
        masks[band] = total
    lanes = masks.reshape(-1, LANES)
    for g in range(len(lanes)):
        store(lanes, (g,), sigmoid(load(lanes, (g,))))
    return masks
