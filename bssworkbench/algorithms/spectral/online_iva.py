"""Online independent vector analysis (Taniguchi, Ono, Kawamura and Sagayama, 2014).

AuxIVA's weighted covariances become running averages, and every frame takes one sweep of its update.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.spectral import spatial
from bssworkbench.algorithms.spectral.auxiva import EXPONENTS, Model, model_setting
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.lanes import (
    LaneArray,
    abs2,
    as_complex,
    as_real,
    complex_zeros,
    conj,
    real,
    subroutine,
    total,
)
from bssworkbench.dsp.stft import Stft

_WINDOW = 0.128  # seconds; also the latency
_CALIBRATION = 5  # seconds either side of the loudest sample
_SILENCE = 1e-6  # of the calibration's mean power: a quieter frame neither teaches nor makes it forget
_LOADING = 1e-5  # added to the covariances' diagonals, in proportion, to cover their rounding
X = dict(prior=0.05, floor=1e-3, ramp=0.1, pca=True, power=1.0)


class Parameters(Framing):
    memory: float = setting(
        2.0,
        "How long the past is remembered. Shorter follows a moving talker sooner; longer separates further.",
        low=0.1,
        high=100,
        unit="s",
        log=True,
        live=True,
    )
    model: Model = model_setting()
    passes: float = passes_setting(1)


@dataclass
class State:
    w: np.ndarray  # see Observation
    scaled: np.ndarray  # the sources' rows of w, scaled to the first microphone
    covariances: np.ndarray  # tiles of (sources and background, microphones, microphones)
    frame: np.ndarray  # (microphones, fft_size); its last hop is being filled
    overlap: np.ndarray  # (sources, fft_size); its first hop is complete and being played
    filled: int = 0
    seconds_learnt: float = 0.0


class OnlineIva(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        size = parameters.window(_WINDOW * problem.sample_rate)
        self.stft = Stft(size, parameters.hop or size // 4)
        self.latency, self.samples_per_update = size, self.stft.hop
        n, m = problem.n_sources, problem.n_microphones
        require_memory(8 * self.stft.n_bins * (n + 1) * m * m, "online-iva")

        loudest, reach = int(problem.x.argmax()) // m, _CALIBRATION * problem.sample_rate
        seen = Observation(problem.x[max(loudest - reach, 0) : loudest + reach], Stft(size, size // 2))
        self._gain, self._noise, self._votes = seen.gain, seen.noise, seen.votes
        self._silence = _SILENCE * seen.power.mean()
        w = seen.initial(n if X["pca"] else m)
        covariances = np.zeros((len(w), min(n + 1, w.shape[1]), m, m, *w.shape[3:]), np.float32)
        covariances[:, :, range(m), range(m), 0] = X["prior"] * 1e10 * seen.noise[:, None]
        passing = np.broadcast_to(np.eye(n, m, dtype=np.complex64)[..., None], (n, m, self.stft.n_bins))
        frame, overlap = np.zeros((m, size), np.float32), np.zeros((n, size), np.float32)
        self.state = State(w, tiles.to_tiles(passing), covariances, frame, overlap)

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        state, hop = self.state, self.stft.hop
        heard = np.empty((len(block), self.problem.n_sources), block.dtype)
        done = 0
        while done < len(block):
            piece = block[done : done + hop - state.filled]
            place = slice(state.filled, state.filled + len(piece))
            state.frame[:, -hop:][:, place] = piece.T
            heard[done : done + len(piece)] = state.overlap[:, place].T
            done, state.filled = done + len(piece), place.stop % hop
            if state.filled == 0:
                self._finish_frame(adapt)
        return heard

    def demixer(self) -> Demixer:
        matrices = tiles.complex_from_tiles(self.state.scaled, self.stft.n_bins).transpose(2, 0, 1)
        return SpectralDemixer(matrices, self.stft.fft_size, self.stft.hop)

    def result(self) -> Demixer:
        return self.demixer()

    def _finish_frame(self, adapt: bool) -> None:
        check_cancelled()
        state, stft = self.state, self.stft
        spectra = stft.transform(state.frame)[:, None] * np.float32(self._gain)
        x = tiles.to_tiles(spectra[:, 0])
        if adapt and np.vdot(spectra[..., 2:], spectra[..., 2:]).real > self._silence * spectra.size:
            seconds = stft.hop / self.problem.sample_rate
            state.seconds_learnt += seconds
            # At first there is less to remember, and what there is was weighted by a poor demixer.
            memory = min(self.parameters.memory, X["ramp"] + X["power"] * state.seconds_learnt)
            exponent = EXPONENTS[self.parameters.model]
            rate = -np.expm1(-seconds / memory)
            _learn(
                x,
                self._noise,
                self._votes,
                state.w,
                state.covariances,
                state.scaled,
                rate,
                exponent,
                X["floor"],
            )
        y = tiles.complex_from_tiles(_demix(x, state.scaled), stft.n_bins) / np.float32(self._gain)
        finished, state.overlap = state.overlap, stft.invert(y)
        state.overlap[:, : -stft.hop] += finished[:, stft.hop :]
        state.frame[:, : -stft.hop] = state.frame[:, stft.hop :]


@kernel
def _demix(spectrum: np.ndarray, demixers: np.ndarray) -> np.ndarray:
    x, w = as_complex(spectrum), as_complex(demixers)
    result = np.zeros((*demixers.shape[:2], *spectrum.shape[2:]), np.float32)
    y = as_complex(result)
    for tile in range(len(x)):
        for k in range(w.shape[1]):
            for m in range(w.shape[2]):
                y[tile, k] += w[tile, k, m] * x[tile, m]
    return result


@kernel
def _learn(
    spectrum: np.ndarray,
    floors: np.ndarray,
    shares: np.ndarray,
    demixers: np.ndarray,
    averages: np.ndarray,
    scaled_demixers: np.ndarray,
    rate: float,
    exponent: float,
    floor: float,
) -> None:
    """Add one frame to the covariances, update W and scale its rows to the first microphone."""
    x, noise, votes = as_complex(spectrum), as_real(floors), as_real(shares)
    w, v, scaled = as_complex(demixers), as_complex(averages), as_complex(scaled_demixers)
    n_tiles, n_outputs, n_microphones = w.shape
    n_sources, n_covariances = scaled.shape[1], v.shape[1]
    y = as_complex(_demix(spectrum, demixers))
    _, of_outputs, small = spatial.workspace(n_outputs, n_microphones)
    cross = complex_zeros((n_microphones, n_outputs))
    weights = np.full(n_covariances, rate)
    for k in range(n_sources):
        power = 0.0
        for tile in range(n_tiles):
            power += votes[tile] * abs2(y[tile, k])
        weights[k] /= (total(power) + floor) ** exponent
    for tile in range(n_tiles):
        for k in range(n_covariances):
            for i in range(n_microphones):
                for j in range(n_microphones):
                    product = x[tile, i] * conj(x[tile, j])
                    if i == j:
                        product += _LOADING * real(product) + noise[tile, i]
                    v[tile, k, i, j] = (1 - rate) * v[tile, k, i, j] + weights[k] * product
            _carry_through(v[tile, k], w[tile], cross, of_outputs[k])
        spatial.iterative_projection(of_outputs[:n_covariances], w[tile], small)
        # Regressing the first microphone on the outputs gives the first row of W⁻¹.
        _carry_through(v[tile, -1], w[tile], cross, of_outputs[0])
        spatial.solve(of_outputs[0], cross[0], small[0])
        for k in range(n_sources):
            for m in range(n_microphones):
                scaled[tile, k, m] = conj(cross[0, k]) * w[tile, k, m]


@subroutine
def _carry_through(v: LaneArray, w: LaneArray, cross: LaneArray, result: LaneArray) -> None:
    """cross = (w v)ᵀ, and the lower triangle of result = w v wᴴ."""
    n_outputs, n_microphones = w.shape
    for i in range(n_outputs):
        for m in range(n_microphones):
            value = 0.0
            for p in range(n_microphones):
                value += w[i, p] * v[p, m]
            cross[m, i] = value
        for j in range(i + 1):
            value = 0.0
            for m in range(n_microphones):
                value += cross[m, i] * conj(w[j, m])
            result[i, j] = value


METHOD = Method(
    Parameters,
    OnlineIva,
    rule="V<sub>k</sub> ← α V<sub>k</sub> + (1 − α) φ(r<sub>k</sub>) x x<sup>H</sup>, "
    "α = exp(−hop / memory)<br>" + spatial.RULE,
    reference="T. Taniguchi, N. Ono, A. Kawamura and S. Sagayama, An auxiliary-function approach to online "
    "independent vector analysis for real-time blind source separation, HSCMA 2014",
    mixture="convolutive",
    online=True,
    shape="extra microphones",
)
