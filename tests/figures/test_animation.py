from dataclasses import replace

import numpy as np

from bssworkbench.figures.animation import Panel
from bssworkbench.figures.model import Figure, Image, Series


def curve(count):
    x = np.arange(count, dtype=float)
    return Figure("Growth", "Time (s)", "Size", [Series(x, x**2, "Square", "#FF0000")], x_range=(0, 20))


def test_a_growing_curve_keeps_its_axes_and_leaves_nothing_behind():
    panel = Panel((400, 300), 100, curve(20))
    long, short = panel.frame(curve(20)), panel.frame(curve(11))
    assert short.background is long.background and short.data.shape == (300, 400, 4)
    assert np.array_equal(short.data, Panel((400, 300), 100, curve(20)).frame(curve(11)).data)
    left, _, right, _ = panel.box()
    columns = np.flatnonzero(panel.frame(curve(11), transparent=True).data[..., 3].any(axis=0))
    assert abs(columns[-1] - (left + right) / 2) < 3
    assert panel.frame(replace(curve(11), marks=((5, "edit"),))).background is not long.background


def test_a_picture_changes_without_its_axes():
    def showing(rgba):
        image = Image(np.full((8, 8, 4), rgba, np.uint8), (0, 1), (0, 1), (0, 255))
        return Figure("Picture", x_range=(0, 1), y_range=(0, 1), image=image)

    colours = [(255, 0, 0, 255), (0, 0, 255, 255)]
    panel = Panel((200, 200), 50, showing(colours[1]))
    frames = [panel.frame(showing(each)) for each in colours]
    assert frames[0].background is frames[1].background
    assert [tuple(frame.data[100, 100]) for frame in frames] == colours
