import base64
import io
import json
import re
from unittest import mock

import numpy as np
import pytest
import soundfile
from selenium.webdriver import Keys

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export import exhibit, page
from bssworkbench.export.embedding import mp3_uri
from bssworkbench.export.page import write_page
from tests.export.lessons import RATE, lesson
from tests.io.signals import mixture

MARKUP = '</script><img src="a.png"><b id="own">{{ 7 * 7 }} & co</b>'


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    steps = [
        {"title": MARKUP, "question": r"What is $\mu^2$?", "answer": f"**Small**, {MARKUP}"},
        {"text": "![A picture](b.png) [A link](c.html)", "set": {"step_size": 0.5}, "run": "at-once"},
    ]
    runs = [{"label": MARKUP}]
    quiet = {"kind": "matrix", "values": [[0.01, 0.008], [0.7, 1]]}
    own = lesson(title=MARKUP, duration=4.0, notes={"question": MARKUP}, steps=steps, runs=runs, mixing=quiet)
    path = tmp_path_factory.mktemp("page") / "lesson.html"
    with mock.patch.object(exhibit, "_INTERVALS", 4):
        write_page(own.title, [own], path)
    return path


def player(browser, number):
    return browser.all(".exhibit")[number]


def part(element, selector):
    return element.find_element("css selector", selector)


def drawn(element):
    """The layer of its first figure that holds the data."""
    return part(element, ".figure img + img").get_dom_attribute("src")


def test_it_needs_no_other_file_and_users_text_stays_text(browser, published):
    browser.open(published)
    assert browser.requests() == [published.as_uri()] and browser.errors() == []
    assert browser.driver.title == MARKUP and browser.all("h1")[0].text == browser.all("h3")[0].text == MARKUP
    assert not browser.all("#own") and not browser.all("main a") and MARKUP in player(browser, 0).text
    assert browser.script("return [...document.images].map(each => each.naturalWidth)") == [768] * 6
    assert browser.all(".question svg")[0].size["width"] > 10
    assert "June Wallack" in published.read_text(encoding="utf-8") and "CC BY-SA 3.0" in browser.text


def test_an_answer_and_its_result_are_hidden_until_asked_for(browser, published):
    browser.open(published, 360, 740)
    assert browser.script("return document.documentElement.scrollWidth <= innerWidth")
    step, before = player(browser, 1), drawn(player(browser, 1))
    assert "Small" not in browser.text and part(step, ".clock").text == "0.0 of 4.0 s"
    browser.all(".answer summary")[0].click()
    browser.until(lambda: part(step, ".clock").text == "4.0 of 4.0 s")
    assert "Small" in browser.text and drawn(step) != before
    assert drawn(player(browser, 0)) == before


def test_scrubbing_moves_the_figures_and_switching_keeps_the_place(browser, published):
    browser.open(published)
    first, before = player(browser, 0), drawn(player(browser, 0))
    part(first, "input").click()  # in its middle
    part(first, "input").send_keys(Keys.RIGHT)
    assert part(first, ".clock").text == "2.0 of 4.0 s" and drawn(first) != before
    mixed, output = first.find_elements("css selector", "[data-media]")[:2]
    output.click()
    browser.until(lambda: browser.script("return started.length") == 1)
    browser.script("context.suspend(); arguments[0].click()", mixed)
    browser.until(lambda: browser.script("return started.length") == 2)
    (start, offset), (later, later_offset) = browser.script("return started.map(s => [s.when, s.offset])")
    assert 1.9 < offset < later_offset + 1e-9 and later_offset - offset == pytest.approx(later - start)
    assert mixed.get_attribute("aria-pressed") == "true" and part(first, ".play").text == "Pause"
    # As decoded, the loudest stretches are level, though this microphone is 40 dB fainter than the other.
    levels = browser.script("""return started.map(({ buffer }) => {
        const x = buffer.getChannelData(0), size = buffer.sampleRate / 20, powers = [];
        for (let i = 0; i + size <= x.length; i += size)
            powers.push(x.subarray(i, i + size).reduce((sum, v) => sum + v * v, 0) / size);
        return 10 * Math.log10(powers.sort((a, b) => a - b)[Math.floor(0.95 * powers.length)]);
    })""")
    assert abs(levels[0] - levels[1]) < 1.5 and -18 < levels[0] < -10
    browser.script("context.resume()")
    browser.until(lambda: part(first, ".play").text == "Play")
    assert part(first, ".clock").text == "4.0 of 4.0 s"
    assert browser.requests() == [published.as_uri()] and browser.errors() == []


def test_no_local_path_is_published_and_only_bundled_voices_are_credited(tmp_path):
    folder = tmp_path / "private-folder"
    folder.mkdir()
    soundfile.write(folder / "both.wav", mixture()[:RATE], RATE)
    sources = [{"kind": "file", "path": folder / "both.wav", "channel": number} for number in (1, 2)]
    mixed = lesson(sources=sources, algorithm={"name": "jade"})
    recorded = Experiment.parse(
        {"recording": {"files": [folder / "both.wav"]}, "algorithm": {"name": "jade"}}
    )
    write_page("Files", [mixed, recorded], tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "both, channel 2" in text and "private-folder" not in text and "CC BY-SA" not in text


def test_a_course_shares_the_room_that_there_is_and_data_has_no_sound(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_BYTES", 400_000)
    runs = [{"label": f"Step {size}", "set": {"step_size": size}} for size in (0.001, 0.002)]
    lessons = [
        lesson(duration=12.0, runs=runs, display={"views": ["sir"]}),
        load_experiment("lessons/16-foetal-heartbeat"),
    ]
    write_page("Course", lessons, tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    voices, heart = json.loads(re.search('id="data">(.*?)</script>', text)[1])["exhibits"]
    assert len(text.encode()) < 400_000 and 'href="#lesson-2"' in text
    assert 'aria-label="Step 0.002"' in text and "True sources" not in text  # runs to compare come first
    assert 5 < voices["soundSeconds"] < 12 and heart["soundSeconds"] == 0
    assert [len(each["moments"][-1]["pictures"]) for each in (voices, heart)] == [1, 3]
    with pytest.raises(InputError, match="4 runs and their text are too much"):
        write_page("Course", [*lessons, lesson(), lesson(duration=3.0)], tmp_path / "b.html")


@pytest.mark.parametrize("kilobits", exhibit._KILOBITS)
def test_sound_has_the_size_that_was_planned(kilobits):
    uri = mp3_uri(np.random.default_rng(0).normal(0, 0.1, 5 * RATE), RATE, RATE, kilobits)
    assert len(uri) == pytest.approx(5 * kilobits * exhibit._BYTES_PER_KILOBIT, rel=0.05)
    assert soundfile.info(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).duration >= 5
