import threading
import time
from types import SimpleNamespace

import psutil

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import filling_memory

GB = 2**30


def test_two_runs_are_not_both_promised_the_same_memory(monkeypatch):
    memory, refusals = SimpleNamespace(available=3 * GB), []
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    def fill():
        try:
            with filling_memory(2 * GB, "a run"):
                time.sleep(0.05)
                memory.available -= 2 * GB
        except InputError as error:
            refusals.append(str(error))

    threads = [threading.Thread(target=fill) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(refusals) == 1 and "needs about 2.0 GB of memory and 1.0 GB is free" in refusals[0]
