import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextDocument

from bssworkbench.algorithms.instantaneous import natural_gradient
from bssworkbench.gui.theme import theme_of
from bssworkbench.gui.views import page as pages
from tests.gui.user import until


@pytest.fixture
def showing(start, monkeypatch):
    """Opens the window with this text as the algorithm's rule. Returns the user and the page of notes."""

    def opened(rule):
        monkeypatch.setattr(natural_gradient, "METHOD", replace(natural_gradient.METHOD, rule=rule))
        user = start()
        page = user.window.workspace.notes.words
        until(lambda: "THE UPDATE RULE" in page.toPlainText())
        return user, page

    return opened


def first_formula(page):
    return page.document().resource(QTextDocument.ResourceType.ImageResource, QUrl("formula:0"))


def test_a_long_formula_fits_and_follows_the_theme(showing):
    user, page = showing("$" + r"\blacksquare + " * 16 + "x$")

    def inked_like_the_text():
        image = first_formula(page)
        row = {image.pixel(x, image.height() // 2 - 1) for x in range(image.width())}
        return int(theme_of(page).text.replace("#", "ff"), 16) in row

    inks = set()
    for dark in (True, False):
        user.window.commands["dark"].setChecked(dark)
        until(inked_like_the_text)
        inks.add(theme_of(page).text)
    assert len(inks) == 2
    assert 0.8 < first_formula(page).deviceIndependentSize().width() / page.viewport().width() <= 1


def test_html_is_displayed_and_bad_tex_is_shown_as_typed(showing):
    _, page = showing("<b>W</b> ← <b>W</b><sup>T</sup>\n" + r"$\nonsense <b>$")
    assert "W ← WT\n" + r"$\nonsense <b>$" in page.toPlainText()


def test_typesetting_stays_off_the_windows_thread(showing, monkeypatch):
    threads = []
    monkeypatch.setattr(pages, "outline", lambda _: threads.append(threading.current_thread()) or [])
    showing("$t + h + r$")
    assert len(threads) == 1
    assert threads[0] is not threading.main_thread()
