"""Choosing, for each stretch of a signal, the demixer in an online run's history that separates it best.

When the mixing changes, the last demixer suits only the end. The choice is blind. Its cost is the Gaussian
mutual information of the outputs in short blocks (Pham, 2001), in each bin: with G = E[y yᴴ] over a block,
I = Σ_k log G_kk − log det G. That is 0 for uncorrelated outputs, whatever their gains.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.128  # seconds
_BAND = (0.0125, 0.25)  # of the sample rate, or of 16 kHz if that is lower
_BINS = 48  # spread over the band
_FRAMES = 8  # in a block, half a window apart
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 512  # in a longer signal the blocks have gaps between them
_FEWEST_CANDIDATES = 32  # a longer signal has one for each block, if the history has so many
_MOST_RIVALS = 12  # for one stretch, which are then told apart by their contrast
_FLOOR = 0.03  # of an output's mean power, added to G_kk: a much fainter leak costs nothing
# In nats for each bin and output. Adapting to the recent past always gains a little there, by chance.
_HANDICAP = 0.03  # in each block, for any demixer but the last
_SWITCH = 0.3  # for each change of demixer
_FADE = 0.03  # seconds
_VOICE_SECONDS = (5, 20)  # that tell a voice reliably, and the most that are analysed
_CONTINUITY = 0.15  # the weight of two outputs' squared correlation, beside the distance of their voices


def with_hindsight(
    last: Demixer,
    earlier: Sequence[Demixer],
    x: np.ndarray,
    sample_rate: int,
    learn: Callable[[np.ndarray], Demixer] | None = None,
) -> Demixer:
    """`last` itself if it serves all of `x`; else pieces whose outputs have its order and microphones.

    `learn` gives one more candidate for each stretch that is found, from that stretch alone.
    """
    size = fft_size_near(_WINDOW * sample_rate)
    n_blocks = min(len(x) // (_FRAMES * size // 2), _MOST_BLOCKS)
    earlier = [each for each in earlier if each.shape == last.shape]
    if n_blocks < _FEWEST_BLOCKS or last.shape[0] < 2 or not earlier:
        return last
    whole, (separator, x) = last, last.after_dereverberation(x)
    spread = np.unique(np.linspace(0, len(earlier) - 1, max(n_blocks, _FEWEST_CANDIDATES)).round())
    candidates = [*(getattr(earlier[int(k)], "demixer", earlier[int(k)]) for k in spread), separator]

    edges = np.linspace(0, len(x), n_blocks + 1).astype(int)
    offsets = (np.arange(_FRAMES) - (_FRAMES - 1) / 2) * size / 2
    frames = _Frames.around((edges[:-1] + edges[1:])[:, None] / 2 + offsets, x, size, sample_rate)
    costs = np.array([frames.mutual_information(each) for each in candidates])
    path = _choose(costs)
    starts = np.flatnonzero(np.diff(path)) + 1
    if not len(starts):
        return last
    pieces, changes = [candidates[k] for k in path[np.r_[0, starts]]], edges[np.r_[0, starts]].tolist()
    place = partial(_placed, x=x, reach=2 * int(edges[1]), size=size, rate=sample_rate)
    changes = place(pieces, changes)
    lengths = np.diff([*changes, len(x)])
    kept = np.flatnonzero(lengths > _FRAMES * size // 4)  # a sliver only fitted the block with the change
    pieces, changes = [pieces[k] for k in kept], [0, *(changes[k] for k in kept[1:])]
    for k, (start, stop) in enumerate(pairwise([*changes, len(x)])):
        inside = (start <= edges[:-1]) & (edges[1:] <= stop)
        if inside.sum() < _FEWEST_BLOCKS:
            continue
        rivals, means = list(candidates), list(costs[:, inside].mean(axis=1))
        if learn:
            with suppress(InputError, np.linalg.LinAlgError):
                rivals.append(learn(x[start:stop]))
                means.append(frames.mutual_information(rivals[-1])[inside].mean())
        close = [rivals[n] for n in np.argsort(means)[:_MOST_RIVALS] if means[n] < min(means) + _HANDICAP]
        if learn or pieces[k] is not separator:
            pieces[k] = min(close, key=partial(frames.contrast, blocks=inside))
    changes = place(pieces, changes)
    orders = _talker_orders(pieces, [*changes, len(x)], x, sample_rate)
    pieces = [_like(separator, piece, order) for piece, order in zip(pieces, orders, strict=True)]
    joined = PiecewiseDemixer(tuple(pieces), tuple(changes[1:]), round(_FADE * sample_rate))
    return joined if whole is separator else replace(whole, demixer=joined)  # type: ignore[call-arg]


@dataclass(frozen=True)
class _Frames:
    spectra: np.ndarray  # (bins, microphones, blocks, frames)
    bins: np.ndarray
    size: int

    @classmethod
    def around(cls, centres: np.ndarray, x: np.ndarray, size: int, sample_rate: int) -> "_Frames":
        """The frames of `x` that are centred on the (blocks, frames) samples."""
        low, high = np.array(_BAND) * size * min(16_000 / sample_rate, 1)
        bins, stft = np.unique(np.linspace(low, high, _BINS).astype(int)), Stft(size, size // 2)
        windows = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)
        starts = (centres - size / 2).astype(int).clip(0, len(windows) - 1)
        spectra = np.array([stft.transform(windows[block])[..., bins] for block in starts])
        return cls(np.ascontiguousarray(spectra.transpose(3, 2, 0, 1), complex), bins, size)

    def _outputs(self, demixer: Demixer, blocks: np.ndarray | slice) -> np.ndarray:
        """(bins, outputs, blocks, frames), each bin of each output with a mean energy of 1 in a block."""
        check_cancelled()
        x = self.spectra[:, :, blocks]
        y = demixer.filters().response(self.size)[self.bins] @ x.reshape(*x.shape[:2], -1)
        y /= np.sqrt(np.vecdot(y, y).real / x.shape[2] + 1e-300)[..., None]
        return y.reshape(len(x), -1, *x.shape[2:])

    def contrast(self, demixer: Demixer, blocks: np.ndarray) -> float:
        """That of IVA, the mean log power of a frame. Unlike I, it rises if bands are in different orders."""
        power = np.mean(np.abs(self._outputs(demixer, blocks)) ** 2, axis=0)
        return float(np.log(power + 1e-3 / _FRAMES).mean())

    def mutual_information(self, demixer: Demixer) -> np.ndarray:
        """(blocks,), in nats for each bin and output."""
        y = self._outputs(demixer, slice(None)).transpose(0, 2, 1, 3)
        g = np.vecdot(y[:, :, None], y[:, :, :, None]) + _FLOOR * np.eye(y.shape[2])
        information = np.log(g.diagonal(0, 2, 3).real).sum(axis=2) - np.linalg.slogdet(g)[1]
        return np.nan_to_num(information.mean(axis=0) / y.shape[2], nan=1e6)


def _choose(costs: np.ndarray) -> np.ndarray:
    """From (candidates, blocks) costs, a candidate for each block, by the Viterbi algorithm."""
    n_candidates, n_blocks = costs.shape
    everyone, last = np.arange(n_candidates), n_candidates - 1
    total, came_from = np.zeros(n_candidates), []
    for block in (costs + _HANDICAP * (everyone != last)[:, None]).T:
        came_from.append(np.where(total <= total.min() + _SWITCH, everyone, total.argmin()))
        total = np.minimum(total, total.min() + _SWITCH) + block
    path = np.full(n_blocks, total.argmin())
    for block in range(n_blocks - 1, 0, -1):
        path[block - 1] = came_from[block][path[block]]
    # A change just before the end may have spoilt the last demixer, and yet be too brief to pay for a switch.
    if (path == path[0]).all() and costs[last, -1] + _HANDICAP < costs[path[0], -1]:
        path[-1] = last
    return path


def _placed(
    pieces: list[Demixer], changes: list[int], x: np.ndarray, reach: int, size: int, rate: int
) -> list[int]:
    """The sample at which each piece begins, moved by up to `reach` to where it fits best."""
    placed = [0]
    for pair, change, following in zip(pairwise(pieces), changes[1:], [*changes[2:], len(x)], strict=False):
        low, high = max(change - reach, placed[-1] + 1), min(change + reach, following - 1)
        placed.append(_change_between(pair, x, low, high, size, rate))
    return placed


def _change_between(pair: Sequence[Demixer], x: np.ndarray, low: int, high: int, size: int, rate: int) -> int:
    """The sample, from `low` to `high`, at which the second demixer begins to do better than the first."""
    for step in (max((high - low) // 128, size // 8), size // 8):  # twice, since long blocks need long steps
        centres = np.arange(low, high + 1, step)
        frames = _Frames.around(centres[:, None], x, size, rate)
        before, after = map(frames.mutual_information, pair)
        change = int(np.clip(low + (np.cumsum(np.r_[0, before - after]).argmin() - 0.5) * step, low, high))
        if step == size // 8:
            break
        low, high = max(low, change - 4 * step), min(high, change + 4 * step)
    return change


def _talker_orders(pieces: list[Demixer], edges: list[int], x: np.ndarray, rate: int) -> list[list[int]]:
    """For each piece, the order of its outputs that keeps every talker where the last piece has them.

    An algorithm's outputs can swap as it adapts anew. Long stretches are matched by their voices. Between
    short ones little has moved, so an output resembles what the next piece makes of the same sound.
    """
    from scipy.optimize import linear_sum_assignment

    from bssworkbench.algorithms.auto.talkers import Voice

    reliable, most = (seconds * rate for seconds in _VOICE_SECONDS)
    pieces = [piece.project_back(0) for piece in pieces]
    orders = [list(range(pieces[0].shape[0]))]
    later = pieces[-1].apply(x[edges[-2] :][:most])
    for k in reversed(range(len(pieces) - 1)):
        check_cancelled()
        sound = x[edges[k] : edges[k + 1]][-most:]
        own, following = pieces[k].apply(sound), pieces[k + 1].apply(sound)[:, orders[0]]
        a, b = (y / (np.linalg.norm(y, axis=0) + 1e-30) for y in (following, own))
        costs = -_CONTINUITY * (a.T @ b) ** 2
        known, found = ([Voice.of(y, rate) for y in outputs.T] for outputs in (later, own))
        trust = min(len(own) / reliable, len(later) / reliable, 1) ** 2
        costs += trust * np.minimum([[talker.distance(voice) for voice in found] for talker in known], 2)
        orders.insert(0, linear_sum_assignment(np.nan_to_num(costs))[1].tolist())
        later = np.concatenate([own[:, orders[0]], later])[:most]
    return orders


def _like(last: Demixer, piece: Demixer, order: list[int]) -> Demixer:
    """`piece` with its outputs in that order, and at the microphones of `last`; raw, if its outputs are."""
    if last.microphones is None:
        filters = piece.filters()
        return FirDemixer(filters.taps[order], filters.origin)
    if order != sorted(order):
        piece = piece.project_back(0).reordered(order)
    return piece.project_back(last.microphones)
