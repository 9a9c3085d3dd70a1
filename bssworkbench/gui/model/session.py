"""What the user does to the experiment, done in order and off the window's thread."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from bssworkbench.audio.microphone import Microphone
from bssworkbench.audio.recording import Recording
from bssworkbench.base.cancel import Cancelled, check_cancelled
from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.experiment.changes import overlap
from bssworkbench.experiment.choice import Choice
from bssworkbench.experiment.files import load_experiment
from bssworkbench.experiment.live_input import listen_for_scene
from bssworkbench.experiment.plan import rewound
from bssworkbench.experiment.scene import Scene, build_scene
from bssworkbench.experiment.spec import Experiment
from bssworkbench.experiment.state import RunState
from bssworkbench.experiment.study import Study
from bssworkbench.experiment.transport import Frame, Transport
from bssworkbench.gui.model.document import Document, Version
from bssworkbench.gui.model.runner import Runner
from bssworkbench.gui.model.worker import Worker

MOST_PINS = 3
_FRAME_MILLISECONDS = 25


@dataclass
class _Operation:
    """`prepare` runs on the window's thread when its turn comes, and gives the work for the loader."""

    doing: str
    prepare: Callable[[], Callable[[], Any] | None]
    done: Callable[[Any], None]
    changes: dict[str, Any] | None = None


class Session(QObject):
    ticked = Signal()  # the display's clock; `frame` is the newest there is
    opened = Signal()  # another experiment, not merely a change to this one
    began = Signal()  # to act on something that the user did
    changed = Signal()  # the document
    diverged = Signal(str)  # with a remedy
    comparison_opened = Signal(object)
    failed = Signal(object)
    file_missing = Signal(object, object)  # the version that could not be opened, and the error

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.document = Document()
        self.frame: Frame | None = None
        self.pinned: tuple[RunState, ...] = ()
        self.runner = Runner(self)
        self._loader = Worker(self)
        self._operations: deque[_Operation] = deque()
        self._current: _Operation | None = None
        self._shown: Frame | None = None  # `frame` as the runner made it, without the pins
        self.runner.failed.connect(self.failed)
        self.runner.start()
        self._timer = QTimer(self, interval=_FRAME_MILLISECONDS)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def doing(self) -> str:
        """What it is busy with, if anything."""
        return self._current.doing if self._current else ""

    @property
    def live_scene(self) -> Scene | None:
        scene = self.frame.snapshot.run.scene if self.frame else None
        return scene if scene and scene.live else None

    @property
    def experiment(self) -> Experiment | None:
        """All that repeats the run: the document, and the passes that looping has added."""
        version = self.document.current
        if version is None or self.frame is None:
            return None
        return version.experiment.changed(extra_passes=self.frame.snapshot.experiment.extra_passes)

    def close(self) -> None:
        self._timer.stop()
        self._operations.clear()
        self.runner.interrupt()
        self._loader.stop()
        self.runner.stop()

    def cancel(self) -> None:
        self._operations.clear()
        self._loader.cancel()
        self.runner.interrupt()
        self.runner.send(Transport.pause)

    def command(self, command: Callable[[Transport], Any]) -> None:
        """Run, pause, step and the like. Given during loading, it is for what is being loaded."""
        if self._current:
            self._enqueue(_Operation("Working", lambda: self.runner.send(command), lambda _: None))
        else:
            self.runner.send(command)

    def look_at(self, position: int) -> None:
        self.command(lambda transport: transport.look_at(position))

    def open_preset(self, name: str) -> None:
        self._open(lambda: _as_opened(load_experiment(name), preset=name))

    def open_files(self, paths: Sequence[Path]) -> None:
        """A saved experiment, or a recording in one file or several."""

        def read() -> Version:
            if paths[0].suffix.lower() == ".toml":
                return _as_opened(load_experiment(paths[0]), path=paths[0].absolute())
            recording = Recording.parse({"files": paths})
            title = ", ".join(path.name for path in paths)
            return _as_opened(Experiment(title=title, recording=recording, algorithm=Choice.of("auto")))

        self._open(read)

    def open_version(self, version: Version) -> None:
        self._open(lambda: version)

    def _open(self, read: Callable[[], Version]) -> None:
        def work() -> Version | Experiment | tuple[Version, MissingFileError]:
            version = read()
            if version.experiment.display.comparison:
                return version.experiment
            try:
                study = Study(version.experiment)
            except MissingFileError as error:
                return version, error
            self._install(lambda transport: transport.install(study))
            return version

        def done(outcome: Version | Experiment | tuple[Version, MissingFileError]) -> None:
            if isinstance(outcome, Experiment):
                self.comparison_opened.emit(outcome)
            elif isinstance(outcome, tuple):
                self.file_missing.emit(*outcome)
            else:
                self._arrive(outcome)

        self._operations.clear()
        self._loader.cancel()
        self._enqueue(_Operation("Opening", lambda: work, done))

    def open_microphones(self, open_device: Callable[[], Microphone], name: str) -> None:
        def work() -> Version:
            experiment = Experiment(title="Live input", algorithm=Choice.of(name))
            microphone = open_device()
            try:
                study = Study(experiment, listen_for_scene(microphone))
                self._install(lambda transport: transport.install(study, microphone, running=True))
            except BaseException:
                microphone.close()
                raise
            return _as_opened(experiment)

        self._enqueue(_Operation("Listening to the room; keep talking", lambda: work, self._arrive))

    def _arrive(self, version: Version) -> None:
        if self.live_scene:
            self.document.clear()  # what the microphones heard cannot be brought back
        self.document.push(version)
        self._refresh()
        self.opened.emit()

    def _install(self, command: Callable[[Transport], None]) -> None:
        check_cancelled()
        frame = self.runner.newest
        if frame and not frame.snapshot.run.online:
            self.runner.interrupt()
        self.runner.call(command)

    def edit(self, changes: dict[str, Any]) -> None:
        """Change settings: live if the run can go on, else from the start. A drag's backlog collapses."""
        if not changes:
            return
        waiting = self._operations[-1].changes if self._operations else None
        if waiting is not None and (waiting.keys() == changes.keys() or not _collide(waiting, changes)):
            waiting.update(changes)
            return
        changes = dict(changes)

        def prepare() -> Callable[[], Experiment] | None:
            version, frame, scene = self.document.current, self.runner.newest, self.live_scene
            return partial(self._edit, changes, version, frame, scene) if version and frame else None

        self._enqueue(
            _Operation("Applying", prepare, lambda new: self._record(new, frozenset(changes)), changes)
        )

    def _edit(
        self, changes: dict[str, Any], version: Version, frame: Frame, live: Scene | None
    ) -> Experiment:
        settings = frame.snapshot.run.settings.with_changes(changes)
        if live and not settings.algorithm.method.online:
            raise InputError(
                f"{settings.algorithm.name} needs a whole recording, so it cannot take a live input"
            )
        if not live:
            build_scene(settings)  # here, so that the runner finds it ready and the sound does not break

        def apply(transport: Transport) -> tuple[Experiment, bool]:
            assert transport.study
            transport.resume_here()
            experiment = transport.study.edited(changes, transport.selected, version.scripted)
            return experiment, experiment.edits != () and transport.adopt(experiment)

        experiment, carried_on = self.runner.call(apply)
        if not carried_on:
            self._restart(experiment, live, keep_running=True)
        return experiment

    def _restart(self, experiment: Experiment, live: Scene | None, keep_running: bool) -> None:
        frame = self.runner.newest
        running = keep_running and bool(frame and frame.running)
        study = Study(experiment, live)
        self._install(lambda transport: transport.restart(study, running))

    def _record(self, experiment: Experiment, keys: frozenset[str] = frozenset()) -> None:
        version = self.document.current
        if version and experiment != version.experiment:
            self.document.push(replace(version, experiment=experiment), keys)

    def reset(self) -> None:
        """Back to the start, with the settings as they now stand."""

        def prepare() -> Callable[[], Experiment] | None:
            version, live = self.document.current, self.live_scene

            def work() -> Experiment:
                assert version
                experiment = rewound(version.experiment, version.scripted)
                self._restart(experiment, live, keep_running=live is not None)
                return experiment

            return work if version else None

        self._enqueue(_Operation("Resetting", prepare, self._record))

    def travel(self, step: int) -> None:
        """Undo (-1) or redo (+1). Undoing a live edit takes the run back to when it was made."""

        def prepare() -> Callable[[], Version] | None:
            version = self.document.neighbour(step)

            def work() -> Version:
                assert version
                if not self.runner.call(lambda transport: transport.adopt(version.experiment)):
                    self._restart(version.experiment, None, keep_running=False)
                return version

            return None if version is None or self.live_scene else work

        def done(version: Version) -> None:
            left = self.document.current
            self.document.move(step)
            if left and left.saved is not version.saved:
                self._refresh()
                self.opened.emit()

        self._enqueue(_Operation("Undoing" if step < 0 else "Redoing", prepare, done))

    def pin(self) -> None:
        """Keep the run as it stands, to be drawn and heard beside the next."""
        if self.frame:
            run = self.frame.snapshot.run
            self.pinned = (*self.pinned, run.pinned(f"Pin {len(self.pinned) % MOST_PINS + 1}"))[-MOST_PINS:]
            self._shown = None

    def unpin(self) -> None:
        self.pinned, self._shown = (), None

    def _enqueue(self, operation: _Operation) -> None:
        self.began.emit()
        self._operations.append(operation)
        self._start_next()

    def _start_next(self) -> None:
        while self._operations and not self._current:
            operation = self._operations.popleft()
            if work := operation.prepare():
                self._current = operation
                self._loader.submit(work, self._succeed, self._fail)

    def _succeed(self, result: Any) -> None:
        assert self._current
        try:
            self._current.done(result)
        finally:
            self._finish()

    def _fail(self, error: BaseException) -> None:
        if not isinstance(error, Cancelled):
            self.failed.emit(error)
        self._finish()

    def _finish(self) -> None:
        self._current = None
        self._refresh()
        self.changed.emit()
        self._start_next()

    def _refresh(self) -> None:
        newest = self.runner.newest
        if newest and newest is not self._shown:
            before = self.frame.snapshot.run if self.frame else None
            run = newest.snapshot.run
            if (
                run.status == "diverged"
                and before
                and before.status != "diverged"
                and before.plan is run.plan
            ):
                self.diverged.emit(run.remedy)
            self._shown = newest
            self.frame = replace(newest, snapshot=replace(newest.snapshot, pinned=self.pinned))

    def _tick(self) -> None:
        if self.doing not in ("Opening", "Undoing", "Redoing"):  # their frames wait for their documents
            self._refresh()
        self.ticked.emit()


def _as_opened(experiment: Experiment, path: Path | None = None, preset: str = "") -> Version:
    return Version(experiment, experiment, path, preset)


def _collide(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return any(overlap(a, b) for a in first for b in second)
