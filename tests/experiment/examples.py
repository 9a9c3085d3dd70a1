"""Small experiments for tests."""

from bssworkbench.experiment.schema import Experiment

VOICES = [{"kind": "voice", "name": "french"}, {"kind": "voice", "name": "librivox"}]
MATRIX = {"kind": "matrix", "values": [[1, 0.6], [0.7, 1]]}
SET_1 = {"kind": "fir", "filters": "set-1"}


def experiment(algorithm="natural-gradient", mixing=MATRIX, parameters=None, **rest):
    table = {"duration": 2, "sources": VOICES, "mixing": mixing, **rest}
    return Experiment.parse({**table, "algorithm": {"name": algorithm, **(parameters or {})}})
