"""The run loop, for the window, the command line and Python alike."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.plan import Plan
from bssworkbench.experiment.run.history import POINTS, History, Moment
from bssworkbench.experiment.run.place import Checkpoints, Place
from bssworkbench.experiment.run.state import ENDINGS, RunState, Status
from bssworkbench.experiment.scene import Scene, build_scene
from bssworkbench.experiment.schema import Experiment

_LARGEST_BLOCK = 8_192  # samples between chances to cancel
_RUNAWAY = 1e6  # the gain, over that at the start or that to full scale, which counts as divergence
_HISTORY_BYTES = 48 * 2**20
_CHECKPOINT_SAMPLES = 2**21  # a batch algorithm's state can be several times its signal's size


class Run:
    """One algorithm on one signal. However it is paced, the same experiment gives the same numbers.

    `scene` replaces the experiment's own signal. `points` is the size of the history. A `watched` run
    keeps checkpoints, so that it can go back quickly.
    """

    def __init__(
        self, plan: Plan, scene: Scene | None = None, points: int = POINTS, watched: bool = False
    ) -> None:
        self.plan = plan
        self.heard: np.ndarray | None = None
        self._given_scene = scene
        self._watched = watched
        self._checkpoints = Checkpoints()
        self._state: RunState | None = None
        self._at = self._started(plan.experiment.changed(edits=()))
        self.online = plan.experiment.algorithm.online
        first = self._at.algorithm.demixer()
        points = min(points, max(20, _HISTORY_BYTES // sum(array.nbytes for array in _arrays(first))))
        self._history = History(self.budget, points, growing=not self.online)
        self._history.add(self._moment(first))
        self._apply_edits()

    @property
    def position(self) -> int:
        return self._at.position

    @property
    def scene(self) -> Scene:
        return self._at.scene

    @property
    def settings(self) -> Experiment:
        return self._at.settings

    @property
    def latency(self) -> int:
        return getattr(self._at.algorithm, "latency", 0)

    @property
    def budget(self) -> int:
        """The position at which it ends."""
        algorithm = self._at.algorithm
        if not self.online:
            return algorithm.n_steps
        passes = algorithm.parameters.passes + self.plan.experiment.extra_passes
        return max(1, round(passes * len(self._at.scene.x)))

    @property
    def status(self) -> Status:
        at = self._at
        if at.diverged:
            return "diverged"
        if not self.online and at.algorithm.converged:
            return "converged"
        return "finished" if at.position >= self.budget else "adapting" if at.position else "ready"

    @property
    def done(self) -> bool:
        return self.status in ENDINGS

    def advance_to(self, target: int) -> None:
        """Go on to `target`, or to the end if that comes first."""
        if self._at.interrupted:
            self.rewind_to(self.position)
        edits = self.plan.experiment.edits
        with np.errstate(all="ignore"):
            while (at := self._at).position < target and not self.done:
                check_cancelled()
                self._state = None
                next_edit = edits[at.edits_applied].at if at.edits_applied < len(edits) else target
                tick = min(self._history.next_tick(at.position), self.budget)
                started = time.perf_counter()
                try:
                    at.interrupted = True
                    self._step(min(target, tick, next_edit))
                except np.linalg.LinAlgError:
                    at.diverged = True
                at.interrupted = False
                at.seconds += time.perf_counter() - started
                if at.position == tick or self.done:
                    self._record()
                if at.position >= next_edit:
                    self._apply_edits()

    def _step(self, stop: int) -> None:
        at = self._at
        algorithm, x = at.algorithm, at.scene.x
        if not self.online:
            while at.position < stop and not algorithm.converged:
                check_cancelled()
                algorithm.step()
                at.position += 1
            return
        start = at.position % len(x)
        block = x[start : start + min(stop - at.position, _LARGEST_BLOCK)]
        y = algorithm.process(block, not at.settings.frozen)
        if self.heard is None:
            self.heard = np.zeros((len(x), y.shape[1]), np.float32)
        self.heard[start : start + len(y)] = y
        at.position += len(y)

    def _record(self) -> None:
        at = self._at
        demixer = self._sound_demixer()
        if demixer is None:
            at.diverged = True
        elif at.position > self._history.moments[-1].position:
            self._history.add(self._moment(demixer))
            if self._watched and (self.online or at.scene.x.size <= _CHECKPOINT_SAMPLES):
                self._checkpoints.consider(at)

    def _sound_demixer(self) -> Demixer | None:
        """The demixer, unless it has run away."""
        if self._at.diverged or self._at.interrupted:
            return None
        try:
            demixer = self._at.algorithm.demixer()
        except np.linalg.LinAlgError:
            return None
        return demixer if _norm(demixer) < self._at.ceiling else None

    def _moment(self, demixer: Demixer) -> Moment:
        at = self._at
        length = len(at.scene.x)
        sample = (max(at.position, 1) - 1) % length if self.online else length // 2
        truth, problem = at.scene.truth, None if at.scene.truth else at.scene.problem
        return Moment(at.position, sample, demixer, at.algorithm.tracks(), at.settings, truth, problem)

    def _started(self, settings: Experiment) -> Place:
        scene = self._given_scene or build_scene(settings)
        started = time.perf_counter()
        try:
            algorithm = settings.algorithm.method.start(settings.algorithm.parameters, scene.problem)
        except InputError as error:
            raise InputError(f"{settings.algorithm.name}: {error}") from None
        seconds = time.perf_counter() - started
        ceiling = _RUNAWAY * max(_norm(algorithm.demixer()), 1 / max(scene.peak, 1e-30))
        return Place(settings, scene, algorithm, ceiling, seconds)

    def _apply_edits(self) -> None:
        edits = self.plan.experiment.edits
        while (index := self._at.edits_applied) < len(edits) and edits[index].at <= self._at.position:
            if self.done:
                break
            try:
                at = self._at = replace(self._after(edits[index].set), edits_applied=index + 1)
            except InputError as error:
                raise InputError(f"edit at {edits[index].at}: {error}") from None
            at.algorithm.parameters = at.settings.algorithm.parameters
            self._state = None

    def can_take(self, changes: Mapping[str, Any]) -> bool:
        """Whether it could go on with these changes, rather than start again."""
        try:
            self._after(changes)
        except InputError:
            return False
        return True

    def _after(self, changes: Mapping[str, Any]) -> Place:
        """Where a live edit would leave the run, without making it. InputError if it cannot be live."""
        at = self._at
        settings = at.settings.edited_mid_run(changes)
        scene = build_scene(settings) if settings.remixes(changes) and not self._given_scene else at.scene
        if scene.x.shape != at.scene.x.shape:
            raise InputError("the number of microphones cannot change mid-run")
        if settings.algorithm.continues(at.settings.algorithm):
            return replace(at, settings=settings, scene=scene)
        fresh = self._started(settings)
        return replace(at, settings=settings, scene=scene, algorithm=fresh.algorithm, ceiling=fresh.ceiling)

    def replan(self, plan: Plan) -> None:
        """Take a plan with the same start but other edits or length, going back to where the two part."""
        old, new = self.plan.experiment.edits[: self._at.edits_applied], plan.experiment.edits
        same = 0
        while same < min(len(old), len(new)) and (old[same] is new[same] or old[same] == new[same]):
            same += 1
        parting = min([edit.at for edit in (*old[same : same + 1], *new[same : same + 1])] + [self.position])
        self.plan, self._state = plan, None
        self._checkpoints.keep(lambda place: place.edits_applied <= same)
        if same < len(old) or parting < self.position:
            self.rewind_to(parting)
        self._apply_edits()

    def rewind_to(self, position: int) -> None:
        """Go back, by replaying from the last checkpoint before `position`."""
        self._checkpoints.keep(lambda place: place.position <= position)
        self._at = self._checkpoints.restore_last() or self._started(self.plan.experiment.changed(edits=()))
        self._history.forget_after(self._at.position)
        self._state = None
        self._apply_edits()
        self.advance_to(position)

    def state(self, settled: bool = True) -> RunState:
        """The run as it stands. Only a `settled` state has the result, which can be costly to find."""
        if self._state is None:
            at, moments = self._at, tuple(self._history.moments)
            with np.errstate(all="ignore"):
                last = moments[-1]
                recorded = last.position == at.position and last.settings is at.settings
                if not recorded and (demixer := self._sound_demixer()):
                    # An edit made at a recorded moment replaces it.
                    earlier = moments[:-1] if last.position == at.position else moments
                    moments = (*earlier, self._moment(demixer))
            self._state = RunState(
                plan=self.plan,
                settings=at.settings,
                scene=at.scene,
                status=self.status,
                online=self.online,
                position=at.position,
                budget=self.budget,
                samples_per_update=getattr(at.algorithm, "samples_per_update", 1),
                moments=moments,
                now=moments[-1],
                heard=self.heard,
                explanation=at.algorithm.explanation(),
                seconds=at.seconds,
                edits_applied=at.edits_applied,
            )
        state, at = self._state, self._at
        sound = state.now.position == state.position > 0 and not (at.diverged or at.interrupted)
        if settled and sound and state.result is None and state.settings.outputs != "raw":
            started = time.perf_counter()
            result = at.algorithm.result()
            self._state = replace(state, result=result, seconds=state.seconds + time.perf_counter() - started)
        return self._state

    def state_at(self, position: int) -> RunState:
        """A look back at the last recorded moment up to `position`, without disturbing the run."""
        latest = self.state(settled=False)
        if position >= latest.position:
            return self.state()
        now = latest.moments[self._history.count_until(position) - 1]
        scene = latest.scene if now.truth is latest.scene.truth else build_scene(now.settings)
        status: Status = "adapting" if now.position else "ready"
        return replace(
            latest,
            settings=now.settings,
            scene=scene,
            position=now.position,
            now=now,
            result=None,
            status=status,
        )


def _arrays(demixer: Demixer) -> list[np.ndarray]:
    return [value for value in vars(demixer).values() if isinstance(value, np.ndarray)]


def _norm(demixer: Demixer) -> float:
    return math.sqrt(sum([np.vdot(array, array).real.item() for array in _arrays(demixer)]))
