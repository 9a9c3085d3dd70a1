"""A view that is drawn many times as pixels. Its axes are drawn again only when they change."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bssworkbench.evaluation.table import Table
from bssworkbench.figures.model import Figure, Range, layers, limits
from bssworkbench.figures.render import draw, draw_series, styled

_NOT_ON_THE_AXES = ("series", "cursor", "image", "data", "handles", "start_at", "meaning")


@dataclass(frozen=True, eq=False)
class Frame:
    """Both parts are (height, width, RGBA). Frames with the same axes share one `background`."""

    background: np.ndarray
    data: np.ndarray  # the series, over the background or on their own


class Panel:
    """`final` is the view at the end of the run, whose ranges keep the axes of a growing curve still."""

    def __init__(self, pixels: tuple[int, int], dpi: float, final: Figure | Table) -> None:
        self._inches, self._dpi, self._final = (pixels[0] / dpi, pixels[1] / dpi), dpi, final
        self._pixels = pixels
        self._key: Any = None
        self._axes: Any = None
        self._background = np.zeros(0)

    def frame(self, content: Figure | Table, transparent: bool = False) -> Frame:
        """With `transparent`, the data is on its own, to be laid over the background."""
        bare = self._without_data(content) if isinstance(content, Figure) else content
        # A picture changes at every moment, so it is drawn as data is; on its own, data is only lines.
        picture = None
        if isinstance(bare, Figure) and (image := bare.image) and image.is_picture and not transparent:
            picture, bare = (
                image.values,
                replace(bare, image=replace(image, values=np.zeros((1, 1, 4), np.uint8))),
            )
        with styled():
            if (key := _key(bare)) != self._key:
                self._key = key
                self._draw_background(bare)
            pixels = np.asarray(self._axes.figure.canvas.buffer_rgba())
            pixels[:] = 0 if transparent else self._background
            if picture is not None:
                self._axes.images[0].set(data=picture, interpolation="bilinear", resample=False)
                self._axes.draw_artist(self._axes.images[0])
            if isinstance(content, Figure):
                self._draw_data(content)
        return Frame(self._background, pixels.copy())

    def box(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the last frame's axes, in pixels."""
        left, bottom, right, top = np.rint(self._axes.bbox.extents).astype(int).tolist()
        return left, self._pixels[1] - top, right, self._pixels[1] - bottom

    def _without_data(self, figure: Figure) -> Figure:
        """The same axes and legend."""
        final = self._final
        alike = isinstance(final, Figure) and (final.x_label, final.y_label) == (
            figure.x_label,
            figure.y_label,
        )
        own, last = limits(figure), limits(final if alike and isinstance(final, Figure) else figure)

        def span(axis: int, log: bool) -> Range:
            low, high = min(own[axis][0], last[axis][0]), max(own[axis][1], last[axis][1])
            return (10**low, 10**high) if log else (low, high)

        nothing = np.zeros(0)
        named = [
            replace(each, x=nothing, y=nothing, extra=nothing, smoothed=None)
            for each in figure.series
            if each.label and each.in_legend
        ]
        x_range, y_range = span(0, figure.log_x), span(1, figure.log_y)
        return replace(figure, series=named, x_range=x_range, y_range=y_range, cursor=None)

    def _draw_background(self, bare: Figure | Table) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure as Canvas

        # Half a pixel more, as matplotlib rounds the size down.
        canvas = Canvas(np.add(self._inches, 0.5 / self._dpi).tolist(), self._dpi, layout="constrained")
        agg, self._axes = FigureCanvasAgg(canvas), canvas.add_subplot()
        draw(self._axes, bare)
        agg.draw()
        self._background = np.array(agg.buffer_rgba())

    def _draw_data(self, figure: Figure) -> None:
        axes = self._axes
        before = set(axes.get_children())
        for series in layers(figure):
            draw_series(axes, series)
        for artist in sorted((each for each in axes.get_children() if each not in before), key=_depth):
            axes.draw_artist(artist)
            artist.remove()


def _depth(artist: Any) -> float:
    return artist.get_zorder()


def _key(bare: Figure | Table) -> Any:
    """Equal for two views whose backgrounds look the same."""
    if isinstance(bare, Table):
        return repr((bare.title, bare.header, bare.rows))
    legend = [(each.label, each.colour, each.style) for each in bare.series]
    rest = [getattr(bare, each.name) for each in fields(bare) if each.name not in _NOT_ON_THE_AXES]
    return legend, rest, bare.image and (bare.image.levels, hash(bare.image.values.tobytes()))
