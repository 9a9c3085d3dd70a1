"""The player and the microphone on a model of each host API."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from bssworkbench.io.audio import resample
from bssworkbench.playback import devices
from bssworkbench.playback.devices import AudioUnavailable
from bssworkbench.playback.microphone import Microphone
from tests.io.signals import RATE, voices
from tests.loopback import locate
from tests.playback.host_apis import HARDWARE, portaudio

__all__ = ["portaudio"]

TONE = np.sin(2 * np.pi * 400 * np.arange(20 * RATE) / RATE)


@pytest.fixture(params=HARDWARE)
def hardware(request, portaudio):
    return portaudio.plug_in(**HARDWARE[request.param])


@pytest.fixture
def player(portaudio, hardware):
    player = portaudio.player()
    player.open()
    portaudio.advance(hardware.waking + 0.2)
    return player


def names(direction):
    return [device.name for device in devices.connected(direction)]


def is_unbroken(hardware, start, end):
    """Whether the tone was heard between those times with no gap, and no jump in its phase."""
    heard = hardware.tape(end)[round(start * hardware.rate) :]
    return heard.std() > 0.1 and np.abs(np.diff(heard, 2)).max() < 0.005


def feeder(player, signal, key=None):
    position = 0

    def feed():
        nonlocal position
        n = player.wanted()
        player.feed(signal[position : position + n], key)
        position += n

    return feed


def test_a_clip_plays_after_a_long_silence(portaudio, hardware, player):
    portaudio.advance(4)
    assert player.failure is None
    start = portaudio.now
    player.play(TONE, RATE)
    portaudio.advance(1.5)
    assert is_unbroken(hardware, start + 0.5, portaudio.now)
    assert (player.failure, player.underruns) == (None, 0)


def test_lanes_switch_at_one_playhead_and_one_level(portaudio, hardware, player):
    first, second = voices().T
    player.play(1e-4 * first, RATE, start=1)
    assert player.playhead == 1
    portaudio.advance(1.2)
    player.play(3e4 * second, RATE)
    switched, when = player.playhead, portaudio.now
    portaudio.advance(3.5)
    assert (player.playing, player.playhead, player.underruns) == (False, 5, 0)
    heard, rate = hardware.tape(portaudio.now), hardware.rate
    first, second = resample(voices(), RATE, rate).T
    one, two = (
        locate(first[rate * 5 // 4 :][: rate // 2], heard),
        locate(second[3 * rate :][: rate // 2], heard),
    )
    assert min(one.likeness, two.likeness) > 0.98
    assert abs(np.log10(one.gain / two.gain)) < 0.2
    assert two.start - one.start == pytest.approx(1.75 * rate, abs=3)
    assert switched == pytest.approx(when + 1.25 - one.start / rate, abs=0.05)


def test_starting_looping_switching_and_stopping_do_not_click(portaudio, hardware, player):
    def sine(frequency, n_samples):
        return np.cos(2 * np.pi * frequency * np.arange(n_samples) / RATE)

    for frequency in (310, 523, 440):
        player.play(sine(frequency, 3_210), RATE, loop=True)
        portaudio.advance(0.4)
    player.stop()
    portaudio.advance(0.4)
    player.start_stream(RATE)
    for frequency in (310, 523):
        portaudio.advance(0.4, feeder(player, sine(frequency, RATE), frequency))
    portaudio.advance(0.8)  # it runs dry
    heard = hardware.tape(portaudio.now)
    assert heard.std() > 0.1
    assert not heard[-1_000:].any()
    assert np.abs(np.diff(heard, 2)).max() < 0.01  # the loudest of these sines gives 0.002


def test_a_stream_outlasts_a_busy_window_and_is_heard_after_its_delay(portaudio, hardware, player):
    player.start_stream(RATE)
    start, feed = portaudio.now, feeder(player, TONE)
    for _ in range(10):
        portaudio.advance(0.1, feed)
        portaudio.advance(0.1, gil_held=True)
    portaudio.advance(0.5, feed)
    ends = portaudio.now + player.delay
    assert player.delay < 0.3 + hardware.own_delay
    player.stop()
    portaudio.advance(1)
    assert is_unbroken(hardware, start + 0.6, ends - 0.1)
    last_heard = np.flatnonzero(hardware.tape(portaudio.now))[-1] / hardware.rate
    assert last_heard == pytest.approx(ends, abs=0.05)
    assert player.underruns == 0


def test_a_gap_is_counted_only_in_sound_and_the_sound_goes_on(portaudio, hardware, player):
    portaudio.advance(5, gil_held=True)
    portaudio.advance(0.1)
    player.play(TONE, RATE)
    portaudio.advance(0.5)
    assert player.underruns == 0
    portaudio.advance(5, gil_held=True)
    portaudio.advance(1)
    assert (player.failure, player.underruns) == (None, 1)
    assert is_unbroken(hardware, portaudio.now - 0.5, portaudio.now)


@pytest.mark.parametrize("channels", [1, 2])
def test_the_first_channels_are_captured_whole_while_the_window_is_busy(portaudio, hardware, channels):
    with closing(Microphone(None, channels, RATE)) as microphone:
        portaudio.advance(hardware.waking + 2, gil_held=True)
        x = microphone.read()
        assert (microphone.failure, microphone.overruns) == (None, 0)
    assert len(x) == pytest.approx(2 * RATE, abs=0.05 * RATE)
    expected = 0.5 * np.sin(2 * np.pi * 200 * np.arange(1, channels + 1) * np.arange(len(x))[:, None] / RATE)
    np.testing.assert_allclose(x[100:], expected[100:], atol=3e-3)


def test_a_device_that_is_unplugged_is_reported(portaudio, hardware, player):
    with closing(Microphone(None, 2, RATE)) as microphone:
        portaudio.advance(2, microphone.read)
        assert (player.failure, microphone.failure) == (None, None)
        portaudio.plugged.remove(hardware)
        portaudio.advance(3.2, microphone.read)
        assert "output stopped" in player.failure
        assert "input stopped" in microphone.failure


def test_a_later_microphone_is_listed_without_a_gap_and_can_be_opened(portaudio, hardware, player):
    player.play(TONE, RATE)
    start = portaudio.now
    portaudio.plug_in(api=hardware.api, name="USB array", inputs=4, outputs=0)
    portaudio.advance(1)
    assert sorted(names("input")) == ["Built-in", "USB array"]
    portaudio.advance(1)
    assert is_unbroken(hardware, start + 0.5, portaudio.now)
    with closing(Microphone("USB array", 4, RATE)) as microphone:
        portaudio.advance(3)
        assert microphone.read().std(axis=0) == pytest.approx([0.5**1.5] * 4, rel=0.01)
    assert is_unbroken(hardware, portaudio.now - 1, portaudio.now)


def test_a_microphone_that_is_plugged_in_again_opens(portaudio):
    portaudio.plug_in(api="Core Audio", inputs=0)
    old = portaudio.plug_in(api="Core Audio", name="USB", outputs=0)
    portaudio.player().open()
    portaudio.plugged.remove(old)
    assert names("input") == []
    with pytest.raises(AudioUnavailable, match="'USB' is not connected"):
        Microphone("USB", 2, RATE)
    portaudio.plug_in(api="Core Audio", name="USB", outputs=0)
    with closing(Microphone("USB", 2, RATE)) as microphone:
        portaudio.advance(0.2)
        assert microphone.read().any()


def test_asking_for_a_microphone_that_is_not_there_does_not_interrupt_the_sound(portaudio):
    headphones = portaudio.plug_in(**HARDWARE["CoreAudio-Bluetooth"], inputs=0)
    portaudio.player().play(TONE, RATE)
    portaudio.advance(2.5)
    with pytest.raises(AudioUnavailable, match="connect a microphone"):
        Microphone(None, 1, RATE)
    portaudio.advance(1)
    assert is_unbroken(headphones, 2, portaudio.now)


def test_two_microphones_of_one_model_are_both_offered(portaudio):
    for _ in range(2):
        portaudio.plug_in(api="Core Audio", name="USB")
    assert names("input") == ["USB", "USB (2)"]


def test_wasapi_opens_from_any_thread(portaudio):
    portaudio.plug_in(api="Windows WASAPI")
    portaudio.player().open()
    with (
        ThreadPoolExecutor(1) as worker,
        closing(worker.submit(Microphone, None, 2, RATE).result()) as opened,
    ):
        portaudio.advance(0.2)
        assert opened.read().any()


def test_every_output_that_windows_offers_plays(portaudio):
    for api in ("MME", "DirectSound", "WASAPI"):
        portaudio.plug_in(**HARDWARE[api])
    portaudio.plug_in(api="Windows WDM-KS")
    offered = names("output")
    assert offered == ["Built-in, MME", "Built-in, Windows DirectSound", "Built-in, Windows WASAPI"]
    for name, hardware in zip(offered, portaudio.plugged, strict=False):
        with closing(portaudio.player(name)) as player:
            player.play(TONE, RATE)
            portaudio.advance(1)
        assert is_unbroken(hardware, portaudio.now - 0.5, portaudio.now)
