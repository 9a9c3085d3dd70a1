"""The files of a run on pictures."""

from functools import partial

import numpy as np

from bssworkbench.experiment.run.pictures import mixture_weights, output_weights
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.folder import Files
from bssworkbench.io.pictures import write_png
from bssworkbench.mixing.pictures import load_mixed_pictures

_LARGEST_SIDE = 4_096


def separated_pictures(run: RunState) -> np.ndarray:
    """(outputs, height, width, RGB) bytes. Files that came mixed are read again, at their own size."""
    recording = run.settings.recording
    pictures = load_mixed_pictures(recording.files, _LARGEST_SIDE) if recording else run.scene.pictures
    assert pictures
    return pictures.blends(output_weights(run))


def picture_files(run: RunState) -> Files:
    """The outputs, and the mixtures if they were made here."""
    assert run.scene.pictures
    groups = {"source": separated_pictures(run)}
    if run.scene.truth:
        groups["mixture"] = run.scene.pictures.blends(mixture_weights(run))
    return {
        f"{name}-{k}.png": partial(write_png, picture=picture)
        for name, group in groups.items()
        for k, picture in enumerate(group, 1)
    }
