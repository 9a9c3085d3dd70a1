"""An experiment on a clock in seconds: what its views show at each moment, and what is heard then."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.colours import colour
from bssworkbench.base.progress import Progress
from bssworkbench.experiment.run.group import RunGroup, Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Experiment
from bssworkbench.figures.lanes import Lane, column_of
from bssworkbench.figures.model import carried_sources
from bssworkbench.playback.loudness import clip_gain, control_gain, finite, match_level

_SHORTEST, _LONGEST = 8.0, 20.0  # seconds, for a run that is not in real time
_ADAPTING = (0.1, 0.7)  # the shares of that time between which it goes from its start to its end
_PIECE_SECONDS = 0.4  # heard through one demixer
_FADE_SECONDS = 0.01
_PROGRESS_REPORTS = 50


class Replay:
    """Runs the experiment once. `audible` are the indices of the runs whose sound may be asked for.

    An online run goes in real time if it is one pass, or lasts at most `longest` seconds. Any other run is
    fitted into some seconds of its signal, which are heard through the demixer of each moment.
    """

    def __init__(
        self,
        experiment: Experiment,
        audible: Sequence[int],
        longest: float,
        progress: Progress | None = None,
    ) -> None:
        self._group = group = RunGroup(experiment)
        self._follower: RunGroup | None = None
        lead, scene = group.lead, group.lead.scene
        self._rate = scene.exact_rate
        alike = all(
            (run.scene.exact_rate, len(run.scene.x)) == (self._rate, len(scene.x)) for run in group.runs
        )
        short = lead.end <= max(len(scene.x), longest * self._rate)
        self.real_time = lead.online and bool(scene.is_sound or scene.pictures) and alike and short
        self._heard: dict[
            int, np.ndarray
        ] = {}  # by run, in real time: the first microphone, then the outputs
        self._run(
            [index for index in audible if self.real_time and scene.is_sound and group.runs[index].online],
            progress,
        )
        self.final = group.snapshot(audible[0], with_result=True)
        self._end = group.lead.position
        signal_seconds = len(scene.x) / self._rate if scene.is_sound else 0
        fitted = float(np.clip(signal_seconds, _SHORTEST, np.clip(longest, _SHORTEST, _LONGEST)))
        self.seconds = max(self._end, 1) / self._rate if self.real_time else fitted

    def _run(self, audible: list[int], progress: Progress | None) -> None:
        group, length = self._group, len(self._group.lead.scene.x)
        kept = dict.fromkeys(audible, 0)  # samples
        while not group.done:
            lead = group.lead
            target = lead.position + max(1, lead.end // _PROGRESS_REPORTS)
            if self.real_time:  # the next pass writes over what was heard in this one
                target = min(target, (lead.position // length + 1) * length)
            group.advance_to(target)
            for index, start in kept.items():
                run = group.runs[index]
                if run.position == start + length or (run.done and run.position > start):
                    self._keep_pass(index, start)
                    kept[index] = run.position
            if progress:
                progress(min(1.0, lead.position / lead.end))
        for index, heard in self._heard.items():
            self._heard[index] = heard = heard[: kept[index]]
            for column, signal in enumerate(heard.T):
                if column:
                    control_gain(signal, round(self._rate))
                match_level(signal, round(self._rate))

    def _keep_pass(self, index: int, start: int) -> None:
        run = self._group.runs[index].state(with_result=False).over_last_pass()
        assert run.heard is not None
        if index not in self._heard:
            self._heard[index] = storage.zeros(
                (max(each.end for each in self._group.runs), 1 + run.heard.shape[1])
            )
        rows = self._heard[index][start : run.position]
        rows[:, 0], rows[:, 1:] = run.scene.x[: len(rows), 0], run.heard[: len(rows)]

    def _position(self, seconds: float) -> int:
        if self.real_time:
            return round(seconds * self._rate)
        share = float(np.interp(seconds / self.seconds, _ADAPTING, (0, 1)))
        # The first iterations change the most, so they get the most time.
        return int(np.ceil(self._end * (share if self._group.lead.online else share**2)))

    def at(self, seconds: float) -> Snapshot:
        """The runs at a time. In real time they are run again to that very sample, so ask in order."""
        position, selected = self._position(seconds), self.final.selected
        if position >= self._end:
            return self.final
        if self.real_time:
            if self._follower is None:
                self._follower = RunGroup(self.final.experiment)
            self._follower.advance_to(position)
            return self._follower.snapshot(selected, with_result=False)
        snapshot = self._group.snapshot(selected, with_result=False, at=position)
        runs = (replace(run, history=run.history_until(run.position)) for run in snapshot.runs)
        return replace(snapshot, runs=tuple(runs))

    def clock(self, seconds: float) -> str:
        """Where the run is at a time, in its own unit."""
        lead = self.final.runs[self.final.lead]
        position = min(self._position(seconds), self._end)
        if not lead.online:
            if position < self._end:  # the views are of the last one that was recorded
                position = lead.history_until(position)[-1].position
            return f"Iteration {position:,} of {self._end:,}"
        digits = 1 if lead.time_unit == "s" else 0
        now, end = (f"{float(lead.time(each)):,.{digits}f}" for each in (position, self._end))
        return f"{now} of {end} {lead.time_unit}"

    def lanes(self, index: int, seconds: float = math.inf) -> tuple[Lane, ...]:
        """One run's first microphone, then its outputs as they adapt, at one level, up to `seconds`."""
        run = self.final.runs[index]
        rate = run.scene.sample_rate
        n_samples = max(round(min(seconds, self.seconds) * rate), 1)
        heard = (
            self._heard[index][:n_samples]
            if index in self._heard
            else self._through_demixers(index, n_samples)
        )
        labels = [f"Microphone {run.scene.channels[0]}", *(f"Output {k}" for k in range(1, heard.shape[1]))]
        sources = [None, *carried_sources(run), *[None] * len(labels)]
        return column_of("", "output", heard, labels, list(map(colour, sources)), rate).lanes

    def _through_demixers(self, index: int, n_samples: int) -> np.ndarray:
        final = self.final.runs[index]
        rate, n_outputs = final.scene.sample_rate, final.demixer.shape[0]
        size = round(_PIECE_SECONDS * rate)
        heard, fade = np.zeros((n_samples, 1 + n_outputs), np.float32), round(_FADE_SECONDS * rate)
        clip = self._clip(final, n_samples, n_outputs)
        shown = final
        for start in reversed(range(0, n_samples, size)):
            check_cancelled()
            position = self._position(start / rate)
            run = final if position >= self._end else self._group.snapshot(0, False, at=position).runs[index]
            if run.now is not shown.now:
                clip, shown = self._clip(run, n_samples, n_outputs), run
            rows = np.arange(start, min(start + size + fade, n_samples))
            later = np.clip((rows - start - size) / fade, 0, 1)[:, None]  # the share of the next piece
            heard[rows] = (1 - later) * clip[rows % len(clip)] + later * heard[rows]
        for signal in heard.T:
            match_level(signal, rate)
        return heard

    @staticmethod
    def _clip(run: RunState, n_samples: int, n_outputs: int) -> np.ndarray:
        """The start of the signal through one moment's demixer, with outputs in the algorithm's order."""
        x, demixer = run.scene.x[:n_samples], run.now.demixer
        with np.errstate(all="ignore"):
            if run.done:
                y = run.outputs[:n_samples, np.argsort(run.order)]
            elif not run.position and not run.online:
                y = x  # the starting identity, projected back, would leave all but one output silent
            elif run.position and not demixer.microphones and run.settings.outputs != "raw":
                y = demixer.project_back(0).apply(x)
            else:
                y = demixer.apply(x)
        clip = finite(np.column_stack([x[:, 0], y[:, np.arange(n_outputs) % y.shape[1]]]))
        return clip * [clip_gain(signal, run.scene.sample_rate) for signal in clip.T]
