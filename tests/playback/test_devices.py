"""Playback and capture through a real loop-back device."""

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


def largest_kink(heard):
    """A click shows in the second difference, which is 0.002 for the loudest sine played here."""
    return np.abs(np.diff(heard, 2)).max()


def stream(player, signal_at, n_samples, key, position=0):
    while position < n_samples:
        assert player.playing
        n = player.wanted()
        player.feed(signal_at(position, n), key)
        position += n
        time.sleep(0.01)


def test_lanes_switch_at_one_playhead_and_one_level(loopback, player):
    first, second = voices().T
    with loopback.recording() as tape:
        player.play(1e-4 * first, RATE, start=1)
        assert player.playhead == 1
        wait_until(lambda: player.playhead > 2)
        player.play(3e4 * second, RATE)
        switched, taped = player.playhead, tape.seconds
        wait_until(lambda: not player.playing)
        tape.wait(0.2)
    first, second = resample(voices(), RATE, 48_000).T
    one, two = locate(first[60_000:90_000], tape.samples), locate(second[180_000:228_000], tape.samples)
    assert min(one.likeness, two.likeness) > 0.98
    assert abs(np.log10(one.gain / two.gain)) < 0.2
    assert player.playhead == 5
    if not player.underruns:  # an overloaded machine makes gaps
        assert two.start - one.start == pytest.approx(120_000, abs=3)
        assert switched == pytest.approx(taped + (60_000 - one.start) / 48_000, abs=0.15)


def test_starting_looping_switching_and_stopping_do_not_click(loopback, player):
    with loopback.recording() as tape:
        for frequency in (310, 523, 440):
            player.play(sine(frequency, 3_210), RATE, loop=True)
            tape.wait(0.4)
        player.stop()
        tape.wait(0.4)
        player.start_stream(RATE)
        for frequency in (310, 523):
            stream(player, lambda at, n, f=frequency: sine(f, n, at), 6_000, frequency)
        tape.wait(0.6)  # it runs dry
    assert tape.samples.std() > 0.1
    assert not tape.samples[-1_000:].any()
    assert largest_kink(tape.samples) < 0.02 or player.underruns


def test_a_stream_is_paced_by_the_device_and_heard_after_its_delay(loopback, player):
    voice = voices()[:, 1]
    with loopback.recording() as tape:
        player.start_stream(RATE)
        stream(player, lambda at, n: voice[at : at + n], RATE, "first")
        delay, taped = player.delay, tape.seconds
        stream(player, lambda at, n: voice[2 * RATE + at :][:n], RATE, "second")
        player.stop()
        tape.wait(0.4)
    found = locate(voice[2 * RATE :][:8_000], resample(tape.samples, loopback.rate, RATE))
    assert delay < 0.3
    assert found.likeness > 0.9 or player.underruns
    assert found.start / RATE - taped == pytest.approx(delay, abs=0.15) or player.underruns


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
    found = [locate(x[4_000:12_000, k], np.concatenate(blocks)[:, k]) for k in range(4)]
    assert min(match.likeness for match in found) > 0.8 or microphone.overruns
    assert np.ptp([match.start for match in found]) <= 1 or microphone.overruns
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


def test_without_portaudio_the_message_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    player = Player()
    with pytest.raises(AudioUnavailable, match="install libportaudio2"):
        player.play(sine(440, 99), RATE)
    player.feed(sine(440, 99))
    assert (player.playing, player.playhead, player.wanted()) == (False, 0, 0)
    player.close()
