"""The files of data that is not sound: components, weights and cleaned channels, in the input's format."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.components import Decomposition, check_components
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.evaluation.table import Table
from bssworkbench.export.folder import Files, text_writer
from bssworkbench.figures.render import as_csv
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import load_data
from bssworkbench.preprocessing.stage import LoadedRecording


def data_files(
    demixer: Demixer,
    parts: Decomposition,
    loaded: LoadedRecording,
    stages: Preprocessing,
    remove: Sequence[int],
) -> tuple[Files, list[str]]:
    """They cover the whole recording, even if `loaded`, which the demixer was learnt from, is a stretch."""
    data, notes = loaded.data, []
    assert data
    if not np.isfinite(parts.demixing).all():
        raise WorkbenchError("the outputs have diverged, so there is nothing to export")
    check_components(remove, len(parts.demixing))
    if len(loaded.x) < len(data.x):
        loaded = load_data(data, loaded.name, loaded.used, stages)
        notes.append("The files cover the whole recording, not only the stretch that was chosen.")
    infos = [loaded.channels[number - 1] for number in loaded.used]
    names = tuple(f"Component {k + 1}" for k in range(len(parts.demixing)))
    units = tuple(infos[m].unit for m in demixer.microphones) if demixer.microphones else ("",) * len(names)
    rows = [(info.name, info.unit, *row) for info, row in zip(infos, parts.weights.tolist(), strict=True)]
    layout = data.layout
    files: Files = {
        f"components{layout.suffix}": lambda path: layout.write_signals(
            path, replace(data, x=demixer.apply(loaded.x), names=names, units=units)
        ),
        "weights.csv": text_writer(
            "\ufeff" + as_csv(Table("Weights", ("Channel", "Unit", *names), tuple(rows)))
        ),
    }
    if remove or stages.filters.descriptions:
        files[f"cleaned{layout.suffix}"] = lambda path: layout.write_channels(
            path, cleaned(parts, loaded, remove)
        )
    if remove:
        numbers = ", ".join(map(str, sorted(set(remove))))
        notes.append(f"cleaned{layout.suffix} is without component{'s' * (len(set(remove)) > 1)} {numbers}.")
    return files, notes


def cleaned(parts: Decomposition, loaded: LoadedRecording, remove: Sequence[int]) -> np.ndarray:
    """All of the input's channels: those in use filtered and without some components, the rest unchanged."""
    x = loaded.as_read.astype(float)
    x[:, [number - 1 for number in loaded.used]] = parts.without(loaded.x, remove) + loaded.offsets
    return x
