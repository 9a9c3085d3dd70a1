"""Moving through a lesson's steps and answers, and through the lessons of a course."""

from collections import deque
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication

from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons.courses import Course, bundled_course
from bssworkbench.experiment.lessons.steps import shown_run
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.gui.actions.commands import PAGE_KEYS
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.files import FileActions
from bssworkbench.gui.editors.fields import TextField, finish_typing
from bssworkbench.gui.model.document import Version
from bssworkbench.gui.model.opening import lesson_of
from bssworkbench.gui.views.notes import Place
from bssworkbench.gui.workspace import Workspace


class LessonActions(QObject):
    """A clicker's two keys are shortcuts of the window, so that no control ever receives them."""

    def __init__(self, context: WindowContext, workspace: Workspace, files: FileActions) -> None:
        super().__init__(context.window)
        self._context, self._session = context, context.session
        self._workspace, self._files = workspace, files
        self._revealed = False
        self._presses: deque[Callable[[], None]] = deque()  # each waits until the one before has opened
        self._before_live: Version | None = None
        self._tried: int | None = None  # a lesson that has not opened, so that the next press goes past it
        context.handle(
            forward=partial(self._press, self._forward),
            back=partial(self._press, self._back),
            next_preset=partial(self._press, partial(self._turn, 1)),
            previous_preset=partial(self._press, partial(self._turn, -1)),
        )
        bar = workspace.notes.steps
        bar.forward.clicked.connect(context.actions["forward"].trigger)
        bar.back.clicked.connect(context.actions["back"].trigger)
        for box in (workspace.code.editor, workspace.code.source):
            box.installEventFilter(self)
        self._session.opened.connect(self._arrive)

    @property
    def _writing(self) -> bool:
        return not self._workspace.writer.isHidden()

    @property
    def _origin(self) -> Version | None:
        """The version that gives the place in a course. A lesson's live input stays in that lesson."""
        version = self._session.document.current
        stands_in = version and self._session.live_scene and version.experiment.display.microphones
        return self._before_live if stands_in else version

    def course(self) -> Course | None:
        """That of the open lesson: its folder, its pack, or its collection of presets."""
        if (version := self._origin) is None:
            return None
        collection = version.preset.partition("/")[0]
        return version.own_course() or (bundled_course(collection) if collection else None)

    def refresh(self) -> None:
        if version := self._session.document.current:
            lesson = version.lesson or version.experiment
            self._workspace.notes.place = Place(lesson, version.step, self._revealed or self._writing)
        if self._presses and not (self._session.doing or QApplication.activeModalWidget()):
            self._presses.popleft()()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Code keeps its page keys, except in front of a class."""
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        if event.key() not in PAGE_KEYS or event.modifiers() or self._workspace.setup.presenting:
            return False
        event.accept()
        return True

    def _press(self, move: Callable[[], None]) -> None:
        if self._writing:
            finish_typing()
        elif isinstance(field := QApplication.focusWidget(), TextField):
            field.restore()  # or what was half typed would be entered in whatever opens next
        self._presses.append(move)
        self.refresh()

    def _forward(self) -> None:
        place = self._workspace.notes.place
        if place and place.withholds:
            self._revealed = True
            if place.step and place.step.run == "with-answer":
                self._session.command(_run_unless_done)
        elif place and place.number < len(place.lesson.steps):
            self._go_to(place.number + 1)
        elif not self._writing:
            self._turn(1, by_clicker=True)

    def _back(self) -> None:
        place = self._workspace.notes.place
        if self._revealed and not self._writing:
            self._revealed = False
        elif place and place.number:
            self._go_to(place.number - 1)
        elif not self._writing:
            self._turn(-1, by_clicker=True)

    def _go_to(self, number: int) -> None:
        """What was changed in the step that is left stays in the lesson only while it is being written."""
        keep = self._writing
        self._session.open_step(lambda version: version.at_step(number, version.whole if keep else None))

    def _turn(self, direction: int, by_clicker: bool = False) -> None:
        """To the next lesson or the one before. The presets run on from one collection into the next."""
        version, say = self._origin, partial(self._context.banner.say, trouble=False)
        try:
            course = (version and version.own_course()) or bundled_course()
        except InputError as error:
            self._context.banner.report(error)
            return
        here = version.file if version else None
        if here is None and by_clicker:  # a recording, or work that is not saved, belongs to no course
            return
        index = course.next_to(here, direction) if self._tried is None else self._tried + direction
        if not 0 <= index < len(course.lessons):
            say(f"This is the {'last' if direction > 0 else 'first'} lesson of “{course.title}”.")
            return
        current = self._session.document.current
        # In front of a class, settings that were only tried out are left without a question.
        unasked = bool(current and self._workspace.setup.presenting and not current.rewritten)
        if unasked or self._files.may_leave():
            self._tried = index
            at_end = by_clicker and direction < 0
            self._session.open_with(partial(lesson_of, course, index, at_end=at_end, unasked=unasked))

    def _arrive(self) -> None:
        version = self._session.document.current
        assert version
        self._revealed, self._tried = False, None
        if not self._session.live_scene:
            self._before_live = version
        if version.lesson and (step := (place := Place(version.lesson, version.step)).step):
            index = shown_run(version.lesson, version.step)
            self._session.runner.send(lambda transport: transport.select(index))
            due = step.run == "at-once" or (step.run == "with-answer" and not place.withholds)
            if due and not self._writing:
                self._session.runner.send(_run_unless_done)


def _run_unless_done(transport: Transport) -> None:
    if transport.group and not transport.group.done:
        transport.run()
