"""The comparison window: its form, and the results as they arrive."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import (
    QGridLayout,
    QProgressBar,
    QPushButton,
    QTableWidgetItem,
    QWidget,
)

from bssworkbench.algorithms.catalogue import title
from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.comparison import FAILURE_DB, RESULTS, Comparison, RunMetrics, compare
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Display, Experiment
from bssworkbench.figures.comparison import main_figure, quality_against_time
from bssworkbench.gui.actions.exports import Exports
from bssworkbench.gui.dialogs.comparison_form import ComparisonForm
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import DropDown, Label, configured, em
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.views.banner import Banner
from bssworkbench.gui.views.card import Card

_HINT = f"Double-click a cell to open that run. A failure diverged, or gained under {FAILURE_DB:g} dB."
_EARLIER = "These results are from before your changes. Press Compare to run on the present experiment."


class ComparisonWindow(QWidget):
    run_chosen = Signal(object)

    def __init__(self, parent: QWidget, exports: Exports) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Compare – BSS Workbench")
        self.comparison: Comparison | None = None
        self._worker = Worker(self)
        self._arrived: list[RunMetrics] = []  # the worker appends; this thread only reads
        self._order: dict[str, int] = {}
        self._share = 0.0
        self._next: Experiment | None = None  # waits for the one under way to stop
        self._familiar: list[Experiment] = []  # what the form is for, and the runs opened from the results
        self.form, self.banner, self.subject = ComparisonForm(), Banner(), Label(dim=True)
        self.start = configured(QPushButton("Compare", autoDefault=True), objectName="primary")
        self.save = QPushButton("Save…", autoDefault=True)
        self.copy = QPushButton("Copy as Python", autoDefault=True)
        self.bar = configured(QProgressBar(textVisible=False), maximumHeight=8, accessibleName="Progress")
        self.curves, self.scatter = Card("Median SIR, with quartiles"), Card("Quality against time")
        self.results = Card("Results")
        self.result = DropDown("Result", "What to plot against the swept setting: its median over the seeds.")
        for name, (label, _) in RESULTS.items():
            self.result.addItem(label, name)
        self.variant = DropDown("Algorithm", "Whose heat map to show. They share one colour scale.")
        self.export_figure = QPushButton("Export figure…", autoDefault=True)
        self.export_table = QPushButton("Export table…", autoDefault=True)
        self._compared: Experiment | None = None
        self._timer = QTimer(self, interval=200)
        self._lay_out()
        self._timer.timeout.connect(self._show_progress)
        self.start.clicked.connect(self._start_or_cancel)
        self.save.clicked.connect(lambda: self._offer(partial(exports.save_comparison, banner=self.banner)))
        self.copy.clicked.connect(lambda: self._offer(exports.copy_python))
        self.result.activated.connect(self._draw)
        self.variant.activated.connect(self._draw)
        self.export_figure.clicked.connect(self.curves.export.trigger)
        self.export_table.clicked.connect(self.results.export.trigger)
        self.form.rejected.connect(self.banner.say)
        self.results.table.itemActivated.connect(self._open_cell)
        for card in (self.curves, self.scatter, self.results):
            card.export_requested.connect(lambda figure: exports.export_figure(figure, self.banner))

    def _lay_out(self) -> None:
        left = column(None, self.form, self.start, self.bar, row(self.save, self.copy), stretch=[self.form])
        self.form.setFixedWidth(14 * em(self))
        grid = QGridLayout(self)
        grid.addWidget(self.banner, 0, 0, 1, 3)
        grid.addLayout(left, 1, 0, 4, 1)
        tools = row(self.subject, self.variant, self.result, self.export_figure, self.export_table)
        tools.setStretch(0, 1)
        grid.addLayout(tools, 1, 1, 1, 2)
        grid.addWidget(self.curves, 2, 1)
        grid.addWidget(self.scatter, 2, 2)
        grid.addWidget(self.results, 3, 1, 1, 2)
        grid.addWidget(Label(_HINT, dim=True), 4, 1, 1, 2)
        for index, stretch in ((2, 3), (3, 2)):
            grid.setRowStretch(index, stretch)
            grid.setColumnStretch(index - 1, stretch)
        self.resize(self.screen().availableSize() * 0.88)

    @property
    def running(self) -> bool:
        return self._worker.busy

    def show_experiment(self, experiment: Experiment) -> None:
        """A saved comparison starts at once. Otherwise results stay until the next are asked for."""
        if experiment.display.comparison and self.running:
            self._next = experiment
            self._worker.cancel()
        elif experiment.display.comparison or not (self.running or experiment in self._familiar):
            self._familiar = [experiment]
            self.form.show_experiment(experiment)
            if experiment.display.comparison:
                self._start_or_cancel()
            elif self.comparison:
                self.banner.say(_EARLIER, trouble=False)
            else:
                self.subject.show_text(_subject(experiment))
                self._clear("Tick some algorithms, then press Compare.")
        self.show()
        self.raise_()
        self.activateWindow()

    def _clear(self, message: str) -> None:
        self.banner.hide()
        for card in (self.curves, self.scatter, self.results):
            card.show_message(message if card is self.curves else "")
        for tool in (self.variant, self.result, self.export_figure, self.export_table):
            tool.hide()

    def _offer(self, to: Callable[[Experiment], object]) -> None:
        try:
            to(self.form.experiment())
        except InputError as error:
            self.banner.report(error)

    def _start_or_cancel(self) -> None:
        if self.running:
            self._worker.cancel()
        else:
            self._offer(self._begin)

    def _begin(self, experiment: Experiment) -> None:
        self._arrived, self._share, self.comparison = [], 0.0, None
        self._compared = experiment
        self.variant.clear()
        for variant in experiment.runs:
            self.variant.addItem(title(variant.label), variant.label)
        self._clear("Running…")
        self.subject.show_text(_subject(experiment))

        def work() -> Comparison:
            self._order = {config.label: index for index, config in enumerate(run_configs(experiment))}
            return compare(experiment, partial(setattr, self, "_share"), self._arrived.append)

        self._worker.submit(work, self._end, self._end)
        self.start.setText("Cancel")
        self._timer.start()

    def _show_progress(self) -> None:
        self.bar.setValue(round(100 * self._share))
        arrived = sorted(self._arrived, key=lambda outcome: self._order[outcome.config.label])
        if len(arrived) > (len(self.comparison.outcomes) if self.comparison else 0):
            assert self._compared
            self.comparison = Comparison(self._compared, tuple(arrived), n_planned=len(self._order))
            self._draw()

    def _draw(self) -> None:
        assert self.comparison
        n_swept = len(self.comparison.experiment.sweep.axes)
        self.result.setVisible(n_swept > 0)
        self.variant.setVisible(n_swept == 2 and self.variant.count() > 1)
        self.export_figure.show()
        self.export_table.show()
        figure = main_figure(self.comparison, self.result.currentData(), self.variant.currentData())
        self.curves.heading.show_text(figure.title)
        self.curves.show_content(figure)
        self.scatter.show_content(quality_against_time(self.comparison))
        self.results.show_content(self.comparison.table())

    def _end(self, ending: Comparison | BaseException) -> None:
        self._timer.stop()
        self._show_progress()
        self.bar.reset()
        self.start.setText("Compare")
        if self.comparison is None:
            self._clear("")
        if isinstance(ending, Comparison):
            problems = [f"{each.config.label}: {each.problem}" for each in ending.outcomes if each.problem]
            if problems:
                self.banner.say(
                    f"{len(problems)} of {len(ending.outcomes)} runs gave no result. {problems[0]}"
                )
        elif not isinstance(ending, Cancelled):
            self.banner.report(ending)
        elif self.comparison:
            done = f"{len(self.comparison.outcomes)} of {len(self._order)} runs"
            self.banner.say(f"Cancelled after {done}. These figures are of those alone.")
        following, self._next = self._next, None
        if following:
            self.show_experiment(following)

    def _open_cell(self, item: QTableWidgetItem) -> None:
        label = self.results.table.item(item.row(), 0)
        assert self.comparison and label
        config = self.comparison.outcome_at(label.text(), item.column()).config
        self._familiar.append(config.experiment.changed(title=config.label, display=Display()))
        self.run_chosen.emit(self._familiar[-1])

    def closeEvent(self, event: QCloseEvent) -> None:
        self._next = None
        self._worker.cancel()

    def stop(self) -> None:
        self.hide()
        self._timer.stop()
        self._worker.stop()


def _subject(experiment: Experiment) -> str:
    if experiment.mixing is None:
        return f"On {experiment.title}"
    names = ", ".join(source.label for source in experiment.sources)
    return f"On {names}; {experiment.mixing.kind} mixing; {experiment.duration:.3g} s"
