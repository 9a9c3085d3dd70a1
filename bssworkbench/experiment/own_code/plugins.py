"""Loading a plug-in that the user has named: a Python file, or the code within a saved experiment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bssworkbench.algorithms.own.loading import load, read_plugin
from bssworkbench.algorithms.registry import ALGORITHMS, PLUGINS, Plugin
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.files import parsed_toml, read_toml
from bssworkbench.experiment.own_code.embedded_code import Copy, copies_in


def load_plugin(path: str | Path, code: str | None = None) -> list[str]:
    """Run a file that adds algorithms, as ``--plugin`` does. It can do all that any Python program can.

    Parameters
    ----------
    path : str or Path
        A Python file; or a saved experiment, to run the code that it holds.
    code : str, optional
        The Python file's text, if it is not to be read from `path`.

    Returns
    -------
    list of str
        The names of its algorithms.

    Raises
    ------
    InputError
        If the code fails, with the line. Then no algorithm is added or replaced.

    Examples
    --------
    >>> load_plugin("still.py", code='''
    ... import bssworkbench
    ... @bssworkbench.rule("still")
    ... def still(w, x):
    ...     return w
    ... ''')
    ['still']
    """
    path = Path(path)
    if code is not None:
        return load(Plugin.of(path.name, code))
    if path.suffix.lower() == ".py":
        return load(read_plugin(path), path.parent)
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{path}: a plug-in is a Python file (.py), or a saved experiment (.toml) that holds one"
        )
    return list(dict.fromkeys(name for copy in _copies(path) for name in load(copy.plugin)))


def _copies(target: str | Path) -> tuple[Copy, ...]:
    text = read_toml(target)[0]
    try:
        return copies_in(parsed_toml(text))
    except InputError as error:
        raise error.within(target) from None


def load_plugins(paths: Sequence[Path]) -> list[str]:
    """Several, of which no two Python files may use one name. Returns the names."""
    homes: dict[str, Path] = {}
    for path in paths:
        for name in load_plugin(path):
            other = homes.setdefault(name, path)
            if other.suffix == path.suffix == ".py" and not other.samefile(path):
                raise InputError(f"{other} and {path} both have an algorithm called '{name}'; rename one")
    return list(homes)


@contextmanager
def standing_in(target: str, names: list[str]) -> Iterator[list[str]]:
    """Let the algorithms of these names replace an experiment's own copies while it is read. Gives notes.

    So a rule that was edited after its experiment was saved still runs. One that was edited mid-run has
    several versions, for which one file cannot stand.
    """
    copies, notes, added = _copies(target) if names else (), [], []
    for copy in copies:
        rivals = [each for each in copies if set(each.algorithms) & set(copy.algorithms)]
        if copy.plugin.version not in PLUGINS and len(rivals) == 1 and set(copy.algorithms) <= set(names):
            PLUGINS[copy.plugin.version] = {name: ALGORITHMS[name] for name in copy.algorithms}
            added.append(copy.plugin.version)
            notes.append(
                f"The plug-in differs from the {copy.file} saved in {target}, and was run in its place."
            )
    try:
        yield notes
    finally:
        for version in added:
            del PLUGINS[version]
