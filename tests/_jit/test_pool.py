import os
import runpy
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

from bssworkbench._jit import pool
from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.errors import InputError


def test_nested_maps_keep_their_order_and_nothing_else():
    made = []

    def outer(k):
        arrays = parallel_map(lambda n: np.full(3, 10 * k + n), range(3))
        made.extend(map(weakref.ref, arrays))
        return [int(array[0]) for array in arrays], sum(ref() is not None for ref in made)

    values, alive = zip(*parallel_map(outer, range(100)), strict=True)
    assert list(values) == [[10 * k, 10 * k + 1, 10 * k + 2] for k in range(100)]
    assert max(alive) < 100


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 50), range(100))


@pytest.mark.parametrize("n_threads", [4, 1, 3])
def test_the_number_of_threads_can_change_at_any_time(monkeypatch, n_threads):
    monkeypatch.setattr(pool, "N_THREADS", n_threads)
    together = threading.Barrier(n_threads, timeout=60)

    def work(_):
        together.wait()
        time.sleep(0.005)  # so that any further thread would get an item
        return threading.get_ident()

    assert len(set(parallel_map(work, range(12)))) == n_threads


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_only_the_cores_allowed_are_counted(monkeypatch):
    monkeypatch.delenv("BSSWORKBENCH_THREADS", raising=False)
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    code += "from bssworkbench._jit.pool import N_THREADS; print(N_THREADS)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"1"


@pytest.mark.parametrize("value", ["two", "0", "-1", "1.5", "99999999999"])
def test_a_bad_number_of_threads_is_named(monkeypatch, value):
    monkeypatch.setenv("BSSWORKBENCH_THREADS", value)
    with pytest.raises(InputError, match=f"BSSWORKBENCH_THREADS is '{value}'"):
        runpy.run_path(pool.__file__)
