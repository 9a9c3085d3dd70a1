"""The files of one run: its sources, the mixture without each, and its demixer."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.folder import DEMIXER_FILES, Files, write_folder
from bssworkbench.export.saved_demixer import SavedDemixer
from bssworkbench.io.audio import peak, write_wav
from bssworkbench.preprocessing.stage import LoadedRecording

_CEILING = 2.0  # float WAV does not clip, so the scale is kept up to twice full scale


def export_run(run: RunState, folder: Path, overwrite: bool = False, without: bool = True) -> list[str]:
    """Write a run's sources, its demixer and, if `without`, the mixture less each source. Returns notes."""
    files, notes = run_files(run, without)
    write_folder(folder, files, overwrite, run.settings.files)
    return notes


def run_files(run: RunState, without: bool) -> tuple[Files, list[str]]:
    scene = run.scene
    with np.errstate(all="ignore"):
        outputs = run.outputs
    files, notes = audio_files(run.demixer, scene.x, outputs, scene.sample_rate, without, scene.recording)
    if scene.live:
        notes.append(f"Of a live input, this is the last {len(scene.x) / scene.sample_rate:.1f} s.")
    return files | dict.fromkeys(DEMIXER_FILES, SavedDemixer.of(run).write), notes


def audio_files(
    demixer: Demixer,
    x: np.ndarray,
    sources: np.ndarray,
    rate: int,
    without: bool,
    recording: LoadedRecording | None = None,
) -> tuple[Files, list[str]]:
    """The sources; `without`, microphone 1 less each; and the mixture, unless it is a `recording`."""
    notes = []

    def writers(signals: dict[str, np.ndarray], what: str) -> Files:
        loudest = float(np.max([peak(signal) for signal in signals.values()]))
        if not np.isfinite(loudest):
            raise WorkbenchError("the outputs have diverged, so there is no sound to export")
        gain = 1 / loudest if loudest > _CEILING else 1
        if gain != 1:
            notes.append(f"{what} turned down by {-20 * np.log10(gain):.1f} dB, to be safe to play.")

        def writer(signal: np.ndarray) -> Callable[[Path], None]:
            return lambda scratch: write_wav(scratch, signal * gain, rate)

        return {name: writer(signal) for name, signal in signals.items()}

    timed = recording.as_recorded(sources, demixer.microphones) if recording else sources
    files = writers({f"source-{k}.wav": y for k, y in enumerate(timed.T, 1)}, "The sources were")
    if without:
        at_first = demixer.project_back(0)
        images = sources if at_first is demixer else at_first.apply(x)
        rests = recording.as_recorded(x[:, :1] - images) if recording else x[:, :1] - images
        files |= writers(
            {f"without-{k}.wav": rest for k, rest in enumerate(rests.T, 1)},
            "The mixtures without each source were",
        )
    if recording is None:
        files |= writers({"mixture.wav": x}, "The mixture was")
    return files, notes
