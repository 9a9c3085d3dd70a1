"""Work done ahead, while the user reads the screen, so that Space and the first drag answer at once."""

from functools import partial

from PySide6.QtCore import QObject

from bssworkbench.experiment.run.group import warm_up
from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.session import Session
from bssworkbench.gui.model.worker import Worker
from bssworkbench.mixing import acoustics


class Preparation(QObject):
    def __init__(self, session: Session, playback: Playback) -> None:
        super().__init__(session)
        self.compiling = False
        self._session, self._playback = session, playback
        self._worker = Worker(self)
        self._warm: set[str] = set()
        session.changed.connect(self._prepare)

    def _prepare(self) -> None:
        snapshot = self._session.snapshot
        if snapshot is None or snapshot.run.settings.algorithm.name in self._warm:
            return
        first, run = not self._warm, snapshot.run
        self._warm.add(run.settings.algorithm.name)
        self.compiling = True
        # A failure here would happen again in the run itself, which reports it.
        self._worker.submit(partial(warm_up, run.settings, run.scene), self._compiled, self._compiled)
        if first:
            self._playback.connect_device()
            self._worker.submit(acoustics.warm_up)

    def _compiled(self, _outcome: object) -> None:
        self.compiling = False

    def close(self) -> None:
        self._worker.stop()
