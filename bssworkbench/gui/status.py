"""The status bar: what the run is doing, and a button that cancels long work."""

import time

from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QStatusBar, QWidget

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import Label, configured
from bssworkbench.gui.model.findings import Conclusion

_PATIENCE_SECONDS = 0.3  # of work, before the progress bar appears
_NEWS_SECONDS = 6.0  # for which an announcement stays
_COMPILING = "Compiling this algorithm for your processor. This happens once."


class BusySign(QFrame):
    """Over the views, where it is seen even when presenting, which hides the status bar."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("busy")
        self.label = Label()
        bar = configured(QProgressBar(textVisible=False, maximum=0), maximumHeight=10, accessibleName="Busy")
        column(self, self.label, bar, margins=(14, 10, 14, 12))
        self.hide()

    def say(self, text: str) -> None:
        self.setVisible(bool(text))
        if text and (parent := self.parentWidget()):
            self.label.show_text(text)
            self.resize(self.sizeHint().boundedTo(parent.size()))
            self.move(parent.rect().center() - self.rect().center())
            self.raise_()


class Status(QStatusBar):
    def __init__(self, views: QWidget) -> None:
        super().__init__(sizeGripEnabled=False)
        self.sign = BusySign(views)
        self.label = Label(dim=True)
        self.label.setContentsMargins(6, 0, 0, 0)
        self.bar = configured(
            QProgressBar(textVisible=False), maximumWidth=180, maximumHeight=12, accessibleName="Progress"
        )
        self.cancel = configured(
            QPushButton("Cancel", flat=True, autoDefault=True), maximumHeight=20, toolTip="Stop this (Esc)."
        )
        self.addWidget(self.label, 1)
        for widget in (self.bar, self.cancel):
            self.addPermanentWidget(widget)
            widget.hide()
        self._idle_at = self._moving_at = time.monotonic()
        self._news = ("", 0.0)

    def announce(self, text: str) -> None:
        self._news = (text[:1].upper() + text[1:], time.monotonic() + _NEWS_SECONDS)

    def refresh(
        self,
        snapshot: Snapshot | None,
        conclusion: Conclusion | None,
        doing: str,
        compiling: bool,
        share: float | None,
    ) -> None:
        """`share` is how much of `doing` is done, if that is known."""
        now = time.monotonic()
        separating = snapshot.run if snapshot and snapshot.running and snapshot.run.scene.recording else None
        if not (doing or separating):
            self._idle_at = now
        waiting = now - self._idle_at > _PATIENCE_SECONDS
        self.bar.setVisible(waiting)
        self.cancel.setVisible(waiting)
        if waiting:
            share = separating.position / separating.end if separating and not doing else share
            self.bar.setMaximum(0 if share is None else 100)
            self.bar.setValue(int(100 * (share or 0)))
        text = self._news[0] if now < self._news[1] else _state(snapshot, conclusion)
        if not (snapshot and snapshot.running and not snapshot.runs[snapshot.lead].position):
            self._moving_at = now
        stalled = now - self._moving_at > _PATIENCE_SECONDS
        if stalled and compiling:
            text = _COMPILING
        self.label.show_text(f"{doing}…" if doing and waiting else text)
        if stalled and (compiling or self.isHidden()):
            self.sign.say(_COMPILING if compiling else "Starting…")
        else:
            self.sign.say(f"{doing}…" if doing and waiting and self.isHidden() else "")


def _state(snapshot: Snapshot | None, conclusion: Conclusion | None) -> str:
    if snapshot is None:
        return "Choose a preset, or drop a recording here."
    run = snapshot.runs[snapshot.lead]
    if snapshot.running:
        if run.scene.pictures and run.online:
            return "Frozen." if run.settings.frozen else "Running. Change a setting to see its effect."
        if run.settings.frozen:
            return "Frozen: the sound goes on, but the demixer does not adapt."
        return "Running. Change a setting to see and hear its effect." if run.online else "Running."
    if run.position < run.history[-1].position:
        return "Looking back. Run resumes from this moment."
    if snapshot.run.status == "diverged":
        return snapshot.run.remedy
    if conclusion and conclusion.verdict.outcome != "separated":
        return conclusion.verdict.sentence
    if Conclusion.is_due(snapshot.run) and not conclusion:
        return "Judging the result…"
    if snapshot.done:
        ending = conclusion.verdict.outcome if conclusion else snapshot.run.status
        if run.scene.pictures:
            return f"{ending.capitalize()}. Export the pictures with Ctrl+E."
        if not run.scene.is_sound:
            return f"{ending.capitalize()}. Tick components to remove them, or export the results (Ctrl+E)."
        return f"{ending.capitalize()}. Click an output to hear it, or export the audio (Ctrl+E)."
    return "Paused." if run.position else "Ready. Press Space to run."
