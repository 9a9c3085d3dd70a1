import numpy as np

from bssworkbench.algorithms.spectral import ilrma
from bssworkbench.experiment.measures import measure
from bssworkbench.experiment.study import run_experiment
from tests.experiment.examples import experiment


def ring(radius, height):
    angles = 2 * np.pi * np.arange(5) / 5
    return [[2.9 + radius * np.cos(a), 2.4 + radius * np.sin(a), height] for a in angles]


def test_ordering_every_bin_helps_ilrma_among_many_sources(monkeypatch):
    names = ("french", "italian", "russian", "librivox", "english")
    room = {"kind": "room", "talkers": ring(1.3, 1.4), "microphones": ring(0.08, 1.2)}
    spec = experiment("ilrma", room, sources=[{"kind": "voice", "name": name} for name in names], duration=12)
    every_bin = measure(run_experiment(spec).run, "sir").mean()
    monkeypatch.setattr(ilrma, "_FEW_SOURCES", 8)
    assert every_bin > measure(run_experiment(spec).run, "sir").mean() + 1
