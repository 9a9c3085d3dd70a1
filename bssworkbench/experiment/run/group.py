"""All the runs of an experiment: side by side, to be watched, or each to its end, on all cores."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.base.progress import Progress, shared_progress
from bssworkbench.experiment.changes import names_a_file
from bssworkbench.experiment.edits import (
    rewound,
    scope,
    with_edit,
    with_start_changed,
    without_stale_edits,
)
from bssworkbench.experiment.own_code.embedded_code import with_version
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import RunConfig, run_configs
from bssworkbench.experiment.scene import Scene, build_scene
from bssworkbench.experiment.schema import Edit, Experiment

R = TypeVar("R")
_PROGRESS_REPORTS = 50


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Every run at one moment: what views and claims are computed from."""

    experiment: Experiment
    runs: tuple[RunState, ...]
    selected: int = 0  # the run whose taps and signals are shown
    pinned: tuple[RunState, ...] = ()  # earlier runs, kept for comparison
    lead: int = 0  # the run that the timeline follows
    running: bool = False
    real_time: bool = False  # the selected run is going at the speed of its own sound
    streaming: bool = False  # and the loudspeaker is playing it
    capturing: bool = False  # the microphones of a live input are open, whether or not it is paused
    overruns: int = 0  # times that they have lost sound
    backlog: float = 0.0  # seconds of their sound that wait to be separated
    component: int = 0  # of data that is not sound: the one whose weights and spectrum are shown

    @property
    def run(self) -> RunState:
        return self.runs[self.selected]

    @property
    def done(self) -> bool:
        return all(run.done for run in self.runs)

    @property
    def is_demonstration(self) -> bool:
        """Whether it runs on a live input, or on a simulation that stands in for one."""
        return self.run.scene.live or (self.experiment.display.microphones and self.run.online)


def finish(run: Run, progress: Progress | None = None) -> RunState:
    while not run.done:
        run.advance_to(run.position + max(1, run.end // _PROGRESS_REPORTS) if progress else run.end)
        if progress:
            progress(min(1.0, run.position / run.end))
    return run.state()


def warm_up(experiment: Experiment, scene: Scene) -> None:
    """Compile or load the algorithm's kernels, by a few steps on an excerpt."""
    with suppress(InputError):  # the real run reports it
        try_out(experiment, scene)


def try_out(experiment: Experiment, scene: Scene) -> str:
    """Take those steps, and let any error through. Returns the algorithm's explanation."""
    problem = scene.problem
    excerpt = Scene(replace(problem, x=problem.x[: 2 * problem.sample_rate]))
    run = Run(RunConfig(experiment.changed(edits=())), excerpt, points=1)
    run.advance_to(problem.sample_rate // 2 if run.online else 2)
    return run.state().explanation


def for_each_run(
    experiment: Experiment, work: Callable[[RunConfig, Progress], R], progress: Progress | None = None
) -> list[R]:
    """`work(config, its progress)` for every run, on all cores."""
    configs = run_configs(experiment)
    reporters = shared_progress(len(configs), progress)

    def work_on(index: int) -> R:
        outcome = work(configs[index], reporters[index])
        reporters[index](1.0)
        return outcome

    # In order of seed, so that runs on one mixture find it still in the cache.
    order = sorted(range(len(configs)), key=lambda index: configs[index].experiment.seed)
    outcomes = dict(zip(order, parallel_map(work_on, order), strict=True))
    return [outcomes[index] for index in range(len(configs))]


def run_experiment(experiment: Experiment, progress: Progress | None = None) -> Snapshot:
    """Run everything to its end."""
    _require_memory_for(run_configs(experiment), bytes_per_sample=40)
    states = for_each_run(
        experiment, lambda config, report: finish(Run(config), progress and report), progress
    )
    return Snapshot(experiment, tuple(states))


def _require_memory_for(configs: list[RunConfig], bytes_per_sample: int) -> None:
    if len(configs) > 1:
        scene = build_scene(configs[0].experiment)
        # Runs share a recording, and its long outputs are in files.
        size = min(scene.x.size, storage.LONG_BYTES // 4) if not scene.sources else scene.x.size
        require_memory(bytes_per_sample * size * len(configs), f"keeping {len(configs)} runs")


class RunGroup:
    """Runs that advance together and can be edited as they go."""

    def __init__(self, experiment: Experiment, scene: Scene | None = None) -> None:
        configs = run_configs(experiment)
        _require_memory_for(configs, bytes_per_sample=64)
        self.experiment = experiment
        self.runs = parallel_map(lambda config: Run(config, scene, watched=len(configs) <= 4), configs)

    @property
    def done(self) -> bool:
        return all(run.done for run in self.runs)

    @property
    def lead(self) -> Run:
        """The run whose position is the group's clock: the one with furthest to go, online ones first."""
        return max(
            self.runs,
            key=lambda run: (not run.done, run.online, run.end if not run.done else run.position),
        )

    def _position_for(self, run: Run, lead: Run, position: int) -> int:
        """Samples and iterations cannot be compared, so runs of the other kind keep in proportion."""
        return position if run.online == lead.online else -(-position * run.end // lead.end)

    def advance_to(self, position: int) -> None:
        lead = self.lead
        parallel_map(lambda run: run.advance_to(self._position_for(run, lead, position)), self.runs)

    def rewind_to(self, position: int) -> None:
        lead = self.lead
        targets = {run: self._position_for(run, lead, position) for run in self.runs}
        ahead = [run for run in self.runs if targets[run] < run.position]
        parallel_map(lambda run: run.rewind_to(targets[run]), ahead)

    def snapshot(self, selected: int, with_result: bool, at: int | None = None) -> Snapshot:
        """The runs as they stand, or as they stood `at` an earlier position."""
        lead = self.lead
        states = tuple(
            run.state(with_result or run.done)
            if at is None
            else run.state_at(self._position_for(run, lead, at))
            for run in self.runs
        )
        return Snapshot(self.experiment, states, min(selected, len(states) - 1), lead=self.runs.index(lead))

    def edited(self, changes: Mapping[str, Any], selected: int, scripted: tuple[Edit, ...]) -> Experiment:
        """The experiment after a user's change: a live edit if the runs can go on, else a new start."""
        if all(run.settings.algorithm.name == changes.get("algorithm.name") for run in self.runs):
            changes = {key: value for key, value in changes.items() if key != "algorithm.name"}
        if not changes:
            return self.experiment
        changes = with_version(changes)
        only = scope(self.experiment, changes, self.runs[selected].config.variant)
        if self.runs[selected].done or self.experiment.remove or not self._can_take(changes, only):
            return self.started_anew(changes, selected, scripted)
        mixing = self.runs[selected].settings.mixing
        walk = bool(mixing and mixing.kind == "room" and Experiment.remixes(changes))
        edit = Edit(at=self.lead.position, set=dict(changes), only=only, walk=walk)
        return with_edit(self.experiment, edit, scripted)

    def started_anew(
        self, changes: Mapping[str, Any], selected: int, scripted: tuple[Edit, ...]
    ) -> Experiment:
        only = scope(self.experiment, changes, self.runs[selected].config.variant)
        start = rewound(self.experiment, scripted).changed(remove=())  # other settings give other components
        return without_stale_edits(with_start_changed(start, changes, only))

    def _can_take(self, changes: Mapping[str, Any], only: str) -> bool:
        alike = len({run.online for run in self.runs}) == 1
        if not (self.lead.position and alike) or names_a_file(changes):
            return False
        return all(run.can_take(changes) for run in self.runs if only in ("", run.config.variant))

    def adopt(self, experiment: Experiment) -> bool:
        """Carry on as `experiment` if only its edits, length and ticks differ; else False."""
        start = {"edits": (), "extra_passes": 0, "remove": ()}
        if {**dict(experiment), **start} != {**dict(self.experiment), **start}:
            return False
        for run, config in zip(self.runs, run_configs(experiment), strict=True):
            run.reconfigure(config)
        self.experiment = experiment
        return True
