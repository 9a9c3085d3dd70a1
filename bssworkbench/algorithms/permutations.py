"""Putting the outputs of every frequency bin in the same order.

A source dominates all its bins at much the same moments, so the outputs' shares of the power correlate
across frequency (Sawada, Araki and Makino, ISCAS 2007). Moving one bin at a time cannot undo a swap that
spans a whole range of frequencies, so ranges of bands are moved too.
"""

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.kernel import kernel

_ROUNDS = 3
_BAND_GROWTH = 1.05  # of each band's (frequency + _KNEE) over the last: about even below the knee
_KNEE = 300.0  # Hz
_QUIET = 1e-3  # of a bin's mean power: below it, nothing is said to dominate
_PLACE = 0.4  # the weight of where an output comes from, beside when it dominates
_REACH = 400.0  # Hz over which that is taken to stay the same
_MOST_MOVES = 60
_MOST_FRAMES = 2_000


def align_bins(spectra: MixtureSpectra, w: np.ndarray, n_sources: int, sample_rate: int) -> None:
    """Permute the rows of `w`, in place, so that the sources are in the same order in every bin."""
    matrices, mixing = spectra.matrices(w), spectra.mixing(w)[..., :n_sources]
    sample = spectra.powers(w, n_sources)[:, :, :: -(-spectra.n_frames // _MOST_FRAMES)]
    powers = sample.transpose(0, 3, 1, 2).reshape(-1, *sample.shape[1:3])[: spectra.stft.n_bins]
    powers *= np.vecdot(mixing.mT, mixing.mT).real.astype(np.float32)[..., None]
    order = aligning_order(powers, sample_rate, mixing)
    kinds, counts = np.unique(order, axis=0, return_counts=True)
    order = order[:, np.argsort(kinds[counts.argmax()])]  # the commonest order names the outputs
    matrices[:, :n_sources] = np.take_along_axis(matrices, order[..., None], axis=1)
    w[:] = spectra.starting_from(matrices)


def aligning_order(powers: np.ndarray, sample_rate: int, mixing: np.ndarray) -> np.ndarray:
    """For (bins, outputs, frames) powers on one scale, the (bins, outputs) indices that put them in order.

    `mixing` is how each output reaches the microphones, (bins, microphones, outputs). It changes slowly with
    frequency, which helps where neighbouring bins hold different notes, but says nothing of distant bands.
    """
    n_bins, n_outputs, n_frames = powers.shape
    edges = _band_edges(n_bins, sample_rate)
    features = parallel_map(
        lambda band: np.concatenate([_shares(powers[band]), _PLACE * _directions(mixing[band])], axis=2),
        map(slice, edges, edges[1:]),
    )
    orders = [np.tile(np.arange(n_outputs), (len(band), 1)) for band in features]
    frequencies = (edges[:-1] * sample_rate / 2 / n_bins).astype(np.float32)
    wide = _closeness(len(features))
    near = wide / (1 + ((frequencies[:, None] - frequencies) / _REACH) ** 4)
    for _ in range(_ROUNDS):
        profiles = _unit(np.array(parallel_map(_profile, zip(features, orders, strict=True))))
        when, where = np.split(profiles, [n_frames], axis=2)
        moved = _move_ranges(_agreement(when, wide) + _agreement(where, near))[..., None]
        when, where = np.take_along_axis(when, moved, axis=1), np.take_along_axis(where, moved, axis=1)
        targets = np.add(
            *(
                _unit(
                    np.concatenate([np.tensordot(wide**k, when, 1), np.tensordot(near**k, where, 1)], axis=2)
                )
                for k in (1, 3)
            )
        )
        orders = parallel_map(_nearest, zip(features, targets, strict=True))
    return np.concatenate(orders)


def range_order(profiles: np.ndarray) -> np.ndarray:
    """For (bands, outputs, frames) profiles, the order of each band, moving only whole ranges."""
    return _move_ranges(_agreement(_unit(profiles), _closeness(len(profiles))))


def _closeness(n_bands: int) -> np.ndarray:
    bands = np.arange(n_bands, dtype=np.float32)
    return 1 / (np.abs(bands[:, None] - bands) + 2)


def _band_edges(n_bins: int, sample_rate: int) -> np.ndarray:
    nyquist = sample_rate / 2
    n_bands = int(np.log1p(nyquist / _KNEE) / np.log(_BAND_GROWTH))
    frequencies = np.geomspace(_KNEE, _KNEE + nyquist, n_bands + 1) - _KNEE
    return np.unique(np.round(frequencies / nyquist * n_bins).astype(int))


def _shares(powers: np.ndarray) -> np.ndarray:
    total = powers.sum(axis=1, keepdims=True)
    shares = powers / (total + _QUIET * total.mean(axis=2, keepdims=True) + 1e-30)
    return _unit(shares - shares.mean(axis=2, keepdims=True))


def _directions(mixing: np.ndarray) -> np.ndarray:
    """How each output's a aᴴ / |a|² differs from the mean of them, as real (bins, outputs, features)."""
    a = mixing.mT / (np.linalg.norm(mixing.mT, axis=2, keepdims=True) + 1e-30)
    i, j = np.triu_indices(a.shape[2])
    products = np.ascontiguousarray(a[..., i] * a[..., j].conj(), np.complex64).view(np.float32)
    return _unit(products - products.mean(axis=1, keepdims=True))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + 1e-12)


def _profile(band: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    features, order = band
    return features[np.arange(len(features))[:, None], order].sum(axis=0)


def _nearest(band: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    features, target = band
    return _best_orders(target @ features.mT)


def _agreement(profiles: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    """[band, band, output, output]: the profiles' products, weighted by how close their bands are."""
    n_bands, n_outputs, _ = profiles.shape
    rows = profiles.reshape(n_bands * n_outputs, -1)
    products = (rows @ rows.T).reshape(n_bands, n_outputs, n_bands, n_outputs).transpose(0, 2, 1, 3)
    return np.multiply(products, closeness[..., None, None], order="C")


def _move_ranges(agreement: np.ndarray) -> np.ndarray:
    """Repeatedly reorder the range of bands that then agrees best with the bands outside it."""
    n_bands, _, n_outputs, _ = agreement.shape
    order = np.tile(np.arange(n_outputs), (n_bands, 1))
    starts, stops = np.triu_indices(n_bands + 1, 1)
    sums = np.zeros((n_bands + 1, n_bands + 1, n_outputs, n_outputs), np.float32)
    for _ in range(_MOST_MOVES):
        check_cancelled()
        _running_sums(agreement.reshape(n_bands, n_bands, -1), sums.reshape(n_bands + 1, n_bands + 1, -1))
        inside = sums[stops, stops] - sums[starts, stops] - sums[stops, starts] + sums[starts, starts]
        across = sums[-1, stops] - sums[-1, starts] - inside  # [range, output outside, output inside]
        moves = _best_orders(across)
        gains = np.take_along_axis(across, moves[..., None], 2).sum(axis=(1, 2)) - across.trace(0, 1, 2)
        best = gains.argmax()
        if gains[best] < 1e-3:
            break
        bands, move = slice(starts[best], stops[best]), moves[best]
        agreement[bands] = agreement[bands][:, :, move]
        agreement[:, bands] = agreement[:, bands][..., move]
        order[bands] = order[bands][:, move]
    return order


@kernel
def _running_sums(values: np.ndarray, sums: np.ndarray) -> None:
    """sums[i + 1, j + 1] = the sum of values[: i + 1, : j + 1]. numpy's cumsum is slow along outer axes."""
    n_rows, n_columns, depth = values.shape
    above = np.zeros((n_columns, depth), values.dtype)
    for i in range(n_rows):
        for j in range(n_columns):
            for k in range(depth):
                above[j, k] += values[i, j, k]
                sums[i + 1, j + 1, k] = sums[i + 1, j, k] + above[j, k]


@kernel
def _best_orders(merits: np.ndarray) -> np.ndarray:
    """For each square matrix, the column for each row that makes the sum greatest.

    By dynamic programming: value[set] is the best that the first rows can do with that set of columns.
    """
    count, n, _ = merits.shape
    orders = np.empty((count, n), np.int64)
    value, last = np.zeros(1 << n), np.zeros(1 << n, np.int64)
    for k in range(count):
        wanted = 0
        for row in range(n):
            orders[k, row] = merits[k, row].argmax()
            wanted |= 1 << orders[k, row]
        if wanted == (1 << n) - 1:  # no two rows want the same column
            continue
        for columns in range(1, 1 << n):
            row = -1
            for j in range(n):
                row += columns >> j & 1
            best, chosen = -np.inf, -1
            for j in range(n):
                if columns >> j & 1:
                    merit = value[columns ^ 1 << j] + merits[k, row, j]
                    if chosen < 0 or merit > best:
                        best, chosen = merit, j
            value[columns], last[columns] = best, chosen
        columns = (1 << n) - 1
        for row in range(n - 1, -1, -1):
            orders[k, row] = last[columns]
            columns ^= 1 << last[columns]
    return orders
