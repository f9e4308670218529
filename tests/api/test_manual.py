"""The manual's code runs, prints what the page shows, and defines each metric truly."""

import re
import runpy
from math import sqrt
from pathlib import Path

import polars as pl
import pytest
from support import close

from polars_clfeval import DataError, metric
from polars_clfeval._metrics.registry import REGISTRY

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of code, and the block of text that may follow it with its output.
BLOCKS = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
ENTRIES = runpy.run_path(str(ROOT / "docs/metric_entries.py"))
METRICS = ENTRIES["PAGE"].read_text(encoding="utf-8")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@each_page
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    with pl.Config():
        for code, shown in BLOCKS.findall(page.read_text(encoding="utf-8")):
            try:
                exec(code, names)
            except DataError as error:
                print("DataError:", error)
            assert capsys.readouterr().out.split() == shown.split()


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


def test_every_metric_has_an_entry_with_the_registrys_facts():
    assert ENTRIES["filled"](METRICS) == METRICS, "Run docs/metric_entries.py"
    headings = ENTRIES["ENTRY"].findall(METRICS)
    names = {name for each in headings for name in ENTRIES["names_of"](ENTRIES["meant"](each))}
    assert names == set(REGISTRY)
    assert all(f"`metric.{function}" in METRICS for function in dir(metric))
    assert METRICS.count("Undefined") == len(headings)


def test_the_written_formulas_give_the_values():
    df = pl.DataFrame({"y": [1, 0, 1, 0], "pred": [1, 1, 0, 0], "k": [31, 7, 11, 53]})
    known = {"tp": 31, "fp": 7, "fn": 11, "tn": 53, "n": 102, "sqrt": sqrt}
    section = METRICS.split("## Of predictions")[1].split("\n## ")[0]
    formulas = re.findall(r"### `(.+)`\n\n.*\n\n`([^`]+)`", section)
    assert len(formulas) == section.count("###") - 1  # Weighted kappa is given in words.
    for heading, formula in formulas:
        entry, known[heading] = ENTRIES["meant"](heading), eval(formula, known)
        found = df.clf.metrics("y", "pred", count="k", metrics=entry)[entry.name].item()
        assert found == close(known[heading]), heading
