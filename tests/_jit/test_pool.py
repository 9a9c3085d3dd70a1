import weakref

import numpy as np
import pytest

from bssworkbench._jit.pool import parallel_map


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
