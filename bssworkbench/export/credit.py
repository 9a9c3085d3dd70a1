"""The credit that must go with any sound made from the bundled voices."""

from collections.abc import Iterable

from bssworkbench.base.locations import resource_text
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Experiment


def voices_credit(experiments: Iterable[Experiment]) -> str:
    """Every speaker's copyright and licence, or nothing if no experiment uses a bundled voice."""
    runs = (config.experiment for each in experiments for config in run_configs(each))
    return voices_terms() if any(source.kind == "voice" for run in runs for source in run.sources) else ""


def voices_terms() -> str:
    return "\n".join(map(resource_text, ["voices/README.md", "voices/LICENSE-pocketsphinx"]))
