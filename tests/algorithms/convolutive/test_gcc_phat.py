from itertools import permutations

import pytest

from bssworkbench.algorithms.convolutive.gcc_phat import cross_delays
from tests.algorithms.convolutive.networks import delayed
from tests.algorithms.trials import RATE, voices


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_gcc_phat_finds_every_delay(n, seed):
    mixing = delayed(n, seed)
    found = cross_delays(mixing.build(n, RATE, 0).apply(voices(n)), 256)
    assert all(found[i, j] == mixing.delays[i][j] for i, j in permutations(range(n), 2))
