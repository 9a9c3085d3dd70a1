"""Applying a saved demixer to another recording's files."""

from dataclasses import dataclass
from pathlib import Path

from bssworkbench.export import folder as export
from bssworkbench.export.audio import audio_files
from bssworkbench.export.saved_demixer import load_demixer
from bssworkbench.export.turns import turn_files
from bssworkbench.preprocessing.recording import Recording, count_channels, load_recording


@dataclass(frozen=True)
class Applied:
    n_sources: int
    channels: tuple[int, ...]
    notes: list[str]


def apply_to_files(
    demixer: Path, recording: Recording, folder: Path, overwrite: bool, without: bool
) -> Applied:
    """Write the sources to `folder`. Unless the recording names channels, the demixer's own are used."""
    saved = load_demixer(demixer)
    inputs = [demixer, *recording.files]
    chosen = saved.channels_for(count_channels(recording.files), recording.channels)
    export.check_folder(folder, (), overwrite, inputs)
    loaded = load_recording(recording.changed(channels=chosen), saved.preprocessing, len(chosen) == 1)
    fitting = saved.for_recording(loaded)
    sources = fitting.apply_to(loaded, chosen=recording.channels is not None)
    audio, notes = audio_files(fitting.demixer, loaded.x, sources, loaded.sample_rate, without, loaded)
    if fitting is not saved:
        notes.append("The demixer follows the moves in another recording, so its last filters were used.")
    turns = turn_files(sources, loaded.sample_rate, recording)
    export.write_folder(folder, audio | turns, overwrite, inputs)
    return Applied(sources.shape[1], loaded.used, [*loaded.notes, *notes])
