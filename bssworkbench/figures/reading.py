"""What a figure says about the point under the mouse."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.base.numbers import shown
from bssworkbench.figures.model import Figure, Series, on_axes

_LEAST_SEEN = {"faint": 4.0, "dots": 4.0}  # pixels added to their distance, so that bolder lines win


@dataclass(frozen=True)
class Reading:
    text: str
    point: tuple[float, float] | None = None  # of the curve that was read, where it is drawn


def reading_at(figure: Figure, x: float, y: float, pixel: tuple[float, float], reach: float) -> Reading:
    """The nearest value within `reach` pixels, and its meaning.

    The point, and the size of a `pixel`, are in the axes' units, which on a log axis are decades.
    """
    best, found = reach, Reading("")
    for series in figure.series:
        distance, index, point = _nearest(on_axes(series, figure), x, y, pixel)
        if (distance := distance + _LEAST_SEEN.get(series.style, 0)) < best:
            best, found = distance, Reading(value_at(figure, series, index), point)
    for position, label in figure.marks:
        if not found.text and label.strip() and abs(position - x) < reach * pixel[0]:
            found = Reading(f"{label}\n{_quantity(figure.x_label, position)}")
    if not found.text and (image := figure.image) and not image.is_picture:
        spans = ((y, image.y_range), (x, image.x_range))
        shares = np.array([(at - low) / (high - low) for at, (low, high) in spans])
        if np.all((shares >= 0) & (shares < 1)):
            value = image.values[tuple((shares * image.values.shape).astype(int))]
            parts = ((image.label, value), (figure.x_label, x), (figure.y_label, y))
            found = Reading("\n".join(_quantity(*part) for part in parts))
    return Reading("\n\n".join(filter(None, [found.text, figure.meaning])), found.point)


def _nearest(
    series: Series, x: float, y: float, pixel: tuple[float, float]
) -> tuple[float, int, tuple[float, float] | None]:
    """The distance in pixels, the index of the nearest value, and the point to mark."""
    heights = series.y if series.smoothed is None else series.smoothed
    with np.errstate(all="ignore"):
        points = (series.x - x) / pixel[0] + 1j * (heights - y) / pixel[1]  # in pixels from the mouse
        if not np.isfinite(points).any():
            return np.inf, 0, None
        if series.style == "squares":  # its whole cell counts, since a square may be too small to see
            inside = (np.abs(series.x - x) <= 0.5) & (np.abs(series.y - y) <= 0.5)
            return 0 if inside.any() else np.inf, int(inside.argmax()), None
        if series.style == "band" and series.extra is not None:
            low, high = sorted(np.interp(x, series.x, edge) for edge in (series.y, series.extra))
            inside = series.x[0] <= x <= series.x[-1] and low < y < high
            return 5 if inside else np.inf, int(np.abs(series.x - x).argmin()), None
        distances = np.where(np.isfinite(points), np.abs(points), np.inf)
        index = int(distances.argmin())
        distance, point = distances[index], (float(series.x[index]), float(heights[index]))
        if series.style not in ("dots", "markers") and len(points) > 1:
            steps = np.diff(points)
            shares = (-points[:-1] / steps).real.clip(0, 1)  # of each segment, where it comes nearest
            gaps = np.nan_to_num(np.abs(points[:-1] + shares * steps), nan=np.inf)
            if gaps[k := int(gaps.argmin())] < distance:
                distance, index = gaps[k], k + round(shares[k])
                point = (float(series.x[index]), float(heights[index]))
    return float(distance), index, point if distances[index] < 40 else None


def value_at(figure: Figure, series: Series, index: int) -> str:
    if series.read:
        return series.read(index)
    height = _quantity(figure.y_label, series.y[index])
    if series.style == "band" and series.extra is not None and height:
        height = f"{figure.y_label}: {shown(float(series.y[index]))} to {shown(float(series.extra[index]))}"
    if series.smoothed is not None:
        height += f" (smoothed: {shown(float(series.smoothed[index]))})"
    return "\n".join(filter(None, [series.label, height, _quantity(figure.x_label, series.x[index])]))


def _quantity(label: str, value: float) -> str:
    """With the label's unit after the number, as in "SIR: 3 dB"."""
    name, bracket, unit = label.rpartition(" (")
    name, unit = (name, unit.rstrip(")")) if bracket and label.endswith(")") else (label, "")
    return f"{name}: {shown(float(value))} {unit}".rstrip() if label else ""
