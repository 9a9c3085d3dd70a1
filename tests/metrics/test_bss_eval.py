import threading

import numpy as np
import pytest
from mir_eval.separation import bss_eval_sources
from scipy.signal import lfilter

from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.bss_eval import BssEval, bss_eval


def example(n, leak=0.05, noise=0.05, length=17_000):
    """Coloured references, and filtered, leaky, noisy estimates of them in a rotated order."""
    rng = np.random.default_rng(n)
    references = lfilter([1], [1, -0.95], rng.laplace(size=(length, n)), axis=0)
    taps = leak * rng.normal(size=(n, n, 40))
    taps[..., 3] += np.roll(np.eye(n), 1, axis=0)
    return references, FirMatrix(taps).apply(references) + noise * rng.normal(size=(length, n))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("n", "leak", "noise"), [(2, 0.05, 0.5), (2, 1e-4, 1e-3), (3, 0.05, 0.05)])
def test_agrees_with_mir_eval(n, leak, noise):
    references, estimates = example(n, leak, noise)
    *expected, order = bss_eval_sources(references.T, estimates.T)
    scores = bss_eval(references, estimates)
    np.testing.assert_allclose([scores.sdr, scores.sir, scores.sar], expected, atol=0.05)
    np.testing.assert_array_equal(scores.estimate, order)


def test_level_and_precision_change_nothing():
    references, estimates = example(2)
    scaled = bss_eval((references * [1e-6, 3e4]).astype("f4"), (estimates * [3e4, 1e-6]).astype("f4"))
    np.testing.assert_allclose(scaled.sdr, bss_eval(references, estimates).sdr, atol=1e-3)


def test_a_silent_reference_spoils_only_its_own_score():
    references, estimates = example(2)
    scores = bss_eval(np.insert(references, 1, 0, axis=1), estimates)
    np.testing.assert_allclose(scores.sdr, np.insert(bss_eval(references, estimates).sdr, 1, np.nan))
    assert list(scores.estimate) == [1, -1, 0]


def test_silent_missing_and_extra_estimates():
    references, estimates = example(2)
    evaluator = BssEval(references)
    whole = evaluator.evaluate(estimates)
    for fewer in (estimates[:, :1], estimates * [1, 0]):
        np.testing.assert_allclose(evaluator.evaluate(fewer).sdr, [np.nan, whole.sdr[1]])
    more = evaluator.evaluate(np.column_stack([references.sum(axis=1), estimates]))
    np.testing.assert_allclose(more.sdr, whole.sdr)
    assert list(more.estimate) == [2, 1]


def test_a_lone_reference_finds_its_estimate():
    references, estimates = example(2)
    assert list(bss_eval(references[:, :1], estimates).estimate) == [1]


def test_all_silent():
    references, estimates = example(2)
    assert np.isnan(bss_eval(0 * references, estimates).sdr).all()
    assert np.isnan(bss_eval(references, 0 * estimates).sdr).all()


def test_tones_and_repeated_references_stay_finite():
    tones = np.sin(np.arange(16_000)[:, None] * [0.1, 0.37])
    np.testing.assert_allclose(bss_eval(tones, tones + 0.1 * tones[:, ::-1]).sdr, 20, atol=0.2)
    assert (bss_eval(tones[:, [0, 0]], tones[:, [0, 0]]).sdr > 80).all()


def test_bad_input_is_named():
    references, estimates = example(2)
    with pytest.raises(InputError, match="17000 samples and the estimates 100"):
        bss_eval(references, estimates[:100])
    references[5, 0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        bss_eval(references, estimates)


def test_can_be_cancelled():
    request = threading.Event()
    request.set()
    with cancellable(request), pytest.raises(Cancelled):
        BssEval(example(2)[0])
