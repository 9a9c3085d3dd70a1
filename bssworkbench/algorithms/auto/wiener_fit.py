"""Learning a Wiener filter: for one source, for diffuse noise, and for more sources than microphones.

The model is that of _kernels/local_gaussian.py. Each talker's spatial covariance starts from the direction of
their onsets, and their variance from when those were heard, so all bins start in one order.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms._kernels import local_gaussian
from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.noise import smoothed
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.local_gaussian import (
    LocalGaussianDemixer,
    covariance_tiles,
    tile_weights,
)
from bssworkbench.algorithms.demixers.wiener import whitening
from bssworkbench.base.limits import MAX_FFT_SIZE, MAX_SOURCES, require_memory
from bssworkbench.base.settings import Settings
from bssworkbench.dsp import tiles
from bssworkbench.dsp.stft import Stft, fft_size_near

_FIRST_WINDOW = 0.096  # seconds, in which sources are sparsest
_LONG_WINDOW = 0.384  # which holds most of their echo
_FEWEST_WINDOWS = 16  # in the recording
_N_STEPS = 10
_FIRST_STEPS = 5  # in the first window
_ITERATIONS = 4  # of the variances, in one step
_ECHO = 2.0  # the power that a talker is first taken to have from all directions, over the direct path's
_TURN = 0.4  # seconds around an onset in which its talker is first taken to speak
_NOISE_MARGIN = 1.6  # on the noise's power, which its quietest moments understate
_NOISE_BANDS = (160.0, 80.0)  # Hz over which diffuse noise's covariance is averaged: at first, and in a step
_SETTLING_STEPS = 2  # before the talkers are known well enough to tell the noise from them
_REFIT_MARGIN = 2.6  # on the noise's power in a step, which the more pliant sources would take over
_LEAST_SHARE = 0.01  # of a frame, that a source starts a step with
_BOLDNESS = 6  # a step may scale a covariance by up to the square of this
_SMOOTHING = 17  # bins over which a source's mean power is averaged
_FLATTENING = 0.75  # the exponent that draws that power towards the mixture's
_SENSOR_NOISE = 1e-4  # of a bin's power: without it, the faintest directions of a close array would decide
_LOADING = 2e-4  # of a covariance's mean eigenvalue, added to keep it invertible
_NEARLY_LEAST = 1.05  # times the least noise: the first microphone within this will do
_FRAMES_PER_JOB = 64


class WhiteSpectra:
    """`z` is tiles of (channels, frames): in each bin, up to eight principal components at unit power."""

    def __init__(self, x: np.ndarray, stft: Stft) -> None:
        spectra = np.ascontiguousarray(stft.analyse(x).transpose(2, 0, 1))
        self.n_frames = spectra.shape[2]
        covariances = spectra @ spectra.conj().mT / self.n_frames
        self.floor = (_SENSOR_NOISE * _powers(covariances) + 1e-10) * np.eye(x.shape[1])
        to_white, from_white = whitening(covariances + self.floor)
        self.to_white, self.from_white = to_white[:, -MAX_SOURCES:], from_white[..., -MAX_SOURCES:]
        self.z = tiles.to_tiles((self.to_white.astype(np.complex64) @ spectra).transpose(1, 2, 0))

    def whitened(self, covariances: np.ndarray) -> np.ndarray:
        """(bins, classes, microphones, microphones) covariances, as those of z."""
        return self.to_white[:, None] @ covariances @ self.to_white[:, None].conj().mT


@dataclass
class State:
    stft: Stft
    covariances: np.ndarray  # (bins, classes, channels, channels), of the white spectra
    shares: np.ndarray  # (classes, frames): of each frame's variance
    steps: int = 0


class WienerFit(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem, survey: Survey) -> None:
        super().__init__(parameters, problem)
        self.survey, self._has_noise = survey, survey.noise.is_diffuse
        if survey.n_sources == 1:
            self._has_noise = survey.noise.is_loud  # removing less would cost more than it gains
        n_samples, n_microphones = survey.excerpt.x.shape
        require_memory(n_samples * (64 * n_microphones + 32 * survey.n_sources), "separating this recording")
        self.state = self._start(survey.noise.stft if self._has_noise else self._stft(_FIRST_WINDOW))

    @property
    def n_steps(self) -> int:
        return _N_STEPS if self.state.covariances.shape[1] > 1 else 1

    def step(self) -> None:
        """Fit the variances afresh, since they would grow ever sparser, and move R up the likelihood."""
        if self.state.steps == _FIRST_STEPS and not (self._has_noise or self.survey.instantaneous):
            self._lengthen()
        state, z, n = self.state, self._spectra(self.state.stft).z, self.survey.n_sources
        covariances, weights = covariance_tiles(state.covariances), tile_weights(len(z))
        variances = local_gaussian.starting_variances(z, state.shares)
        evidence, n_frames = np.empty((2, *variances.shape), np.float32), variances.shape[1]
        sums = np.zeros((len(z), 2, *covariances.shape[1:]), np.float32)

        def expect(sums: np.ndarray, run: slice) -> None:
            local_gaussian.expectations(z, covariances, variances, run.start, run.stop, evidence, sums)

        def update(first: int) -> np.ndarray:
            last = min(first + _FRAMES_PER_JOB, n_frames)
            return local_gaussian.update_variances(evidence, weights, n, 1.0, first, last, variances)

        for _ in range(_ITERATIONS):
            tiles.map_tiles(partial(expect, sums[:0]), z)
            by_frame = np.hstack(parallel_map(update, range(0, n_frames, _FRAMES_PER_JOB))) + 1e-20
        tiles.map_tiles(partial(expect, sums), z)

        sums = tiles.complex_from_tiles(sums, state.stft.n_bins).transpose(1, 0, 4, 2, 3)  # by class
        sums = sums + np.tril(sums, -1).conj().mT + 1e-9 * np.eye(sums.shape[-1])
        mean_variances = variances[:n].mean(axis=1).reshape(n, -1).T[: state.stft.n_bins]
        state.covariances[:, :n] = _updated(state.covariances[:, :n], sums[:n], mean_variances)
        if self._has_noise and self.survey.noise.is_diffuse and state.steps >= _SETTLING_STEPS:
            self._refit_noise(*sums[n])
        state.shares = by_frame / by_frame.sum(axis=0) + _LEAST_SHARE
        state.steps += 1

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> Demixer:
        stft, levels = self.state.stft, self.survey.excerpt.levels
        spectra = self._spectra(stft)
        arrays = spectra.to_white / levels, spectra.from_white * levels[:, None], self.state.covariances
        to_white, from_white, covariances = (array.astype(np.complex64) for array in arrays)
        demixer = LocalGaussianDemixer(
            to_white, from_white, covariances, self.survey.n_sources, stft.fft_size, stft.hop
        )
        if covariances.shape[1] > 1 or self.problem.microphone is not None:
            return demixer
        # A lone source is passed on as it is, so take the microphone with the least noise of its own:
        # 1 / (R⁻¹)_mm is the power at microphone m that the others do not predict.
        precisions = np.linalg.inv(self.survey.noise.covariances + 1e-9 * np.eye(len(levels)))
        noise_powers = np.sum(1 / precisions.real.diagonal(0, 1, 2), axis=0)
        return demixer.project_back(int(np.argmax(noise_powers <= _NEARLY_LEAST * noise_powers.min())))

    def explanation(self) -> str:
        survey, n, m = self.survey, self.survey.n_sources, self.problem.n_microphones
        if n > m:
            reason = f"no fixed filter can part {n} sources with {m} microphones"
        elif self._has_noise:
            reason = f"steady noise is only {-survey.noise.level:.0f} dB below the whole"
        else:
            return (
                f"There is too little noise to remove, so the sound is left as it is.{survey.explanation()}"
            )
        return f"Chose a Wiener filter that follows each source's loudness: {reason}.{survey.explanation()}"

    def _spectra(self, stft: Stft) -> WhiteSpectra:
        return self.survey.excerpt.analysis(WhiteSpectra, stft)

    def _stft(self, seconds: float) -> Stft:
        longest = min(len(self.survey.excerpt.x) / _FEWEST_WINDOWS, MAX_FFT_SIZE)
        size = fft_size_near(min(seconds * self.problem.sample_rate, longest))
        return Stft(size, size // 4)

    def _start(self, stft: Stft) -> State:
        """A source for which no direction was found starts from everywhere, in random frames."""
        from scipy.ndimage import uniform_filter1d

        survey, spectra, n = self.survey, self._spectra(stft), self.survey.n_sources
        covariances = np.tile(_ECHO * np.eye(spectra.z.shape[1], dtype=complex), (stft.n_bins, n, 1, 1))
        votes = np.random.default_rng(0).dirichlet([0.3] * n, spectra.n_frames).T
        for k, talker in enumerate(survey.talkers[:n]):
            a = spectra.to_white @ talker.steering(stft.fft_size)[..., None]
            covariances[:, k] += _with_power(a @ a.conj().mT, 1)
            frames = ((talker.times + stft.fft_size // 2) // stft.hop - 1).clip(0, spectra.n_frames - 1)
            width = round(_TURN * self.problem.sample_rate / stft.hop) | 1
            votes[k] = uniform_filter1d(np.bincount(frames, talker.votes, spectra.n_frames), width) + 0.05
        covariances, shares = _with_power(covariances, 1 / n), votes / votes.sum(axis=0)
        if self._has_noise:
            noise = self._smoothed(survey.noise.covariances, _NOISE_BANDS[0])
            noise = spectra.whitened((noise + spectra.floor)[:, None])
            covariances = np.hstack([covariances, _with_power(noise, _NOISE_MARGIN * _powers(noise))])
            shares = np.vstack([shares, np.ones(spectra.n_frames)])
        return State(stft, covariances, shares.astype(np.float32))

    def _smoothed(self, covariances: np.ndarray, hertz: float) -> np.ndarray:
        noise = self.survey.noise
        width = round(hertz * noise.stft.fft_size / self.problem.sample_rate) | 1
        return smoothed(covariances, width) if noise.is_diffuse else covariances

    def _refit_noise(self, a: np.ndarray, b: np.ndarray) -> None:
        """Learn the noise from every frame, since talkers who overlap leave no moment quiet."""
        state, spectra = self.state, self._spectra(self.state.stft)
        white = _towards_peak(state.covariances[:, -1], _REFIT_MARGIN * a, b, _BOLDNESS / 2)
        noise = self._smoothed(spectra.from_white @ white @ spectra.from_white.conj().mT, _NOISE_BANDS[1])
        noise = spectra.whitened((noise + spectra.floor)[:, None])
        state.covariances[:, -1:] = _with_power(noise, _powers(noise))

    def _lengthen(self) -> None:
        """Carry the covariances and shares over to the long window."""
        from scipy.ndimage import uniform_filter1d

        state, stft = self.state, self._stft(_LONG_WINDOW)
        from_white = self._spectra(state.stft).from_white[:, None]
        spectra, ratio = self._spectra(stft), stft.hop / state.stft.hop
        bins = np.linspace(0, state.stft.n_bins - 1, stft.n_bins).round().astype(int)
        covariances = spectra.whitened((from_white @ state.covariances @ from_white.conj().mT)[bins])
        state.covariances = _with_power(covariances, _powers(state.covariances)[bins])
        frames = np.round((np.arange(spectra.n_frames) - 1) * ratio + 1).astype(int)  # with the same centres
        state.shares = uniform_filter1d(state.shares, round(2 * ratio) | 1).take(frames, axis=1, mode="clip")
        state.stft = stft


def _towards_peak(covariances: np.ndarray, a: np.ndarray, b: np.ndarray, boldness: float) -> np.ndarray:
    """R ← T R Tᴴ, which stays positive, and stops where A = Σ v u uᴴ equals B = Σ v Σ⁻¹."""
    t = np.linalg.solve(a + boldness * b, boldness * a + b)
    return t @ covariances @ t.conj().mT


def _updated(covariances: np.ndarray, sums: np.ndarray, mean_variances: np.ndarray) -> np.ndarray:
    """The sources' next R, given each one's A and B. R takes on the (bins, sources) `mean_variances`."""
    from scipy.ndimage import uniform_filter1d

    a, b = sums.transpose(1, 2, 0, 3, 4)
    powers = uniform_filter1d(_powers(covariances) * mean_variances[..., None, None], _SMOOTHING, axis=0)
    return _with_power(_towards_peak(covariances, a, b, _BOLDNESS), powers.clip(0) ** _FLATTENING)


def _powers(covariances: np.ndarray) -> np.ndarray:
    """Their mean eigenvalues, as (..., 1, 1)."""
    return np.trace(covariances, axis1=-2, axis2=-1).real[..., None, None] / covariances.shape[-1]


def _with_power(covariances: np.ndarray, powers: np.ndarray | float) -> np.ndarray:
    """Scaled to those mean eigenvalues, and safely invertible."""
    unit = covariances / (_powers(covariances) + 1e-100) + _LOADING * np.eye(covariances.shape[-1])
    return unit * np.maximum(powers, 1e-6)
