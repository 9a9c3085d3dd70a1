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
    """A column for each group, as one image that is transparent between the pictures."""
    groups = [*input_groups(snapshot.run), output_group(snapshot.run)]
    n, height, width, _ = groups[0].pictures.shape
    gap = round(_GAP * width)
    down, across = height + gap, width + gap
    sheet = np.zeros((n * down, len(groups) * across, 4), np.uint8)
    for column, group in enumerate(groups):
        for row, picture in enumerate(group.pictures):
            cell = sheet[row * down + gap // 2 :, column * across + gap // 2 :][:height, :width]
            cell[..., :3], cell[..., 3] = picture, 255
    x_range, y_range = (0, sheet.shape[1]), (0, len(sheet))
    return Figure(
        per_run_title("Pictures", snapshot),
        x_range=x_range,
        y_range=y_range,
        square=True,
        x_ticks=tuple(((column + 0.5) * across, group.title) for column, group in enumerate(groups)),
        y_ticks=tuple(((n - row - 0.5) * down, str(row + 1)) for row in range(n)),
        image=Image(sheet[::-1], x_range, y_range, (0, 255)),
    )
