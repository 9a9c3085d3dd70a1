import numpy as np
import pytest

from bssworkbench.algorithms.level import SilenceGate, common_rms


def test_common_rms_is_over_all_channels_and_never_zero():
    assert common_rms(np.array([[3e20, 4e20]], np.float32)) == pytest.approx(np.sqrt(12.5) * 1e20)
    assert common_rms(np.zeros((5, 2))) == 1


def test_the_gate_opens_at_once_and_closes_within_50_ms():
    x = np.zeros((6000, 2))
    x[1000:3000] = 0.1 * np.random.default_rng(0).normal(size=(2000, 2))
    flags = SilenceGate.start(0.1, 16_000).adapting(x, adapt=True, gated=True)
    assert not flags[:1000].any()
    assert flags[1005:3000].all()
    assert not flags[3800:].any()


def test_an_unused_gate_always_adapts_unless_frozen():
    gate = SilenceGate.start(1, 16_000)
    assert gate.adapting(np.zeros((9, 2)), adapt=True, gated=False).all()
    assert not gate.adapting(np.ones((9, 2)), adapt=False, gated=False).any()
