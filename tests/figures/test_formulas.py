import numpy as np
import pytest

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.base.locations import bundled
from bssworkbench.figures.formulas import FORMULA, outline
from bssworkbench.figures.prose import formulas_in


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_rule_typesets(name):
    rule = method(name).rule
    assert all(outline(formula) for formula in FORMULA.findall(rule))
    assert not set("$\\") & set(FORMULA.sub("", rule))


def test_an_outline_is_in_ems_from_the_baseline():
    capital, subscripted = (np.concatenate(outline(formula))[:, 1] for formula in ("$H$", "$H_k$"))
    assert (capital.min(), capital.max()) == pytest.approx((0, 0.65), abs=0.03)
    assert subscripted.min() < -0.1


def test_every_formula_of_the_manual_can_be_typeset():
    pages = (page.read_text("utf-8") for page in bundled("docs").glob("*.md"))
    paragraphs = (paragraph for text in pages for paragraph in text.split("\n\n") if "```" not in paragraph)
    assert all(outline(formula) for formula in {each for text in paragraphs for each in formulas_in(text)})
