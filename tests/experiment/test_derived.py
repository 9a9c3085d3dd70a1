import math

import numpy as np
import pytest

from bssworkbench import InputError
from bssworkbench.experiment.run_config import run_configs
from tests.experiment.examples import experiment


def test_each_seed_draws_its_own_matrix_with_the_swept_condition_number():
    sweep = {"key": "mixing.condition", "values": [1, 30], "seeds": 2}
    configs = run_configs(experiment(mixing={"kind": "matrix"}, sweep=sweep))
    matrices = [np.array(config.experiment.mixing.values) for config in configs]
    assert np.linalg.cond(matrices) == pytest.approx([1, 1, 30, 30])
    assert not np.allclose(matrices[2], matrices[3])


def test_spacing_scales_the_array_about_its_centre():
    room = experiment("auxiva", {"kind": "room"})
    wider = room.with_changes({"mixing.spacing": 0.5, "mixing.rt60": 0.3}).mixing
    assert math.dist(*wider.microphones) == pytest.approx(0.5) and wider.rt60 == 0.3
    assert np.mean(wider.microphones, axis=0) == pytest.approx(np.mean(room.mixing.microphones, axis=0))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"mixing.spacing": 0.1}, "is for a room"),
        ({"mixing.condition": 0.5}, "condition"),
        ({"sweep": {"second_key": "duration", "second_values": [1]}}, "needs a first key"),
    ],
)
def test_what_cannot_be_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        experiment().with_changes(changes)
