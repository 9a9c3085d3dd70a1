"""TRINICON with second-order statistics, in its block-online form (Aichner et al., 2006).

It makes the outputs uncorrelated at all lags in each of the last few blocks. The filters are adapted as a
whole, in the time domain, so no permutation arises between frequencies. Correlations and convolutions are
products of transforms that are long enough to make them linear.

Numbers in comments are those of the equations in `RULE`.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.simd import abs2, as_complex, conj
from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem, passes_setting, step_size_setting
from bssworkbench.algorithms.convolutive.widening_taper import widening_taper
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.spectral import multiply
from bssworkbench.algorithms.level import common_rms
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import fft_size_near

RULE = r"""
In each of the last $K$ blocks, with $y = W x$:
(1) $S_{pq}(\omega) = y_p y_q^*$
(2) $\sigma_p^2 = \mathrm{mean}_\omega |y_p|^2 + \delta$
(3) $\Delta W_p = \sum_{q \ne p} \mathrm{mean}_K (S_{pq} / \sigma_p^2) W_q$
(4) $W \leftarrow W - \mu \Delta W$, cut to $L$ taps, $j_{max}$ times
(5) $W \leftarrow \lambda W_{old} + (1 - \lambda) W$
"""

_FILTER = 0.064  # seconds
_DELTA = 1e-3  # δ, as a share of the input's mean power
_SILENCE = 1e-3  # of that power: a block below it is not learnt from
_BEFORE = 1 / 4  # the share of the taps that come before lag 0
_FIRST_REACH = 1 / 64  # of L: the lag at which the first step is halved
_DOUBLING = 8  # blocks in which that lag doubles


@kernel
def update(blocks: np.ndarray, responses: np.ndarray, n_bins: int, mu: float) -> np.ndarray:
    """μ ΔW as tiles, from tiles of x[block, input, bin] and W[output, input, bin]. A number holds 16 bins.

    Speech is far stronger at some frequencies than at others, and those would limit μ. So each bin's step is
    shortened until it goes at most half way to where it would cancel S_pq.
    """
    x, W = as_complex(blocks), as_complex(responses)
    n_tiles, K, n = x.shape
    y, energies = simd.complex_empty((n_tiles, n, K)), simd.real_zeros((n, K))
    for f in range(n_tiles):
        for p in range(n):
            for k in range(K):
                value = W[f, p, 0] * x[f, k, 0]
                for m in range(1, n):
                    value += W[f, p, m] * x[f, k, m]
                y[f, p, k] = value
                energies[p, k] += abs2(value)
    weights = np.empty((n, K), np.float32)
    for p in range(n):
        for k in range(K):
            weights[p, k] = mu / K / (simd.total(energies[p, k]) / n_bins + _DELTA)  # μ / K σ², by (2)
    result = np.zeros_like(responses)
    step = as_complex(result)
    for f in range(n_tiles):
        for p in range(n):
            for q in range(n):
                if q != p:
                    cross, curvature = 0.0, 0.0
                    for k in range(K):
                        cross += weights[p, k] * (y[f, p, k] * conj(y[f, q, k]))  # (1)
                        curvature += weights[p, k] * abs2(y[f, q, k])
                    cross /= 1 + 2 * (n - 1) * curvature
                    for m in range(n):
                        step[f, p, m] += cross * W[f, q, m]  # (3)
    return result


class Parameters(Settings):
    step_size: float = step_size_setting(0.3, "μ, for one offline iteration.", low=1e-5, high=10)
    passes: float = passes_setting(2)
    taps: int | None = setting(
        None,
        "L, the length of each filter. A block is twice as long. Automatic: 64 ms.",
        low=4,
        high=16_384,
        log=True,
    )
    blocks: int = setting(32, "How many blocks it learns from at once.", low=1, high=256, label="Blocks K")
    offline_iterations: int = setting(
        2, "j_max, the number of updates after each block.", low=1, high=100, live=True
    )
    forgetting: float = setting(
        0.2,
        "λ, the share of the old filters that is kept after each block.",
        low=0,
        high=0.999,
        live=True,
        advanced=True,
        label="Forgetting factor λ",
    )


@dataclass
class State:
    taps: np.ndarray  # [output, input, tap]
    responses: np.ndarray  # their transforms
    spectra: np.ndarray  # tiles of (blocks, inputs, bins): a ring of the last blocks that were not silent
    block: np.ndarray  # [input, sample]: the one that is being filled
    output: np.ndarray  # [output, sample]: from the start of the last whole block, with the filters' tails
    n_filled: int = 0  # samples
    n_learnt: int = 0  # blocks


class Trinicon(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n, length = problem.n_sources, parameters.taps or fft_size_near(_FILTER * problem.sample_rate)
        require_memory(64 * parameters.blocks * n * length, "trinicon at this size")
        self._origin, self._fft_size, self.samples_per_update = int(_BEFORE * length), 4 * length, 2 * length
        self.latency = self.samples_per_update + self._origin
        self._levels = np.array([common_rms(problem.x[:, m, None]) for m in range(n)])
        taps = np.zeros((n, n, length), np.float32)
        taps[..., self._origin] = np.eye(n)
        spectra = tiles.to_tiles(np.zeros((parameters.blocks, n, 2 * length + 1), np.complex64))
        block, output = np.zeros((n, 2 * length), np.float32), np.zeros((n, 4 * length), np.float32)
        self.state = State(taps, self._transform(taps), spectra, block, output)

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        state, heard, done = self.state, np.empty(block.shape), 0
        while done < len(block):
            piece = block[done : done + self.samples_per_update - state.n_filled]
            place = slice(state.n_filled, state.n_filled + len(piece))
            state.block[:, place] = piece.T / self._levels[:, None]
            heard[done : done + len(piece)] = (state.output[:, place] * self._levels[:, None]).T
            done, state.n_filled = done + len(piece), place.stop % self.samples_per_update
            if not state.n_filled:
                self._end_block(adapt)
        return heard

    def _end_block(self, adapt: bool) -> None:
        """Learn from the block, then filter it by overlap-add."""
        from scipy.fft import irfft

        check_cancelled()
        state, length = self.state, self.samples_per_update
        x = self._transform(state.block)
        if adapt and np.vdot(state.block, state.block) > _SILENCE * state.block.size:
            state.spectra[:, state.n_learnt % self.parameters.blocks] = tiles.to_tiles(x * length**-0.5)
            state.n_learnt += 1
            self._adapt()
        tails = state.output[:, length:]
        state.output = irfft(multiply(state.responses, x[:, None])[:, 0])
        state.output[:, :length] += tails

    def _adapt(self) -> None:
        from scipy.fft import irfft

        state, p = self.state, self.parameters
        old, n_bins, length = state.taps, state.responses.shape[2], state.taps.shape[2]
        taper = widening_taper(length, self._origin, _FIRST_REACH, state.n_learnt / _DOUBLING)
        for j in range(1, p.offline_iterations + 1):
            step = update(state.spectra, tiles.to_tiles(state.responses), n_bins, p.step_size)
            change = irfft(tiles.complex_from_tiles(step, n_bins))
            state.taps = state.taps - taper * change[..., :length]  # (4)
            if j == p.offline_iterations:
                state.taps += p.forgetting * (old - state.taps)  # (5)
            state.responses = self._transform(state.taps)

    def _transform(self, signals: np.ndarray) -> np.ndarray:
        from scipy.fft import rfft

        return rfft(signals, self._fft_size)

    def demixer(self) -> FirDemixer:
        return FirDemixer(self.state.taps * (self._levels[:, None] / self._levels)[..., None], self._origin)


METHOD = Method(
    Parameters,
    Trinicon,
    rule=RULE,
    reference="R. Aichner, H. Buchner, F. Yan and W. Kellermann, A real-time blind source separation scheme "
    "and its application to reverberant and noisy acoustic environments, Signal Processing 86(6), 2006",
    mixture="convolutive",
    online=True,
)
