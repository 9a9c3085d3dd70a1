"""Figures as files: PNG, SVG or PDF through matplotlib, and their numbers as CSV."""

import csv
import io
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.numbers import shown
from bssworkbench.base.saving import replacing
from bssworkbench.base.spreadsheets import as_text
from bssworkbench.evaluation.table import Table
from bssworkbench.figures.latex import as_latex
from bssworkbench.figures.model import Figure, Series, layers, limits

FORMATS = ("png", "svg", "pdf", "csv")
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.8},
    "dashed": {"linewidth": 1.5, "linestyle": "--"},
    "dotted": {"linewidth": 1.5, "linestyle": ":"},
    "thin": {"linewidth": 0.9},
    "faint": {"linewidth": 0.8, "alpha": 0.45},
    "dots": {"linestyle": "", "marker": ".", "markersize": 2, "alpha": 0.5, "rasterized": True},
    "markers": {"linestyle": "", "marker": "o", "markersize": 7},
}
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType; many publishers refuse the default, Type 3
}
matplotlib_lock = threading.Lock()  # its settings, fonts and TeX parser are global


def save_figure(figure: Figure | Table, path: Path) -> None:
    """The path's suffix chooses the format."""
    form = path.suffix.lower().lstrip(".")
    if form == "tex" and isinstance(figure, Table):
        with replacing(path) as scratch:
            scratch.write_bytes(as_latex(figure).encode())
        return
    if form not in FORMATS:
        raise InputError(f"{path.name}: the name should end in {', '.join('.' + each for each in FORMATS)}")
    content = as_csv(figure).encode("utf-8-sig") if form == "csv" else as_picture(figure, form)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def as_csv(figure: Figure | Table) -> str:
    """A table as it stands; a figure with one row per point; a lone image as a grid."""
    if isinstance(figure, Table):
        rows: list[Any] = [figure.header, *figure.rows]
    else:
        figure = figure.data or figure
        rows = [("Series", figure.x_label, figure.y_label)]
        for series in figure.series:
            lines = {series.label: series.y}
            if series.style == "band" and series.extra is not None:
                lines = {f"{series.label}, lower": series.y, f"{series.label}, upper": series.extra}
            for label, y in lines.items():
                rows += zip(repeat(label or figure.title), series.x.tolist(), y.tolist())
        if (image := figure.image) and not figure.series:
            if image.is_picture:
                raise InputError("pictures cannot be saved as CSV; choose PNG, SVG or PDF")
            n_rows, n_columns = image.values.shape
            xs = np.linspace(*image.x_range, 2 * n_columns + 1)[1::2].tolist()
            ys = np.linspace(*image.y_range, 2 * n_rows + 1)[1::2].tolist()
            rows = [(f"{image.label}: {figure.y_label} by {figure.x_label}", *xs)]
            rows += [(y, *values) for y, values in zip(ys, image.values.tolist(), strict=True)]
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: str | float) -> str | float:
    """A spreadsheet must not read a label as a formula, nor "nan" as a label."""
    if isinstance(cell, str):
        return as_text(cell)
    return cell if np.isfinite(cell) else ""


@contextmanager
def styled(font_size: float = 10) -> Iterator[None]:
    """Within the block, matplotlib is this thread's alone and has our settings."""
    import matplotlib

    warnings.filterwarnings("ignore", "Glyph .* missing from font")  # a label may hold any character
    with matplotlib_lock, matplotlib.rc_context({**_STYLE, "font.size": font_size}):  # type: ignore[dict-item]
        yield


def as_picture(
    figure: Figure | Table,
    form: str,
    size: tuple[float, float] = (6.4, 4.0),
    dpi: int = 200,
    font_size: float = 10,
) -> bytes:
    """`size` is in inches, and `font_size` in points."""
    from matplotlib.figure import Figure as Canvas

    with styled(font_size):
        canvas = Canvas(figsize=size, layout="constrained")
        draw(canvas.add_subplot(), figure)
        picture = io.BytesIO()
        canvas.savefig(picture, format=form, dpi=dpi)
    return picture.getvalue()


def plot(figure: Figure | Table, axes: Any = None) -> Any:
    """Draw on a user's axes, or on those of a new pyplot figure, and return them."""
    from matplotlib import pyplot

    with matplotlib_lock, pyplot.rc_context(_STYLE):  # type: ignore[arg-type]
        axes = pyplot.subplots(figsize=(6.4, 4.0), layout="constrained")[1] if axes is None else axes
        draw(axes, figure)
    return axes


def draw(axes: Any, figure: Figure | Table) -> None:
    axes.set_title(figure.title)
    if isinstance(figure, Table):
        axes.axis("off")
        cells = [[shown(cell) for cell in row] for row in figure.rows] or [[""] * len(figure.header)]
        table = axes.table(cells, colLabels=figure.header, loc="upper center", edges="horizontal")
        table.auto_set_column_width(range(len(figure.header)))
    else:
        _draw(axes, figure)


def _draw(axes: Any, figure: Figure) -> None:
    if image := figure.image:
        low, high = image.levels
        extent = (*image.x_range, *image.y_range)
        picture = axes.imshow(
            image.values, image.colours, aspect="auto", vmin=low, vmax=high, origin="lower", extent=extent
        )
        if image.is_picture:
            axes.set_frame_on(False)
            axes.tick_params(length=0)
        else:
            axes.figure.colorbar(picture, axes.inset_axes((1.03, 0, 0.035, 1)), label=image.label)
    drawn = [(series, draw_series(axes, series)) for series in layers(figure)]
    if figure.cursor is not None:
        axes.axvline(figure.cursor, color="white" if image else "black", linewidth=1.5)
    axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
    x_limits, y_limits = limits(figure)
    sides = (
        ("x", axes.xaxis, figure.log_x, x_limits, figure.x_ticks),
        ("y", axes.yaxis, figure.log_y, y_limits, figure.y_ticks),
    )
    for name, axis, log, ends, ticks in sides:
        if log:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.set(**{f"{name}lim": np.power(10.0, ends) if log else ends})
        if ticks:
            axis.set_ticks(*zip(*ticks, strict=True))
    if figure.square:
        axes.set_aspect("equal")
    if not figure.x_ticks and not image:
        axes.grid(alpha=0.25)
    axes.text(0.5, 0.5, figure.message, transform=axes.transAxes, ha="center")
    _draw_marks(axes, figure)
    if named := [(artist, series.label) for series, artist in drawn if series.label and series.in_legend]:
        _draw_legend(axes, named)


def _letters_across(axes: Any) -> int:
    """About how many letters of small type fit the axes' width."""
    return round(1.9 * 72 * axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi / _small())


def _small() -> float:
    import matplotlib

    return 0.8 * matplotlib.rcParams["font.size"]


def _draw_marks(axes: Any, figure: Figure) -> None:
    """Their labels go above the axes, each on the lowest line that has room for it."""
    (low, high), across = axes.get_xlim(), _letters_across(axes)
    ends: list[float] = []  # of the last label on each line, in letters
    for position, label in figure.marks:
        axes.axvline(position, color="grey", linestyle=":", linewidth=1)
        label = textwrap.shorten(label, max(across // 2, 12), placeholder="…")
        start = min(across * (position - low) / (high - low), across - len(label))
        line = next((line for line, end in enumerate(ends) if end < start), len(ends))
        ends[line : line + 1] = [start + len(label)]
        offset = (0, 2 + 1.2 * _small() * line)
        where = {"xycoords": "axes fraction", "textcoords": "offset points"}
        axes.annotate(label, (start / across, 1), offset, va="bottom", size=_small(), color="0.3", **where)
    if ends:
        axes.set_title(figure.title, pad=6 + 1.2 * _small() * len(ends))


def _draw_legend(axes: Any, named: list[tuple[Any, str]]) -> None:
    """Under the x axis's label, where it hides no data."""
    from matplotlib.transforms import offset_copy

    columns = max(_letters_across(axes) // (max(len(label) for _, label in named) + 6), 1)
    below = offset_copy(axes.transAxes, axes.figure, y=-4.2 * _small(), units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    axes.legend(*zip(*named, strict=True), fontsize=_small(), ncols=columns, frameon=False, **place)


def draw_series(axes: Any, series: Series) -> Any:
    from matplotlib.patches import Rectangle

    if series.style == "band":
        return axes.fill_between(
            series.x, series.y, series.extra, color=series.colour, alpha=0.2, linewidth=0
        )
    if series.style == "squares":
        assert series.extra is not None
        for x, y, side in zip(series.x, series.y, series.extra, strict=True):
            square = Rectangle(
                (x - side / 2, y - side / 2), side, side, color=series.colour, fill=side > 0, linewidth=1.5
            )
            axes.add_patch(square)
        return None
    return axes.plot(series.x, series.y, color=series.colour, **_LINES[series.style])[0]
