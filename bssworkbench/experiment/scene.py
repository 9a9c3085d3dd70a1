"""The signal that a run works on, with the truth behind it where that is known."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.components import check_components
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES, require_memory
from bssworkbench.base.memo import remembered
from bssworkbench.dsp.whitening import mean_and_covariance
from bssworkbench.experiment.recorders import Recorders
from bssworkbench.experiment.schema import Experiment
from bssworkbench.io.audio import peak
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.base import FileVersion, version
from bssworkbench.mixing.kinds import Mixing
from bssworkbench.mixing.moving import MovingSystem
from bssworkbench.mixing.pictures import LearnFrom, Pictures, load_mixed_pictures, load_pictures
from bssworkbench.mixing.room import RoomMixing
from bssworkbench.mixing.sources import Source, load_sources
from bssworkbench.mixing.system import MixingSystem, add_noise
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording, load_recording
from bssworkbench.preprocessing.references import load_references
from bssworkbench.preprocessing.stage import LoadedRecording


@dataclass(frozen=True, eq=False)
class Sources:
    samples: np.ndarray
    labels: tuple[str, ...]
    _spectra: dict[int, np.ndarray] = field(default_factory=dict)

    @remembered
    def power(self) -> np.ndarray:
        return np.einsum("ti,ti->i", self.samples, self.samples) / len(self.samples)

    def spectrum(self, n_fft: int) -> np.ndarray:
        """Each source's power, gathered into the nearest bin of an `n_fft` transform: (bins, sources)."""
        if n_fft not in self._spectra:
            length = n_fft * -(-len(self.samples) // n_fft)
            nearest = np.rint(np.arange(length // 2 + 1) * n_fft / length).astype(int)
            periodograms = (np.abs(np.fft.rfft(source, length)) ** 2 for source in self.samples.T)
            self._spectra[n_fft] = np.array([np.bincount(nearest, p) for p in periodograms]).T
        return self._spectra[n_fft]


@dataclass(frozen=True, eq=False, kw_only=True)
class PictureSources(Sources):
    """Its samples are what is learnt from, but interference is measured as it is seen, in the pixels."""

    pictures: Pictures

    @remembered
    def power(self) -> np.ndarray:
        return self.pictures.layers.mean(axis=3).var(axis=(1, 2), dtype=float)


@dataclass(frozen=True, eq=False)
class Truth:
    """What the algorithm is never told."""

    sources: Sources
    mixing: MixingSystem

    def images(self, microphone: int) -> np.ndarray:
        """Each source alone as one microphone hears it: (samples, sources)."""
        return self.mixing.images(self.sources.samples, microphone)


@dataclass(frozen=True, eq=False)
class RecordedTruth:
    """The truth behind a room with separate recorders.

    Their clocks and the preprocessing come between the room and the demixer, so P = W A is not the global
    system. Such a scene therefore has no `truth`, and is measured as a recording with references is.
    """

    room: Truth
    recorders: Recorders


@dataclass(frozen=True, eq=False)
class Scene:
    problem: Problem
    truth: Truth | None = None
    recording: LoadedRecording | None = None
    live: bool = False  # the mixture is a ring that microphones are filling
    recorded_truth: RecordedTruth | None = None
    mixed_until: float = np.inf  # after a drag, the position in the run up to which it holds (see drags.py)
    pictures: Pictures | None = None  # of which `x` holds the edges or the pixels

    @classmethod
    def of_recording(cls, recording: LoadedRecording, n_sources: int | None) -> "Scene":
        if not recording.is_sound:
            if n_sources and n_sources > recording.rank:
                raise InputError(
                    f"sources: the channels in use hold only {recording.rank} independent signals"
                )
            count, known = n_sources or recording.rank, n_sources is not None
            return cls(
                Problem(recording.x, recording.sample_rate, count, known, is_sound=False), recording=recording
            )
        count = n_sources or min(recording.x.shape[1], MAX_SOURCES)
        return cls(
            Problem(recording.for_learning(), recording.sample_rate, count, n_sources is not None),
            recording=recording,
        )

    @property
    def x(self) -> np.ndarray:
        return self.recording.x if self.recording else self.problem.x

    @property
    def sample_rate(self) -> int:
        return self.problem.sample_rate

    @property
    def exact_rate(self) -> float:
        """For times and frequencies. That of data need not be whole."""
        return self.recording.exact_rate if self.recording else self.sample_rate

    @property
    def is_sound(self) -> bool:
        return self.problem.is_sound

    @remembered
    def covariance(self) -> np.ndarray:
        return mean_and_covariance(self.x)[1]

    @property
    def sources(self) -> Sources | None:
        """What was mixed, if that was done here."""
        truth = self.recorded_truth.room if self.recorded_truth else self.truth
        return truth.sources if truth else None

    def talkers_at(self, sample: int) -> np.ndarray | None:
        """Where the talkers are, if any of them moves: (talkers, 3)."""
        truth = self.recorded_truth.room if self.recorded_truth else self.truth
        system = truth.mixing.in_force_at(sample) if truth else None
        return system.positions_at(sample)[0] if isinstance(system, MovingSystem) else None

    @property
    def has_references(self) -> bool:
        return bool(self.sources or (self.recording and self.recording.references is not None))

    @property
    def source_names(self) -> tuple[str, ...]:
        """Of the references."""
        return (
            self.sources.labels if self.sources else self.recording.reference_names if self.recording else ()
        )

    @remembered
    def references(self) -> np.ndarray | None:
        """What a perfect separation would give: each source as the first microphone hears it."""
        if self.sources:
            return self._images(0)
        return self.recording.references if self.recording else None

    def references_at(self, microphone: int) -> np.ndarray:
        """The same for any microphone, from 0."""
        if microphone and self.sources:
            return self._images(microphone)
        if microphone and (recording := self.recording):
            paths, first = recording.reference_files, recording.first_row - recording.origin
            found = load_references(paths, self.x[:, microphone:], self.sample_rate, first)[0]
            if found is not None:
                return found
        assert self.references is not None
        return self.references

    def _images(self, column: int) -> np.ndarray:
        if self.truth:
            return self.truth.images(column)
        assert self.recorded_truth and self.recording
        images = self.recorded_truth.room.images(self.channels[column] - 1)
        return self.recorded_truth.recorders.in_step_with(self.recording, column, images)

    @property
    def channels(self) -> tuple[int, ...]:
        """The number, from 1, by which users know each microphone."""
        return self.recording.used if self.recording else tuple(range(1, self.x.shape[1] + 1))

    def problem_for(self, settings: Experiment) -> Problem:
        """The problem, with the microphone at which the settings want the outputs."""
        if settings.remove and self.is_sound:
            raise InputError("remove: is for data that is not sound; for sound, use --without")
        check_components(settings.remove, self.problem.n_sources)
        if settings.microphone is None:
            best = settings.outputs in ("best-microphone", "all-microphones")
            return replace(self.problem, microphone=None if best else 0)
        if settings.microphone not in self.channels:
            in_use = ", ".join(map(str, self.channels))
            raise InputError(f"microphone: {settings.microphone} is not among the channels in use ({in_use})")
        return replace(self.problem, microphone=self.channels.index(settings.microphone))

    @remembered
    def peak(self) -> float:
        return peak(self.x)


def build_scene(e: Experiment) -> Scene:
    """The last few are remembered, so runs on one mixture share it, until one of its files changes."""
    versions = tuple(map(version, e.files if e.mixing else e.recording.files if e.recording else ()))
    if e.has_pictures:
        return _of_pictures(e, versions)
    if e.recording:
        references = tuple(version(path) for path in e.recording.references if path.exists())
        return _recorded(e.recording, e.preprocessing, e.dereverberates, versions + references)
    if e.mixing is None:
        raise InputError("the experiment has no signal: give it sources and their mixing, or a recording")
    n_samples = round(e.duration * e.sample_rate)
    drawn = e.shuffle or any(source.kind == "signal" for source in e.sources)
    sources = _sources(
        e.sources, n_samples, e.sample_rate, e.level, e.seed if drawn else 0, e.shuffle, versions
    )
    scene = _mixed(sources, e.mixing, e.sample_rate, e.seed, e.noise_db if e.noise else None)
    return _on_recorders(scene, e.mixing, e.preprocessing) if e.has_recorders else scene


@lru_cache(maxsize=1)
def _recorded(
    recording: Recording, stages: Preprocessing, allow_mono: bool, _versions: tuple[FileVersion, ...]
) -> Scene:
    return Scene.of_recording(load_recording(recording, stages, allow_mono), recording.sources)


@lru_cache(maxsize=2)
def _sources(
    sources: tuple[Source, ...],
    n_samples: int,
    sample_rate: int,
    level: float,
    seed: int,
    shuffle: bool,
    _versions: tuple[FileVersion, ...],
) -> Sources:
    # With their mixture, outputs and references, sources come to about 70 bytes a sample.
    require_memory(80 * n_samples * len(sources), "mixing these sources")
    samples = load_sources(sources, n_samples, sample_rate, level, seed)
    if shuffle:
        shifts = np.random.default_rng(seed).integers(n_samples, size=len(sources))
        samples = np.stack([np.roll(s, shift) for s, shift in zip(samples.T, shifts, strict=True)], axis=1)
    return Sources(samples, tuple(source.label for source in sources))


@lru_cache(maxsize=4)
def _mixed(sources: Sources, mixing: Mixing, sample_rate: int, seed: int, noise_db: float | None) -> Scene:
    n_sources = len(sources.labels)
    system = mixing.build(n_sources, sample_rate, seed)
    require_memory(24 * len(sources.samples) * system.filters.n_outputs, "mixing these sources")
    x = mixing.with_ambient_noise(system.apply(sources.samples), sample_rate, seed)
    x = np.ascontiguousarray(add_noise(x, noise_db, seed))
    return Scene(Problem(x, sample_rate, n_sources), Truth(sources, system))


def _of_pictures(e: Experiment, versions: tuple[FileVersion, ...]) -> Scene:
    n_drawn = round(e.duration * e.sample_rate) if e.algorithm.online else None
    require_memory(80 * (n_drawn or 0) * len(e.sources or e.files), "drawing so many samples")
    drawing = (e.learn_from, n_drawn, e.seed)
    if e.recording:
        return _came_mixed(versions, e.recording.sources, e.sample_rate, drawing)
    sources = _picture_sources(e.sources, e.level, drawing, versions)
    return _mixed_pictures(sources, e.mixing, e.sample_rate, e.noise_db if e.noise else None, drawing)


_Drawing = tuple[LearnFrom, int | None, int]  # the arguments of `Pictures.samples`


@lru_cache(maxsize=2)
def _came_mixed(files: tuple[FileVersion, ...], count: int | None, rate: int, drawing: _Drawing) -> Scene:
    pictures = load_mixed_pictures([file.path for file in files])
    x = pictures.samples(*drawing)
    if (rank := int(np.linalg.matrix_rank(x.T @ x, rtol=1e-9))) < (count or 2):
        raise InputError(f"these files hold fewer than {count or 2} different pictures")
    problem = Problem(x, rate, count or rank, count is not None, is_sound=False, is_pictures=True)
    return Scene(problem, pictures=pictures)


@lru_cache(maxsize=2)
def _picture_sources(
    sources: tuple[Source, ...], level: float, drawing: _Drawing, _versions: tuple[FileVersion, ...]
) -> PictureSources:
    pictures = load_pictures(sources, level)
    return PictureSources(pictures.samples(*drawing), pictures.labels, pictures=pictures)


@lru_cache(maxsize=4)
def _mixed_pictures(
    sources: PictureSources, mixing: Mixing, rate: int, noise_db: float | None, drawing: _Drawing
) -> Scene:
    pictures, n, seed = sources.pictures, len(sources.labels), drawing[2]
    system = mixing.build(n, rate, seed)
    x = system.apply(sources.samples)
    if noise_db is not None:
        rms = np.sqrt(np.mean(system.filters.taps[..., 0] ** 2 @ sources.power) * 10 ** (noise_db / 10))
        grain = np.random.default_rng(seed).normal(0, rms, (*pictures.layers.shape[:3], 1))
        noise = Pictures(grain.astype(np.float32).repeat(3, axis=3), pictures.labels)
        x = x + noise.samples(*drawing)
        pictures = Pictures(np.concatenate([pictures.layers, noise.layers]), pictures.labels)
    problem = Problem(np.ascontiguousarray(x), rate, n, is_sound=False, is_pictures=True)
    return Scene(problem, Truth(sources, system), pictures=pictures)


@lru_cache(maxsize=4)
def _on_recorders(mixed: Scene, room: RoomMixing, stages: Preprocessing) -> Scene:
    assert mixed.truth
    require_memory(3 * mixed.x.nbytes, "simulating the recorders")
    recorders = Recorders.of(room, mixed.sample_rate)
    scene = Scene.of_recording(recorders.record(mixed.x, stages), mixed.problem.n_sources)
    return replace(scene, recorded_truth=RecordedTruth(mixed.truth, recorders))


@lru_cache(maxsize=2)
def bss_evaluator(scene: Scene, microphones: frozenset[int], own: bool = False) -> BssEval:
    """BSS Eval against each source at that one of the outputs' `microphones` which hears it best.

    With `own`, source j is at microphone j. It can take 100 MB, so scenes do not each keep one.
    """
    images = {m: scene.references_at(m) for m in sorted(microphones)}
    n_sources = min(each.shape[1] for each in images.values())
    if own and scene.sources:
        chosen = list(range(n_sources))
    elif len(images) > 1:
        sdr = [BssEval(each[:, :n_sources]).pairs(scene.x[:, m, None])[0][:, 0] for m, each in images.items()]
        chosen = [list(images)[k] for k in np.nan_to_num(sdr, nan=-np.inf).argmax(axis=0)]
    else:
        chosen = list(images) * n_sources
    return BssEval(storage.side_by_side([images[m][:, j] for j, m in enumerate(chosen)]))


@lru_cache(maxsize=1)
def dry_evaluator(scene: Scene) -> BssEval:
    """BSS Eval against the sources themselves, each delayed until just before it reaches a microphone."""
    assert scene.truth
    filters, sources = scene.truth.mixing.filters, scene.truth.sources.samples
    arrivals = filters.lags[np.abs(filters.taps).argmax(axis=2).min(axis=0)] - scene.sample_rate // 250
    delayed = (np.pad(s, (max(lag, 0), 0))[: len(s)] for s, lag in zip(sources.T, arrivals, strict=True))
    return BssEval(np.column_stack(list(delayed)))
