"""The sound that is learnt from: the last seconds, and the last turn of each talker who has fallen silent."""

from dataclasses import dataclass, field

import numpy as np

from bssworkbench.algorithms.live.signatures import same_place, spectra_of

_PIECE = 1.5  # seconds: sound is kept or forgotten in pieces of this length
_PIECES_FOR_TWO, _PIECES_FOR_MORE = 9, 14  # that it has room for, by the number of talkers
_KEPT_PER_TALKER = 2  # pieces, when room is made for a new talker
_UNRESERVED = 2  # pieces; the rest of the room is reserved for the talkers' places, in equal shares
_KNOWN = 2  # pieces from one place, that make it a talker's
_FEWEST_PLACES = 3  # for `turns`: IVA tells two talkers apart unaided
_NEARLY_LEAST = 2.0  # times the least loss: the oldest piece within this is forgotten, to leave few gaps
_FADE = 0.1  # seconds, on each side of a gap
_FRAME = 0.1  # seconds, in which a talker speaks or does not
_AUDIBLE = 0.03  # of the memory's mean power
_SPEAKING = 0.15  # of a frame's power


@dataclass(eq=False)
class Piece:
    start: int  # among all the samples remembered so far
    blocks: list[np.ndarray] = field(default_factory=list)  # each (samples, microphones)
    length: int = 0
    speech: np.ndarray | None = None  # the seconds for which each output speaks, once that is known
    spectra: np.ndarray | None = None  # see `spectra_of`; kept once the piece is whole


class Memory:
    def __init__(self, sample_rate: int, n_talkers: int) -> None:
        self._rate, self._n_talkers = sample_rate, n_talkers
        self._capacity = _PIECES_FOR_MORE if n_talkers > 2 else _PIECES_FOR_TWO
        self._share = max((self._capacity - _UNRESERVED) // n_talkers, 1)
        self._pieces: list[Piece] = []
        self._joined: list[tuple[int, int]] = []  # the start and length of each piece in the last `joined`
        self.n_added = 0  # samples

    @property
    def seconds(self) -> float:
        return sum(piece.length for piece in self._pieces) / self._rate

    def add(self, block: np.ndarray) -> None:
        if not self._pieces or self._pieces[-1].length >= _PIECE * self._rate:
            if len(self._pieces) >= self._capacity:
                del self._pieces[_least_needed(self._pieces[:-1], self._reserved(self._pieces))]
            self._pieces.append(Piece(self.n_added))
        self._pieces[-1].blocks.append(block)
        self._pieces[-1].length += len(block)
        self.n_added += len(block)

    def keep_last(self, n_samples: int) -> np.ndarray:
        """Forget all but the last samples, and return what is forgotten."""
        x = self.joined()
        self._pieces = self._cut_up(x[-n_samples:], end=self.n_added)
        return x[:-n_samples]

    def put_first(self, x: np.ndarray) -> None:
        """Take sound from some earlier time."""
        self._pieces[:0] = self._cut_up(x, end=self._pieces[0].start - 1)

    def _cut_up(self, x: np.ndarray, end: int) -> list[Piece]:
        size = round(_PIECE * self._rate)
        blocks = {end - len(x) + k: x[k : k + size].copy() for k in range(0, len(x), size)}
        return [Piece(start, [block], len(block)) for start, block in blocks.items()]

    def thin_out(self, n_samples: int, n_talkers: int) -> None:
        """Before the last samples, keep only a little of each talker, so that a new one is soon learnt."""
        old = self._before(n_samples)
        new = self._pieces[len(old) :]
        reserved = self._reserved(old) if old else []
        while len(old) > max(_KEPT_PER_TALKER * n_talkers + 1, len(reserved)):
            del old[_least_needed(old, reserved)]
        self._pieces = old + new

    def knows_voice(self, n_samples: int) -> bool:
        """Whether the last samples come from a place where someone has spoken before."""
        x = np.concatenate([block for piece in self._pieces for block in piece.blocks])[-n_samples:]
        same = same_place([*self._spectra(self._before(n_samples)), spectra_of(x, self._rate)])
        return bool(np.any(same[-1, :-1] & (same[:-1, :-1].sum(axis=1) >= _KNOWN)))

    def turns(self) -> np.ndarray | None:
        """For each frame of `joined`, the place that it comes from, or -1. None unless talkers take turns."""
        places = self._by_place(self._pieces[:-1]) if len(self._pieces) > 1 else []
        if len(places) < _FEWEST_PLACES:
            return None
        labels = np.full(len(self._pieces), -1)
        for place, members in enumerate(places):
            labels[members] = place
        return labels.repeat([round(piece.length / (_FRAME * self._rate)) for piece in self._pieces])

    def _before(self, n_samples: int) -> list[Piece]:
        return [piece for piece in self._pieces if piece.start + piece.length < self.n_added - n_samples]

    def _reserved(self, pieces: list[Piece]) -> list[Piece]:
        """The newest few pieces from each talker's place."""
        return [pieces[k] for members in self._by_place(pieces) for k in members[-self._share :]]

    def _by_place(self, pieces: list[Piece]) -> list[np.ndarray]:
        """The indices of the pieces from each talker's place: the places that have the most pieces."""
        same, places = same_place(self._spectra(pieces)), []
        for _ in range(self._n_talkers):
            members = np.flatnonzero(same[same.sum(axis=1).argmax()])
            if len(members) >= _KNOWN:
                places.append(members)
            same[members] = same[:, members] = False
        return places

    def _spectra(self, whole: list[Piece]) -> list[np.ndarray]:
        spectra = []
        for piece in whole:
            if piece.spectra is None:
                piece.spectra = spectra_of(np.concatenate(piece.blocks), self._rate)
            spectra.append(piece.spectra)
        return spectra

    def joined(self) -> np.ndarray:
        """(samples, microphones), faded at each gap: a hard cut would sound like a source with no echo."""
        for piece in self._pieces:
            if len(piece.blocks) > 1:
                piece.blocks = [np.concatenate(piece.blocks)]
        x = np.concatenate([piece.blocks[0] for piece in self._pieces])
        ramp = np.sin(np.linspace(0, np.pi / 2, int(_FADE * self._rate), dtype=np.float32))[:, None] ** 2
        self._joined, position, expected = [], 0, -1
        for piece in self._pieces:
            if piece.start != expected:
                for side in (x[position:], x[:position][::-1]):
                    side[: len(ramp)] *= ramp[: len(side)]
            self._joined.append((piece.start, piece.length))
            position, expected = position + piece.length, piece.start + piece.length
        return x

    def note(self, speaking: np.ndarray) -> None:
        """Take `who_speaks` in the last `joined`."""
        edges = np.cumsum([0] + [length for _, length in self._joined])
        parts = np.split(speaking, edges[1:-1] * len(speaking) // edges[-1])
        speech = {span: _FRAME * part.sum(axis=0) for span, part in zip(self._joined, parts, strict=True)}
        for piece in self._pieces:
            piece.speech = speech.get((piece.start, piece.length))


def _least_needed(pieces: list[Piece], reserved: list[Piece]) -> int:
    """A pause, or an old piece of whoever has most: a talker's error falls as 1 / their seconds of speech."""
    free = [k for k, piece in enumerate(pieces) if piece not in reserved]
    rated = {k: each for k in free if (each := pieces[k].speech) is not None}
    if not rated:
        return free[0]
    speech = np.array(list(rated.values()))
    total = np.sum([piece.speech for piece in pieces if piece.speech is not None], axis=0) + 1
    losses = np.sum(1 / (total - speech) - 1 / total, axis=1)
    return list(rated)[np.argmax(losses <= _NEARLY_LEAST * losses.min())]


def who_speaks(y: np.ndarray, sample_rate: float) -> np.ndarray:
    """(frames, outputs): true where an output is a good part of a frame that is no pause."""
    size = round(_FRAME * sample_rate)
    frames = y[: len(y) // size * size].reshape(-1, size, y.shape[1])
    powers = np.einsum("tsk,tsk->tk", frames, frames)
    totals = powers.sum(axis=1, keepdims=True)
    return powers > np.maximum(_SPEAKING * totals, _AUDIBLE * totals.mean())
