"""Runs a rule that updates a matrix of causal FIR filters once in every block of L samples.

A rule is a kernel like `feedforward.block_update`, which describes the arguments. It changes the filters in
place. Its `shares` are two blocks long, and the loop moves them along as it does the signals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms._kernels.fir_sample_loop import Step, limited
from bssworkbench.algorithms._kernels.vectors import aligned, correlate
from bssworkbench.algorithms.scores import Score, phi, switch_shape
from bssworkbench.dsp.kernel import kernel

# The update signal and its outputs; the input and its outputs; and from _SHARES on, the rule's own signals.
_X, _U, _INPUT, _OUTPUT, _SHARES = range(5)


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

    def process(self, rule: Callable, step: Step, x: ndarray, adapting: ndarray, block: ndarray) -> ndarray:
        """Learn from `x`. Returns `block` through the filters, L samples late."""
        x, out = np.array(x, np.float32, order="C"), np.array(block, np.float32, order="C")
        self.blocks = aligned(self.blocks)
        self.filled, self.n_adapting = _loop(rule)(
            self.taps, self.blocks, self.score, step, (x, out, adapting), (self.filled, self.n_adapting)
        )
        return out


@cache
def _loop(rule: Callable) -> Callable:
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
            _filter(w, blocks[_X], u)
            _filter(w, blocks[_INPUT], blocks[_OUTPUT])
            for i in range(n if n_adapting else 0):
                for s in range(length):
                    if score.extended:
                        switch_shape(score, i, float(u[i, s]))
                    scores[i, s] = phi(score.shapes[i], score.alpha, float(u[i, s]))
            mu = limited(step.size, score.alpha * np.abs(u).mean()) if step.limited else step.size
            rule(w, u, scores, blocks[_SHARES:], n_adapting / length * mu, step.whitening)
            for row in range(len(rows)):
                for s in range(length):
                    rows[row, s] = rows[row, length + s]
            filled = n_adapting = 0
        return filled, n_adapting

    return loop


@kernel
def _filter(w: ndarray, x: ndarray, u: ndarray) -> None:
    """The newer block of u(t) = Σ_k W_k x(t − k)."""
    n, _, length = w.shape
    for i in range(n):
        u[i, length:] = 0
        for j in range(n):
            correlate(w[i, j, ::-1], x[j, 1:], u[i, length:])
