"""Lessons as one HTML page that needs no other file and no network: words, figures, a timeline and sound."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape, unescape
from pathlib import Path
from typing import Any

from markupsafe import Markup

from bssworkbench.algorithms.own.templates import template
from bssworkbench.base.errors import InputError
from bssworkbench.base.locations import resource_text
from bssworkbench.base.numbers import shown
from bssworkbench.base.progress import Progress, shared_progress
from bssworkbench.base.saving import replacing
from bssworkbench.experiment.lessons.steps import same_set_up, shown_run, step_experiment
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.credit import voices_credit
from bssworkbench.export.embedding import filled
from bssworkbench.export.exhibit import Exhibit, Media, make_exhibit
from bssworkbench.export.figure_files import featured_runs
from bssworkbench.figures.formulas import FORMULA
from bssworkbench.figures.prose import formula_svg, prose_html

MOST_BYTES = 10_000_000
_LEAST_BYTES = 80_000  # in which a run has two moments of two views, and some seconds of sound
_BYTES_OF_MARKUP = 12_000  # of a run: its buttons, moments and envelopes
_TAG = re.compile(r"<[^>]*>")
_ADVICE = "publish the lessons in smaller groups, or with fewer steps or views"


@dataclass(frozen=True)
class _Shown:
    """What a step runs and shows. Steps for which it is the same share an exhibit."""

    experiment: Experiment
    run: int
    where: str  # for errors

    def is_like(self, other: "_Shown") -> bool:
        own, theirs = self.experiment, other.experiment
        views = [(each.display.changed(controls=()), each.claims) for each in (own, theirs)]
        return self.run == other.run and views[0] == views[1] and same_set_up(own, theirs)


def write_page(
    title: str, lessons: Sequence[Experiment], path: Path, progress: Progress | None = None
) -> None:
    """The runs share what the words leave of `MOST_BYTES`, and each passes on what it does not use."""
    wanted: list[_Shown] = []
    articles = [_article(lesson, wanted) for lesson in lessons]
    credit = voices_credit(each.experiment for each in wanted)
    rules = [_rule_html(run_configs(lesson)[0].experiment.algorithm.method.rule) for lesson in lessons]
    room = 0.97 * MOST_BYTES - len(repr([articles, rules]).encode()) - _BYTES_OF_MARKUP * (len(wanted) + 3)
    if room < _LEAST_BYTES * len(wanted):
        raise InputError(f"{len(wanted)} runs and their text are too much for a page of 10 MB; {_ADVICE}")
    with replacing(path) as scratch:
        media, exhibits = Media(), list[Exhibit]()
        weights = [1 + len(featured_runs(run_configs(each.experiment))) for each in wanted]
        for index, (each, report) in enumerate(
            zip(wanted, shared_progress(len(wanted), progress), strict=True)
        ):
            size = max((room - media.size) * weights[index] / sum(weights[index:]), _LEAST_BYTES / 2)
            try:
                exhibits.append(make_exhibit(each.experiment, each.run, media, size, report))
            except InputError as error:
                raise error.within(each.where) if len(wanted) > 1 else error from None
            report(1.0)
        script = resource_text("page.js")
        page = filled(
            "page.html",
            title=title,
            articles=articles,
            exhibits=exhibits,
            data={"media": list(media.uris), "exhibits": list(map(_timeline, exhibits))},
            credit=credit,
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            shown=shown,
            rule_html=_rule_html,
        ).encode()
        if len(page) >= MOST_BYTES:
            raise InputError(f"the page would take {len(page) / 1e6:.1f} MB, and the limit is 10; {_ADVICE}")
        scratch.write_bytes(page)


def _article(lesson: Experiment, wanted: list[_Shown]) -> dict[str, Any]:
    """One lesson's words as HTML, and its steps' places in `wanted`, to which it adds."""

    def place(number: int) -> int:
        where = f"{lesson.title}, step {number}" if number else lesson.title
        own = _Shown(step_experiment(lesson, number), shown_run(lesson, number), where)
        index = next((index for index, other in enumerate(wanted) if own.is_like(other)), len(wanted))
        wanted.extend([own] * (index == len(wanted)))
        return index

    def html(part: object, keys: str, markdown: bool = True) -> dict[str, Markup]:
        return {key: Markup(prose_html(getattr(part, key), markdown)) for key in keys.split()}

    notes = html(lesson.notes, "question text shows to_try to_notice departures", lesson.notes.markdown)
    code = template(lesson.display.template) if lesson.display.template else ""
    article = {"title": lesson.title or "Untitled", **notes, "code": code, "exhibit": place(0)}
    article["steps"] = [
        {"title": step.title, **html(step, "text question answer"), "run": step.run, "exhibit": place(number)}
        for number, step in enumerate(lesson.steps, 1)
    ]
    return article


def _timeline(exhibit: Exhibit) -> dict[str, Any]:
    return {"seconds": exhibit.seconds, "soundSeconds": exhibit.sound_seconds, "moments": exhibit.moments}


@lru_cache(maxsize=64)
def _rule_html(rule: str) -> Markup:
    """An algorithm's update rule, without the tags of its own HTML: a plug-in's could hold any."""
    parts = zip(FORMULA.split(rule.strip()), [*map(formula_svg, FORMULA.findall(rule)), ""], strict=True)
    return Markup(
        "".join(
            escape(unescape(_TAG.sub("", text))).replace("\n", "<br>") + formula for text, formula in parts
        )
    )
