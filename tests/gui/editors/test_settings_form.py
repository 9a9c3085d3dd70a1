from typing import Literal

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QStyle

from bssworkbench.base.settings import Settings, setting
from bssworkbench.gui.editors.settings_form import SettingsForm


class Example(Settings):
    step: float = setting(1e-4, "Step.", low=1e-8, high=1, log=True, live=True)
    size: int | None = setting(None, "Size.", low=16, high=4096, unit="samples", log=True)
    score: Literal["tanh", "sign"] = setting("tanh", "Score.")
    safe: bool = setting(True, "Safe.", advanced=True)


def handle(slider):
    x = QStyle.sliderPositionFromValue(0, slider.maximum(), slider.value(), slider.width() - 14)
    return QPointF(x + 7, slider.height() / 2)


@pytest.mark.parametrize(("text", "number"), [("1e-7", 1e-7), ("0,00123", 0.00123), (".5", 0.5)])
def test_a_typed_number_survives_exactly(host, text, number):
    form, user = host(SettingsForm, Example())
    step = form.rows["step"]
    user.type(step.control, text)
    user.click(step.slider, handle(step.slider))
    assert user.edits == [Example(step=number)]
    assert float(step.control.text()) == number


@pytest.mark.parametrize(("name", "text"), [("step", "7"), ("step", "fast"), ("step", ""), ("size", "20.5")])
def test_a_bad_number_is_rejected_and_taken_back(host, name, text):
    form, user = host(SettingsForm, Example())
    before = form.rows[name].control.text()
    user.type(form.rows[name].control, text)
    assert not user.edits and len(user.rejections) == 1 and name in user.rejections[0].lower()
    assert form.rows[name].control.text() == before


def test_automatic_choices_ticks_and_nudges(host):
    form, user = host(SettingsForm, Example(size=64))
    user.type(form.rows["size"].control, "auto")
    user.pick(form.rows["score"].control, "sign")
    assert not form.rows["safe"].isVisible()
    user.click(form.advanced.heading)
    user.press("Return", form.rows["safe"].control)
    user.press("Up", form.rows["step"].control)
    assert user.edits[-1] == Example(step=1.1e-4, score="sign", safe=False)


def test_a_live_slider_emits_while_dragged_and_is_not_pulled_back(host):
    form, user = host(SettingsForm, Example())
    slider = form.rows["step"].slider

    def midway():
        assert user.edits
        held = slider.value()
        form.show_value(Example(step=1e-8))
        assert slider.value() == held

    user.drag(slider, handle(slider), QPointF(slider.width(), 5), midway)
    assert user.edits[-1].step == 1


def test_a_slider_that_restarts_the_run_waits_for_release(host):
    form, user = host(SettingsForm, Example(size=16))
    slider = form.rows["size"].slider
    user.drag(slider, handle(slider), QPointF(slider.width(), 5))
    user.press("Left", slider)
    assert [edit.size for edit in user.edits] == [4096, 3072]


def test_showing_a_value_leaves_typing_and_widgets_alone(host):
    form, user = host(SettingsForm, Example())
    field = form.rows["step"].control
    field.setFocus()
    field.selectAll()
    user.keys("0.0")
    form.show_value(Example(step=0.5, size=32))
    user.keys("2")
    user.press("Tab")
    assert form.rows["step"].control is field and user.edits == [Example(step=0.02, size=32)]


def test_escape_and_a_change_of_form_drop_what_was_half_typed(host):
    form, user = host(SettingsForm, Example())
    form.rows["step"].control.setFocus()
    user.keys("3")
    user.press("Escape")
    assert form.rows["step"].control.text() == "0.0001"
    form.rows["size"].control.setFocus()
    user.keys("32")
    form.show_value(Example(), ["safe", "step"])
    assert list(form.rows) == ["safe", "step"] and not user.edits
    user.qtbot.waitUntil(form.rows["safe"].isVisible)
