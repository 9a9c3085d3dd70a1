"""Playback and capture through a real loop-back device.

A busy machine can put a gap in real sound at any time, so what needs exact timing is in test_host_apis.py.
"""

import sys
import time
from contextlib import closing

import numpy as np
import pytest

from bssworkbench.io.audio import resample
from bssworkbench.playback import devices
from bssworkbench.playback.devices import AudioUnavailable
from bssworkbench.playback.microphone import Microphone
from bssworkbench.playback.player import Player
from tests.io.signals import RATE, voices
from tests.loopback import locate, wait_until


@pytest.fixture
def player(loopback):
    with closing(Player()) as player:
        yield player


def sine(frequency, n_samples, first=0):
    return np.cos(2 * np.pi * frequency * np.arange(first, first + n_samples) / RATE)


def stream(player, signal_at, n_samples, key, position=0):
    while position < n_samples:
        assert player.playing
        n = player.wanted()
        player.feed(signal_at(position, n), key)
        position += n
        time.sleep(0.01)


def find_pieces(signal, heard):
    """Each loud 50 ms of `signal`, located in `heard`. A gap spoils one piece and moves the later ones."""
    pieces = signal[: len(signal) // 800 * 800].reshape(-1, 800)
    return np.array([locate(piece, heard) for piece in pieces if piece.std() > signal.std()])


def test_clips_are_heard_at_one_level(loopback, player):
    first, second = voices()[RATE : 3 * RATE].T
    with loopback.recording() as tape:
        for clip in (1e-4 * first, 3e4 * second):
            player.play(clip, RATE, start=0)
            wait_until(lambda: not player.playing)
        tape.wait(0.2)
    heard = resample(tape.samples, loopback.rate, RATE)
    (_, like_one, gain_one), (_, like_two, gain_two) = (
        np.median(find_pieces(voice, heard), axis=0) for voice in (first, second)
    )
    assert min(like_one, like_two) > 0.98
    assert abs(np.log10(gain_one * first.std() / (gain_two * second.std()))) < 0.2


def test_a_stream_is_paced_by_the_device(loopback, player):
    voice = voices()[:, 1]
    with loopback.recording() as tape:
        player.start_stream(RATE)
        stream(player, lambda at, n: voice[at : at + n], 3 * RATE, "voice")
        assert player.delay < 0.3
        tape.wait(0.5)
    found = find_pieces(voice[RATE : 3 * RATE], resample(tape.samples, loopback.rate, RATE))
    assert np.median(found[:, 1]) > 0.9


def test_a_late_feed_counts_as_an_underrun(player):
    player.start_stream(RATE)
    player.feed(sine(440, 1_000))
    time.sleep(1)
    player.feed(sine(440, 1_000))
    assert player.underruns >= 1


def test_feeding_too_fast_does_not_pile_up_delay(player):
    player.start_stream(RATE)
    for _ in range(200):
        player.feed(sine(440, 400))
    assert player.delay < 0.5


def test_a_diverged_signal_is_neither_nan_nor_loud(loopback, player):
    wild = sine(440, RATE) * np.geomspace(1e-2, 1e300, RATE)
    wild[::1_000] = np.nan
    with loopback.recording() as tape:
        player.start_stream(RATE)
        stream(player, lambda at, n: wild[at : at + n], RATE // 2, "wild")
        player.play(wild, RATE, start=0)
        tape.wait(0.6)
    assert 0.1 < np.abs(tape.samples).max() < 1


def test_an_output_that_vanishes_is_reported_and_reopened(loopback, player):
    player.play(sine(440, RATE), RATE, loop=True)
    loopback.unplug()
    wait_until(lambda: player.failure)
    assert not player.playing
    with pytest.raises(AudioUnavailable, match="connect loudspeakers"):
        player.play(sine(440, RATE), RATE)
    loopback.plug_in()
    with loopback.recording() as tape:
        player.play(sine(440, RATE), RATE, loop=True)
        wait_until(lambda: tape.samples.std() > 0.05)
    assert player.failure is None


def test_four_microphones_are_captured_in_step(loopback):
    x = voices(4)[RATE : 3 * RATE]
    blocks, loudest = [], np.zeros(4)
    with closing(Microphone(None, 4, RATE)) as microphone, loopback.playing(resample(x, RATE, loopback.rate)):
        while sum(map(len, blocks)) < 2.5 * RATE and not microphone.failure:
            blocks.append(microphone.read())
            loudest = np.maximum(loudest, microphone.levels)
            time.sleep(0.02)
        assert microphone.failure is None
        loopback.unplug()
        wait_until(lambda: microphone.failure)
    captured = np.concatenate(blocks)
    pieces = np.split(x[: RATE + RATE // 2], 12)
    found = np.array([[locate(piece[:, k], captured[:, k]) for k in range(4)] for piece in pieces])
    whole = found[found[..., 1].min(axis=1) > 0.95]  # those with all four talking, and no gap
    assert len(whole) >= 3
    assert np.median(np.ptp(whole[..., 0], axis=1)) <= 1
    assert loudest.min() > 0.05


def test_devices_are_listed_and_chosen_by_name(loopback):
    (output,) = [device for device in devices.connected("output") if device.default]
    assert max(device.channels for device in devices.connected("input")) >= 4
    with closing(Player(output.name)) as player:
        player.open()
    with pytest.raises(AudioUnavailable, match="'Old headset' is not connected"):
        Player("Old headset").open()
    with pytest.raises(AudioUnavailable, match="not 999"):
        Microphone(None, 999, RATE)


def test_a_microphone_plugged_in_later_is_listed_while_the_loudspeaker_plays(loopback, player):
    player.play(sine(440, RATE), RATE, loop=True)
    with (loopback.folder / "alsa.conf").open("a") as configuration:
        configuration.write("pcm.later { type pulse }\n")
    (later,) = [device for device in devices.connected("input") if device.name.startswith("later")]
    with closing(Microphone(later.name, 2, RATE)) as microphone, loopback.recording() as tape:
        wait_until(lambda: len(microphone.read()))
        wait_until(lambda: tape.samples.std() > 0.05)
    assert player.failure is None


def test_without_portaudio_the_message_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    player = Player()
    with pytest.raises(AudioUnavailable, match="install libportaudio2"):
        player.play(sine(440, 99), RATE)
    player.feed(sine(440, 99))
    assert (player.playing, player.playhead, player.wanted()) == (False, 0, 0)
    player.close()
