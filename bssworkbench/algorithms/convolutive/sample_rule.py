"""The natural gradient of a matrix of FIR filters, at every sample.

Matsuoka's Eqs 9-11 with taps from −L1 to L2 and Amari's rule differ only in their diagonal term. With
L1 = 0, Amari's rule is Der's Eqs 14-15, whose p is Matsuoka's u. φ has Der's sign: it opposes y.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bssworkbench.algorithms.scores import SUPER_GAUSSIAN, Score, ScoreFields, phi, switch_shape
from bssworkbench.dsp.kernel import kernel

_VECTOR = 64  # filters are padded with zeros to a multiple of this, so that no loop has a scalar remainder


class Rule(NamedTuple):
    step: float
    limit_step: bool
    whitening: float  # the weight of Amari's diagonal term: 1 in his rule, 0 in Matsuoka's
    beta: float = 0.0  # the weight of Matsuoka's


class Lines(NamedTuple):
    """Delay lines. Each is stored twice over, so that any window of it is contiguous."""

    heard: np.ndarray  # [j, newest first] the input
    x: np.ndarray  # [j, newest first] the signal that drives the update
    y: np.ndarray  # [i, oldest first]
    u: np.ndarray  # [j, newest first]
    v: np.ndarray  # [i, j, newest first]
    pending: np.ndarray  # [term, i] the coefficients of u, V and W in the next update


@dataclass(eq=False)
class SampleFilter:
    """The filters and their delay lines, in single precision. A deep copy resumes exactly."""

    padded: np.ndarray  # [output, input, L1 + τ]
    taper: np.ndarray  # the step of each tap, relative to the rule's; zero over the padding
    before: int  # L1
    n_taps: int
    lines: Lines
    score: Score
    position: int = 0
    loudness: float = 0.0  # the running mean of α|y|

    @classmethod
    def start(cls, n: int, before: int, taper: np.ndarray, score: Score) -> "SampleFilter":
        width = -(-len(taper) // _VECTOR) * _VECTOR
        padded = np.zeros((n, n, width), np.float32)
        padded[:, :, before] = np.eye(n)
        length = 2 * (width + before)
        shapes = [(n, length)] * 4 + [(n, n, length), (3, n)]
        lines = Lines(*(np.zeros(shape, np.float32) for shape in shapes))
        return cls(
            padded,
            np.pad(taper, (0, width - len(taper))).astype(np.float32),
            before,
            len(taper),
            lines,
            score,
        )

    @property
    def taps(self) -> np.ndarray:
        return self.padded[..., : self.n_taps]

    def process(self, x: np.ndarray, heard: np.ndarray, adapting: np.ndarray, rule: Rule) -> np.ndarray:
        """Learn from `x`. Returns `heard` through the filters, L1 samples late."""
        x, out = np.array(x, np.float32, order="C"), np.array(heard, np.float32, order="C")
        score = self.score.fields
        self.padded = _aligned(self.padded)
        filters = self.padded, _aligned(self.taper), self.before, self.n_taps - 1
        self.position, self.loudness = _adapt(
            x, out, adapting, filters, self.lines, rule, score, self.position, self.loudness
        )
        return out


@kernel
def limited(step: float, loudness: float) -> float:
    """The update grows with the output, and overflows in a loud passage unless the step shrinks to match.

    `loudness` is the recent mean of α|y|, which is 1 at equilibrium.
    """
    return step / max(1.0, loudness / 2)


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line. Otherwise every vector store would straddle two."""
    spare = np.empty(array.size + 16, np.float32)
    copy = spare[-spare.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def _adapt(
    signal: np.ndarray,
    out: np.ndarray,
    adapting: np.ndarray,
    filters: tuple[np.ndarray, np.ndarray, int, int],
    lines: Lines,
    rule: Rule,
    score: ScoreFields,
    position: int,
    loudness: float,
) -> tuple[int, float]:
    """One sweep over each filter applies the last sample's update and finds this sample's y and V."""
    w, taper, l1, l0 = filters
    heard, x, y, u, v, pending = lines
    shapes, alpha, moments, rate = score
    n, width, ring = len(w), np.uint64(w.shape[2]), x.shape[1] // 2
    zero, forgetting = np.float32(0), 1 / (n * (l0 + 1))
    sums, outputs = np.empty((n, n), np.float32), np.empty(n, np.float32)
    for t in range(len(signal)):
        old = np.uint64(position)  # unsigned indices let the loop vectorise
        position = position - 1 if position else ring - 1
        new, oldest = np.uint64(position), np.uint64(ring - 1 - position)
        latest = l0 - 1 - position + (0 if position < l0 else ring)
        for j in range(n):
            x[j, position] = x[j, position + ring] = signal[t, j]
            heard[j, position] = heard[j, position + ring] = out[t, j]
            y[j, latest] = y[j, latest + ring] = zero  # not known yet: its term is added below
            outputs[j] = out[t, j] = zero
        step = np.float32((limited(rule.step, loudness) if rule.limit_step else rule.step) * adapting[t])
        for j in range(n):
            for i in range(n):
                of_u, of_v, of_w = step * pending[0, i], step * pending[1, i], step * pending[2, i]
                output = audible = total = zero
                for k in range(width):
                    tap = w[i, j, k]
                    tap += taper[k] * (of_u * u[j, old + k] + of_v * v[i, j, old + k] + of_w * tap)  # Eq. 11
                    w[i, j, k] = tap
                    output += tap * x[j, new + k]
                    audible += tap * heard[j, new + k]
                    total += tap * y[i, oldest + k]
                outputs[i] += output
                out[t, i] += audible
                sums[i, j] = total
        for j in range(n):
            total = zero
            for i in range(n):
                term = sums[i, j] + w[i, j, l0] * outputs[i]
                v[i, j, position] = v[i, j, position + ring] = term  # Eq. 10
                total += term
            u[j, position] = u[j, position + ring] = total  # Eq. 9; Der's Eq. 15
        for i in range(n):
            y[i, latest] = y[i, latest + ring] = outputs[i]
            loudness += forgetting * (alpha * abs(outputs[i]) - loudness)
            delayed = y[i, oldest]  # y(t − L3)
            if shapes[i] >= SUPER_GAUSSIAN and adapting[t]:
                switch_shape(shapes, moments, rate, i, alpha * delayed)
            pending[0, i] = nonlinear = phi(shapes[i], alpha, float(delayed))
            pending[1, i] = (rule.whitening - 1) * nonlinear - rule.beta * (
                delayed - x[i, position + l0 + l1]
            )
            pending[2, i] = rule.whitening
    return position, loudness
