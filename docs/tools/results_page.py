"""Rewrites the claims in docs/results.md: python -m docs.tools.results_page FOLDER-OF-OTHER-VOICES"""

import sys
from pathlib import Path

from bssworkbench.evaluation.reproduce import paper_presets, reproduce, tally, voice_files
from bssworkbench.experiment.presets import COLLECTIONS

PAGE = Path(__file__).parents[1] / "results.md"
START, END = "<!-- Written by docs/tools/results_page.py from here -->", "<!-- to here -->"


def table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def cell(result):
    return result.measured if result.outcome == "holds" else f"**{result.measured}**"


def sections(own, other):
    yield table(("Voices", "Outcome"), [("Bundled", tally(own)), ("Other", tally(other))])
    for collection in ("der-2001", "matsuoka"):
        rows = [
            (
                f"`{a.name.partition('/')[2]}`" * (v is a.results[0]),
                v.claim.paper,
                v.claim.what,
                v.bound,
                cell(v),
                cell(w),
            )
            for a, b in zip(own, other, strict=True)
            for v, w in zip(a.results, b.results, strict=True)
            if a.name.startswith(collection)
        ]
        yield f"## {COLLECTIONS[collection]}"
        yield table(("Preset", "The paper says", "We measure", "Bound", "We get", "Other voices"), rows)
    yield "## What does not reproduce"
    yield "The presets declare these, so they do not fail the command."
    known = [(each.name, v.claim) for each in own for v in each.results if v.outcome == "does not reproduce"]
    rows = [(f"`{name}`", claim.paper, claim.does_not_reproduce) for name, claim in known]
    yield table(("Preset", "The paper says", "Why not"), rows)


if __name__ == "__main__":
    own, other = reproduce(paper_presets()), reproduce(paper_presets(), voice_files(Path(sys.argv[1])))
    text = PAGE.read_text(encoding="utf-8")
    parts = [text.partition(START)[0] + START, *sections(own, other), END + text.partition(END)[2]]
    PAGE.write_text("\n\n".join(parts), encoding="utf-8")
