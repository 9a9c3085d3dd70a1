import pytest

from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from tests.algorithms.convolutive.networks import delayed
from tests.algorithms.trials import RATE, separate, sir_gain, voices


@pytest.mark.parametrize(
    ("name", "mixing"),
    [
        ("adaptive-delay", delayed(3, 0)),
        ("adaptive-delay", DelayMixing.parse({"delays": [[0, 0], [7, 0]]})),
        ("feedback", delayed(3, 0)),
        ("feedback", FirMixing.parse({"filters": "set-2"})),
    ],
)
def test_defaults_separate_three_sources_and_crosstalk_at_lag_zero(name, mixing):
    sources = voices(mixing.n_sources)
    x = mixing.build(mixing.n_sources, RATE, 0).apply(sources)
    assert sir_gain(BssEval(sources), x, separate(name, x)) >= 10
