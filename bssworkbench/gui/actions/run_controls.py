"""What the Run and Sound menus do."""

from PySide6.QtCore import QObject

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.transport import LaneKey, Transport, opening_pace
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.timeline import Timeline
from bssworkbench.gui.views.lanes import LanesView


class RunControls(QObject):
    def __init__(self, context: WindowContext, timeline: Timeline, lanes: LanesView) -> None:
        super().__init__(context.window)
        self._actions, self._session, self._playback = context.actions, context.session, context.playback
        self._timeline, self._lanes = timeline, lanes
        actions, session, playback = context.actions, context.session, context.playback
        self._suggested_pace = 1.0
        handlers = {
            "run": lambda: session.command(Transport.toggle),
            "step": lambda: session.command(Transport.step),
            "reset": session.reset,
            "freeze": lambda: session.edit({"frozen": actions["freeze"].isChecked()}),
            "faster": lambda: self._shift_pace(1),
            "slower": lambda: self._shift_pace(-1),
            "pin": session.pin,
            "unpin": session.unpin,
            "next_output": lambda: self._hear("output"),
            "hear_mixture": lambda: self._hear("mixture"),
            "silence": lambda: playback.choose(None),
            "undo": lambda: session.travel(-1),
            "redo": lambda: session.travel(1),
        }
        for name, handler in handlers.items():
            actions[name].triggered.connect(lambda _=False, handler=handler: handler())
        actions["loop"].toggled.connect(self._set_loop)
        timeline.pace_chosen.connect(self._set_pace)
        timeline.scrubbed.connect(session.look_at)
        session.opened.connect(self._begin)
        session.changed.connect(self._follow_algorithm)

    def _begin(self) -> None:
        """A made-up mixture is heard as it runs. A recording or a live input is silent until asked."""
        assert self._session.snapshot
        run = self._session.snapshot.run
        self._playback.choose(LaneKey("output", 0) if run.scene.truth else None)
        self._actions["loop"].setChecked(run.settings.display.loop)
        self._suggested_pace = opening_pace(run)
        self._set_pace(self._suggested_pace)

    def _follow_algorithm(self) -> None:
        """A change in the run's length gets a pace to suit, unless the user has chosen one."""
        snapshot = self._session.snapshot
        if (
            snapshot
            and not snapshot.run.position
            and self._timeline.pace.currentData() == self._suggested_pace
        ):
            self._suggested_pace = opening_pace(snapshot.run)
            self._set_pace(self._suggested_pace)

    def refresh(self, snapshot: Snapshot | None) -> None:
        session, run = self._session, snapshot.run if snapshot else None
        live = bool(run and run.scene.live)
        # Running a finished recording again would only throw away what may have taken minutes.
        spent = bool(snapshot and run and snapshot.done and run.scene.recording and not run.online)
        enabled = {
            "run": bool(session.doing) or (run and not spent),
            "step": snapshot and not live and not snapshot.done,
            "reset": run,
            "freeze": run and run.online and not run.done,
            "pin": run and run.position and not live,
            "unpin": session.pinned,
            "undo": session.document.neighbour(-1) and not live,
            "redo": session.document.neighbour(1) and not live,
            "export": run and run.position,
            **dict.fromkeys(("save", "save_as", "copy_python", "compare"), run and not live),
        }
        for name, on in enabled.items():
            self._actions[name].setEnabled(bool(on))
        if snapshot and run:
            self._timeline.show_snapshot(snapshot)
            if not session.doing:
                self._actions["freeze"].setChecked(run.settings.frozen)

    def _set_pace(self, pace: float) -> None:
        self._timeline.show_pace(pace)
        self._session.runner.send(lambda transport: setattr(transport, "pace", pace))

    def _shift_pace(self, step: int) -> None:
        choice = self._timeline.pace
        self._set_pace(choice.itemData(min(max(choice.currentIndex() + step, 0), choice.count() - 1)))

    def _set_loop(self, on: bool) -> None:
        self._playback.loop = on
        self._session.runner.send(lambda transport: setattr(transport, "loop", on))

    def _hear(self, column: str) -> None:
        """The first lane of a column, or the next one if that column is being heard."""
        lanes = [
            (lane, each) for each in self._lanes.columns for lane in each.lanes if lane.key.column == column
        ]
        chosen = self._playback.chosen
        if lanes:
            following = (
                chosen.index + 1 if chosen and chosen.column == column and self._playback.sounding else 0
            )
            lane, owner = lanes[following % len(lanes)]
            self._playback.click(lane, owner.sample_rate)
