"""An experiment as a Python script that repeats it."""

from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.own_code.embedded_code import plugins_of
from bssworkbench.experiment.schema import Experiment

_SCRIPT = """import bssworkbench

{plugins}experiment = bssworkbench.parse_experiment('''
{text}''')

results = bssworkbench.run(experiment)
for run in results.summary()["runs"]:
    print(run["label"], run["status"], run["measures"])
"""
_PLUGIN = """bssworkbench.load_plugin({file!r}, code='''\\
{code}''')

"""


def python_script(experiment: Experiment) -> str:
    """Whatever the experiment's texts hold, they stay inside the string."""
    plugins = [_PLUGIN.format(file=each.file, code=_escaped(each.code)) for each in plugins_of(experiment)]
    return _SCRIPT.format(
        plugins="".join(plugins), text=_escaped(experiment_text(experiment, with_code=False))
    )


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("'", "\\'")
