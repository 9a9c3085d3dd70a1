"""How clearly `auto` and scikit-learn's FastICA give the foetal beat of DaISy's FOETAL_ECG.dat.

    python -m tests.benchmarks.foetal_ecg FOETAL_ECG.dat

Clarity is the power of a signal's mean beat over that of what the beats do not share, in dB. The beats' times
come from scikit-learn's result, so any bias is in its favour. The file is also saved again in other formats.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import edfio
import numpy as np
from scipy.io import savemat
from scipy.signal import find_peaks
from sklearn.decomposition import FastICA

import bssworkbench

RATE = 250


def foetal_beats(y):
    """The peaks of the component whose beat is steadiest between 120 and 160 a minute."""
    found = [find_peaks(signal, distance=0.3 * RATE, height=2 * signal.std())[0] for signal in (*y.T, *-y.T)]
    fast = [peaks for peaks in found if 120 < 60 * RATE * len(peaks) / len(y) < 160]
    return min(fast, key=lambda peaks: np.diff(peaks).std())


def clarity(y, beats):
    """Of the best of the columns."""
    half = int(np.diff(beats).min()) // 2
    cuts = np.array([y[k - half : k + half] for k in beats if half <= k <= len(y) - half])
    return float(np.max(10 * np.log10(cuts.mean(axis=0).var(axis=0) / cuts.var(axis=0).mean(axis=0))))


def saved_otherwise(table, folder):
    t, x = table[:, 0], table[:, 1:]
    np.savetxt(
        folder / "header.csv",
        table,
        "%.4f",
        ",",
        header="Foetal ECG\ntime," + ",".join("abcdefgh"),
        comments="",
    )
    (folder / "german.csv").write_text(
        (folder / "header.csv").read_text().replace(",", ";").replace(".", ",")
    )
    np.savetxt(folder / "windows.tsv", table, "%.6E", "\t", "\r\n")
    np.savetxt(folder / "rows.txt", table.T)
    np.save(folder / "single.npy", table.astype(np.float32))
    savemat(folder / "rows.mat", {"ecg": x.T, "t": t})
    edfio.Edf([edfio.EdfSignal(each, RATE) for each in x.T]).write(folder / "16-bit.edf")
    edfio.Bdf([edfio.BdfSignal(each, RATE) for each in x.T]).write(folder / "24-bit.bdf")
    return sorted(folder.iterdir())


def main(path):
    table = np.loadtxt(path)
    with warnings.catch_warnings(action="ignore"):
        theirs = [FastICA(random_state=seed).fit_transform(table[:, 1:]) for seed in range(20)]
    beats = foetal_beats(theirs[0])
    values, ours = [clarity(y, beats) for y in theirs], bssworkbench.separate(path).sources
    print(f"{len(beats)} beats, {60 * RATE / np.diff(beats).mean():.0f} a minute")
    print(f"The best lead: {clarity(table[:, 1:], beats):.2f} dB")
    print(
        f"scikit-learn, 20 seeds: median {np.median(values):.2f} dB, {min(values):.2f} to {max(values):.2f}"
    )
    print(f"auto: {clarity(ours, beats):.2f} dB")
    with tempfile.TemporaryDirectory() as folder:
        for other in saved_otherwise(table, Path(folder)):
            result = bssworkbench.separate(other)
            change = np.max(np.std(result.sources - ours, axis=0) / np.std(ours, axis=0))
            about = f"{result.sample_rate:g} Hz, {clarity(result.sources, beats):.2f} dB"
            print(f"{other.name}: {about}; the components differ by {100 * change:.2g}% at most")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
