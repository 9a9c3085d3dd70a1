import numpy as np
import pytest

from bssworkbench.algorithms.spectral import ilrma
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.run.group import run_experiment
from tests.algorithms.spectral.references import check_low_rank_model
from tests.experiment.examples import experiment


@pytest.mark.parametrize(("n_microphones", "n_sources", "n_bases"), [(2, 2, 2), (3, 3, 5), (2, 2, 1)])
def test_it_takes_the_published_steps(n_microphones, n_sources, n_bases):
    check_low_rank_model("ilrma", n_microphones, n_sources, n_bases)


def ring(radius, height):
    angles = 2 * np.pi * np.arange(5) / 5
    return [[2.9 + radius * np.cos(a), 2.4 + radius * np.sin(a), height] for a in angles]


def mean_sir():
    """Over five seatings, since one seating's figure can move by 3 dB with the processor's rounding."""
    names = ("french", "italian", "russian", "librivox", "english")
    voices = [{"kind": "voice", "name": name} for name in names]
    room = {"kind": "room", "talkers": ring(1.3, 1.4), "microphones": ring(0.08, 1.2)}
    specs = [experiment("ilrma", room, sources=voices[k:] + voices[:k], duration=12) for k in range(5)]
    return np.mean([measure(run_experiment(spec).run, "sir") for spec in specs])


def test_ordering_every_bin_helps_ilrma_among_many_sources(monkeypatch):
    every_bin = mean_sir()
    monkeypatch.setattr(ilrma, "_FEW_SOURCES", 8)
    assert every_bin > mean_sir() + 1
