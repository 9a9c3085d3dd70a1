"""Opening, editing, resetting and undoing: done in the user's order, off the window's thread."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, QTimer, Signal

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, MissingFileError, MissingSettingError, MonoError
from bssworkbench.experiment.edits import rewound
from bssworkbench.experiment.own_code.embedded_code import CodeNotLoaded
from bssworkbench.experiment.presets import DEFAULT_PRESET
from bssworkbench.experiment.run.group import RunGroup, Snapshot
from bssworkbench.experiment.run.live_input import listen_for_scene
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.experiment.scene import Scene, build_scene
from bssworkbench.experiment.schema import AlgorithmConfig, Experiment
from bssworkbench.gui.model.document import Document, Version
from bssworkbench.gui.model.opening import read_files, read_preset
from bssworkbench.gui.model.worker import Job, Runner, Worker
from bssworkbench.io.takes import LongTake
from bssworkbench.playback.microphone import Microphone
from bssworkbench.preprocessing.overview import whole_overview

MOST_PINS = 3
_TICK_MILLISECONDS = 25


class Session(QObject):
    ticked = Signal()  # the display's clock; `snapshot` is the newest there is
    opened = Signal()  # another experiment or step, not merely a change to this one
    began = Signal()  # it has started on something that the user asked for
    changed = Signal()  # the document
    diverged = Signal(str)  # with a remedy
    comparison_opened = Signal(object)
    failed = Signal(object)
    code_found = Signal(object, object)  # in an experiment: the error that lists it, and what opens it again
    file_missing = Signal(object, object)  # the version that could not be opened, and the error
    setting_missing = Signal(object, object)  # the same

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.document = Document()
        self.snapshot: Snapshot | None = None
        self.pinned: tuple[RunState, ...] = ()
        self._component = 0
        self.opening_take: LongTake | None = None  # records the live input that has just been opened
        self.runner = Runner(self)
        self._loader = Worker(self, in_step=True)  # so each job finds the document as the last one left it
        self._last_edit: Job | None = None
        self._swapping = False  # the runner may have another experiment, which is not yet the document
        self._pins_made = 0
        self._fell_back = False
        self._shown: Snapshot | None = None  # `snapshot` as the runner made it, without the pins
        self.runner.failed.connect(self.failed)
        self.runner.start()
        self._timer = QTimer(self, interval=_TICK_MILLISECONDS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def doing(self) -> str:
        """What it is busy with, if anything."""
        return self._loader.jobs[0].label if self._loader.busy else ""

    @property
    def live_scene(self) -> Scene | None:
        scene = self.snapshot.run.ring or self.snapshot.run.scene if self.snapshot else None
        return scene if scene and scene.live else None

    @property
    def experiment(self) -> Experiment | None:
        """All that repeats the run: the document, and the passes that looping has added."""
        version = self.document.current
        if version is None or self.snapshot is None:
            return None
        return version.experiment.changed(extra_passes=self.snapshot.experiment.extra_passes)

    @property
    def lesson(self) -> Experiment | None:
        """What Save writes: the experiment, with all its words and steps."""
        version, shown = self.document.current, self.experiment
        if not (version and version.lesson and shown):
            return shown
        whole = version.whole
        return whole if whole.steps else whole.changed(extra_passes=shown.extra_passes)

    def close(self) -> None:
        self._timer.stop()
        self.runner.interrupt()
        self._loader.stop()
        self.runner.close()

    def cancel(self) -> None:
        self._loader.cancel()
        self.runner.interrupt()
        self.runner.send(Transport.pause)

    def command(self, command: Callable[[Transport], Any]) -> None:
        """Run, pause, step and the like. Given during loading, it is for what is being loaded."""
        if self._loader.busy:
            self._loader.submit(partial(self.runner.send, command), label="Working")
        else:
            self.runner.send(command)

    def look_at(self, position: int) -> None:
        self._submit(
            "Looking back", lambda: self.runner.call(lambda each: each.look_at(position)), key="scrub"
        )

    def open_preset(self, name: str) -> None:
        self.open_with(partial(read_preset, name))

    def open_files(self, paths: Sequence[Path], mixed: bool = False) -> None:
        """A saved experiment, a recording in one file or several, or pictures: to mix, unless `mixed`."""
        self.open_with(partial(read_files, paths, mixed))

    def open_version(self, version: Version) -> None:
        self.open_with(lambda: version)

    def open_with(self, read: Callable[[], Version]) -> None:
        self._loader.cancel()
        self.began.emit()
        self._submit_opening(read)

    def open_step(self, choose: Callable[[Version], Version]) -> None:
        """Another step of the same lesson, once the changes that are on their way have been made."""
        self.began.emit()
        self._last_edit = self._submit_opening(partial(self._derived, choose))

    def rewrite(self, change: Callable[[Version], Version], key: str) -> None:
        """Change a lesson's words. The run is left alone. Quick changes with one `key` undo as one."""

        def done(version: Version) -> None:
            if (old := self.document.current) and version.lesson != (old.lesson or old.experiment):
                self.document.push(replace(version, unasked=False), frozenset([f"lesson.{key}"]))

        self._last_edit = self._submit("Writing", partial(self._derived, change), done, f"lesson.{key}")

    def _derived(self, change: Callable[[Version], Version]) -> Version:
        assert self.document.current
        return change(self.document.current)

    def _submit_opening(self, read: Callable[[], Version]) -> Job:
        def work() -> Callable[[], None]:
            """Returns what is left to do on the window's thread."""
            self._swapping = True
            try:
                version = read()
            except CodeNotLoaded as error:
                return partial(self.code_found.emit, error, partial(self.open_with, read))
            if version.experiment.display.comparison:
                return partial(self.comparison_opened.emit, version.experiment)
            try:
                version, group = _started(version)
            except MissingFileError as error:
                return partial(self.file_missing.emit, version, error)
            except MissingSettingError as error:
                return partial(self.setting_missing.emit, version, error)
            self._install(lambda transport: transport.install(group))
            return partial(self._arrive, version)

        return self._submit("Opening", work, lambda rest: rest())

    def open_microphones(
        self, open_device: Callable[[], Microphone], name: str, n_sources: int, take: LongTake | None
    ) -> None:
        """A lesson that offers a live input keeps its notes and views."""
        experiment, lesson = (
            Experiment(title="Live input", algorithm=AlgorithmConfig.of(name)),
            self.experiment,
        )
        if lesson and lesson.display.microphones:
            experiment = experiment.changed(title=lesson.title, notes=lesson.notes, display=lesson.display)

        def work() -> Version:
            microphone = open_device()

            def install(transport: Transport) -> None:
                transport.install(group, microphone, running=True)
                transport.record(take)

            try:
                group = RunGroup(experiment, listen_for_scene(microphone, n_sources))
                self._swapping = True
                self._install(install)
            except BaseException:
                microphone.close()
                raise
            return Version.as_opened(experiment)

        def arrive(version: Version) -> None:
            self.opening_take = take
            self._arrive(version)

        self.began.emit()
        self._submit("Listening to the room; keep talking", work, arrive)

    def _arrive(self, version: Version) -> None:
        self._drop_pins_unless_of(version)
        if self.live_scene:
            self.document.clear()  # what the microphones heard cannot be brought back
        self.document.push(version)
        self.show_component(0)
        self._refresh()
        self.opened.emit()

    def _drop_pins_unless_of(self, version: Version) -> None:
        """Pins last from step to step, but no longer than their lesson."""
        if self.document.current and self.document.current.opening is not version.opening:
            self.unpin()

    def _install(self, command: Callable[[Transport], None]) -> None:
        check_cancelled()
        snapshot = self.runner.newest
        if snapshot and not snapshot.run.online:
            self.runner.interrupt()
        self.runner.call(command)

    def edit(self, changes: dict[str, Any]) -> None:
        """Change settings: live if the run can go on, else from the start."""
        if changes:
            self.began.emit()
            keys = frozenset(changes)
            self._last_edit = self._submit(
                "Applying", partial(self._edit, changes), partial(self._record, keys=keys), keys
            )

    def wait_for_edits(self) -> None:
        """Until the document has every change. The window goes on drawing; keys and clicks are deferred."""
        loop = QEventLoop()
        self._loader.delivered.connect(loop.quit)
        while self._last_edit in self._loader.jobs:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self._loader.delivered.disconnect(loop.quit)

    def _edit(self, changes: dict[str, Any]) -> Experiment | None:
        version, snapshot, live = self.document.current, self.runner.newest, self.live_scene
        if not (version and snapshot):
            return None
        settings = snapshot.run.settings.with_changes(changes)
        if live and not settings.algorithm.online:
            raise InputError(
                f"{settings.algorithm.name} needs a whole recording, so it cannot take a live input"
            )
        if not live:
            _prepare_overview(
                build_scene(settings)
            )  # here, so that the runner never waits and breaks the sound

        experiment, carried_on = self.runner.call(lambda transport: transport.edit(changes, version.scripted))
        if not carried_on:
            self._restart(experiment, live, keep_running=True)
        return experiment

    def _restart(self, experiment: Experiment, live: Scene | None, keep_running: bool) -> None:
        snapshot = self.runner.newest
        running = keep_running and bool(snapshot and snapshot.running)
        group = _group(experiment, live)
        self._install(lambda transport: transport.restart(group, running))

    def _record(self, experiment: Experiment | None, keys: frozenset[str] = frozenset()) -> None:
        version = self.document.current
        if version and experiment and experiment != version.experiment:
            self.document.push(replace(version, experiment=experiment, unasked=False), keys)

    def reset(self) -> None:
        """Back to the start, with the settings as they now stand."""

        def work() -> Experiment | None:
            version, live = self.document.current, self.live_scene
            if version is None:
                return None
            experiment = rewound(version.experiment, version.scripted)
            self._restart(experiment, live, keep_running=live is not None)
            return experiment

        self.began.emit()
        self._submit("Resetting", work, self._record)

    def travel(self, step: int) -> None:
        """Undo (-1) or redo (+1). Undoing a live edit takes the run back to when it was made."""

        def work() -> Version | None:
            version = self.document.neighbour(step)
            if version is None or self.live_scene:
                return None
            self._swapping = True
            if not self.runner.call(lambda transport: transport.adopt(version.experiment)):
                self._restart(version.experiment, None, keep_running=False)
            return version

        def done(version: Version | None) -> None:
            if version and (left := self.document.current):
                self._drop_pins_unless_of(version)
                self.document.move(step)
                if (left.opening, left.step) != (version.opening, version.step):
                    self._refresh()
                    self.opened.emit()

        self.began.emit()
        self._submit("Undoing" if step < 0 else "Redoing", work, done)

    def pin(self) -> None:
        """Keep the run as it stands, to be drawn and heard beside the next."""
        if self.snapshot:
            self._pins_made = 1 + self._pins_made * bool(self.pinned)
            pin = self.snapshot.run.pinned(f"Pin {self._pins_made}")
            self.pinned = (*self.pinned, pin)[-MOST_PINS:]
            self._shown = None

    def unpin(self) -> None:
        self.pinned, self._shown = (), None

    def show_component(self, index: int) -> None:
        """Choose the component of data whose weights and spectrum the views show."""
        self._component, self._shown = index, None

    def _submit(
        self,
        label: str,
        work: Callable[[], Any],
        done: Callable[[Any], None] = lambda _: None,
        key: Hashable = None,
    ) -> Job:
        """Queue something that the user asked for. However it ends, the window is brought up to date."""

        def finish(handle: Callable[[Any], None], outcome: Any) -> None:
            try:
                handle(outcome)
            finally:
                self._swapping = False
                self._refresh()
                self.changed.emit()
            if not (self.snapshot or self._fell_back or self._loader.busy):  # the first thing did not open
                self._fell_back = True
                self._submit_opening(partial(read_preset, DEFAULT_PRESET))

        return self._loader.submit(work, partial(finish, done), partial(finish, self.failed.emit), label, key)

    def _refresh(self) -> None:
        newest = self.runner.newest
        if newest and newest is not self._shown:
            run, before = newest.run, self.snapshot
            if run.status == "diverged" and before and before.run.status != "diverged":
                self.diverged.emit(run.remedy)
            # A pin at another rate could be neither drawn nor heard in step.
            self.pinned = tuple(pin for pin in self.pinned if pin.scene.sample_rate == run.scene.sample_rate)
            self._shown = newest
            self.snapshot = replace(newest, component=self._component, pinned=self.pinned)

    def _tick(self) -> None:
        if not self._swapping:
            self._refresh()
        self.ticked.emit()


def _prepare_overview(scene: Scene) -> None:
    """Have the outline of the whole recording ready, or the window's thread would read the files for it."""
    if scene.recording:
        whole_overview(scene.recording)


def _group(experiment: Experiment, live: Scene | None = None) -> RunGroup:
    group = RunGroup(experiment, live)
    _prepare_overview(group.runs[0].scene)
    return group


def _started(version: Version) -> tuple[Version, RunGroup]:
    """A mono recording cannot be separated, so it opens for dereverberation."""
    try:
        return version, _group(version.experiment)
    except MonoError:
        if version.file or version.modified:  # an experiment keeps the settings that it was given
            raise
    version = Version.as_opened(version.experiment.changed(algorithm=AlgorithmConfig.of("wpe")))
    return version, _group(version.experiment)
