"""Speed of the instantaneous algorithms, signal in to signal out, beside their peers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from mne.preprocessing import infomax
from picard import picard
from sklearn.decomposition import FastICA

from tests.algorithms.trials import RATE, finish, read_sources, start
from tests.benchmarks.harness import Row, timed

SIZES = ((2, 9), (4, 9), (8, 9), (4, 120))  # (voices, seconds)
ONLINE = {
    "natural-gradient": ("natural-gradient", {}),
    "natural-gradient, tanh": ("natural-gradient", {"score": "tanh"}),
    "natural-gradient, extended": ("natural-gradient", {"score": "extended"}),
    "natural-gradient, LP update": ("natural-gradient", {"lp_order": 4}),
    "infomax": ("infomax", {}),
}
BATCH = ("pca", "multiple-decorrelation", "sobi", "jade", "fastica", "picard")


def rows(data: Path) -> Iterator[Row]:
    paths = sorted((data / "speech").glob("*.flac"))
    for n, seconds in SIZES:
        generator = np.random.default_rng([2001, n, seconds])
        mixing = generator.random((n, n))
        x = 0.035 * read_sources(generator.choice(paths, n, replace=False), seconds * RATE) @ mixing.T
        size = f"{n} voices, {seconds} s"
        for work, (name, parameters) in ONLINE.items():
            took, w = timed(partial(ours, name, x, passes=1, **parameters))
            target = 500 if n <= 4 else None
            yield Row(f"{work}, {size}", took, seconds, "real time", target, quality(mixing, w))
        for name in BATCH:
            took, w = timed(partial(ours, name, x))
            yield Row(f"{name}, {size}", took, seconds, "real time", quality=quality(mixing, w))
        if n >= 4:
            yield against_scikit_learn(x, mixing, size)
        if n >= 4 and seconds < 60:
            yield against_mne(x, mixing, size)
    yield from picard_rows(paths)


def ours(name, x, **parameters):
    demixer = finish(start(name, x, **parameters)).result()
    demixer.apply(x)
    return demixer.taps[..., 0]


def cross_talk(mixing, w):
    """Der's ε, with every output scaled to the same peak so that no method gains from its choice of scale."""
    p = np.abs(w @ mixing)
    p /= p.max(axis=1, keepdims=True)
    return p.sum() + (p / p.max(axis=0)).sum() - 2 * len(p)


def quality(mixing, w, peer=None):
    return f"ε {cross_talk(mixing, w):.3f}" + (
        "" if peer is None else f", peer {cross_talk(mixing, peer):.3f}"
    )


def against_scikit_learn(x, mixing, size):
    """Both stop by the same rule, and the peer has whichever of its two whitening solvers is faster."""

    def peer(solver):
        model = FastICA(tol=1e-6, whiten_solver=solver, random_state=0)
        model.fit_transform(x)
        return model.components_

    theirs, peer_w = min((timed(partial(peer, solver)) for solver in ("svd", "eigh")), key=lambda run: run[0])
    took, w = timed(partial(ours, "fastica", x, tolerance=1e-6))
    return Row(f"fastica, {size}", took, theirs, "scikit-learn", 4, quality(mixing, w, peer_w))


def picard_rows(paths):
    """Twelve voices among flat and peaked noises, at the sizes of EEG. Both stop at one gradient."""
    for n, n_samples in ((32, 60_000), (64, 60_000), (256, 120_000)):
        generator = np.random.default_rng([2018, n])
        noises = [
            generator.uniform(-1, 1, (n_samples, n // 4)),
            generator.laplace(size=(n_samples, n - 12 - n // 4)),
        ]
        sources = np.hstack([read_sources(paths[1::2][:12], n_samples), *noises])
        mixing = generator.normal(size=(n, n))
        x = sources / sources.std(axis=0) @ mixing.T
        for orthogonal in (True, False):
            work = f"picard{', orthogonal' * orthogonal}, {n} channels"
            took, w = timed(
                partial(ours, "picard", x, orthogonal=orthogonal), repeats=3 if n < 256 else 1, warm=n < 256
            )
            if n == 256:
                yield Row(work, took, quality=quality(mixing, w))
                continue
            peer = partial(picard, x.T, ortho=orthogonal, extended=True, tol=1e-6, random_state=0)
            theirs, (whitening, peer_w, _) = timed(peer, repeats=1, warm=False)
            yield Row(work, took, theirs, "python-picard", 4, quality(mixing, w, peer_w @ whitening))


def against_mne(x, mixing, size):
    """We make the fewest passes, with an annealed step, that match the error at which MNE stops."""

    def peer():
        variances, axes = np.linalg.eigh(np.cov(x.T))
        whitening = (axes / np.sqrt(variances)).T
        w = infomax(x @ whitening.T, extended=False, rng=0, verbose="error") @ whitening
        return w, x @ w.T

    theirs, (peer_w, _) = timed(peer, repeats=1)
    for passes in range(1, 33):
        annealed = {"passes": passes, "step_size": 5e-4, "half_life": passes * len(x) / RATE / 7}
        took, w = timed(partial(ours, "natural-gradient", x, **annealed))
        if cross_talk(mixing, w) <= cross_talk(mixing, peer_w):
            break
    else:
        took = np.inf
    work = f"natural-gradient to equal error, {size}, {passes} passes"
    return Row(work, took, theirs, "MNE infomax", 20, quality(mixing, w, peer_w))
