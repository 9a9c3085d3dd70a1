"""An experiment as a Python script that repeats it."""

from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.schema import Experiment

_SCRIPT = """import bssworkbench

experiment = bssworkbench.parse_experiment('''
{text}''')

results = bssworkbench.run(experiment)
for run in results.summary()["runs"]:
    print(run["label"], run["status"], run["measures"])
"""


def python_script(experiment: Experiment) -> str:
    """Whatever the experiment's texts hold, they stay inside the string."""
    text = experiment_text(experiment).replace("\\", "\\\\").replace("'", "\\'")
    return _SCRIPT.format(text=text)
