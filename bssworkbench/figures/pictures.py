"""Pictures as sources, mixtures and outputs."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.pictures import mixture_weights, output_weights, source_weights
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures.model import Figure, Image, carried_sources, per_run_title

_GAP = 0.04  # between pictures, as a share of their width


@dataclass(frozen=True, eq=False)
class PictureGroup:
    title: str
    pictures: np.ndarray  # (pictures, height, width, RGB) bytes
    labels: tuple[str, ...]
    sources: tuple[int | None, ...]  # the one that each shows; None for a blend


def input_groups(run: RunState) -> list[PictureGroup]:
    """The sources, if they are known, and the mixtures."""
    pictures = run.scene.pictures
    assert pictures
    n, mixtures = len(pictures.labels), pictures.blends(mixture_weights(run))
    if not run.scene.truth:
        return [PictureGroup("Mixtures", mixtures, pictures.labels, (None,) * n)]
    return [
        PictureGroup("Sources", pictures.blends(source_weights(run)), pictures.labels, tuple(range(n))),
        PictureGroup("Mixtures", mixtures, tuple(f"Mixture {k + 1}" for k in range(n)), (None,) * n),
    ]


def output_group(run: RunState, quick: bool = False) -> PictureGroup:
    """At half the size, if `quick`."""
    pictures = run.scene.pictures
    assert pictures
    outputs = (pictures.halved if quick else pictures).blends(output_weights(run))
    sources = carried_sources(run) if run.scene.truth else [None] * len(outputs)
    labels = (f"Output {k + 1}" for k in range(len(outputs)))
    return PictureGroup("Outputs", outputs, tuple(labels), tuple(sources))


def pictures_figure(snapshot: Snapshot) -> Figure:
    """One image, transparent between the pictures. Each group is a column of two, or else a row."""
    groups = [*input_groups(snapshot.run), output_group(snapshot.run)]
    n, height, width, _ = groups[0].pictures.shape
    gap = round(_GAP * width)
    cells = np.zeros((len(groups), n, height + gap, width + gap, 4), np.uint8)
    for cell, group in zip(cells[:, :, gap // 2 :, gap // 2 :], groups, strict=True):
        inside = cell[: len(group.pictures), :height, :width]
        inside[..., :3], inside[..., 3] = group.pictures, 255
    rows, columns = [group.title for group in groups], [str(k + 1) for k in range(n)]
    if n == 2:
        cells, rows, columns = cells.swapaxes(0, 1), columns, rows
    sheet = cells.swapaxes(1, 2).reshape(len(rows) * (height + gap), -1, 4)
    x_range, y_range = (0, sheet.shape[1]), (0, len(sheet))
    return Figure(
        per_run_title("Pictures", snapshot),
        x_range=x_range,
        y_range=y_range,
        square=True,
        x_ticks=tuple(((k + 0.5) * (width + gap), name) for k, name in enumerate(columns)),
        y_ticks=tuple(((k + 0.5) * (height + gap), name) for k, name in enumerate(rows[::-1])),
        image=Image(sheet[::-1], x_range, y_range, (0, 255)),
    )
