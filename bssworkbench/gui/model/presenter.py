"""Computing what the views show, off the window's thread and no more often than it can be afforded."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Signal

from bssworkbench.gui.model.worker import Worker

_QUICK_SECONDS = 0.02
_REST = 3  # while a run goes on, a result is computed again only after this many times its own cost
_GIVING_WAY = 0.25  # seconds more


@dataclass
class _Product:
    """One thing that a view wants computed, again and again."""

    key: Any = None  # of what was last asked for
    busy: bool = False
    cost: float = 0.0  # processor seconds, last time
    due: float = 0.0  # by time.monotonic: when it may next be computed during a run


class Presenter(QObject):
    """Slow computations have a thread of their own, so that they never hold up the quick ones."""

    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.hurried = False  # a run is going on
        self.gives_way = False  # live sound waits to be separated, and needs the GIL more than the views do
        self._quick, self._slow = Worker(self), Worker(self)
        self._products: dict[Any, _Product] = {}

    @property
    def busy(self) -> bool:
        return self._quick.busy or self._slow.busy

    @property
    def catching_up(self) -> bool:
        """Whether something that is wanted has yet to be computed for the first time."""
        return any(product.busy and not product.due for product in self._products.values())

    def want(
        self,
        name: Any,
        key: Any,
        compute: Callable[[], Any],
        deliver: Callable[[Any], None],
        slow: bool = False,
    ) -> None:
        """Call on every tick. If `key` has changed, `compute` runs soon and its result goes to `deliver`."""
        product = self._products.setdefault(name, _Product())
        due = product.due + _GIVING_WAY * self.gives_way
        if product.busy or product.key == key or (self.hurried and time.monotonic() < due):
            return
        product.key, product.busy = key, True

        def timed() -> tuple[Any, float]:
            started = time.thread_time()
            return compute(), time.thread_time() - started

        def done(outcome: tuple[Any, float]) -> None:
            result, product.cost = outcome
            product.busy, product.due = False, time.monotonic() + _REST * max(0, product.cost - 0.004)
            if self._products.get(name) is product:
                deliver(result)

        def failed(error: BaseException) -> None:
            product.busy, product.due = False, time.monotonic() + 1
            if self._products.get(name) is product:
                self.failed.emit(error)

        (self._slow if slow or product.cost > _QUICK_SECONDS else self._quick).submit(timed, done, failed)

    def forget(self) -> None:
        """Drop whatever is on its way: it is of another experiment."""
        self._products.clear()
        self._quick.cancel()
        self._slow.cancel()

    def close(self) -> None:
        self.forget()
        self._quick.stop()
        self._slow.stop()
