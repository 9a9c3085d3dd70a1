"""Permutation alignment: putting the outputs of every frequency bin in the same order.

A source dominates all its bins at much the same times, so the outputs' shares of the power correlate across
frequency (Sawada, Araki and Makino, ISCAS 2007). That measure is `dominance`, and a profile is its sum over a
band. `align_bins` is the full search for the order in which profiles agree best. Two parts of it are fast
enough to use alone: `align_bands` between iterations, and `align_pairs` in real time.
"""

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import VECTOR_SIZE, VectorArray, subroutine
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms._kernels.tile_loop import Tile, over_tiles
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel

_TINY = 1e-30
_QUIET = 1e-3  # of a bin's mean power: below it, no output is said to dominate
_ROUNDS = 3
_BAND_GROWTH = 1.05  # the ratio of (frequency + _KNEE) from one band to the next
_KNEE = 300.0  # Hz: bands are about equally wide below it, and widen in proportion above
_COARSE_BANDS, _COARSE_KNEE = 32, 5  # in `align_bands`; the knee is in tiles
_DIRECTION_WEIGHT = 0.4  # of an output's direction, beside its dominance
_REACH = 400.0  # Hz over which a direction is taken to stay the same
_MOST_MOVES = 60
MOST_FRAMES = 2_000  # that an alignment of every bin looks at


@subroutine
def dominance(powers: VectorArray) -> None:
    """Replace (outputs, frames) powers by each one's share of their sum, at zero mean and unit norm."""
    n_outputs, n_frames = powers.shape
    total = simd.real_zeros((n_frames,))
    for k in range(n_outputs):
        for t in range(n_frames):
            total[t] += powers[k, t]
    quiet = _QUIET * simd.mean(total) + _TINY
    for t in range(n_frames):
        total[t] = 1 / (total[t] + quiet)
    for k in range(n_outputs):
        first, second = 0.0, 0.0
        for t in range(n_frames):
            share = powers[k, t] * total[t]
            powers[k, t], first, second = share, first + share, second + share * share
        centre = first / n_frames
        scale = 1 / simd.sqrt(second * (1 + 1e-4) - first * centre + _TINY)  # 1e-4 covers rounding
        for t in range(n_frames):
            powers[k, t] = scale * (powers[k, t] - centre)


@subroutine
def tile_profile(
    tile: Tile, powers: VectorArray, images: VectorArray, out: VectorArray, profile: np.ndarray
) -> None:
    """Fill `out` with the dominance after projection back by `images`, and `profile` with its sum."""
    for k in range(len(powers)):
        gain = simd.abs2(images[k])
        for t in range(powers.shape[1]):
            out[k, t] = gain * powers[k, t]
    dominance(out)
    for k in range(len(powers)):
        for t in range(powers.shape[1]):
            profile[k, t] = simd.total(tile.bin_weight * out[k, t])


def align_bins(spectra: MixtureSpectra, w: np.ndarray, n_sources: int, sample_rate: int) -> None:
    """Permute the rows of `w`, in place, so that the sources are in the same order in every bin."""
    matrices, mixing = spectra.matrices(w), spectra.mixing(w)[..., :n_sources]
    powers = spectra.powers(w, n_sources)[:, :, :: -(-spectra.n_frames // MOST_FRAMES)]
    powers *= tiles.to_tiles(np.vecdot(mixing.mT, mixing.mT).real.T)[:, :, None]
    order = aligning_order(powers, sample_rate, mixing)
    kinds, counts = np.unique(order, axis=0, return_counts=True)
    order = order[:, np.argsort(kinds[counts.argmax()])]  # most bins keep the order that they had
    matrices[:, :n_sources] = np.take_along_axis(matrices, order[..., None], axis=1)
    w[:] = spectra.starting_from(matrices)


def aligning_order(powers: np.ndarray, sample_rate: int, mixing: np.ndarray) -> np.ndarray:
    """The (bins, outputs) indices that align tiles of (outputs, frames, bins) powers, which it overwrites.

    `mixing` is how each output reaches the microphones, (bins, microphones, outputs). It changes slowly with
    frequency, which helps where neighbouring bins hold different notes, but says nothing of distant bands.
    Each round moves whole ranges of bands, then matches each bin to the bands around it.
    """
    (n_bins, _, n_outputs), n_frames = mixing.shape, powers.shape[2]
    powers = np.ascontiguousarray(powers)
    tiles.map_tiles(lambda run: _dominances(powers[run]), powers)

    def features_of(band: slice) -> np.ndarray:
        tile, index = np.divmod(np.arange(band.start, band.stop), VECTOR_SIZE)
        return np.concatenate([powers[tile, :, :, index], _DIRECTION_WEIGHT * _directions(mixing[band])], 2)

    edges = _band_edges(n_bins, sample_rate)
    features = parallel_map(features_of, map(slice, edges, edges[1:]))
    orders = [np.tile(np.arange(n_outputs), (len(band), 1)) for band in features]
    frequencies = (edges[:-1] * sample_rate / 2 / n_bins).astype(np.float32)
    wide = _closeness(len(features))
    near = wide / (1 + ((frequencies[:, None] - frequencies) / _REACH) ** 4)
    for _ in range(_ROUNDS):
        profiles = _unit(np.array(parallel_map(_profile, zip(features, orders, strict=True))))
        when, where = np.split(profiles, [n_frames], axis=2)
        moved = _move_ranges(_agreement(when, wide) + _agreement(where, near))[..., None]
        when, where = np.take_along_axis(when, moved, axis=1), np.take_along_axis(where, moved, axis=1)
        broad, local = (
            _unit(np.concatenate([np.tensordot(wide**k, when, 1), np.tensordot(near**k, where, 1)], axis=2))
            for k in (1, 3)
        )
        orders = parallel_map(_nearest, zip(features, broad + local, strict=True))
    return np.concatenate(orders)


def align_bands(spectra: MixtureSpectra, w: np.ndarray, n_sources: int) -> bool:
    """Permute the rows of `w` over any range of bands that disagrees with the rest. True if one did."""
    n = min(n_sources, w.shape[1])
    profiles = np.empty((len(w), n, spectra.n_frames), np.float32)
    _tile_profiles(spectra, w, n, spectra.levels, profiles)
    spaced = np.geomspace(_COARSE_KNEE, _COARSE_KNEE + len(w), _COARSE_BANDS + 1) - _COARSE_KNEE
    edges = np.unique(np.round(spaced).astype(int))
    bands = _unit(np.add.reduceat(profiles, edges[:-1]))
    order = np.repeat(_move_ranges(_agreement(bands, _closeness(len(bands)))), np.diff(edges), axis=0)
    w[:, :n] = w[np.arange(len(w))[:, None], order]
    return bool(np.any(order != np.arange(n)))


@subroutine
def align_pairs(dominances: VectorArray, targets: np.ndarray, w: VectorArray, powers: VectorArray) -> None:
    """Swap two rows of `w` and `powers` in each bin where they then correlate better with `targets`."""
    merits = simd.real_empty((len(targets), len(targets)))  # [output, target]
    for i in range(0, len(targets), 2):
        j = min(i + 1, len(targets) - 1)
        of_i, of_j = algebra.row_products(targets, dominances[i], dominances[j])
        for k in range(len(targets)):
            merits[i, k], merits[j, k] = of_i[k], of_j[k]
    for i in range(len(targets)):
        for j in range(i):
            advantage = merits[i, j] + merits[j, i] - merits[i, i] - merits[j, j]
            if simd.total(simd.maximum(advantage, 0.0)) > 0:
                simd.swap_where_positive(advantage, merits[i], merits[j])
                simd.swap_where_positive(advantage, powers[i], powers[j])
                simd.swap_where_positive(advantage, w[i], w[j])


def tile_closeness(n_tiles: int) -> np.ndarray:
    """[a, b]: the weight of tile b's profile in tile a's target. Near tiles count most, as do low ones."""
    require_memory(12 * n_tiles**2, "online-iva with this fft_size")
    tile = np.arange(n_tiles, dtype=np.float32)
    distance = np.abs(tile[:, None] - tile)
    return (distance > 0) / (distance + 2) ** 2.5 / (tile + 4)


@kernel
def neighbour_profiles(profiles: np.ndarray, closeness: np.ndarray) -> np.ndarray:
    """The targets for `align_pairs`: weighted sums of (tiles, outputs, frames) profiles, at unit norm.

    The frames must be padded with zeros to whole vectors. BLAS is avoided: its threads stall a live stream.
    """
    targets, shape = np.empty_like(profiles), (len(profiles), -1, VECTOR_SIZE)
    operands = closeness, simd.as_real(profiles.reshape(shape)), simd.as_real(targets.reshape(shape))
    algebra.matmul(*simd.borrowed(operands))
    rows = simd.as_real(targets.reshape(-1, profiles.shape[2] // VECTOR_SIZE, VECTOR_SIZE))
    for i in range(len(rows)):
        squares = _TINY
        for j in range(rows.shape[1]):
            squares += rows[i, j] * rows[i, j]
        scale = 1 / np.sqrt(simd.total(squares))
        for j in range(rows.shape[1]):
            rows[i, j] *= scale
    return targets


@kernel
def _dominances(powers: np.ndarray) -> None:
    for tile in simd.as_real(powers):
        dominance(tile)


@over_tiles
def _tile_profiles(tile: Tile, _: VectorArray, levels: np.ndarray, profiles: np.ndarray) -> None:
    powers = algebra.output_powers(tile, tile.powers)
    images = algebra.project_back(tile, levels, 0, tile.matrices[3, 0])
    tile_profile(tile, powers, images, powers, profiles[tile.number])


def _closeness(n_bands: int) -> np.ndarray:
    bands = np.arange(n_bands, dtype=np.float32)
    return 1 / (np.abs(bands[:, None] - bands) + 2)


def _band_edges(n_bins: int, sample_rate: int) -> np.ndarray:
    nyquist = sample_rate / 2
    n_bands = int(np.log1p(nyquist / _KNEE) / np.log(_BAND_GROWTH))
    frequencies = np.geomspace(_KNEE, _KNEE + nyquist, n_bands + 1) - _KNEE
    return np.unique(np.round(frequencies / nyquist * n_bins).astype(int))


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
