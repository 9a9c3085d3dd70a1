"""Small experiments to publish."""

from bssworkbench.experiment.schema import Experiment

RATE = 16_000


def lesson(**changes):
    """Two voices through a matrix, which an online algorithm separates within the two seconds."""
    return Experiment.parse(
        {
            "title": "Two voices",
            "duration": 2.0,
            "sources": [{"kind": "voice", "name": "french"}, {"kind": "voice", "name": "librivox"}],
            "mixing": {"kind": "matrix", "values": [[1, 0.8], [0.7, 1]]},
            "algorithm": {"name": "natural-gradient", "step_size": 0.0005, "passes": 1, "start": "identity"},
            "display": {"views": ["overall"]},
        }
        | changes
    )
