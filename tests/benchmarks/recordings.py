"""Podcasts, phones and meetings, separated with no options: python -m tests.benchmarks.recordings DATA."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.optimize import linear_sum_assignment
from scipy.signal import correlate, oaconvolve

import bssworkbench
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.acoustics import diffuse_noise, talker_responses
from bssworkbench.mixing.system import add_noise
from tests.benchmarks.peers import PEERS

RATE = 16_000
ROOM = (6.5, 5.0, 2.8)
PEER_NAMES = ("pyroomacoustics auxiva", "pyroomacoustics fastmnmf2")
UNSCORED = 2 * RATE  # samples at the start, before the last recorder is running


class Session:
    """A table in a seeded room. Each case gives the channels, and the images [talker, sample, microphone]."""

    def __init__(self, paths, seed):
        self.rng = np.random.default_rng(seed)
        self.paths = list(self.rng.permutation(paths))
        self.rt60, self.bearing = self.rng.uniform(0.25, 0.45), self.rng.uniform(0, 1)

    def place(self, turns, radius, height=1.2):
        """A point round the table; `turns` is the share of a full circle."""
        angle = 2 * np.pi * (turns + self.bearing)
        return (3.2 + radius * np.cos(angle), 2.4 + radius * np.sin(angle), height)

    def array(self, n, radius=0.06):
        return tuple(self.place(k / n, radius, 0.8) for k in range(n))

    def speech(self, n, seconds, in_turn=False):
        voices = np.array([np.resize(soundfile.read(self.paths.pop())[0], seconds * RATE) for _ in range(n)])
        voices /= voices.std(axis=1, keepdims=True)
        if in_turn:  # for 3.5 s each, of which the last half second overlaps the next
            phase = (np.arange(seconds * RATE) / RATE - 3 * np.arange(n)[:, None]) % (3 * n)
            voices *= np.clip(50 * np.minimum(phase, 3.5 - phase), 0, 1)
        return voices

    def hear(self, voices, seats, microphones):
        responses = [talker_responses(ROOM, self.rt60, seat, microphones, RATE) for seat in seats]
        pairs = zip(voices, responses, strict=True)
        return np.array([oaconvolve(voice[None], h, axes=1)[:, : len(voice)].T for voice, h in pairs])

    def seated(self, voices, microphones):
        """Over half a circle, since two microphones cannot tell front from back."""
        turns = np.linspace(0.08, 0.42, len(voices)) + self.rng.uniform(-0.02, 0.02, len(voices))
        return self.hear(voices, [self.place(each, 1.2) for each in turns], microphones)

    def mixed(self, images):
        return add_noise(images.sum(axis=0), -50, int(self.rng.integers(2**31)))


def podcast(s, n=2):
    seats, microphones = ([s.place(k / n, radius) for k in range(n)] for radius in (0.95, 0.7))
    images = s.hear(s.speech(n, 24, in_turn=True), seats, tuple(microphones))
    return s.mixed(images), images


def two_phones(s):
    images = s.seated(s.speech(2, 14), s.array(2, 0.3))
    x = s.mixed(images)
    late = soxr.resample(x[:, 1], RATE, RATE * (1 + s.rng.uniform(-1e-4, 1e-4)), "VHQ")
    late = late[round(s.rng.uniform(0.5, 1.8) * RATE) :]
    x[:, 1] = np.pad(late, (0, len(x) - len(late)))
    return x, images


def change_of_seat(s):
    voices, microphones = s.speech(2, 28), s.array(3)
    before = np.arange(voices.shape[1]) < s.rng.uniform(12, 16) * RATE
    stays = s.hear(voices[:1], [s.place(0.1, 1.2)], microphones)
    moves = s.hear(voices[1] * [before, ~before], [s.place(0.4, 1.2), s.place(0.7, 1.2)], microphones)
    images = np.array([stays[0], moves.sum(axis=0)])
    return s.mixed(images), images


def meeting_on_stereo(s):
    images = s.seated(s.speech(3, 27, in_turn=True), s.array(2))
    return s.mixed(images), images


def quiet_talker(s):
    images = s.seated(s.speech(3, 14) * [[1], [0.25], [1]], s.array(3))
    return s.mixed(images), images


def noisy_room(s, n=2):
    images = s.seated(s.speech(n, 14), s.array(4))
    x = s.mixed(images)
    return x + 0.4 * x.std() * diffuse_noise(s.array(4), len(x), RATE, int(s.rng.integers(2**31))), images


def mix_tracks(s):
    images = s.seated(s.speech(2, 14), s.array(2))
    x = s.mixed(images)
    return np.hstack([x @ [[0.7, 0.2], [0.4, 0.9]], x]), images


def clipped(s):
    images = s.seated(s.speech(2, 14), s.array(2))
    x = s.mixed(images)
    return x.clip(*np.quantile(x, [0.005, 0.995])), images


CASES = {
    "Podcast of two, a microphone each": podcast,
    "Podcast of three": lambda s: podcast(s, 3),
    "Two phones, up to 1.8 s and 100 ppm apart": two_phones,
    "A change of seat, 3 microphones": change_of_seat,
    "Three who take turns, 2 microphones": meeting_on_stereo,
    "Three at once, one 12 dB down": quiet_talker,
    "One in diffuse noise 8 dB down, 4 microphones": lambda s: noisy_room(s, 1),
    "Two in that noise": noisy_room,
    "Two mix tracks before 2 microphones": mix_tracks,
    "1% of samples clipped": clipped,
}


def best_sdr(images, signals, unscored=UNSCORED):
    """(talkers, signals): against the talker's best-fitting image, among those within 6 dB of the loudest."""

    def sdr(image, signal):
        lag = np.abs(correlate(signal.astype("f4"), image.astype("f4"))).argmax() - len(image) + 1
        shifted = np.roll(np.pad(signal, (0, len(image))), 64 - lag)[: len(image)]  # the filter is causal
        return BssEval(image[unscored:, None]).evaluate(shifted[unscored:, None]).sdr[0]

    loud = [each.T[each.std(axis=0) > each.std(axis=0).max() / 2] for each in images]
    return np.nan_to_num([[max(sdr(image, y) for image in own) for y in signals.T] for own in loud], nan=-50)


def gains(images, y, before, unscored=UNSCORED):
    """Each talker's SDR above `before`. With too few outputs, talkers share them."""
    after = best_sdr(images, y, unscored)
    if y.shape[1] < len(images):
        return after.max(axis=1) - before
    return after[linear_sum_assignment(after, maximize=True)] - before


def peer_gain(name, x, images, before):
    """Told the count, as far as it can take it. NaN where it breaks down."""
    n = len(images) if "fastmnmf" in name else min(len(images), x.shape[1])
    try:
        y = PEERS[name](x, n, fft_size=8192, hop=2048, iterations=50)
    except np.linalg.LinAlgError:
        return np.nan
    return gains(images, y, before).mean() if np.isfinite(y).all() else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "speech").glob("*.flac"))
    print(f"| Case | `auto` | Worst source | Counted rightly | {' | '.join(PEER_NAMES)} |")
    for number, (title, case) in enumerate(CASES.items()):
        ours, theirs, right = [], [], 0
        for seed in arguments.seeds:
            x, images = case(Session(paths, [seed, number]))
            y, before = bssworkbench.separate(x, RATE).sources, best_sdr(images, x).max(axis=1)
            ours.append(gains(images, y, before))
            theirs.append([peer_gain(name, x, images, before) for name in PEER_NAMES])
            right += y.shape[1] == len(images)
        peers = " | ".join("fails" if np.isnan(gain) else f"{gain:.1f}" for gain in np.mean(theirs, axis=0))
        print(
            f"| {title} | {np.mean(ours):.1f} | {np.min(ours):.1f} | {right} of {len(ours)} | {peers} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
