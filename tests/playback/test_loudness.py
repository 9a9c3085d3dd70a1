"""The parts of playback that need no device."""

import numpy as np
import pytest

from bssworkbench.playback.loudness import PEAK_CEILING, RMS_CEILING, GainControl, OutputQueue, clip_gain
from bssworkbench.playback.rate_converter import RateConverter
from tests.io.signals import RATE, voices


def decibels(ratio):
    return 20 * np.log10(ratio)


def levelled(signal):
    control = GainControl(RATE)
    return np.concatenate([control.apply(block) for block in np.array_split(signal, len(signal) // 300)])


@pytest.mark.parametrize(("rate", "new_rate"), [(16_000, 44_100), (10_000, 48_000), (192_000, 44_100)])
def test_the_converter_follows_a_sine_however_it_is_cut(rate, new_rate):
    def sines(n, rate):
        return np.sin(2 * np.pi * np.arange(n)[:, None] / rate * [440, 3_000])

    converter = RateConverter(rate, new_rate, 2)
    cuts = np.sort(np.random.default_rng(0).integers(0, rate // 4, 200))
    y = np.concatenate([converter.convert(block) for block in np.split(sines(rate // 4, rate), cuts)])
    assert len(y) == pytest.approx(new_rate / 4, abs=0.002 * new_rate)
    np.testing.assert_allclose(y[200:], sines(len(y), new_rate)[200:], atol=3e-3)


@pytest.mark.parametrize("scale", [1e-4, 1, 32_768])
def test_clips_and_streams_come_to_one_level(scale):
    for voice in voices(3, seconds=10).T:
        as_clip = (scale * voice * clip_gain(scale * voice, RATE))[3 * RATE :].std()
        as_stream = levelled(scale * voice)[3 * RATE :].std()
        assert abs(decibels(as_clip / 0.09)) < 3
        assert abs(decibels(as_stream / as_clip)) < 4


def test_silence_is_not_pumped_up():
    hiss = 1e-4 * np.random.default_rng(0).normal(size=20 * RATE)
    heard = levelled(np.r_[hiss, voices()[:, 0], hiss, np.zeros(RATE), hiss])
    assert max(heard[: 20 * RATE].std(), heard[-5 * RATE :].std()) < 3e-4


def test_a_fall_stays_a_fall():
    voice = voices()[:, 1]
    heard = levelled(np.r_[voice, voice / 5, voice / 5]).reshape(3, -1)[:, 2 * RATE :].std(axis=1)
    assert decibels(heard[2] / heard[0]) < decibels(1 / 5) + 2


def test_the_level_comes_back_after_a_burst():
    voice = voices()[:, 0]
    heard = levelled(np.r_[1e6 * voice, voice, voice, voice])
    assert heard[-4 * RATE :].std() > 0.04


def test_the_queue_limits_whatever_it_is_given():
    random = np.random.default_rng(0)
    queue, heard = OutputQueue(48_000), []
    for _ in range(500):
        block = random.normal(size=random.integers(1, 900)) * 10.0 ** random.integers(-3, 7)
        block[0] = random.choice([0, np.nan, np.inf])
        queue.append(block)
        heard.append(queue.take(random.integers(0, 2_000)))
        if random.random() < 0.3:
            queue.cross_fade()
    hops = np.concatenate(heard).reshape(-1, queue.hop)
    assert 0.5 < np.abs(hops).max() <= PEAK_CEILING + 1e-6
    assert hops.std(axis=1).max() <= RMS_CEILING + 1e-6
