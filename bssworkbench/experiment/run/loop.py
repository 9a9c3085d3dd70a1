"""The run loop, for the window, the command line and Python alike."""

import copy
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.base import BatchAlgorithm, OnlineAlgorithm
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.dereverberation.chain import OnlineChain
from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.drags import carried_on, completed, scene_after_drag, scene_with
from bssworkbench.experiment.run.last_pass import Stretch, with_stretch
from bssworkbench.experiment.run.state import ENDINGS, HistoryPoint, RunState, Status
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import Scene, build_scene
from bssworkbench.experiment.schema import Experiment

POINTS = 128  # of history, over a run's planned length; there are never more than twice as many
CHECKPOINT_SECONDS = 0.25  # the least computing time between checkpoints
_MOST_CHECKPOINTS = 8
_CHECKPOINT_SAMPLES = 2**21  # a batch algorithm's state can be several times its signal's size
_LARGEST_BLOCK = 8_192  # samples between chances to cancel
_RUNAWAY = 1e6  # the gain, over that at the start or that to full scale, which counts as divergence
_HISTORY_BYTES = 48 * 2**20


class Run:
    """One algorithm on one signal. However it is paced, the same experiment gives the same numbers.

    `scene` replaces the experiment's own signal. `points` is the size of a batch run's history; an online
    run's is always full, as its sources are made from it. A `watched` run keeps checkpoints to go back to.
    """

    def __init__(
        self, config: RunConfig, scene: Scene | None = None, points: int = POINTS, watched: bool = False
    ) -> None:
        self.config = config
        self.online = config.experiment.algorithm.online
        self.heard: np.ndarray | None = None
        self._given_scene = scene
        self._watched = watched
        self._checkpoints: list[tuple[RunState, Any, Any, float]] = []  # see `_save_checkpoint`
        self._state: RunState | None = None  # the last one made, while it is current
        self._concluded: tuple[RunState, RunState] | None = None  # a state, and the same with its result
        first = self._start()
        self._points = min(POINTS if self.online else points, max(20, _HISTORY_BYTES // first.nbytes))
        self._first_stride = max(1, -(-self.end // self._points))
        self._history = [self._point(first)]
        self._apply_edits()

    def _start(self) -> Demixer:
        """Go to position 0, and return the demixer there."""
        self.settings = self.config.experiment.changed(edits=())
        self.scene = self._given_scene or build_scene(self.settings)
        started = time.perf_counter()
        self.algorithm = self.settings.algorithm.start(
            self.scene.problem_for(self.settings), self.settings.dereverberate
        )
        self.seconds = time.perf_counter() - started
        self.position = self._edits_applied = 0
        self._stretches: tuple[Stretch, ...] = ()
        self._diverged = False
        self._interrupted = False  # a step was cancelled half way, so the algorithm's state is of no use
        return self._set_norm_limit()

    def _set_norm_limit(self) -> Demixer:
        """For an algorithm that has just started. Returns its demixer."""
        demixer = self._demixer()
        self._norm_limit = _RUNAWAY * max(demixer.norm, 1 / max(self.scene.peak, 1e-30))
        return demixer

    def _demixer(self) -> Demixer:
        given = None if self.position else self.algorithm.given_start
        return self.algorithm.demixer() if given is None else FirDemixer.from_matrix(given)

    @property
    def end(self) -> int:
        """The position at which it stops."""
        if isinstance(self.algorithm, BatchAlgorithm):
            return self.algorithm.n_steps
        passes = self.algorithm.passes + self.config.experiment.extra_passes
        return max(1, round(passes * len(self.scene.x)))

    @property
    def status(self) -> Status:
        if self._diverged:
            return "diverged"
        if self.algorithm.converged:
            return "converged"
        return "finished" if self.position >= self.end else "adapting" if self.position else "ready"

    @property
    def done(self) -> bool:
        return self.status in ENDINGS

    # Going forward

    def advance_to(self, target: int) -> None:
        """Go on to `target`, or to the end if that comes first."""
        if self._interrupted and self.scene.live:  # the past is gone, so it cannot be replayed
            self.algorithm = self.settings.algorithm.start(self.scene.problem_for(self.settings))
        elif self._interrupted:
            self.rewind_to(self.position)
        edits = self.config.experiment.edits
        with np.errstate(all="ignore"):
            while self.position < target and not self.done:
                check_cancelled()
                self._state = None
                next_edit = edits[self._edits_applied].at if self._edits_applied < len(edits) else target
                stride = self._stride(self.position)
                next_point = min((self.position // stride + 1) * stride, self.end)
                self.scene = carried_on(self.scene, self.settings, self.position)
                started = time.perf_counter()
                try:
                    self._interrupted = True
                    self._step(int(min(target, next_point, next_edit, self.scene.mixed_until)))
                except np.linalg.LinAlgError:
                    self._diverged = True
                self._interrupted = False
                self.seconds += time.perf_counter() - started
                if self.position == next_point or self.done:
                    self._record()
                if self.position >= next_edit:
                    self._apply_edits()

    def _step(self, stop: int) -> None:
        algorithm = self.algorithm
        x = algorithm.signal if isinstance(algorithm, OnlineChain) else self.scene.x
        if isinstance(algorithm, OnlineAlgorithm):
            start = self.position % len(x)
            block = x[start : start + min(stop - self.position, _LARGEST_BLOCK)]
            y = algorithm.process(block, not self.settings.frozen)
            if self.heard is None:
                self.heard = storage.zeros((len(x), y.shape[1]))
            self.heard[start : start + len(y)] = y
            self.position += len(y)
        else:
            while self.position < stop and not algorithm.converged:
                check_cancelled()
                algorithm.step()
                self.position += 1

    # The history: its points fall on a grid that depends on the run's planned length, never on its pacing.

    def _stride(self, position: int) -> int:
        stride = self._first_stride
        if not self.online:
            # The iterations that matter come early, so the grid widens: four points an octave.
            return max(stride, 1 << max(0, position.bit_length() - 3))
        while position >= 2 * self._points * stride:
            stride *= 2
        return stride

    def _record(self) -> None:
        demixer, last = self._bounded_demixer(), self._history[-1].position
        if demixer is None:
            self._diverged = True
        elif self.position > last:
            stride, last_stride = self._stride(self.position), self._stride(last)
            if self.online and stride > last_stride:
                self._history = [point for point in self._history if point.position % stride == 0]
            elif last % last_stride:
                self._history.pop()  # it was the end, until the run was made longer
            self._history.append(self._point(demixer))
            if (
                self._watched
                and not self.scene.live
                and (self.online or self.scene.x.size <= _CHECKPOINT_SAMPLES)
            ):
                self._save_checkpoint()

    def _bounded_demixer(self) -> Demixer | None:
        """The algorithm's demixer, or None if it has diverged."""
        if self._diverged or self._interrupted:
            return None
        try:
            demixer = self._demixer()
        except np.linalg.LinAlgError:
            return None
        return demixer if demixer.norm < self._norm_limit else None

    def _point(self, demixer: Demixer) -> HistoryPoint:
        scene, length = self.scene, len(self.scene.x)
        sample = (max(self.position, 1) - 1) % length if self.online else length // 2
        tracks, problem = self.algorithm.tracks(), None if scene.truth else scene.problem
        return HistoryPoint(self.position, sample, demixer, tracks, self.settings, scene.truth, problem)

    # Live edits

    def _apply_edits(self) -> None:
        for edit in self.config.experiment.edits[self._edits_applied :]:
            if edit.at > self.position or self.done:
                break
            running, scene = self.algorithm, self.scene
            try:
                self.settings, self.scene, self.algorithm = self._edited(edit.set, edit.walk)
            except InputError as error:
                raise InputError(f"edit at {edit.at}: {error}") from None
            if self.scene is not scene and scene.truth:
                self._stretches = with_stretch(self._stretches, scene, self.position)
            if self.algorithm is not running:
                self._set_norm_limit()
            self.algorithm.parameters = self.settings.algorithm.parameters
            self._edits_applied += 1
            self._state = None

    def _edited(
        self, changes: Mapping[str, Any], walk: bool = False
    ) -> tuple[Experiment, Scene, OnlineAlgorithm | BatchAlgorithm]:
        """What a live edit would give, without making it. InputError if it cannot be live."""
        settings = self.settings.edited_mid_run(changes)
        scene = self.scene
        if settings.remixes(changes) and not self._given_scene:
            scene = (
                scene_after_drag(scene, self.settings, settings, self.position)
                if walk
                else build_scene(settings)
            )
        if scene.x.shape != self.scene.x.shape:
            raise InputError("the number of microphones cannot change mid-run")
        continues = settings.algorithm.continues(self.settings.algorithm)
        algorithm = self.algorithm if continues else settings.algorithm.start(scene.problem_for(settings))
        old, new = self.settings.algorithm, settings.algorithm
        if old.name == new.name and old.version != new.version:
            algorithm.take_over(self.algorithm)
        return settings, scene, algorithm

    def can_take(self, changes: Mapping[str, Any]) -> bool:
        """Whether it could go on with these changes, rather than start again."""
        try:
            self._edited(changes)
        except InputError:
            return False
        return True

    def reconfigure(self, config: RunConfig) -> None:
        """Take a config with the same start but other edits or length, going back to where the two differ."""
        old, new = self.config.experiment.edits[: self._edits_applied], config.experiment.edits
        same = 0
        while same < min(len(old), len(new)) and (old[same] is new[same] or old[same] == new[same]):
            same += 1
        fork = min([edit.at for edit in (*old[same : same + 1], *new[same : same + 1])] + [self.position])
        self.config, self._state = config, None
        self._checkpoints = [each for each in self._checkpoints if each[0].edits_applied <= same]
        if same < len(old) or fork < self.position:
            self.rewind_to(fork)
        self._apply_edits()

    # Going back

    def _save_checkpoint(self) -> None:
        """Keep what resuming from here needs, if replaying from the last checkpoint would be slow."""
        cost = _replay_seconds(self.seconds, self._edits_applied)
        last = self._checkpoints[-1][0] if self._checkpoints else None
        since = cost - (_replay_seconds(last.seconds, last.edits_applied) if last else 0)
        if since > max(CHECKPOINT_SECONDS, cost / _MOST_CHECKPOINTS):
            if len(self._checkpoints) == _MOST_CHECKPOINTS:
                del self._checkpoints[::2]
            state = replace(self.state(with_result=False), history=())
            saved = copy.deepcopy(self.algorithm.state)
            self._checkpoints.append((state, self.algorithm, saved, self._norm_limit))

    def rewind_to(self, position: int) -> None:
        """Go back, by replaying from the last checkpoint before `position`."""
        self._checkpoints = [each for each in self._checkpoints if each[0].position <= position]
        if self._checkpoints:
            state, self.algorithm, saved, self._norm_limit = self._checkpoints[-1]
            self.settings, self.scene, self.seconds = state.settings, state.scene, state.seconds
            self.position, self._edits_applied = state.position, state.edits_applied
            self._stretches = state.stretches
            self.algorithm.state = copy.deepcopy(saved)
            self.algorithm.parameters = self.settings.algorithm.parameters
            self._diverged = self._interrupted = False
        else:
            self._start()
        self._history = [point for point in self._history if point.position <= self.position]
        self._state = None
        self._apply_edits()
        self.advance_to(position)

    # What other threads see

    def state(self, with_result: bool = True) -> RunState:
        """The run as it stands. The algorithm's final result can be costly to find, so it is optional."""
        if with_result and (scene := completed(self.scene, self.settings)) is not self.scene:
            self.scene, self._state = scene, None
        if self._state is None:
            history = tuple(self._history)
            last = history[-1]
            with np.errstate(all="ignore"):
                recorded = last.position == self.position and last.settings is self.settings
                if not recorded and (demixer := self._bounded_demixer()):
                    # An edit made at a recorded point replaces it.
                    earlier = history[:-1] if last.position == self.position else history
                    history = (*earlier, self._point(demixer))
            self._state = RunState(
                config=self.config,
                settings=self.settings,
                scene=self.scene,
                status=self.status,
                online=self.online,
                position=self.position,
                end=self.end,
                samples_per_update=self.algorithm.samples_per_update,
                history=history,
                now=history[-1],
                heard=self.heard,
                explanation=self.algorithm.explanation(),
                seconds=self.seconds,
                edits_applied=self._edits_applied,
                stretches=self._stretches,
            )
        state = self._state
        valid = state.now.position == state.position > 0 and not (self._diverged or self._interrupted)
        if not (with_result and valid):
            return state
        if not (self._concluded and self._concluded[0] is state):
            self._concluded = state, self._with_result(state)
        return self._concluded[1]

    def _with_result(self, state: RunState) -> RunState:
        state = replace(state, hindsight=self.online)
        if state.done or state.scene.live:
            state = state.over_last_pass()
        if state.settings.outputs == "raw":
            return state
        started = time.perf_counter()
        result = self.algorithm.result()
        state = replace(state, result=result, seconds=state.seconds + time.perf_counter() - started)
        return state.no_worse_than_input()

    def state_at(self, position: int) -> RunState:
        """A look back at the last recorded point up to `position`, without disturbing the run."""
        latest = self.state(with_result=False)
        if position >= latest.position:
            return self.state()
        now = latest.history_until(position)[-1]
        scene = latest.scene if now.truth is latest.scene.truth else scene_with(now.settings, now.truth)
        status: Status = "adapting" if now.position else "ready"
        return replace(
            latest,
            settings=now.settings,
            scene=scene,
            position=now.position,
            now=now,
            stretches=(),
            status=status,
        )


def _replay_seconds(seconds: float, n_edits: int) -> float:
    """Roughly: an edit may mix everything anew."""
    return seconds + 0.02 * n_edits
