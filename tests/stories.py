"""Stories drawn at random: three models on five lines for 90 days, with up to five faults."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_clfeval import Clf

FIRST, N_DAYS = date(2025, 4, 1), 90
MODELS = ["first", "second", "third"]
ROWS_A_DAY = {"A": 400, "B": 250, "C": 150, "D": 100, "E": 60}
# A fault matters if it costs so many more wrong rows, or brings so many more positives. An AUC
# rests on the rarer class, and so takes more.
MATTERS = {"accuracy": 40, "roc_auc": 80}


class Fault(NamedTuple):
    # None for a rise of the prevalence.
    model: str | None
    # None for all lines.
    line: str | None
    start: int
    end: int
    # The share of rows that it turns wrong, or positive.
    size: float

    def matters(self, metric):
        rows = ROWS_A_DAY.get(self.line, sum(ROWS_A_DAY.values()))
        return rows * (self.end - self.start + 1) * self.size >= MATTERS[metric]


def day(number):
    return FIRST + timedelta(int(number))


def random_faults(rng):
    """They may overlap. One in five lasts to the end."""
    faults = []
    for _ in range(rng.integers(1, 6)):
        start = int(rng.integers(8, N_DAYS - 2))
        end = N_DAYS - 1 if rng.random() < 0.2 else min(start + int(rng.integers(10)), N_DAYS - 2)
        model = [*MODELS, *MODELS, None][rng.integers(7)]
        line = [None, None, *ROWS_A_DAY][rng.integers(7)]
        faults.append(Fault(model, line, start, end, rng.uniform(0.15, 0.4)))
    return faults


def rows_with(rng, faults, n_days=N_DAYS):
    """Each model tells the classes apart alike, and is right 9 times in 10."""
    days = np.repeat(np.arange(n_days), sum(ROWS_A_DAY.values()))
    lines = np.tile(np.repeat(list(ROWS_A_DAY), list(ROWS_A_DAY.values())), n_days)

    def struck(model):
        is_struck = np.zeros(len(days), bool)
        for fault in (fault for fault in faults if fault.model == model):
            is_there = (lines == fault.line) | (fault.line is None)
            is_due = is_there & (fault.start <= days) & (days <= fault.end)
            is_struck |= is_due & (rng.random(len(days)) < fault.size)
        return is_struck

    y = (rng.random(len(days)) < 0.3) | struck(None)
    columns = {"day": np.datetime64(FIRST) + days, "line": lines, "y": y}
    for model in MODELS:
        is_wrong = (rng.random(len(days)) < 0.1) | struck(model)
        columns[model] = y ^ is_wrong
        # A score that goes with the prediction, and so suffers the same faults.
        columns[f"{model} score"] = columns[model] + rng.normal(0, 0.4, len(days))
    return pl.DataFrame(columns)


def findings_of(df, metric="accuracy"):
    scores = [pl.col(f"{model} score").alias(model) for model in MODELS]
    given = {"score": scores} if metric == "roc_auc" else {"pred": MODELS}
    return Clf(df).report("y", by=["line", "day"], metrics=metric, **given).findings


def tells_of(finding, fault):
    """Whether it has the fault's model and line, and its dates within a day."""
    is_whose = finding["model"] == fault.model and finding["kind"] == "change"
    is_where = finding["subject"] == (fault.line and f"line = {fault.line}")
    if not (is_whose and is_where and finding["direction"] == (-1 if fault.model else 1)):
        return False
    ends = (finding["start"], fault.start), (finding["end"] or day(N_DAYS - 1), fault.end)
    return all(abs((told - day(number)).days) <= 1 for told, number in ends)


def alarms(findings):
    is_harmless = pl.col("kind").is_in(["value", "errors", "all clear", "few cases"])
    return findings.filter(~is_harmless, (pl.col("kind") != "winner") | (pl.col("direction") != 0))
