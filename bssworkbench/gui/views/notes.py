"""What the experiment shows, what to try, the update rule, and the paper's claims beside our numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from html import escape
from operator import setitem
from typing import Any

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.claims import ClaimResult, evaluate_claims
from bssworkbench.evaluation.measures import lookup, mean, measure, summary
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import grouped
from bssworkbench.experiment.schema import Experiment, Step
from bssworkbench.figures.glossary import explain_symbol, measure_meaning
from bssworkbench.figures.prose import formulas_in, plain_html, prose_html
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, Label, as_tip, configured, describe
from bssworkbench.gui.model.findings import Conclusion
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.theme import Theme, theme_of
from bssworkbench.gui.views.page import Formula, Page, typeset
from bssworkbench.metrics.verdict import Verdict

Prose = Callable[..., str]  # from a text, and perhaps the colour of its formulas, to HTML
Row = tuple[str, str, str]  # a name and a value in HTML, and any small print under them
_OUTCOMES = {"holds": "✓", "misses": "✗", "does not reproduce": "✗", "pending": "…"}
_FIRST_MEASURES = ("sir", "sir-gain", "crosstalk", "sdr", "sdr-gain")  # up to three show, if they differ
HEADINGS = {
    "to_try": "What to try",
    "to_notice": "What to notice",
    "shows": "What this shows",
    "departures": "Departures from the paper",
}
_STYLE = """
    p, ul, ol, pre, blockquote {{ margin-top: 3px; margin-bottom: 3px }}
    h1, h2, h3, h4, h5, h6 {{ margin-top: 9px; margin-bottom: 2px }}
    ul, ol {{ margin-left: -16px }}
    pre {{ white-space: pre-wrap }}
    code {{ background: {0.window} }}
    th, td {{ padding-right: 8px; text-align: left }}
    a {{ color: {0.accent} }}
"""


@dataclass(frozen=True)
class Place:
    """Where the class is in a lesson."""

    lesson: Experiment
    number: int = 0  # of the step; 0 is the introduction
    revealed: bool = False

    @property
    def step(self) -> Step | None:
        return self.lesson.steps[self.number - 1] if self.number else None

    @property
    def withholds(self) -> bool:
        """Whether an answer is still to come: in words, or by running."""
        step = None if self.revealed else self.step
        return bool(step and (step.answer.strip() or (step.question.strip() and step.run == "with-answer")))

    @property
    def markdown(self) -> list[str]:
        """The texts of this page in which there may be maths."""
        if step := self.step:
            return [step.text, step.question, step.answer]
        notes = self.lesson.notes
        return [getattr(notes, key) for key in ("question", "text", *HEADINGS)] if notes.markdown else []


class StepBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.back = Button("‹", "Go back (Page Up).", "Back", small=True)
        self.count = Label(dim=True)
        self.forward = configured(QPushButton(autoDefault=True), objectName="primary")
        describe(self.forward, "Forward", "Go on (Page Down, or a clicker).")
        row(self.back, self.count, self.forward, parent=self, stretch=[self.count], margins=(2, 2, 4, 2))
        self.hide()

    def show_place(self, place: Place) -> None:
        total, step = len(place.lesson.steps), place.step
        self.back.setVisible(step is not None)
        self.count.show_text(
            f"Step {place.number} of {total}" if step else f"{total} step{'s' * (total > 1)}"
        )
        if step and place.withholds:
            self.forward.setText("Show the answer" if step.answer.strip() else "Find out")
        else:
            self.forward.setText(
                "Next lesson" if place.number == total else "Next step" if step else "First step"
            )


class NotesCard(QFrame):
    """The notes above, and the results below in a pane of their own, so that updates do not move the text."""

    def __init__(self, presenter: Presenter) -> None:
        super().__init__()
        self.setObjectName("card")
        self._presenter = presenter
        self.words, self.numbers = Page("Notes"), Page("Results")
        self.steps = StepBar()
        self.place: Place | None = None
        self.preview = False  # of a lesson that is being written, so only its own words show
        self.all_measures = False
        self.words.anchorClicked.connect(QDesktopServices.openUrl)
        self.numbers.anchorClicked.connect(self._toggle_measures)
        self.waits = False  # to typeset the rule: importing matplotlib would slow the compiler
        self.brief = False  # when presenting, the small print is left out
        self.rule_only = False  # beside an algorithm's source
        self._computed: dict[str, Any] = {}  # the latest "claims", "summary", "seeds" and "formulas"
        self._key: tuple = ()
        self._divider = configured(
            QFrame(frameShape=QFrame.Shape.HLine, frameShadow=QFrame.Shadow.Plain), enabled=False
        )
        parts = (self.words, self.steps, self._divider, self.numbers)
        column(self, *parts, stretch=[self.words], margins=(4, 4, 2, 4))

    def sizeHint(self) -> QSize:
        return QSize(280, 400)

    def forget(self) -> None:
        self._computed.update(claims=[], summary={}, seeds="")
        self.words.verticalScrollBar().setValue(0)

    def refresh(self, snapshot: Snapshot, conclusion: Conclusion | None) -> None:
        run = snapshot.run
        # While it runs, the numbers change slowly enough to be read.
        moment = (snapshot.experiment.claims, 40 * run.position // run.end) if snapshot.running else snapshot
        claims = self._latest("claims", moment, partial(evaluate_claims, snapshot)) or []
        if snapshot.running or not run.position:
            self._computed["summary"] = {}
        else:
            self._latest("summary", run, partial(summary, run))
            self._latest("seeds", snapshot, partial(_over_seeds, snapshot))
        theme, values = theme_of(self), {} if self.brief else self._computed.get("summary", {})
        self._show_words(run, self.place or Place(snapshot.experiment), conclusion, theme)
        results = _results(
            values, run.config.label, self._computed.get("seeds", ""), self.all_measures, theme
        )
        self.numbers.show_html(_table(_claims(claims, theme) + results, theme))
        share = 0.4 if self.brief else 0.55
        height = min(round(self.numbers.document().size().height()) + 2, round(share * self.height()))
        if height != self.numbers.height():
            self.numbers.setFixedHeight(height)
        for widget in (self.numbers, self._divider):
            widget.setVisible(bool(claims or values) and not (self.rule_only or self.preview))

    def _show_words(self, run: RunState, place: Place, conclusion: Conclusion | None, theme: Theme) -> None:
        page, rule = self.words, run.method.rule
        page.explain = lambda symbol: explain_symbol(symbol, run)
        self.steps.setVisible(bool(place.lesson.steps) and not (self.preview or self.rule_only))
        texts = (rule, *place.markdown)
        if not (self.waits or self._presenter.catching_up):  # it holds the GIL, so the views go first
            self._latest("formulas", texts, partial(_typeset_all, texts))
        typeset_for, formulas = self._computed.get("formulas", ((None,), {}))
        about = (place, run.settings.algorithm.name, run.explanation, run.scene.recording, conclusion)
        looks = (page.width(), page.font(), self.devicePixelRatio(), theme)
        if (key := (about, typeset_for, looks, self.brief, self.rule_only, self.preview)) == self._key:
            return
        was_hidden = bool(self._key and self._key[0][0].withholds)
        self._key, names = key, {tex: f"note:{index}" for index, tex in enumerate(formulas)}

        def prose(text: str, shade: str = theme.text) -> str:
            def formula(tex: str) -> str:
                return (
                    page.picture(names[tex] + shade[1:], formulas[tex], shade)
                    if tex in formulas
                    else escape(tex)
                )

            return prose_html(text, bool(place.number) or place.lesson.notes.markdown, formula)

        shown_rule = page.with_formulas(rule, formulas, theme.text) if typeset_for[0] == rule else ""
        if shown_rule and not (self.brief or self.rule_only):
            shown_rule += f'<br><small style="color:{theme.dim}">{escape(run.method.reference)}</small>'
        html = _section("The update rule", shown_rule, theme)
        if place.step and not self.rule_only:
            more = "" if self.brief or self.preview else _chosen(run, conclusion, theme) + html
            html = _step_words(place, prose, theme) + more
        elif not self.rule_only:
            html = _words(place.lesson, run, conclusion, prose, self.brief, theme) + html * (not self.preview)
            html += "" if self.brief else _under("departures", prose(place.lesson.notes.departures), theme)
        page.document().setDefaultStyleSheet(_STYLE.format(theme))
        page.show_html(html)
        self.steps.show_place(place)
        if was_hidden and place.revealed and not self.preview:
            page.scrollToAnchor("answer")

    def _toggle_measures(self) -> None:
        self.all_measures = not self.all_measures

    def _latest(self, name: str, key: object, compute: Callable[[], Any]) -> Any:
        """Have it computed if `key` is new, and meanwhile return the last value, if any."""
        self._presenter.want(name, key, compute, partial(setitem, self._computed, name), slow=True)
        return self._computed.get(name)


def _typeset_all(texts: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, Formula]]:
    """The formulas of a rule, which comes first, and of some Markdown."""
    rule, *markdown = texts
    found = [tex for text in markdown if "$" in text for tex in formulas_in(text)]
    return texts, typeset("\n".join([rule, *found]))[1]


def _heading(text: str, theme: Theme) -> str:
    capitals = text.upper() if text.isascii() else text  # a capital μ would read as M
    return f'<span style="color:{theme.dim}; font-size:small; font-weight:600">{escape(capitals)}</span>'


def _section(title: str, body: str, theme: Theme) -> str:
    return (
        f'<p style="margin:9px 0 1px 0">{_heading(title, theme)}</p><p style="margin:0">{body}</p>'
        if body
        else ""
    )


def _verdict(verdict: Verdict, theme: Theme) -> str:
    shade = {"separated": theme.good, "doubtful": theme.caution, "failed": theme.trouble}[verdict.outcome]
    finding = verdict.finding[:1].upper() + verdict.finding[1:].rstrip(".")
    outcome = (
        f'<span style="color:{shade}; font-size:large; font-weight:600">{verdict.outcome.capitalize()}</span>'
    )
    parts = [f'<p style="margin:0">{outcome}<br>{plain_html(finding)}.</p>']
    parts += [_section("Likely cause", plain_html(verdict.cause), theme)]
    parts += [_section("What to try", plain_html(verdict.advice), theme)]
    return _box("".join(parts), shade, theme)


def _box(html: str, shade: str, theme: Theme) -> str:
    return (
        '<table width="100%" cellspacing="0" style="margin-top:8px"><tr>'
        f'<td width="3" bgcolor="{shade}" style="padding:0"></td>'
        f'<td bgcolor="{theme.window}" style="padding:6px">{html}</td></tr></table>'
    )


def _question(text: str, prose: Prose, theme: Theme) -> str:
    html = prose(text, theme.accent)
    return f'<div style="color:{theme.accent}; font-weight:600">{html}</div>' if html else ""


def _step_words(place: Place, prose: Prose, theme: Theme) -> str:
    """The answer is not on the page at all until it is revealed."""
    step = place.step
    assert step
    html = f'<p style="margin:0; color:{theme.dim}">{plain_html(place.lesson.title)}</p>'
    html += (
        _title(step.title or f"Step {place.number}")
        + prose(step.text)
        + _question(step.question, prose, theme)
    )
    if place.revealed and step.answer.strip():
        heading = f'<p style="margin:0"><a name="answer"></a>{_heading("Answer", theme)}</p>'
        html += _box(heading + prose(step.answer), theme.good, theme)
    return html


def _title(text: str) -> str:
    return f'<p style="margin:0 0 2px 0; font-size:large; font-weight:600">{plain_html(text)}</p>'


def _words(
    lesson: Experiment,
    run: RunState,
    conclusion: Conclusion | None,
    prose: Prose,
    brief: bool,
    theme: Theme,
) -> str:
    """All but the update rule and the small print."""
    notes, recording = lesson.notes, run.scene.recording
    parts = [_title(lesson.title), _question(notes.question, prose, theme), prose(notes.text)]
    if conclusion:
        parts.append(_verdict(conclusion.verdict, theme))
    if recording and not (
        brief and (run.scene.sources or notes.question)
    ):  # a lesson's own notes need the room
        seconds = len(recording.x) / recording.exact_rate
        inputs = ("microphone" if recording.is_sound else "channel") + "s" * (len(recording.used) > 1)
        facts = f"{len(recording.used)} {inputs}, {seconds:,.1f} s at {recording.exact_rate:,.8g} Hz."
        parts.append(_section("The recording", facts, theme))
        parts += [f'<p style="margin:4px 0 0 0">{plain_html(note)}</p>' for note in recording.notes]
    parts.append(_chosen(run, conclusion, theme))
    parts += [_under(key, prose(getattr(notes, key)), theme) for key in ("shows", "to_try", "to_notice")]
    return "".join(parts)


def _chosen(run: RunState, conclusion: Conclusion | None, theme: Theme) -> str:
    text = f"{run.explanation} {conclusion.microphones_note if conclusion else ''}"
    return _section("What was chosen", plain_html(text), theme)


def _under(key: str, html: str, theme: Theme) -> str:
    """A part of the notes, under its heading."""
    return f'<p style="margin:9px 0 0 0">{_heading(HEADINGS[key], theme)}</p>{html}' if html else ""


def _headed(left: str, right: str, rows: list[Row], theme: Theme) -> list[Row]:
    return [(_heading(left, theme), _heading(right, theme), ""), *rows] if rows else []


def _table(rows: list[Row], theme: Theme) -> str:
    html = ""
    for name, value, small in rows:
        # A table for each row, so that one long value does not narrow every name.
        gap = 5 if html.endswith("</p>") else 0
        html += f'<table width="100%" cellspacing="0" cellpadding="2" style="margin-top:{gap}px">'
        html += f"<tr><td>{name}</td>"
        html += f'<td align="right" style="white-space:nowrap">{value}</td></tr></table>'
        if small:
            words = f'<small style="color:{theme.dim}">{plain_html(small)}</small>'
            html += f'<p style="margin:0 2px">{words}</p>'
    return html


def _claims(results: list[ClaimResult], theme: Theme) -> list[Row]:
    rows = []
    for result in results:
        claim = result.claim
        shade = {"holds": theme.good, "pending": theme.dim}.get(result.outcome, theme.trouble)
        bound = result.bound.replace(" ", "\N{NO-BREAK SPACE}")
        small = f"{claim.what} ({bound})" if claim.what else bound
        if result.outcome == "does not reproduce":
            small += f". Does not reproduce: {claim.does_not_reproduce}"
        got = f"{result.measured.strip('–')} {_OUTCOMES[result.outcome]}"
        rows.append((plain_html(claim.paper), f'<b style="color:{shade}">{plain_html(got)}</b>', small))
    return _headed("Paper says", "We get", rows, theme)


def _over_seeds(snapshot: Snapshot) -> str:
    """The range of the SIR among the runs that differ from the selected one only by seed."""
    runs = grouped(snapshot.runs).get(snapshot.run.config.group, [])
    sirs = np.array([mean(measure(run, "sir")) for run in runs if len(runs) > 1])
    if not len(known := sirs[np.isfinite(sirs)]):
        return ""
    return f"{known.min():z.1f} to {known.max():z.1f} dB over {len(known)} seeds"


def _results(
    values: dict[str, list[float]], label: str, seeds: str, everything: bool, theme: Theme
) -> list[Row]:
    first: list[str] = []
    for name in (name for name in _FIRST_MEASURES if name in values and len(first) < 3):
        alike = (each for each in first if lookup(each).unit == lookup(name).unit)
        if not any(abs(mean(values[each]) - mean(values[name])) < 1 for each in alike):
            first.append(name)
    rest = [name for name in values if name not in first]
    rows = []
    for name in first + rest * everything:
        title, unit = lookup(name).label, lookup(name).unit
        by_source = f"\nBy source: {', '.join(map(shown, values[name]))} {unit}" * (len(values[name]) > 1)
        span = f'<span title="{escape(as_tip(measure_meaning(name) + by_source))}">'
        value = f"{span}<b>{shown(mean(values[name]))}</b>{f' {unit}'.rstrip()}</span>"
        rows.append((f"{span}{escape(title)}</span>", value, seeds if name == "sir" else ""))
    if rest:
        link = "Fewer measures" if everything else f"{len(rest)} more measure{'s' * (len(rest) > 1)}"
        rows.append((f'<small><a href="measures" style="text-decoration:none">{link}</a></small>', "", ""))
    return _headed(label[:40] or "Result", "Mean", rows, theme)
