import numpy as np
import pytest

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.figures.formulas import FORMULA, outline


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_rule_typesets(name):
    rule = method(name).rule
    assert all(outline(formula) for formula in FORMULA.findall(rule))
    assert not set("$\\") & set(FORMULA.sub("", rule))


def test_an_outline_is_in_ems_from_the_baseline():
    capital, subscripted = (np.concatenate(outline(formula))[:, 1] for formula in ("$H$", "$H_k$"))
    assert (capital.min(), capital.max()) == pytest.approx((0, 0.65), abs=0.03)
    assert subscripted.min() < -0.1
