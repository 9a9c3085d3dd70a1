import numpy as np

from tests.algorithms.spectral.references import (
    assert_close,
    begin,
    matrices,
    project,
)
from tests.algorithms.spectral.scenes import (
    finished,
    gain,
    room,
)


def test_fdica():
    algorithm, x, w = begin("fdica", 3, 3)
    for _ in range(4):
        algorithm.step()
        project(w, x, np.abs(w @ x))
    assert_close(matrices(algorithm), w)


def test_fdica_needs_its_alignment_which_can_be_switched_on_afterwards():
    x, images = room()
    algorithm = finished("fdica", x, align=False)
    scrambled = gain(images, algorithm.result().apply(x))
    algorithm.parameters = algorithm.parameters.changed(align=True)
    assert gain(images, algorithm.result().apply(x)) > scrambled + 6
