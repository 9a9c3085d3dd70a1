"""Writing a rule in the window or in another editor, swapping it into the run, and showing any source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer

from bssworkbench.algorithms.own.loading import load, read_plugin, seems_to_register
from bssworkbench.algorithms.own.mistakes import CodeError, reported
from bssworkbench.algorithms.own.templates import source_of, template
from bssworkbench.algorithms.registry import ALGORITHMS, PLUGINS, Plugin, restore
from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.saving import write_text
from bssworkbench.experiment.own_code.embedded_code import CodeNotLoaded, plugins_of
from bssworkbench.experiment.own_code.plugins import load_plugins
from bssworkbench.experiment.run.group import try_out
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.experiment.schema import AlgorithmConfig
from bssworkbench.gui import prompts
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.dialogs.consent import ConsentDialog
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.preferences import home
from bssworkbench.gui.prompts import Buttons
from bssworkbench.gui.workspace import Workspace

_UNTITLED = "my_rule.py"
_POLL_MILLISECONDS = 300  # many editors save by replacing the file, which loses a watch on it
_HOW = "Ctrl+Enter runs this code, and swaps its rule into the experiment."
_NO_RULE = "it has no @bssworkbench.rule or @bssworkbench.separator, so it was not run"


class RuleActions(QObject):
    """Code runs only on Ctrl+Enter, a drop or consent, or when a file that was run is saved again."""

    def __init__(self, context: WindowContext, workspace: Workspace) -> None:
        super().__init__(context.window)
        self._context, self._workspace, self._session = context, workspace, context.session
        self._card, self._editor = workspace.code, workspace.code.editor
        self.consent: ConsentDialog | None = None
        self._file = _UNTITLED
        self._path: Path | None = None
        self._kept = ""  # the editor's text as it is in its file, template or experiment
        self._on_disk: Plugin | None = None  # as last read or written
        self._stamps: list[object] = []  # of the file at the last two looks
        self._follows_file = False
        self._source_shown = ""
        self._promised: tuple[str, str] | None = None  # a version on its way in, and what to say then
        self._replaced: dict[str, AlgorithmConfig] = {}  # by the version that was swapped in for it
        self._draft, self._drafted = home() / "unsaved-rule.py", ""
        self._worker = Worker(self)
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        context.handle(new_rule=self.edit, show_source=self.show_source)
        for signal in (self._card.run.clicked, self._editor.run_requested):
            signal.connect(lambda: self._run(self._typed, start=True))
        self._card.save.clicked.connect(lambda: self.save(ask_name=True))
        self._editor.save_requested.connect(self.save)
        self._card.templates.activated.connect(self._choose_template)
        self._card.dismiss.clicked.connect(lambda: workspace.show_code(None))
        self._session.opened.connect(self._note_opening)
        self._session.changed.connect(self._follow_algorithm)
        self._session.failed.connect(self._show_failure)
        self._session.code_found.connect(self.ask_consent)

    @property
    def doing(self) -> str:
        return self._worker.jobs[0].label if self._worker.busy else ""

    def cancel(self) -> None:
        self._worker.cancel()

    # The editor's text

    @property
    def _typed(self) -> Plugin:
        return Plugin.of(self._file, self._editor.toPlainText())

    @property
    def _unsaved(self) -> bool:
        """Whether the text is in neither a file nor the experiment. That of a live input is not kept."""
        version, code = self._session.document.current, self._typed.code
        held = (
            [each.code for each in plugins_of(version.experiment)]
            if version and not self._session.live_scene
            else []
        )
        return bool(code.strip()) and code not in (Plugin.of("", self._kept).code, *held)

    def may_discard(self) -> bool:
        if not self._unsaved:
            return True
        question = f"Save your changes to the code of {self._file}?"
        answer = prompts.ask(self._context.window, question, Buttons.Save | Buttons.Discard | Buttons.Cancel)
        return self.save() if answer == Buttons.Save else answer == Buttons.Discard

    def _take(self, plugin: Plugin, path: Path | None = None, message: str = _HOW) -> None:
        """Put other code in the editor."""
        self._file, self._path, self._follows_file = plugin.file, path, False
        self._on_disk, self._stamps = plugin if path else None, []
        self._editor.replace_text(plugin.code)
        self._editor.go_to(1)
        self._kept = self._editor.toPlainText()
        self._card.say(message)
        self._show_editor()

    def _show_editor(self) -> None:
        self._card.title.show_text(self._file, str(self._path or ""))
        self._workspace.show_code("editor")
        self._timer.start()

    def edit(self) -> None:
        """Open the editor as it was left; at first, on what a crash left unsaved, or else on a template."""
        if not self._editor.toPlainText():
            self._begin_with("per-sample")
        self._show_editor()
        self._editor.setFocus()

    def _begin_with(self, name: str) -> None:
        """A template, unless a crash left code unsaved, whose copy the next key would overwrite."""
        self._take(Plugin(_UNTITLED, template(name)))
        if not self._drafted:
            with suppress(InputError):
                self._editor.replace_text(draft := read_plugin(self._draft).code)
                self._drafted = draft
                self._card.say(f"This code was not saved when the workbench last closed. {_HOW}")

    def _choose_template(self) -> None:
        name = self._card.templates.currentData()
        self._card.templates.setCurrentIndex(-1)
        if self.may_discard():
            self._take(Plugin(_UNTITLED, template(name)))
            self._editor.setFocus()

    def save(self, ask_name: bool = False) -> bool:
        path = self._path
        if ask_name or path is None:
            suggested = path or self._context.preferences.folder / Path(self._file).with_suffix(".py").name
            path = prompts.ask_for_name(self._context.window, "Save rule", suggested, "Python files (*.py)")
        if path is None:
            return False
        try:
            write_text(path, self._typed.code)
        except WorkbenchError as error:
            self._context.banner.report(error)
            return False
        self._file, self._path, self._follows_file = path.name, path, True
        self._on_disk, self._kept = self._typed, self._typed.code
        self._show_editor()
        self._context.status.announce(f"Saved {path}. Saving it from another editor swaps the rule in.")
        return True

    # Files

    def open(self, paths: Sequence[Path], run: bool) -> None:
        """Show the last of some Python files in the editor and, if told to, run them."""
        try:
            plugins = [read_plugin(path) for path in paths]
            for plugin in plugins if run else ():
                if not seems_to_register(plugin):
                    raise InputError(f"{plugin.file}: {_NO_RULE}")
        except InputError as error:
            self._context.banner.report(error)
            return
        if self.may_discard():
            self._take(plugins[-1], paths[-1].absolute(), f"This code has not been run. {_HOW}")
            if run:
                self._run(plugins[-1], start=False, first=partial(load_plugins, paths))

    def follow(self, path: Path, choose: bool) -> None:
        """Show a file that `--plugin` has run, and perhaps `choose` its algorithm, once a run is open."""

        def begin() -> None:
            self._session.opened.disconnect(begin)
            self._take(plugin, path.absolute())
            self._follows_file = True
            if choose:
                self._run(plugin, start=False)

        plugin = read_plugin(path)
        self._session.opened.connect(begin)

    def _poll(self) -> None:
        self._keep_draft(self._typed.code if self._unsaved else "")
        if self._path is None:
            return
        with suppress(OSError):  # it is gone for a moment while an editor saves
            found = self._path.stat()
            stamp, earlier = (found.st_mtime_ns, found.st_size), self._stamps
            self._stamps = [*earlier[-1:], stamp]
            if earlier[-1:] == [stamp] and earlier != self._stamps:  # it changed, and is now still
                self._reread(self._path)

    def _reread(self, path: Path) -> None:
        try:
            plugin = read_plugin(path)
        except InputError as error:
            self._fail(error)
            return
        if plugin == self._on_disk:
            return
        if self._unsaved:
            self._context.status.announce(
                f"{self._file} changed. Ctrl+Z in the editor brings back your text."
            )
        self._editor.replace_text(plugin.code)
        self._on_disk, self._kept = plugin, self._editor.toPlainText()
        if self._follows_file:
            self._run(plugin, start=True)

    def _keep_draft(self, code: str) -> None:
        if code != self._drafted:
            self._drafted = code
            with suppress(OSError, WorkbenchError):  # in a read-only home, go on without a copy
                write_text(self._draft, code) if code else self._draft.unlink()

    # Running

    def _run(self, plugin: Plugin, start: bool, first: Callable[[], object] | None = None) -> None:
        snapshot, folder = self._session.snapshot, self._path and self._path.parent
        if snapshot is None:
            return
        self._follows_file = True
        self._promised = None
        self._card.say("Compiling…")
        self._worker.cancel()
        work = partial(_load_and_try, plugin, folder, snapshot.run, first)
        self._worker.submit(work, partial(self._swap, start), self._fail, "Compiling your rule")

    def _swap(self, start: bool, tried: tuple[str, str, str]) -> None:
        name, version, note = tried
        assert self._session.snapshot
        now, changes = self._session.snapshot.run.settings.algorithm, {"algorithm.version": version}
        follows = f" Saving {self._file} in another editor swaps it again." if self._path else ""
        self._promised = version, f"The experiment now uses {name}. {note}".strip() + follows
        if (now.name, now.version) != (name, version):
            self._replaced[version] = now
            self._session.edit(changes if now.name == name else {"algorithm.name": name, **changes})
        if start:
            self._session.command(_keep_running)
        self._follow_algorithm()

    def _fail(self, error: BaseException) -> None:
        snapshot = self._session.snapshot
        if isinstance(error, Cancelled):
            if not self._worker.busy:
                self._card.say(f"Cancelled. {_HOW}")
        elif isinstance(error, WorkbenchError) and snapshot:
            self._say_error(
                error, f"The experiment still uses {snapshot.run.settings.algorithm.name} as it was."
            )
            if not self._editor.isVisible():
                self._show_editor()
        else:
            self._card.say(_HOW)
            self._context.banner.report(error)

    def _say_error(self, error: WorkbenchError, outcome: str) -> None:
        if isinstance(error, CodeError) and error.line and self._typed.version in error.filename:
            self._card.say(f"Line {error.line}: {error.cause}\n{outcome}", True, error.line)
        else:
            self._card.say(f"{error}\n{outcome}", True)

    def _show_failure(self, error: BaseException) -> None:
        """Of a rule that passed its trial: the session refused it, or it failed later in the run."""
        newest = self._session.runner.newest
        version = newest.run.settings.algorithm.version if newest else ""
        if isinstance(error, CodeError) and version in self._replaced and version in error.filename:
            self._go_back_to(self._replaced.pop(version), error)
        elif self._promised:
            self._promised = None
            self._fail(error)
        elif isinstance(error, CodeError) and self._typed.version in error.filename:
            self._say_error(error, "The run stops here until the rule is mended.")

    def _go_back_to(self, old: AlgorithmConfig, error: CodeError) -> None:
        """Swap the rule that was replaced in again, as it was set, where the new one stopped."""
        self._promised = None
        if plugin := old.method.plugin:
            load(plugin)  # its names stand for it again; nothing is run twice
        self._session.edit({f"algorithm.{key}": value for key, value in old.table().items()})
        self._session.command(_keep_running)
        self._say_error(error, f"The run goes on with {old.name} as it was.")
        if not self._editor.isVisible():
            self._show_editor()

    # Experiments that hold code

    def ask_consent(self, error: CodeNotLoaded, reopen: Callable[[], None]) -> None:
        plugins = [copy.plugin for copy in error.copies]

        def agreed() -> None:
            work = lambda: [load(plugin) for plugin in plugins]  # noqa: E731
            self._worker.submit(work, lambda _: reopen(), self._context.banner.report, "Running the code")

        if self.consent:
            self.consent.reject()
            self.consent.deleteLater()
        self.consent = ConsentDialog(self._context.window, plugins)
        self.consent.accepted.connect(agreed)
        self.consent.show()

    def _note_opening(self) -> None:
        """Show an experiment's own code, or the template that a lesson names."""
        version, snapshot = self._session.document.current, self._session.snapshot
        assert version and snapshot
        experiment, run = version.experiment, snapshot.run
        self._replaced.clear()
        for edit in experiment.edits:  # compile now what will be swapped in, or the sound would break
            if code := edit.set.get("algorithm.version"):
                self._worker.submit(partial(_try_version, code, run), failed=lambda _: None)
        plugins = plugins_of(experiment)
        if self._unsaved or self._typed.code in [each.code for each in plugins]:
            return
        if plugins:
            self._take(plugins[-1])
        elif experiment.display.template and not self._path:
            self._begin_with(experiment.display.template)
        elif not self._path and not self._card.shows_source:
            self._workspace.show_code(None)

    # Showing the source

    def show_source(self) -> None:
        if snapshot := self._session.snapshot:
            algorithm = snapshot.run.settings.algorithm
            if (plugin := algorithm.method.plugin) is None:
                self._show_file_of(algorithm.name)
            elif plugin.code == self._typed.code:
                self._show_editor()
            elif self.may_discard():
                self._take(plugin)

    def _show_file_of(self, name: str) -> None:
        try:
            source = source_of(name)
        except InputError as error:
            self._context.banner.report(error)
            return
        self._source_shown = name
        self._card.title.show_text(f"Source of {name}: {source.file}")
        self._card.source.setPlainText(source.code)
        self._workspace.show_code("source")
        lines = source.code.splitlines()
        first = next((k for k, line in enumerate(lines) if line.startswith(("@", "def ", "class "))), 0)
        self._card.source.go_to(len(lines))
        self._card.source.go_to(first + 1)  # from below, so that it comes to the top

    def _follow_algorithm(self) -> None:
        snapshot = self._session.snapshot
        if snapshot and self._promised and self._promised[0] == snapshot.run.settings.algorithm.version:
            self._card.say(self._promised[1])
            self._promised = None
        if (
            snapshot
            and self._card.shows_source
            and snapshot.run.settings.algorithm.name != self._source_shown
        ):
            self.show_source()

    def close(self, keep_unsaved: bool) -> None:
        self._timer.stop()
        self._worker.stop()
        self._keep_draft(self._typed.code if keep_unsaved and self._unsaved else "")
        if self.consent:
            self.consent.hide()


def _keep_running(transport: Transport) -> None:
    if not transport.running:
        transport.run()


def _load_and_try(
    plugin: Plugin, folder: Path | None, run: RunState, first: Callable[[], Any] | None
) -> tuple[str, str, str]:
    """The name and version to swap in, and its note. If its first steps fail, the name keeps its meaning."""
    before = dict(ALGORITHMS)
    if first:
        first()
    names = load(plugin, folder)
    name = run.settings.algorithm.name if run.settings.algorithm.name in names else names[-1]
    try:
        with reported(plugin.filename):
            return name, plugin.version, _try_version(plugin.version, run, name)
    except BaseException:
        restore(names, before)
        raise


def _try_version(version: str, run: RunState, name: str = "") -> str:
    name = name or next(iter(PLUGINS[version]))
    return try_out(
        run.settings.with_changes({"algorithm.name": name, "algorithm.version": version}), run.scene
    )
