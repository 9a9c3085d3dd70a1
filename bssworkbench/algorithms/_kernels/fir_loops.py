"""Runs a rule that updates a matrix of FIR filters: at every sample, or once in every block of L samples.

The rules are kernels like `mdp.sample_update` and `feedforward.block_update`, which describe the arguments.
They change the filters in place. The loops keep the past of each signal, the scores and the step size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms._kernels.vectors import aligned
from bssworkbench.algorithms.scores import Score, phi, switch_shape
from bssworkbench.dsp.kernel import inline_kernel, kernel

_VECTOR = 64  # filters are padded with zeros to a multiple of this, so that no loop has a scalar remainder
# A BlockFilter's signals: the update signal and its outputs, the input and its outputs, then the rule's own.
_X, _U, _INPUT, _OUTPUT, _SHARES = range(5)


class Step(NamedTuple):
    size: float
    limited: bool  # whether it shrinks in loud passages
    whitening: float  # the weight of Amari's diagonal term: 1 in his rule, 0 in Matsuoka's
    beta: float = 0.0  # the weight of Matsuoka's


class Lines(NamedTuple):
    """Delay lines: circular buffers, each stored twice over so that any window of it is contiguous."""

    block: ndarray  # [j, newest first] the input
    x: ndarray  # [j, newest first] the update signal
    y: ndarray  # [i, oldest first]
    u: ndarray  # [j, newest first]
    v: ndarray  # [i, j, newest first]


@dataclass(eq=False)
class SampleFilter:
    """The filters and their delay lines, in single precision. A deep copy resumes exactly."""

    padded: ndarray  # [output, input, L1 + τ]
    taper: ndarray  # the step of each tap, relative to the rule's; zero over the padding
    l1: int
    n_taps: int
    lines: Lines
    errors: ndarray  # [φ(y) or y − x, output] at t − L3, where t is the last sample; φ has the sign of y
    score: Score
    now: int = 0  # where the newest sample is in the lines
    loudness: float = 0.0  # the running mean of α|y|
    whitening: float = 0.0  # in the update that the last sample left pending

    @classmethod
    def start(cls, n: int, l1: int, taper: ndarray, score: Score) -> "SampleFilter":
        padding = np.pad(taper, (0, -len(taper) % _VECTOR))
        padded, length = np.zeros((n, n, len(padding)), np.float32), 2 * (len(padding) + l1)
        padded[:, :, l1] = np.eye(n)
        lines = Lines(*(np.zeros(shape, np.float32) for shape in [(n, length)] * 4 + [(n, n, length)]))
        return cls(padded, padding, l1, len(taper), lines, np.zeros((2, n), np.float32), score)

    @property
    def taps(self) -> ndarray:
        return self.padded[..., : self.n_taps]

    def process(self, rule: Callable, step: Step, x: ndarray, adapting: ndarray, block: ndarray) -> ndarray:
        """Learn from `x`. Returns `block` through the filters, L1 samples late."""
        x, out = np.array(x, np.float32, order="C"), np.array(block, np.float32, order="C")
        self.padded = aligned(self.padded)
        filters = self.padded, aligned(self.taper), self.l1, self.n_taps - 1, self.errors
        at = self.now, self.loudness, self.whitening
        self.now, self.loudness, self.whitening = _sample_loop(rule)(
            filters, self.lines, self.score, step, (x, out, adapting), at
        )
        return out


@inline_kernel
def limited(step: float, loudness: float) -> float:
    """The update grows with the output, and overflows in a loud passage unless the step shrinks to match.

    `loudness` is the recent mean of α|y|, which is 1 at equilibrium.
    """
    return step / max(1.0, loudness / 2)


@cache
def _sample_loop(rule: Callable) -> Callable:
    @kernel
    def loop(filters: tuple, lines: Lines, score: Score, step: Step, signals: tuple, at: tuple) -> tuple:
        (w, taper, l1, l0, errors), (signal, out, adapting), (now, loudness, whitening) = filters, signals, at
        block, x, y, u, v = lines
        n, ring, outputs = len(w), x.shape[1] // 2, np.empty((2, len(w)), np.float32)
        for t in range(len(signal)):
            now = now - 1 if now else ring - 1
            oldest, newest = ring - 1 - now, l0 - 1 - now + (0 if now < l0 else ring)  # in y
            for j in range(n):
                x[j, now] = x[j, now + ring] = signal[t, j]
                block[j, now] = block[j, now + ring] = out[t, j]
                y[j, newest] = y[j, newest + ring] = outputs[0, j] = outputs[1, j] = 0
            alpha = (limited(step.size, loudness) if step.limited else step.size) * adapting[t]
            weights = np.float32(alpha), np.float32(step.beta), np.float32(whitening)
            whitening = step.whitening
            # Unsigned indices let the rule's loops vectorise.
            rule(w, taper, l0, lines, np.uint64(now), np.uint64(oldest), errors, weights, outputs)
            for i in range(n):
                y[i, newest] = y[i, newest + ring] = outputs[0, i]
                out[t, i], u[i, now + ring] = outputs[1, i], u[i, now]
                for j in range(n):
                    v[i, j, now + ring] = v[i, j, now]
                loudness += 1 / (n * (l0 + 1)) * (score.alpha * abs(outputs[0, i]) - loudness)
                if score.extended and adapting[t]:
                    switch_shape(score, i, float(y[i, oldest]))
                errors[0, i] = -phi(score.shapes[i], score.alpha, float(y[i, oldest]))
                errors[1, i] = y[i, oldest] - x[i, now + l0 + l1]
        return now, loudness, whitening

    return loop


@dataclass(eq=False)
class BlockFilter:
    """The filters and two blocks of each signal, in single precision. A deep copy resumes exactly."""

    taps: ndarray  # [output, input, lag]
    blocks: ndarray  # [signal, channel, block b − 1 then block b]
    score: Score
    filled: int = 0
    n_adapting: int = 0  # of the samples in the block being filled

    @classmethod
    def start(cls, n: int, n_taps: int, score: Score) -> "BlockFilter":
        taps = np.zeros((n, n, n_taps), np.float32)
        taps[:, :, 0] = np.eye(n)
        return cls(taps, np.zeros((_SHARES + n, n, 2 * n_taps), np.float32), score)

    def process(self, rule: tuple, step: Step, x: ndarray, adapting: ndarray, block: ndarray) -> ndarray:
        """Learn from `x` by a (filter, update) rule. Returns `block` through the filters, L samples late."""
        x, out = np.array(x, np.float32, order="C"), np.array(block, np.float32, order="C")
        self.blocks = aligned(self.blocks)
        self.filled, self.n_adapting = _block_loop(*rule)(
            self.taps, self.blocks, self.score, step, (x, out, adapting), (self.filled, self.n_adapting)
        )
        return out


@cache
def _block_loop(filter_block: Callable, update: Callable) -> Callable:
    @kernel
    def loop(w: ndarray, blocks: ndarray, score: Score, step: Step, signals: tuple, at: tuple) -> tuple:
        (x, out, adapting), (filled, n_adapting), (n, _, length) = signals, at, w.shape
        u, rows, scores = blocks[_U], blocks.reshape(-1, 2 * length), np.zeros((n, length), np.float32)
        for t in range(len(x)):
            for j in range(n):
                blocks[_X, j, length + filled], blocks[_INPUT, j, length + filled] = x[t, j], out[t, j]
                out[t, j] = blocks[_OUTPUT, j, filled]
            filled, n_adapting = filled + 1, n_adapting + adapting[t]
            if filled < length:
                continue
            filter_block(w, blocks[_X], u)
            filter_block(w, blocks[_INPUT], blocks[_OUTPUT])
            for i in range(n if n_adapting else 0):
                for s in range(length):
                    if score.extended:
                        switch_shape(score, i, float(u[i, s]))
                    scores[i, s] = phi(score.shapes[i], score.alpha, float(u[i, s]))
            mu = limited(step.size, score.alpha * np.abs(u).mean()) if step.limited else step.size
            update(w, u, scores, blocks[_SHARES:], n_adapting / length * mu, step.whitening)
            for row in range(len(rows)):
                for s in range(length):
                    rows[row, s] = rows[row, length + s]
            filled = n_adapting = 0
        return filled, n_adapting

    return loop
