"""FastMNMF2 (Sekiguchi, Bando, Nugraha, Yoshii and Kawahara, 2020).

One matrix per bin decorrelates the microphones. Every source may reach every one of its outputs, with a
gain common to all bins, so echo longer than the window is modelled and sources may outnumber microphones.
"""

from dataclasses import dataclass, field

import numpy as np

from bssworkbench.algorithms.base import Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.spectral import low_rank, spatial
from bssworkbench.algorithms.spectral.batch import SpectralAlgorithm
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.dsp import nmf
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.lanes import as_complex, as_real, real_zeros, total, totals
from bssworkbench.dsp.tiles import map_tiles, real_from_tiles

_LEAK = 1e-2  # the gain with which a source starts in outputs other than its own


class Parameters(Framing):
    iterations: int = iterations_setting(50)
    bases: int = low_rank.bases_setting(8)
    flat_start: int = low_rank.flat_start_setting()
    seed: int = low_rank.seed_setting()


@dataclass
class State(low_rank.LowRankState):
    gains: np.ndarray = field(kw_only=True)  # (sources, outputs of w)


class FastMnmf(SpectralAlgorithm[Parameters]):
    state: State

    def __init__(
        self,
        parameters: Parameters,
        problem: Problem,
        observation: Observation | None = None,
        w: np.ndarray | None = None,
    ) -> None:
        super().__init__(parameters, problem, observation)
        seen, n_sources = self.observation, problem.n_sources
        w = seen.initial(n_sources) if w is None else w
        source, output = np.ogrid[:n_sources, : w.shape[1]]
        own = (source - output) % min(n_sources, w.shape[1]) == 0  # the paper's circular start
        factors = low_rank.random_factors(seen, n_sources, parameters.bases, parameters.seed)
        self.state = State(w, *factors, gains=np.where(own, 1, _LEAK).astype(np.float32))
        self._sweep()

    def step(self) -> None:
        self.state.iteration += 1
        self._sweep()

    def tracks(self) -> dict[str, float]:
        return {"cost": self.state.misfit - self.state.log_det}

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> LowRankDemixer:
        seen, state = self.observation, self.state
        n_bins = seen.stft.n_bins
        return LowRankDemixer(
            matrices=seen.matrices(state.w).astype(np.complex64),
            images=seen.images(state.w).astype(np.complex64),
            gains=state.gains.copy(),
            bases=real_from_tiles(state.bases, n_bins) * state.activations.mean(axis=2, keepdims=True),
            votes=real_from_tiles(seen.votes, n_bins),
            fft_size=seen.stft.fft_size,
            hop=seen.stft.hop,
        )

    def _sweep(self) -> None:
        seen, state = self.observation, self.state
        adapt, flat = state.iteration > 0, state.iteration < self.parameters.flat_start

        def operands(run: slice) -> tuple[np.ndarray, ...]:
            return *seen.part(run), state.w[run], state.bases[run], state.activations, state.gains

        state.absorb(map_tiles(lambda run: _sweep(*operands(run), adapt, flat), seen.x))
        if not flat:
            state.gains = nmf.updated(
                state.gains, sum(map_tiles(lambda run: _gain_shares(*operands(run)), seen.x))
            )


@kernel
def _sweep(
    spectra: np.ndarray,
    floors: np.ndarray,
    shares: np.ndarray,
    demixers: np.ndarray,
    shapes: np.ndarray,
    activations: np.ndarray,
    gains: np.ndarray,
    adapt: bool,
    flat: bool,
) -> tuple[np.ndarray, float, float]:
    """Update each tile's W and bases, and gather what `LowRankState.absorb` needs."""
    x, noise, votes = as_complex(spectra), as_real(floors), as_real(shares)
    w, bases = as_complex(demixers), as_real(shapes)
    n_sources, n_bases, n_frames = activations.shape
    work = spatial.workspace(w.shape[1], w.shape[2])
    by_output, by_source = real_zeros((4, w.shape[1], n_frames)), real_zeros((2, n_sources, n_frames))
    powers, model, weights = by_output[0], by_output[1], by_output[3]
    up, down = by_source[0], by_source[1]
    sums = real_zeros((2, n_sources, n_bases, n_frames))
    rise, misfit = 0.0, 0.0
    for tile in range(len(x)):
        vote = votes[tile]
        nmf.output_variances(bases[tile], activations, gains, up, model)
        if adapt:
            nmf.invert(model, weights)
            rise += total(vote * spatial.update(x[tile], w[tile], noise[tile], weights, work))
        spatial.output_powers(x[tile], w[tile], noise[tile], powers, work)
        if not flat:
            nmf.source_gradient(powers, model, gains, by_output[2], weights, up, down)
            nmf.update_bases(bases[tile], activations, up, down)
            nmf.output_variances(bases[tile], activations, gains, up, model)
        nmf.source_gradient(powers, model, gains, by_output[2], weights, up, down)
        nmf.add_activation_shares(bases[tile], vote, up, sums[0])
        nmf.add_activation_shares(bases[tile], vote, down, sums[1])
        misfit += total(vote * low_rank.misfit(powers, weights))
    return totals(sums), rise, misfit


@kernel
def _gain_shares(
    spectra: np.ndarray,
    floors: np.ndarray,
    shares: np.ndarray,
    demixers: np.ndarray,
    shapes: np.ndarray,
    activations: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """The gains' shares of the gradient's two parts: (2, sources, outputs)."""
    x, noise, votes = as_complex(spectra), as_real(floors), as_real(shares)
    w, bases = as_complex(demixers), as_real(shapes)
    (n_sources, n_outputs), n_frames = gains.shape, x.shape[2]
    work = spatial.workspace(w.shape[1], w.shape[2])
    by_output, variances = real_zeros((2, n_outputs, n_frames)), real_zeros((n_sources, n_frames))
    up, down = by_output[0], by_output[1]
    sums = real_zeros((2, n_sources, n_outputs))
    for tile in range(len(x)):
        spatial.output_powers(x[tile], w[tile], noise[tile], up, work)
        nmf.output_variances(bases[tile], activations, gains, variances, down)
        nmf.gradient(up, down, up, down)
        for m in range(n_outputs):
            for a in range(0, n_sources, 2):
                b = min(a + 1, n_sources - 1)
                parts = nmf.correlate(variances[a], variances[b], up[m], down[m])
                for i in range(2 if a == b else 4):
                    sums[i % 2, a + i // 2, m] += votes[tile] * parts[i]
    return totals(sums)


METHOD = Method(
    Parameters,
    FastMnmf,
    rule="σ<sub>k</sub>(f, t) = Σ<sub>n</sub> g<sub>nk</sub> "
    "Σ<sub>b</sub> B<sub>nb</sub>(f) H<sub>nb</sub>(t), "
    "fitted to |y<sub>k</sub>|<sup>2</sup>; V<sub>k</sub>(f) = ⟨x x<sup>H</sup> / σ<sub>k</sub>⟩<br>"
    + spatial.RULE,
    reference="K. Sekiguchi, Y. Bando, A. A. Nugraha, K. Yoshii and T. Kawahara, Fast multichannel "
    "nonnegative matrix factorization with directivity-aware jointly-diagonalizable spatial covariance "
    "matrices for blind source separation, IEEE/ACM TASLP 28, 2020",
    mixture="convolutive",
    online=False,
    shape="any",
)
