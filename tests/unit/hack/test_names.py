"""No test runs hack/bench or hack/soak, so a rename in the product could break them unseen."""

import ast
import importlib
from types import ModuleType

import pytest

from tests.support.tools import ROOT

FILES = sorted(each.relative_to(ROOT) for name in ("benchmarks", "soaking") for each in ROOT.glob(f"hack/{name}/*.py"))


@pytest.mark.parametrize("file", FILES, ids=str)
def test_what_it_takes_from_other_modules_exists(file):
    known = vars(importlib.import_module(".".join(file.with_suffix("").parts)))
    attributes = (each for each in ast.walk(ast.parse((ROOT / file).read_text())) if isinstance(each, ast.Attribute))
    used = {(each.value.id, each.attr) for each in attributes if isinstance(each.value, ast.Name)}
    modules = {name: value for name, value in known.items() if isinstance(value, ModuleType)}
    assert not [(module, name) for module, name in used if module in modules and not hasattr(modules[module], name)]
