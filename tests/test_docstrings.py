"""Every export documents its parameters and its result, and its examples run."""

import doctest
import inspect
import re

import pytest

import cosboost

EXPORTS = {name: getattr(cosboost, name) for name in cosboost.__all__}
METHODS = {
    f"{owner.__name__}.{name}": getattr(owner, name)
    for owner in filter(inspect.isclass, EXPORTS.values())
    for name in vars(owner)
    if (name == "__call__" or not name.startswith(("_", "set_"))) and inspect.isroutine(getattr(owner, name))
}
CALLABLES = {name: value for name, value in (EXPORTS | METHODS).items() if not name.endswith(("Error", "Warning"))}


def section(documented, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(documented), re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_results_are_documented(name):
    signature = inspect.signature(CALLABLES[name])
    listed = re.findall(r"^\**(\w[\w, ]*) : ", section(CALLABLES[name], "Parameters"), re.MULTILINE)
    documented = ", ".join(listed).split(", ")
    assert documented == [parameter for parameter in signature.parameters if parameter != "self"]
    returns = signature.return_annotation is not None and not inspect.isclass(CALLABLES[name])
    assert bool(section(CALLABLES[name], "Returns")) == returns


@pytest.mark.parametrize("name", EXPORTS | {name: m for name, m in METHODS.items() if section(m, "Examples")})
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc((EXPORTS | METHODS)[name]), {}, name, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed
