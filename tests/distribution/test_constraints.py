"""constraints.txt agrees with pyproject.toml. If not: python -m distribution.constraints"""

import ast
import sys
import tomllib
from importlib import metadata
from itertools import product

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from distribution.constraints import CONSTRAINTS, PYTHONS, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
DEPENDENCIES = [Requirement(line) for line in PROJECT["dependencies"]]
EXTRAS = [Requirement(line) for lines in PROJECT["optional-dependencies"].values() for line in lines]
LINES = [line for line in CONSTRAINTS.read_text("utf-8").splitlines() if not line.startswith("#")]
SYSTEMS = [("linux", "x86_64"), ("win32", "AMD64"), ("darwin", "arm64"), ("darwin", "x86_64")]


def applying(requirements, environment):
    return [each for each in requirements if not each.marker or each.marker.evaluate(environment)]


@pytest.mark.parametrize(("python", "system"), list(product(PYTHONS, SYSTEMS)), ids=str)
def test_every_dependency_has_one_version_within_its_bounds(python, system):
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    environment |= {"sys_platform": system[0], "platform_machine": system[1]}
    pins = applying(map(Requirement, LINES), environment)
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    for wanted in applying(DEPENDENCIES + EXTRAS, environment):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted}: run python -m distribution.constraints"


def test_the_constraints_name_no_address():
    assert "://" not in CONSTRAINTS.read_text("utf-8")
    assert all(str(Requirement(line).specifier).startswith("==") for line in LINES)


def test_whatever_the_package_imports_is_a_dependency_with_a_minimum():
    imported = set()
    for path in (ROOT / "bssworkbench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    optional = [each for each in EXTRAS if each.name == "scikit-learn"]  # for `Separator` alone
    declared = {
        canonicalize_name(each.name) for each in DEPENDENCIES + optional if ">=" in str(each.specifier)
    }
    homes = metadata.packages_distributions()
    outside = imported - sys.stdlib_module_names - {"bssworkbench"}
    assert {name for name in outside if not declared & {*map(canonicalize_name, homes[name])}} == set()
