"""Who speaks when: a row of bars for each output. While an online run goes on, they are of what is heard."""

from functools import partial

import numpy as np

from bssworkbench.evaluation.activity import find_turns
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.live_input import KEPT_SECONDS
from bssworkbench.figures.model import Figure, Series, output_colours, per_run_title

_HEIGHT = 0.6  # of a bar, in rows


def activity_figure(snapshot: Snapshot) -> Figure:
    run, title = snapshot.run, per_run_title("Who speaks when", snapshot)
    rate, start = run.scene.sample_rate, run.settings.recording.start if run.settings.recording else 0
    if run.heard is not None and run.position and run.status != "diverged" and not (run.done or run.result):
        heard = np.nan_to_num(run.recent(run.heard, KEPT_SECONDS), posinf=0, neginf=0)
        span, axis = (-float(KEPT_SECONDS), 0.0), "Seconds from now"
        turns = find_turns(heard, rate, -len(heard) / rate, steady=False)
    elif run.status == "diverged" or not (run.done or run.result):
        return Figure(title, message="This is drawn when the sources have been separated.")
    else:
        span, axis = (start, start + len(run.outputs) / rate), "Time (s)"
        turns = find_turns(run.outputs, rate, start, steady=not run.scene.live)
    bars, rows, ticks = [], [], []
    for k, shade in enumerate(output_colours(run)):
        edges = np.array([(turn.start, turn.end) for turn in turns if turn.source == k]).ravel()
        x = np.r_[span[0], edges.repeat(2), span[1]]
        speaking = np.r_[0, np.tile([0, 1, 1, 0], len(edges) // 2), 0]
        label, foot = f"Output {k + 1}", np.full(len(x), -k - _HEIGHT / 2)
        read = partial(_turn_at, label, edges.reshape(-1, 2))
        bars += [
            Series(x, foot, label, shade, "band", foot + _HEIGHT * speaking, in_legend=False, read=read),
            Series(x, foot + _HEIGHT * speaking, label, shade, "thin", in_legend=False, read=read),
        ]
        rows.append(Series(x, speaking, label))
        ticks.append((-k, label))
    data = Figure(title, axis, "Speaking", tuple(rows))
    return Figure(title, axis, "", tuple(bars), span, (0.5 - len(rows), 0.5), y_ticks=tuple(ticks), data=data)


def _turn_at(label: str, turns: np.ndarray, point: int) -> str:
    """Each turn is four points of the outline, after the first."""
    if not len(turns):
        return f"{label} is silent."
    start, end = turns[np.clip((point - 1) // 4, 0, len(turns) - 1)]
    return f"{label} speaks from {start:.1f} s to {end:.1f} s."
