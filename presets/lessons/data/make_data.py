"""Synthesise the recordings of lessons 16 and 17. No person was recorded for either.

python presets/lessons/data/make_data.py
"""

from pathlib import Path

import edfio
import numpy as np
from scipy.signal import butter, sosfiltfilt

# The P, Q, R, S and T waves as Gaussian bumps: times from the R peak and widths, in seconds at 60 beats a
# minute, and the heart's dipole at the top of each.
WAVE_TIMES = np.array([-0.18, -0.03, 0.0, 0.03, 0.28])
WAVE_WIDTHS = np.array([0.025, 0.009, 0.011, 0.010, 0.05])
DIPOLES = np.array([[0.1, 0.05, 0], [-0.1, 0.25, 0.1], [1, 0.1, 0], [-0.2, -0.45, 0.1], [0.2, 0, 0.2]])

# The 10-20 system, seen from above: x to the right and y to the nose, with the ears' circle at 1.
ELECTRODES = {
    "Fp1": (-0.31, 0.95), "Fp2": (0.31, 0.95), "F7": (-0.81, 0.59), "F3": (-0.41, 0.52), "Fz": (0, 0.5),
    "F4": (0.41, 0.52), "F8": (0.81, 0.59), "T7": (-1, 0), "C3": (-0.5, 0), "Cz": (0, 0), "C4": (0.5, 0),
    "T8": (1, 0), "P7": (-0.81, -0.59), "P3": (-0.41, -0.52), "Pz": (0, -0.5), "P4": (0.41, -0.52),
    "P8": (0.81, -0.59), "O1": (-0.31, -0.95), "O2": (0.31, -0.95),
}  # fmt: skip


def heart(t, per_minute, random, t_wave=1.0):
    """(samples, 3): the dipole of a heart whose beat wanders a little."""
    period = 60 / per_minute
    beats = np.cumsum(period * (1 + 0.02 * random.normal(size=round(t[-1] / period) + 3))) - 1.4 * period
    offsets = (t[:, None, None] - beats[:, None]) / np.sqrt(period) - WAVE_TIMES
    return np.exp(-0.5 * (offsets / WAVE_WIDTHS) ** 2).sum(axis=1) * [1, 1, 1, 1, t_wave] @ DIPOLES


def band_noise(n_samples, rate, low, high, random):
    noise = sosfiltfilt(
        butter(2, [low, high], "band", fs=rate, output="sos"), random.normal(size=3 * n_samples)
    )
    return noise[n_samples:-n_samples] / noise[n_samples:-n_samples].std()


def foetal_ecg(seed=0, rate=250, seconds=10):
    """Times, eight leads in µV, and the foetal dipole. Only the five on the abdomen are near the foetus."""
    random, t = np.random.default_rng(seed), np.arange(rate * seconds) / rate
    mother, foetus = heart(t, 78, random), heart(t, 138, random, t_wave=0.25)
    x = mother @ (random.normal(size=(3, 8)) * np.repeat([90, 600], [5, 3]))
    x += foetus @ (random.normal(size=(3, 8)) * np.repeat([10, 0.5], [5, 3]))
    x += np.outer(np.sin(2 * np.pi * 0.27 * t), 8 * random.normal(size=8))  # breathing
    return t, x + 0.8 * random.normal(size=x.shape), foetus


def eeg(seed=0, rate=128, seconds=40):
    """Nineteen channels in µV against their average, and the same without the blinks."""
    random, t = np.random.default_rng(seed), np.arange(rate * seconds) / rate
    places = np.array(list(ELECTRODES.values()))

    def spread(centre, width):
        return 1 / (1 + np.sum((places - centre) ** 2, axis=1) / width**2) ** 1.5

    def bursts(low, high):
        return band_noise(len(t), rate, low, high, random) * np.exp(
            0.5 * band_noise(len(t), rate, 0.1, 0.8, random)
        )

    x = np.outer(14 * bursts(9, 11), spread((0.1, -1), 0.8))  # alpha
    x += np.outer(8 * bursts(10.5, 12.5), spread((-0.5, 0), 0.5))  # mu
    x += np.outer(8 * bursts(5, 7), spread((0, 0.45), 0.5))  # theta
    x += np.outer(6 * bursts(25, 55), spread((1.1, 0.1), 0.4))  # a jaw muscle
    for centre in places + 0.1 * random.normal(size=places.shape):
        x += np.outer(3.5 * bursts(1, random.uniform(6, 25)), spread(centre, 0.45))
    x += 0.3 * random.normal(size=x.shape)
    times = np.cumsum(random.uniform(1.5, 4, seconds)) - 1
    blinks = np.exp(-0.5 * ((t[:, None] - times) / 0.08) ** 2) @ random.uniform(0.7, 1.1, len(times))
    eyes = np.outer(220 * blinks, spread((-0.3, 1.2), 0.5) + spread((0.3, 1.2), 0.5))
    return tuple(each - each.mean(axis=1, keepdims=True) for each in (x + eyes, x))


def main(folder):
    t, x, _ = foetal_ecg()
    names = [f"Abd{k} (uV)" for k in range(1, 6)] + [f"Chest{k} (uV)" for k in range(1, 4)]
    header = (
        "# Synthetic, not from a person: a mother at 78 beats a minute and a foetus at 138\nTime (s),"
        + ",".join(names)
    )
    formats = ["%.3f"] + ["%.1f"] * 8
    np.savetxt(folder / "synthetic-foetal-ecg.csv", np.c_[t, x], formats, ",", header=header, comments="")
    signals = [
        edfio.EdfSignal(values, 128, label=name, physical_dimension="uV", physical_range=(-500, 500))
        for name, values in zip(ELECTRODES, eeg()[0].T, strict=True)
    ]
    edfio.Edf(signals, patient=edfio.Patient(name="Synthetic")).write(folder / "synthetic-eeg.edf")


if __name__ == "__main__":
    main(Path(__file__).parent)
