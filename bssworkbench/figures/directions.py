"""Where each talker seems to be, from the demixer alone: the microphones' places need not be known."""

import numpy as np

from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures.model import Figure, Series, output_colours, per_run_title

_SPEED_OF_SOUND = 34_300  # cm/s
_SECONDS = 4  # of sound, in which the covariances are measured
_WINDOW = 0.064  # seconds
_BAND = (200, 7_000)  # Hz
_STEP = 0.25  # cm, at most, between the path differences that are tried
_CLEAR = 0.3  # the evidence, out of 1, at which a peak is drawn at full height
_REACHES = (15, 30, 60, 120, 300)  # cm either side; the axis takes the least that shows every peak


def path_differences(run: RunState) -> tuple[np.ndarray, np.ndarray]:
    """By how many cm a talker may be nearer the last microphone than the first, and the evidence for each.

    The evidence, (outputs, differences), is GCC-PHAT (Knapp and Carter, 1976) between the output's images at
    the two microphones. The mixing matrix that gives them is A = C Wᴴ (W C Wᴴ)⁻¹, for the input's covariance
    C in each bin. That is W⁻¹ if W is square.
    """
    rate, x = run.scene.sample_rate, run.scene.x
    size = fft_size_near(_WINDOW * rate)
    x = run.recent(x, _SECONDS) if run.online and run.position > size else x[: _SECONDS * rate]
    x = np.pad(x, ((0, max(size - len(x), 0)), (0, 0)))
    low, high = (np.minimum(_BAND, (0.05 * rate, 0.45 * rate)) * size / rate).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)[::size].astype(np.float32)
    spectra = Stft(size, size // 2).transform(frames)[..., low:high].T.astype(complex, order="C")
    c = spectra @ spectra.conj().mT
    c += (1e-6 * np.trace(c, axis1=1, axis2=2).real + 1e-30)[:, None, None] * np.eye(x.shape[1])
    w = np.nan_to_num(run.now.demixer.filters().response(size)[low:high])
    w = w / (np.linalg.norm(w, axis=2, keepdims=True) + 1e-30)
    g = w @ c @ w.conj().mT
    g += (1e-12 * np.trace(g, axis1=1, axis2=2).real + 1e-100)[:, None, None] * np.eye(w.shape[1])
    a = np.linalg.solve(g, w @ c).conj()  # Aᵀ: (bins, outputs, microphones)
    cross = a[..., 0] * a[..., -1].conj()
    phases = np.zeros((a.shape[1], high), complex)
    phases[:, low:] = (cross / (np.abs(cross) + 1e-9 * np.vecdot(a, a).real + 1e-300)).T
    n_lags = fft_size_near(size / rate * _SPEED_OF_SOUND / _STEP)
    evidence = np.fft.fftshift(np.fft.irfft(phases, n_lags), axes=1) * n_lags / (2 * (high - low))
    differences = (np.arange(n_lags) - n_lags // 2) * size / n_lags / rate * _SPEED_OF_SOUND
    within = np.abs(differences) <= _REACHES[-1]
    return differences[within], evidence[:, within]


def directions_figure(snapshot: Snapshot) -> Figure:
    run, title = snapshot.run, per_run_title("Talkers' directions", snapshot)
    if not run.position:
        return Figure(title, message="This is drawn once the run has begun.")
    differences, evidence = path_differences(run)
    peaks = evidence.max(axis=1, keepdims=True).clip(1e-9)
    furthest = np.abs(differences[evidence.argmax(axis=1)[peaks[:, 0] > _CLEAR / 2]]).max(initial=0)
    lobes = (evidence.clip(0) / peaks) ** 4 * np.minimum(peaks / _CLEAR, 1) ** 2  # the power hides side lobes
    reach = next((reach for reach in _REACHES if 1.2 * furthest <= reach), _REACHES[-1])
    shown = np.flatnonzero(np.abs(differences) <= reach)[:: max(reach // 60, 1)]
    x, series = differences[shown], []
    for k, (y, shade) in enumerate(zip(lobes[:, shown], output_colours(run), strict=True)):
        series.append(Series(x, np.zeros(len(x)), "", shade, "band", y, in_legend=False))
        series.append(Series(x, y, f"Output {k + 1}", shade, "line"))
    label = f"Nearer to mic {run.scene.channels[-1]} than {run.scene.channels[0]} (cm)"
    return Figure(title, label, "", series, (-reach, reach), (0, 1.05), y_ticks=((0, ""),))
