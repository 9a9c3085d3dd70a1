"""The sound that is learnt from: the last seconds, and the last turn of each talker who has fallen silent."""

from dataclasses import dataclass, field

import numpy as np

_PIECE = 1.5  # seconds: sound is kept or forgotten in pieces of this length
_PIECES_PER_TALKER, _MOST_PIECES = 4, 12
_FEWEST_PIECES = 9  # that it has room for
_KEPT_PER_TALKER = 2  # pieces, when room is made for a new talker
_NEARLY_LEAST = 2.0  # times the least loss: the oldest piece within this is forgotten, to leave few gaps
_FADE = 0.1  # seconds, on each side of a gap
_FRAME = 0.1  # seconds, in which a talker speaks or does not
_AUDIBLE = 0.03  # of the memory's mean power
_SPEAKING = 0.15  # of a frame's power


@dataclass
class Piece:
    start: int  # among all the samples remembered so far
    blocks: list[np.ndarray] = field(default_factory=list)  # each (samples, microphones)
    length: int = 0
    speech: np.ndarray | None = None  # the seconds for which each output speaks, once that is known


class Memory:
    def __init__(self, sample_rate: int, n_talkers: int) -> None:
        self._rate = sample_rate
        self._capacity = min(max(_PIECES_PER_TALKER * n_talkers, _FEWEST_PIECES), _MOST_PIECES)
        self._pieces: list[Piece] = []
        self._joined: list[tuple[int, int]] = []  # the start and length of each piece in the last `joined`
        self.n_added = 0  # samples

    @property
    def seconds(self) -> float:
        return sum(piece.length for piece in self._pieces) / self._rate

    def add(self, block: np.ndarray) -> None:
        if not self._pieces or self._pieces[-1].length >= _PIECE * self._rate:
            if len(self._pieces) >= self._capacity:
                del self._pieces[_least_needed(self._pieces[:-1])]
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
        old = [piece for piece in self._pieces if piece.start + piece.length < self.n_added - n_samples]
        new = self._pieces[len(old) :]
        while len(old) > _KEPT_PER_TALKER * n_talkers + 1:
            del old[_least_needed(old)]
        self._pieces = old + new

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


def _least_needed(pieces: list[Piece]) -> int:
    """A pause, or an old piece of whoever has most: a talker's error falls as 1 / their seconds of speech."""
    rated = {k: piece.speech for k, piece in enumerate(pieces) if piece.speech is not None}
    if not rated:
        return 0
    speech = np.array(list(rated.values()))
    total = speech.sum(axis=0) + 1
    losses = np.sum(1 / (total - speech) - 1 / total, axis=1)
    return list(rated)[np.argmax(losses <= _NEARLY_LEAST * losses.min())]


def who_speaks(y: np.ndarray, sample_rate: float) -> np.ndarray:
    """(frames, outputs): true where an output is a good part of a frame that is no pause."""
    size = round(_FRAME * sample_rate)
    frames = y[: len(y) // size * size].reshape(-1, size, y.shape[1])
    powers = np.einsum("tsk,tsk->tk", frames, frames)
    totals = powers.sum(axis=1, keepdims=True)
    return powers > np.maximum(_SPEAKING * totals, _AUDIBLE * totals.mean())
