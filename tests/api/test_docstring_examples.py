"""Each example of a docstring runs as it would when pasted into a new Python."""

import doctest
from importlib import import_module
from pkgutil import walk_packages

import pytest

import polars_clfeval

MODULES = [each.name for each in walk_packages(polars_clfeval.__path__, "polars_clfeval.")]
EXAMPLES = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(import_module(name), globs={})
    if test.examples
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda test: test.name.split(".")[-1])
def test_it_runs_with_empty_globals(example):
    said = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(example, out=said.append).failed, "".join(said)
