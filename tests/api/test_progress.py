"""Bars show where someone watches and the work is long, and nowhere else."""

import io
import sys

import pytest
from support import in_parts, predictions

from polars_clfeval import DataError, _progress

DF = in_parts(predictions())
CALLS = {
    "intervals": ({"metrics": "ks"}, "Resampling ks"),
    "compare": ({"across": "g", "bootstrap": 20, "metrics": "f1"}, "Resampling f1"),
    "diagnose_fit": ({"metric": "ks"}, "Resampling ks"),
    "select_model": ({"metric": "ks"}, "Resampling ks"),
    "find_slices": ({"features": "g"}, "Screening slices"),
    "report": ({"features": "g"}, "Writing the report"),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "progress", "is_shown"),
    [
        (Terminal, 0, None, True),
        (Terminal, 1000, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 0, None, False),
        (io.StringIO, 1000, True, True),
    ],
    ids=["long", "short", "off", "pipe", "forced"],
)
def test_when_a_bar_shows(monkeypatch, method, stream, quiet_seconds, progress, is_shown):
    arguments, title = CALLS[method]
    monkeypatch.setattr(_progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", written := stream())
    getattr(DF.clf, method)("y", score="p", progress=progress, **arguments)
    assert title in written.getvalue() if is_shown else not written.getvalue()


def test_a_lazy_call_shows_its_bar_when_it_is_collected(capsys):
    plan = DF.lazy().clf.intervals("y", score="p", metrics="ks", progress=True)
    assert not capsys.readouterr().err
    plan.collect()
    assert "/1000" in capsys.readouterr().err


def test_progress_is_a_switch():
    with pytest.raises(DataError, match="`progress`"):
        DF.clf.intervals("y", score="p", progress="yes")


def test_without_a_console(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    on = {"score": "p", "metrics": "ks", "bootstrap": 20, "progress": True}
    assert predictions().clf.intervals("y", **on).height == 1
