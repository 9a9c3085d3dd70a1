"""Every built-in algorithm passes the public battery, with its default parameters."""

import pytest

from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.evaluation.battery import Battery
from bssworkbench.experiment.schema import AlgorithmConfig
from tests.algorithms.trials import NEED_NOT_SEPARATE


def checks(name):
    return Battery(AlgorithmConfig.of(name), separates=name not in NEED_NOT_SEPARATE).checks()


@pytest.mark.parametrize(
    "check",
    [pytest.param(check, id=f"{name}-{check.__name__}") for name in ALGORITHMS for check in checks(name)],
)
def test_it(check):
    check()
