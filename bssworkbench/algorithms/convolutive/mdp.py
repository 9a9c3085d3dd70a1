"""Matsuoka's minimal distortion principle: the separator whose outputs y are nearest its inputs x.

Equation numbers are his, and φ has the sign of y. The taps run from τ = −L1 to L2, L0 = L1 + L2, and
L3 = 2 L1 + L2. `sample_update` is his rule. `block_update` averages it through the FFT;
its score and its step for each frequency are not the paper's.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms._kernels.fft_blocks import Layout, Pass, cross_spectrum
from bssworkbench.algorithms._kernels.fir_loops import Lines, SampleFilter, Step
from bssworkbench.algorithms.base import (
    BatchAlgorithm,
    Method,
    OnlineAlgorithm,
    Problem,
    passes_setting,
    step_size_setting,
)
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import SilenceGate, common_rms
from bssworkbench.algorithms.scores import Score
from bssworkbench.algorithms.update_signal import UpdateSignal
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.dsp.kernel import inline_kernel, kernel
from bssworkbench.dsp.linear_prediction import Prewhitener, analysis_filter

_MOST_TAPS = 4096  # on either side
_WHITENING_FLOOR = 1e-3  # frequencies further down than this are mostly noise, and are not raised
_SCORE_SECONDS = 0.02  # over which the block form's score measures the variance
_VARIANCE_FLOOR = 0.01  # of that score, for input of unit RMS
_PERIOD = 2048  # samples between applications of the ε term, which depends on W alone and so changes slowly

RULE = r"""
$y(t) = \sum_\tau W_\tau x(t - \tau)$
$\Delta W_\tau = -\alpha_\tau \sum_r C(\tau - r) W_r$ (Eq. 8)
$C(k) = \text{off-diag}\ \varphi(y(t)) y^T(t - k)$ ${}+ \beta\ \text{diag}\ (y(t) - x(t)) y^T(t - k)$
"""


@inline_kernel
def sample_update(
    w: ndarray, taper: ndarray, l0: int, lines: Lines, now: int, oldest: int,
    errors: ndarray, weights: tuple, outputs: ndarray,
) -> None:  # fmt: skip
    """Eqs 9-11, the fast form of Eq. 8. One sweep applies the last sample's update, then finds the outputs.

    Entry (i, j) of Eq. 11 is ΔW_τ = −α_τ [φ(y_i) u_j − φ(y_i) V_ij + β (y_i − x_i) V_ij], where y and x are
    L3 samples old, and u and V a further τ. `whitening` is 0 for that rule, or 1 for Amari's (Der, Eq. 14).

    w[i, j, k] is entry (i, j) of W_τ, with k = L1 + τ, and α_τ = alpha taper[k]. In the delay lines x, u and
    v, index `now + k` is k samples old; y runs forwards in time from index `oldest`. outputs[0] receives y,
    and outputs[1] the same filters applied to `block`, the input before pre-whitening. The newest u and v
    are those of time t − L0. The caller fills in `errors`, and leaves y's newest slot at 0 until y is known.
    """
    (alpha, beta, whitening), (block, x, y, u, v), last = weights, lines, now + np.uint64(1)
    for j in range(len(w)):
        for i in range(len(w)):
            phi, distortion = errors[0, i], errors[1, i]  # φ(y_i) and y_i − x_i, at t − L3
            of_u, of_w = alpha * phi, alpha * whitening  # what multiplies u, W and V in Eq. 11
            of_v = alpha * (beta * distortion - phi + whitening * phi)  # Amari's rule has no −φ V
            y_i = out_i = v_ij = np.float32(0)
            for k in range(np.uint64(len(taper))):
                tap = w[i, j, k]
                tap -= taper[k] * (of_u * u[j, last + k] + of_v * v[i, j, last + k] - of_w * tap)  # Eq. 11
                w[i, j, k] = tap
                y_i += tap * x[j, now + k]  # Eq. 2: y(t − L1) = Σ W_τ x(t − L1 − τ)
                out_i += tap * block[j, now + k]
                v_ij += tap * y[i, oldest + k]  # Eq. 10: V_ij = Σ_r y_i(t − L0 + r) W_r[i, j]
            outputs[0, i], outputs[1, i], v[i, j, now] = outputs[0, i] + y_i, outputs[1, i] + out_i, v_ij
    for j in range(len(w)):
        u[j, now] = 0
        for i in range(len(w)):
            v[i, j, now] += w[i, j, l0] * outputs[0, i]  # the last term of Eq. 10, which had to wait for y_i
            u[j, now] += v[i, j, now]  # Eq. 9: u_j = Σ_i V_ij


@kernel
def block_update(
    settings: tuple, i: int, w: ndarray, y: ndarray, phi: ndarray, distortion: ndarray, out: ndarray
) -> None:
    """Add row i of Eq. 8 to out[input, bin]. In each bin the sum over r is a product, C(f) W(f).

    `Pass` then transforms `out` back to taps, and adds it to W_τ times −α_τ.

    C is the matrix in the braces of Eq. 8. y, phi = φ(y) and distortion = y − x are spectra, [block, output,
    bin], and w is [output, input, bin].

    Each entry of C is divided by the cost's curvature, from the mean `slope` of φ and the outputs' `power`.
    With divisors of 1, this is exactly Eq. 8 averaged over the blocks. `noise` is the spectrum of ε.
    """
    (amari, beta, noise, slope, power), (n, _, n_bins) = settings, w.shape
    for j in range(n):
        if j != i or amari:
            c, identity = cross_spectrum(phi, i, y, j), np.float32(j == i)  # Eq. 8: off-diag φ(y) yᵀ
            for f in range(n_bins):
                c[f] = (c[f] - identity) * np.reciprocal(slope[i] * power[j, f] + identity)
        else:
            c, penalty = cross_spectrum(distortion, i, y, i), np.zeros_like(noise)  # Eq. 8: diag (y − x) yᵀ
            for k in range(n):
                for f in range(n_bins):  # Eq. 16, misprinted for ε Σ_k W_k W_(k+τ)ᵀ: ε ‖w_i(f)‖²
                    penalty[f] += noise[f] * (w[i, k, f].real ** 2 + w[i, k, f].imag ** 2)
            for f in range(n_bins):
                c[f] = (c[f] + penalty[f]) * (beta / (power[i, f] + penalty[f]))
        for k in range(n):
            for f in range(n_bins):
                out[k, f] += c[f] * w[j, k, f]  # Eq. 8: Σ_r C(τ − r) W_r


@kernel
def local_score(window: int, y: ndarray, x: ndarray, first: int, errors: ndarray) -> ndarray:
    """Fill a block of `errors` with φ(y) and y − x, divided by its length. Returns each output's mean of φ′.

    φ = y / v, where v is the variance around each sample, is the score of a Gaussian whose level varies.
    """
    n, length = x.shape
    n_fft, half = y.shape[1], window // 2
    energy, slope = np.zeros(n_fft + window + 1), np.zeros(n)
    for i in range(n):
        total = 0.0
        for s in range(n_fft):
            total += y[i, s] * y[i, s]
            energy[half + 1 + s] = total
        energy[half + 1 + n_fft :] = total
        early, late, block = energy[first:], energy[first + window :], y[i, first:]
        phi, distortion, total = errors[0, i, first:], errors[1, i, first:], 0.0
        for s in range(length):
            precision = 1 / ((late[s] - early[s]) / window + _VARIANCE_FLOOR)
            phi[s], distortion[s] = block[s] * precision / length, (block[s] - x[i, s]) / length
            total += precision
        slope[i] = total / length
    return slope


class Parameters(Settings):
    form: Literal["block", "per-sample"] = setting(
        "block",
        "per-sample is the paper's rule, and can run live. block averages it through the FFT and gives each "
        "frequency its own step, which is faster and separates better.",
    )
    step_size: float = step_size_setting(
        0.3,
        "The block form starts with this step and ends with a tenth of it. "
        "Per sample, α is this over 40 times the number of taps (100 at least).",
        low=1e-4,
        high=10,
        label="Step size",
    )
    passes: float = passes_setting(30)
    l1: int = setting(200, "Taps before lag 0.", low=0, high=_MOST_TAPS, label="L1", unit="samples")
    l2: int = setting(600, "Taps after lag 0.", low=0, high=_MOST_TAPS, label="L2", unit="samples")
    rule: Literal["mdp", "amari"] = setting(
        "mdp", "What fixes the filtering of each output: staying near its microphone, or Amari's whitening."
    )
    beta: float = setting(0.1, "The weight of the distortion term.", low=0, high=10, label="β", live=True)
    epsilon: float = setting(
        0.0,
        "The sensor noise to allow for, as a fraction of the input's power. It limits the filters' gain "
        "where the microphones can hardly tell the sources apart; try 0.001.",
        low=0,
        high=1,
        label="ε",
        live=True,
    )
    prewhitening: int = setting(
        16,
        "The order of one fixed LP filter that flattens the signal which drives the update; 0 for none.",
        low=0,
        high=64,
        label="Pre-whitening order",
        advanced=True,
    )
    taper: float = setting(
        3.0,
        "The step of the outermost taps is exp(−taper) times that at lag 0.",
        low=0,
        high=20,
        advanced=True,
    )

    @property
    def n_taps(self) -> int:
        return self.l1 + self.l2 + 1

    def relative_steps(self) -> ndarray:
        """α_τ / α_0 for τ from −L1 to L2."""
        distance = np.concatenate(
            [np.linspace(1, 0, self.l1, endpoint=False), np.linspace(0, 1, self.l2 + 1)]
        )
        return np.exp(-self.taper * distance)


def _prewhitener(x: ndarray, order: int, n_fft: int) -> tuple[Prewhitener, ndarray]:
    """A filter that whitens x to unit RMS, and the power spectrum that it gives white noise as loud as x."""
    taps, silence = analysis_filter(x, order, _WHITENING_FLOOR), np.zeros((order, x.shape[1]))
    taps /= common_rms(Prewhitener(taps, silence).process(x)[order:])
    return Prewhitener(taps, silence), np.abs(np.fft.rfft(taps * common_rms(x), n_fft)) ** 2


def _demixer(taps: ndarray, l1: int) -> FirDemixer:
    """Minimal distortion leaves source i as microphone i hears it (Eq. 4)."""
    return FirDemixer(taps.astype(float), l1, microphones=tuple(range(len(taps))))


@dataclass
class SampleState:
    filter: SampleFilter
    signal: UpdateSignal
    n_samples: int = 0
    pending_regulariser: float = 0.0  # the sum of α β ε since the ε term was last applied


class SampleMdp(OnlineAlgorithm[Parameters]):
    state: SampleState

    def __init__(self, p: Parameters, problem: Problem) -> None:
        super().__init__(p, problem)
        n, rate, self.latency = problem.n_sources, problem.sample_rate, p.l1
        self._n_fft = power_of_two(max(2 * p.n_taps, p.prewhitening + 1))
        prewhitener, self._noise = _prewhitener(problem.x, p.prewhitening, self._n_fft)
        score = Score.start("laplacian", 1.0, 1.0, n, rate)  # φ(y) = sgn y
        filter = SampleFilter.start(n, p.l1, p.relative_steps(), score)
        self.state = SampleState(filter, UpdateSignal(prewhitener, SilenceGate.start(1.0, rate)))

    def process(self, block: ndarray, adapt: bool = True) -> ndarray:
        p, s, outputs = self.parameters, self.state, []
        alpha, amari = p.step_size / (40 * max(p.n_taps, 100)), p.rule == "amari"
        step = Step(alpha, limited=True, whitening=float(amari), beta=0.0 if amari else p.beta)
        for piece in np.split(block, range(-s.n_samples % _PERIOD or _PERIOD, len(block), _PERIOD)):
            check_cancelled()
            x, adapting = s.signal.process(piece, adapt, gated=True)
            outputs.append(s.filter.process(sample_update, step, x, adapting, piece))
            s.n_samples += len(x)
            s.pending_regulariser += alpha * step.beta * p.epsilon * np.count_nonzero(adapting)
            if adapt and len(x) and s.pending_regulariser and s.n_samples % _PERIOD == 0:
                self._regularise()
        return np.concatenate(outputs)

    def _regularise(self) -> None:
        """From Eq. 16: Δw_i(f) = −α β ε ‖w_i(f)‖² w_i(f), as an implicit step, which cannot overshoot."""
        s, taps = self.state, self.state.filter.taps
        w = np.fft.rfft(taps, self._n_fft)
        pull = s.pending_regulariser * self._noise * np.sum(np.abs(w) ** 2, axis=1, keepdims=True)
        taps -= self.parameters.relative_steps() * np.fft.irfft(pull / (1 + pull) * w)[..., : taps.shape[2]]
        s.pending_regulariser = 0.0

    def demixer(self) -> FirDemixer:
        return _demixer(self.state.filter.taps, self.parameters.l1)


@dataclass
class BlockState:
    taps: ndarray  # [output, input, L1 + τ]
    curvature: tuple = ()  # (slope, power) over the last pass: following the latest block biases the rule
    passes: int = 0


class BlockMdp(BatchAlgorithm[Parameters]):
    state: BlockState

    def __init__(self, p: Parameters, problem: Problem) -> None:
        super().__init__(p, problem)
        x, n = problem.x, problem.n_sources
        require_memory(32 * x.size, "mdp")
        self._layout = layout = Layout.fitting(p.l1, p.l2)
        prewhitener, self._noise = _prewhitener(x, p.prewhitening, layout.n_fft)
        self._frames = layout.frames(prewhitener.process(x))
        self._score = partial(local_score, max(round(_SCORE_SECONDS * problem.sample_rate), 1))
        self.state = BlockState(np.zeros((n, n, p.n_taps), np.float32))
        self.state.taps[:, :, p.l1] = np.eye(n)

    @property
    def n_steps(self) -> int:
        return math.ceil(self.parameters.passes)

    def step(self) -> None:
        """One pass, through the blocks in a random order."""
        p, s = self.parameters, self.state
        frames = [self._frames[k] for k in np.random.default_rng(s.passes).permutation(len(self._frames))]
        work = Pass(self._layout, s.taps, p.relative_steps().astype(np.float32), self._score)

        def step_size(done: float) -> float:
            return p.step_size * 0.1 ** min((s.passes + done) / self.n_steps, 1)

        slope, power = s.curvature or work.run(frames, None, step_size)
        settings = p.rule == "amari", *map(np.float32, (p.beta, p.epsilon * self._noise, slope, power))
        # Eq. 8: after each group of blocks, W_τ −= α_τ out_τ, with α_τ = step_size × relative_steps[τ].
        curvature = work.run(frames, partial(block_update, settings), step_size)
        self.state = BlockState(work.taps, curvature, s.passes + 1)

    def demixer(self) -> FirDemixer:
        return _demixer(self.state.taps, self.parameters.l1)


def is_online(parameters: Parameters) -> bool:
    return parameters.form != "block"


def build(parameters: Parameters, problem: Problem) -> SampleMdp | BlockMdp:
    return (SampleMdp if is_online(parameters) else BlockMdp)(parameters, problem)


METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="Matsuoka, Independent Component Analysis and Its Applications to Sound Signal Separation",
    mixture="convolutive",
    online=False,
    online_with=is_online,
    own_microphones=True,
)
