"""Rewrites the claims in docs/results.md: python -m docs.tools.results_page FOLDER-OF-OTHER-VOICES"""

import sys
from pathlib import Path

from bssworkbench.evaluation.reproduce import paper_presets, passes, reproduce, tally, voice_files
from bssworkbench.experiment.presets import COLLECTIONS

PAGE = Path(__file__).parents[1] / "results.md"
DRAWS = 8
HEADER = ("Preset", "The paper says", "We measure", "Bound", "We get", "Control", "Other speakers")
START, END = "<!-- Written by docs/tools/results_page.py from here -->", "<!-- to here -->"


def table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def cells(finding):
    result, control = finding.result, finding.control.result
    measured = result.measured if result.outcome == "holds" else f"**{result.measured}**"
    controlled = f"{result.claim.control}: {control.measured}"
    return result.claim.paper, result.claim.what, result.bound, measured, controlled, finding.held


def sections(reproductions):
    yield tally(reproductions)
    for collection in ("der-2001", "matsuoka"):
        rows = [
            (f"`{each.name.partition('/')[2]}`" * (finding is each.findings[0]), *cells(finding))
            for each in reproductions
            for finding in each.findings
            if each.name.startswith(collection)
        ]
        yield f"## {COLLECTIONS[collection]}"
        yield table(HEADER, rows)
    yield "## What does not reproduce"
    yield "The presets declare these, so they do not fail the command."
    results = [(each.name, finding.result) for each in reproductions for finding in each.findings]
    rows = [
        (f"`{name}`", result.claim.paper, result.claim.does_not_reproduce)
        for name, result in results
        if result.outcome == "does not reproduce"
    ]
    yield table(("Preset", "The paper says", "Why not"), rows)


if __name__ == "__main__":
    found = reproduce(paper_presets(), survey=voice_files(Path(sys.argv[1])), draws=DRAWS)
    if not passes(found):
        sys.exit(f"The page is left as it was. {tally(found)}")
    text = PAGE.read_text(encoding="utf-8")
    parts = [text.partition(START)[0] + START, *sections(found), END + text.partition(END)[2]]
    PAGE.write_text("\n\n".join(parts), encoding="utf-8")
