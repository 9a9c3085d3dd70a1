import numpy as np
from scipy.signal import lfilter

from bssworkbench.algorithms.live.causal import causal_filters
from bssworkbench.algorithms.live.convolution import Convolver
from bssworkbench.algorithms.live.job import Job
from bssworkbench.dsp.fir import FirMatrix


def test_the_convolver_equals_direct_sums_and_fades_between_them():
    rng = np.random.default_rng(0)
    x, (old, new) = rng.normal(size=(3, 480)), rng.normal(size=(2, 2, 3, 100)).astype(np.float32)
    convolver, blocks = Convolver(old, size=24, n_fade=2), []
    for k in range(20):
        if k == 10:
            convolver.fade_to(new)
        blocks.append(convolver.filter(x[:, 24 * k : 24 * k + 24]))
    a, b = (np.array([sum(map(lfilter, row, [1] * 3, x)) for row in taps]) for taps in (old, new))
    share = np.clip((np.arange(480) - 240) / 48, 0, 1)
    np.testing.assert_allclose(np.hstack(blocks), a + share * (b - a), atol=1e-3)


def test_causal_filters_come_near_the_least_squares_solution_and_beat_truncation():
    rng, size, ahead, n_taps = np.random.default_rng(0), 64, 3, 30
    mixing = FirMatrix(0.3 * rng.normal(size=(2, 2, 6))).response(size)
    mixing[:, 1] = mixing[:, 0] * np.exp(-8j * np.pi * np.arange(33) / size)[:, None] + mixing[:, 1] / 3
    # Microphone 2 hears much the same four samples later, so microphone 1 tells its future.
    w = FirMatrix(rng.normal(size=(1, 2, 30)), origin=15).response(size)
    job = Job(lambda: causal_filters(w, mixing @ mixing.conj().mT, ahead, n_taps, wait=0))
    while not job.result:
        job.step()

    def output(response):
        return np.fft.irfft(response @ mixing, axis=0).ravel()

    units = np.eye(2 * n_taps).reshape(-1, 1, 2, n_taps)
    basis = np.column_stack([output(FirMatrix(unit, ahead).response(size)) for unit in units])
    least = np.linalg.lstsq(basis, output(w))[1][0]
    cut = FirMatrix(FirMatrix.from_response(w, ahead).taps[..., :n_taps], ahead)
    found, truncated = (np.sum(output(each.response(size) - w) ** 2) for each in (job.result, cut))
    assert job.result.origin == ahead and job.result.n_taps == n_taps
    assert found < 1.02 * least < 0.9 * truncated
