"""What the experiment shows, what to try, the update rule, and the paper's claims beside our numbers."""

import re
from collections.abc import Callable
from functools import partial
from html import escape
from operator import setitem
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.claims import ClaimResult, evaluate_claims
from bssworkbench.evaluation.measures import lookup, mean, summary
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.glossary import explain_symbol, measure_meaning
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import as_tip, configured
from bssworkbench.gui.model.findings import Conclusion
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.theme import Theme, theme_of
from bssworkbench.gui.views.page import Page, typeset
from bssworkbench.metrics.verdict import Verdict

_OUTCOMES = {"holds": "✓", "misses": "✗", "does not reproduce": "✗", "pending": "…"}
_FIRST_MEASURES = ("sir", "sir-gain", "crosstalk", "sdr", "sdr-gain")  # up to three show, if they differ


class NotesCard(QFrame):
    """The notes above, and the results below in a pane of their own, so that updates do not move the text."""

    def __init__(self, presenter: Presenter) -> None:
        super().__init__()
        self.setObjectName("card")
        self._presenter = presenter
        self.words, self.numbers = Page("Notes"), Page("Results")
        self.all_measures = False
        self.numbers.anchorClicked.connect(self._toggle_measures)
        self.waits = False  # to typeset the rule: importing matplotlib would slow the compiler
        self.brief = False  # when presenting, the small print is left out
        self.rule_only = False  # beside an algorithm's source
        self._computed: dict[str, Any] = {}  # the latest "claims", "summary" and "rule"
        self._key: tuple = ()
        self._divider = configured(
            QFrame(frameShape=QFrame.Shape.HLine, frameShadow=QFrame.Shadow.Plain), enabled=False
        )
        column(self, self.words, self._divider, self.numbers, stretch=[self.words], margins=(4, 4, 2, 4))

    def sizeHint(self) -> QSize:
        return QSize(280, 400)

    def forget(self) -> None:
        self._computed.update(claims=[], summary={})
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
        theme, values = theme_of(self), {} if self.brief else self._computed.get("summary", {})
        rule = run.method.rule
        self.words.explain = lambda symbol: explain_symbol(symbol, run)
        drawn: Any = (
            self._computed.get("rule") if self.waits else self._latest("rule", rule, partial(typeset, rule))
        )
        ready = drawn and drawn[0] == rule
        notes, title, page = snapshot.experiment.notes, snapshot.experiment.title, self.words
        formulas = ready and (rule, page.width(), page.font(), self.devicePixelRatio())
        about = (notes, title, run.settings.algorithm.name, run.explanation, run.scene.recording)
        if (key := (about, conclusion, formulas, self.brief, self.rule_only, theme)) != self._key:
            self._key = key
            shown_rule = self.words.with_formulas(rule, drawn[1], theme.text) if ready else ""
            words = _words(snapshot, conclusion, shown_rule, self.brief, theme)
            self.words.show_html(_section("The update rule", shown_rule, theme) if self.rule_only else words)
        results = _results(values, run.config.label, self.all_measures, theme)
        self.numbers.show_html(_claims(claims, theme) + results)
        height = min(round(self.numbers.document().size().height()) + 2, self.height() * 11 // 20)
        if height != self.numbers.height():
            self.numbers.setFixedHeight(height)
        for widget in (self.numbers, self._divider):
            widget.setVisible(bool(claims or values) and not self.rule_only)

    def _toggle_measures(self) -> None:
        self.all_measures = not self.all_measures

    def _latest(self, name: str, key: object, compute: Callable[[], Any]) -> Any:
        """Have it computed if `key` is new, and meanwhile return the last value, if any."""
        self._presenter.want(name, key, compute, partial(setitem, self._computed, name), slow=True)
        return self._computed.get(name)


def _heading(text: str, theme: Theme) -> str:
    capitals = text.upper() if text.isascii() else text  # a capital μ would read as M
    return f'<span style="color:{theme.dim}; font-size:small; font-weight:600">{escape(capitals)}</span>'


def _section(title: str, body: str, theme: Theme) -> str:
    return (
        f'<p style="margin:9px 0 1px 0">{_heading(title, theme)}</p><p style="margin:0">{body}</p>'
        if body
        else ""
    )


def _plain(text: str) -> str:
    html = escape(text.strip()[:20_000]).replace("\n\n", "<br><br>")
    return re.sub(r"(?<=\d) (?=(?:s|ms|ppm|Hz|dB)\b)", "&nbsp;", html)  # a unit stays with its number


def _verdict(verdict: Verdict, theme: Theme) -> str:
    shade = {"separated": theme.good, "doubtful": theme.caution, "failed": theme.trouble}[verdict.outcome]
    finding = verdict.finding[:1].upper() + verdict.finding[1:].rstrip(".")
    outcome = (
        f'<span style="color:{shade}; font-size:large; font-weight:600">{verdict.outcome.capitalize()}</span>'
    )
    parts = [f'<p style="margin:0">{outcome}<br>{_plain(finding)}.</p>']
    parts += [_section("Likely cause", _plain(verdict.cause), theme)]
    parts += [_section("What to try", _plain(verdict.advice), theme)]
    return (
        '<table width="100%" cellspacing="0" style="margin-top:8px"><tr>'
        f'<td width="3" bgcolor="{shade}"></td>'
        f'<td bgcolor="{theme.window}" style="padding:6px">{"".join(parts)}</td></tr></table>'
    )


def _words(snapshot: Snapshot, conclusion: Conclusion | None, rule: str, brief: bool, theme: Theme) -> str:
    notes, run = snapshot.experiment.notes, snapshot.run
    method, recording = run.method, run.scene.recording
    parts = [f'<p style="margin:0; font-size:large; font-weight:600">{_plain(snapshot.experiment.title)}</p>']
    if notes.question:
        parts.append(f'<p style="margin:6px 0 0 0; color:{theme.accent}"><b>{_plain(notes.question)}</b></p>')
    if conclusion:
        parts.append(_verdict(conclusion.verdict, theme))
    if recording and not (
        brief and (run.scene.sources or notes.question)
    ):  # a lesson's own notes need the room
        seconds = len(recording.x) / recording.exact_rate
        inputs = ("microphone" if recording.is_sound else "channel") + "s" * (len(recording.used) > 1)
        facts = f"{len(recording.used)} {inputs}, {seconds:,.1f} s at {recording.exact_rate:,.8g} Hz."
        parts.append(_section("The recording", facts, theme))
        parts += [f'<p style="margin:4px 0 0 0">{_plain(note)}</p>' for note in recording.notes]
    reference = f'<br><small style="color:{theme.dim}">{escape(method.reference)}</small>'
    sections = {
        "What was chosen": _plain(f"{run.explanation} {conclusion.microphones_note if conclusion else ''}"),
        "What this shows": _plain(notes.shows),
        "What to try": _plain(notes.to_try),
        "What to notice": _plain(notes.to_notice),
        "The update rule": rule if brief or not rule else rule + reference,
        "Departures from the paper": "" if brief else _plain(notes.departures),
    }
    return "".join(parts + [_section(title, body, theme) for title, body in sections.items()])


def _table(left: str, right: str, rows: list[tuple[str, str]], theme: Theme) -> str:
    if not rows:
        return ""
    rows = [(_heading(left, theme), _heading(right, theme)), *rows]
    cells = "".join(
        f'<tr><td>{a}</td><td align="right" style="white-space:nowrap">{b}</td></tr>' for a, b in rows
    )
    return f'<table width="100%" cellspacing="0" cellpadding="2">{cells}</table>'


def _claims(results: list[ClaimResult], theme: Theme) -> str:
    rows = []
    for result in results:
        claim = result.claim
        shade = {"holds": theme.good, "pending": theme.dim}.get(result.outcome, theme.trouble)
        bound = result.bound.replace(" ", "\N{NO-BREAK SPACE}")
        small = f"{claim.what} ({bound})" if claim.what else bound
        if result.outcome == "does not reproduce":
            small += f". Does not reproduce: {claim.does_not_reproduce}"
        got = f"{result.measured.strip('–')} {_OUTCOMES[result.outcome]}"
        said = f'{_plain(claim.paper)}<br><small style="color:{theme.dim}">{_plain(small)}</small>'
        rows.append((said, f'<b style="color:{shade}">{_plain(got)}</b>'))
    return _table("Paper says", "We get", rows, theme)


def _results(values: dict[str, list[float]], label: str, everything: bool, theme: Theme) -> str:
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
        rows.append(
            (f"{span}{escape(title)}</span>", f"{span}<b>{shown(mean(values[name]))}</b> {unit}</span>")
        )
    if rest:
        link = "Fewer measures" if everything else f"{len(rest)} more measure{'s' * (len(rest) > 1)}"
        rows.append((f'<small><a href="measures" style="text-decoration:none">{link}</a></small>', ""))
    return _table(label[:40] or "Result", "Mean", rows, theme)
