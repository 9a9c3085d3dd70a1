"""Amari's rule for causal FIR filters, once a block (Der, section 2.3.3).

The report reaches these sums through transforms of length 2L. At its sizes they are quicker done directly.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.convolutive.sample_rule import Rule, limited
from bssworkbench.algorithms.scores import SUPER_GAUSSIAN, Score, ScoreFields, phi, switch_shape
from bssworkbench.dsp.kernel import kernel

_HEARD, _X, _U, _OUT, _V = range(5)  # from _V on, output i's share of p


@dataclass(eq=False)
class BlockFilter:
    """The filters and two blocks of each signal, in single precision. A deep copy resumes exactly."""

    taps: np.ndarray  # [output, input, lag]
    blocks: np.ndarray  # [signal, channel, block b − 1 then block b]
    score: Score
    filled: int = 0
    n_adapting: int = 0  # of the samples in the block being filled

    @classmethod
    def start(cls, n: int, n_taps: int, score: Score) -> "BlockFilter":
        taps = np.zeros((n, n, n_taps), np.float32)
        taps[:, :, 0] = np.eye(n)
        return cls(taps, np.zeros((_V + n, n, 2 * n_taps), np.float32), score)

    def process(self, x: np.ndarray, heard: np.ndarray, adapting: np.ndarray, rule: Rule) -> np.ndarray:
        """Learn from `x`. Returns `heard` through the filters, one block late."""
        x, out = np.array(x, np.float32, order="C"), np.array(heard, np.float32, order="C")
        score = self.score.fields
        self.filled, self.n_adapting = _stream(
            x, out, adapting, self.taps, self.blocks, rule, score, self.filled, self.n_adapting
        )
        return out


@kernel
def _stream(
    x: np.ndarray,
    out: np.ndarray,
    adapting: np.ndarray,
    w: np.ndarray,
    blocks: np.ndarray,
    rule: Rule,
    score: ScoreFields,
    filled: int,
    n_adapting: int,
) -> tuple[int, int]:
    n, _, length = w.shape
    for t in range(len(x)):
        for j in range(n):
            blocks[_X, j, length + filled] = x[t, j]
            blocks[_HEARD, j, length + filled] = out[t, j]
            out[t, j] = blocks[_OUT, j, filled]
        filled += 1
        n_adapting += adapting[t]
        if filled < length:
            continue
        _filter(w, blocks[_X], blocks[_U])  # steps 2-4
        _filter(w, blocks[_HEARD], blocks[_OUT])
        _update(w, blocks[_U], blocks[_V:], n_adapting / length, rule, score)
        for signal in range(len(blocks)):
            for j in range(n):
                for s in range(length):
                    blocks[signal, j, s] = blocks[signal, j, length + s]
        filled = n_adapting = 0
    return filled, n_adapting


@kernel
def _filter(w: np.ndarray, x: np.ndarray, u: np.ndarray) -> None:
    n, _, length = w.shape
    backwards = np.empty(length, np.float32)
    for i in range(n):
        u[i, length:] = 0
        for j in range(n):
            for k in range(length):
                backwards[k] = w[i, j, length - 1 - k]
            _correlate(backwards, x[j, 1:], u[i, length:])


@kernel
def _update(
    w: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    share: float,
    rule: Rule,
    score: ScoreFields,
) -> None:
    shapes, alpha, moments, rate = score
    n, _, length = w.shape
    p = np.zeros((n, 2 * length), np.float32)
    for j in range(n):  # step 5: Eq. 15 for t from bL − 1 to (b + 1)L − 2, which goes with output block b − 1
        for i in range(n):
            v[i, j, length:] = 0
            _correlate(w[i, j], u[i], v[i, j, length:])
            for s in range(2 * length):
                p[j, s] += v[i, j, s]
    if share == 0:
        return
    step = share * (limited(rule.step, alpha * np.abs(u).mean()) if rule.limit_step else rule.step)
    weighted = np.empty(2 * length, np.float32)
    scores, sums = np.empty(length, np.float32), np.empty(length, np.float32)
    for i in range(n):
        for s in range(length):  # step 7
            if shapes[i] >= SUPER_GAUSSIAN:
                switch_shape(shapes, moments, rate, i, alpha * u[i, s])
            scores[s] = phi(shapes[i], alpha, float(u[i, s]))
        for j in range(n):
            for s in range(2 * length):
                weighted[s] = p[j, s] - (1 - rule.whitening) * v[i, j, s]
            sums[:] = 0
            _correlate(scores, weighted[1:], sums)
            for k in range(length):  # steps 8 and 9, with the block's mean where the report prints its sum
                w[i, j, k] += step * (rule.whitening * w[i, j, k] + sums[length - 1 - k] / length)


@kernel
def _correlate(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[t] += sum over k of a[k] b[t + k]. Taking four k at once spares most loads and stores of `out`."""
    n_fours = len(a) // 4 * 4
    for k in range(0, n_fours, 4):
        a0, a1, a2, a3, later = a[k], a[k + 1], a[k + 2], a[k + 3], b[k:]
        for t in range(len(out)):
            out[t] += a0 * later[t] + a1 * later[t + 1] + a2 * later[t + 2] + a3 * later[t + 3]
    for k in range(n_fours, len(a)):
        later = b[k:]
        for t in range(len(out)):
            out[t] += a[k] * later[t]
