"""The files of one run: its sources, the mixture without each, what was heard, and its demixer."""

from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.base import storage
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.data import data_files
from bssworkbench.export.folder import DEMIXER_FILES, Files, write_folder
from bssworkbench.export.pictures import picture_files
from bssworkbench.export.saved_demixer import SavedDemixer
from bssworkbench.export.turns import turn_files
from bssworkbench.io.audio import energy, peak, write_wav
from bssworkbench.preprocessing.stage import LoadedRecording

_CEILING = 2.0  # float WAV does not clip, so the scale is kept up to twice full scale
_NEGLIGIBLE = 1e-5  # of the mixture's power: a rest below this is only rounding


def export_run(run: RunState, folder: Path, overwrite: bool = False, without: bool = True) -> list[str]:
    """Write a run's sources, its demixer and, if `without`, the mixture less each source. Returns notes."""
    files, notes = run_files(run, without)
    write_folder(folder, files, overwrite, run.settings.files)
    return notes


def run_files(run: RunState, without: bool) -> tuple[Files, list[str]]:
    scene = run.scene
    if scene.pictures:
        return picture_files(run) | dict.fromkeys(DEMIXER_FILES, SavedDemixer.of(run).write), []
    if scene.recording and not scene.is_sound:
        stages = run.settings.preprocessing
        files, notes = data_files(run.demixer, run.decomposition, scene.recording, stages, run.removed)
        return files | dict.fromkeys(DEMIXER_FILES, SavedDemixer.of(run).write), notes
    with np.errstate(all="ignore"):
        everywhere = run.settings.outputs == "all-microphones" and not run.settings.microphone
        outputs = run.demixer.images(scene.x) if everywhere else run.outputs
    recording = None if scene.sources else scene.recording  # simulated recorders leave no files
    files, notes = audio_files(run.demixer, scene.x, outputs, scene.sample_rate, without, recording)
    if recording:
        files |= turn_files(run.outputs, scene.sample_rate, run.settings.recording)
    if run.heard is not None:
        files |= _heard_files(run, recording)
    if scene.live:
        notes.append(f"Of a live input, this is the last {len(scene.x) / scene.sample_rate:.1f} s.")
    return files | dict.fromkeys(DEMIXER_FILES, SavedDemixer.of(run).write), notes


def _heard_files(run: RunState, recording: LoadedRecording | None) -> Files:
    """An online run's own outputs, numbered as its sources are. Their scale is arbitrary, so none clips."""
    assert run.heard is not None
    heard = storage.by_blocks(lambda block: np.nan_to_num(block[:, run.order], posinf=0, neginf=0), run.heard)
    heard /= max(peak(heard), 1)
    heard = as_recorded(heard, run.demixer.microphones, recording)
    return {
        f"heard-{k}.wav": partial(write_wav, x=signal, rate=run.scene.sample_rate)
        for k, signal in enumerate(heard.T, 1)
    }


def audio_files(
    demixer: Demixer,
    x: np.ndarray,
    sources: np.ndarray,
    rate: int,
    without: bool,
    recording: LoadedRecording | None = None,
) -> tuple[Files, list[str]]:
    """The sources and the rest; `without`, the mixture less each; the mixture, unless a `recording`."""
    notes = []

    def writers(signals: dict[str, np.ndarray], what: str) -> Files:
        loudest = float(np.max([peak(signal) for signal in signals.values()]))
        if not np.isfinite(loudest):
            raise WorkbenchError("the outputs have diverged, so there is no sound to export")
        gain = 1 / loudest if loudest > _CEILING else 1
        if gain != 1:
            notes.append(f"{what} turned down by {-20 * np.log10(gain):.1f} dB, to be safe to play.")
        return {name: partial(write_wav, x=signal, rate=rate, gain=gain) for name, signal in signals.items()}

    def numbered(name: str, signals: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{name}-{k + 1}.wav": signals[:, k] for k in range(signals.shape[1])}

    files = writers(
        numbered("source", as_recorded(sources, demixer.microphones, recording)), "The sources were"
    )
    if without:
        rests = _without(*demixer.after_dereverberation(x), sources, recording)
        files |= writers(numbered("without", rests), "The mixtures without each source were")
    if (rest := _rest(demixer, x, sources, recording)) is not None:
        files |= writers({"rest.wav": rest}, "The rest was")
        notes.append("What belongs to no source, such as noise, is in rest.wav.")
    if recording is None:
        files |= writers({"mixture.wav": x}, "The mixture was")
    return files, notes


def as_recorded(
    signals: np.ndarray, microphones: Sequence[int] | None, recording: LoadedRecording | None
) -> np.ndarray:
    """Sources at their `microphones`, or (samples, sources, microphones) images, timed as the input was."""
    if recording is None:
        return signals
    if signals.ndim == 2:
        return recording.as_recorded(signals, microphones)
    _, n_sources, n_microphones = signals.shape
    timed = recording.as_recorded(signals.reshape(len(signals), -1), [*range(n_microphones)] * n_sources)
    return timed.reshape(-1, n_sources, n_microphones)


def _without(
    demixer: Demixer, x: np.ndarray, sources: np.ndarray, recording: LoadedRecording | None
) -> np.ndarray:
    """The sum of the microphones at which the sources are heard, less each source's part in it."""
    if sources.ndim == 3:
        return as_recorded(storage.by_blocks(np.subtract, x[:, None], sources), None, recording)

    def rests(m: int) -> np.ndarray:
        own = np.equal(demixer.microphones or -1, m)
        images = sources if own.all() else demixer.project_back(m).apply(x)
        less = storage.by_blocks(lambda x, y, at_m: x[:, [m]] - np.where(own, y, at_m), x, sources, images)
        return as_recorded(less, [m] * sources.shape[1], recording)

    return reduce(partial(storage.by_blocks, np.add), map(rests, set(demixer.microphones or [0])))


def _rest(
    demixer: Demixer, x: np.ndarray, sources: np.ndarray, recording: LoadedRecording | None
) -> np.ndarray | None:
    """What no source holds, with a channel for each microphone that they are heard at. None if nothing."""
    demixer, x = demixer.after_dereverberation(x)
    if demixer.microphones is None:
        return None
    microphones = list(range(x.shape[1])) if sources.ndim == 3 else sorted(set(demixer.microphones))
    total = partial(storage.by_blocks, partial(np.sum, axis=1))
    if sources.ndim == 3 or len(microphones) == 1:
        held = total(sources).reshape(len(x), -1)
    else:
        held = storage.side_by_side([total(demixer.project_back(m).apply(x)) for m in microphones])
    rest = storage.by_blocks(lambda x, held: x[:, microphones] - held, x, held)
    if energy(rest) <= _NEGLIGIBLE * sum(energy(x[:, m : m + 1]) for m in microphones):
        return None
    return as_recorded(rest, microphones, recording)
