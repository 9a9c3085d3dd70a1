import pytest

from bssworkbench.algorithms.catalogue import OWN_FAMILY, families
from bssworkbench.algorithms.registry import BUILT_IN, method
from bssworkbench.evaluation.measures import MEASURES
from bssworkbench.figures.formulas import FORMULA, symbols
from bssworkbench.figures.glossary import measure_meaning, symbol_meaning
from docs.tools import glossary_page


def test_the_glossary_is_up_to_date_and_explains_every_curve():
    assert glossary_page.PAGE.read_text(encoding="utf-8") == glossary_page.page()
    assert [name for name, each in MEASURES.items() if each.curve and not measure_meaning(name)] == []


def test_every_built_in_algorithm_has_a_family():
    listed = [name for family, names in families().items() if family != OWN_FAMILY for name in names]
    assert sorted(listed) == sorted(BUILT_IN)


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_every_letter_of_a_rule_has_a_meaning(name):
    found = [each for formula in FORMULA.findall(method(name).rule) for each in symbols(formula)]
    letters = [each for each in found if len(each.text) == 1 and each.text.isalpha()]
    assert letters and {each.text for each in letters if not symbol_meaning(each, name)} == set()
