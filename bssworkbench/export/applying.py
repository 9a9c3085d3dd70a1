"""Applying a saved demixer to another recording's files."""

from dataclasses import dataclass
from pathlib import Path

from bssworkbench.algorithms.demixers.components import Decomposition
from bssworkbench.base.errors import InputError, MissingSettingError
from bssworkbench.dsp.whitening import mean_and_covariance
from bssworkbench.export import folder as export
from bssworkbench.export.audio import audio_files
from bssworkbench.export.data import data_files
from bssworkbench.export.saved_demixer import load_demixer
from bssworkbench.export.turns import turn_files
from bssworkbench.io.data import read_data
from bssworkbench.preprocessing.recording import Recording, count_channels, load_recording


@dataclass(frozen=True)
class Applied:
    files: list[str]  # the names of those that hold the sources
    channels: tuple[int, ...]
    notes: list[str]


def apply_to_files(
    demixer: Path,
    recording: Recording,
    folder: Path,
    overwrite: bool,
    without: bool,
    remove: tuple[int, ...] = (),
) -> Applied:
    """Write the sources to `folder`. Unless the recording names channels, the demixer's own are used."""
    if recording.is_pictures:
        raise InputError("a saved demixer cannot be applied to pictures; separate them instead")
    saved = load_demixer(demixer)
    inputs = [demixer, *recording.files]
    if remove and not saved.content:
        raise InputError("remove: is for data that is not sound; for sound, use --without")
    recording = recording.changed(content=saved.content or "sound")
    if recording.is_data_file:
        try:
            data = read_data(recording.files[0], recording.sample_rate, recording.variable)
        except MissingSettingError:  # a file with no sample rate is taken to have the demixer's
            data = read_data(recording.files[0], saved.sample_rate, recording.variable)
            recording = recording.changed(sample_rate=saved.sample_rate)
    n_channels = data.x.shape[1] if recording.is_data_file else count_channels(recording.files)
    chosen = saved.channels_for(n_channels, recording.channels)
    export.check_folder(folder, (), overwrite, inputs)
    loaded = load_recording(recording.changed(channels=chosen), saved.preprocessing, len(chosen) == 1)
    fitting = saved.for_recording(loaded)
    sources = fitting.apply_to(loaded, chosen=recording.channels is not None)
    if not loaded.is_sound:
        parts = Decomposition.of(saved.demixer, mean_and_covariance(loaded.x)[1])
        files, notes = data_files(saved.demixer, parts, loaded, saved.preprocessing, remove)
        export.write_folder(folder, files, overwrite, inputs)
        return Applied(list(files), loaded.used, [*loaded.notes, *notes])
    audio, notes = audio_files(fitting.demixer, loaded.x, sources, loaded.sample_rate, without, loaded)
    if fitting is not saved:
        notes.append("The demixer follows the moves in another recording, so its last filters were used.")
    turns = turn_files(sources, loaded.sample_rate, recording)
    export.write_folder(folder, audio | turns, overwrite, inputs)
    return Applied(export.main_files(audio), loaded.used, [*loaded.notes, *notes])
