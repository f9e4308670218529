"""One form of a job against its floor, or against the plainer form of it."""

import numpy as np
import polars as pl
from contests import OURS, Contest, contest, rows
from release import RELEASE, released


def in_segments(n=20, size=None):
    df = rows() if size is None else rows(size)
    return df.with_columns(pl.col("g") % n)


def then(work, answer):
    """For two jobs whose results differ: each is checked by `answer`, which must give True."""

    def checked():
        assert answer(work())
        return True

    return checked


def rises_to_one(curve):
    return curve["tpr"][0] == 0 and curve["tpr"][-1] == 1


@contest("form: AUC, against one sort of the scores")
def _():
    df, p = rows(), rows()["p"].to_numpy()
    area = df.clf.roc("y", "p", max_points=2)["roc_auc"][0]
    entrants = {
        OURS: then(
            lambda: df.clf.metrics("y", score="p", metrics="roc_auc"),
            lambda found: np.isclose(found["roc_auc"].item(), area),
        ),
        "NumPy's sort": then(lambda: np.sort(p), lambda ordered: ordered[0] < ordered[-1]),
    }
    return Contest(entrants)


@contest("form: `roc(max_points=500)`")
def _():
    entrants = {
        OURS: lambda: rows().clf.roc("y", "p", max_points=500)["roc_auc"][0],
        "the full curve": lambda: rows().clf.roc("y", "p")["roc_auc"][0],
    }
    return Contest(entrants)


@contest("form: `roc` in 20 segments")
def _():
    df = in_segments()
    entrants = {
        OURS: then(lambda: df.clf.roc("y", "p", by="g"), rises_to_one),
        "one curve": then(lambda: df.clf.roc("y", "p"), rises_to_one),
    }
    return Contest(entrants)


@contest("form: the chart of a full curve")
def _():
    curve = rows().clf.roc("y", "p")
    entrants = {
        OURS: lambda: curve.clf.plot().data["roc_auc"][0],
        "computing the curve": lambda: rows().clf.roc("y", "p")["roc_auc"][0],
    }
    return Contest(entrants)


@contest("form: the chart of a curve of 5,000 rows")
def _():
    curve = rows(5000).clf.roc("y", "p")
    entrants = {
        OURS: then(curve.clf.plot, lambda chart: chart.title.text == "ROC curve"),
        RELEASE: then(released()(curve).plot, lambda chart: chart.title.text == "ROC curve"),
    }
    return Contest(entrants)


def as_an_expression(name, dtype=pl.Int8, **given):
    df = in_segments().cast({"y": dtype, "pred": dtype})
    query = df.lazy().group_by("g").agg(pl.col("y").clf.metric(name, **given)).sort("g")
    entrants = {
        OURS: lambda: query.collect()[name],
        "`metrics(by=)`": lambda: df.clf.metrics("y", metrics=name, by="g", **given)[name],
    }
    return Contest(entrants)


contest("form: F1 as an expression in 20 groups")(lambda: as_an_expression("f1", pred="pred"))
contest("form: F1 as an expression of Boolean labels")(
    lambda: as_an_expression("f1", pl.Boolean, pred="pred")
)
contest("form: AUC as an expression in 20 groups")(lambda: as_an_expression("roc_auc", score="p"))


@contest("form: the best of 20 models in 100 segments of 1,000 rows")
def _():
    df, rng = in_segments(100, 100_000), np.random.default_rng(1)
    models = {f"m{i}": df["y"].to_numpy() + rng.normal(size=len(df)) for i in range(20)}
    df = df.with_columns(**models)

    def compared(baseline):
        found = df.clf.compare("y", score=[*models], by="g", metrics="roc_auc", baseline=baseline)
        return found.filter(model="m1")["value"]

    return Contest({OURS: lambda: compared("best"), "a named baseline": lambda: compared("m0")})


@contest("form: an audit with a truth in 20 segments, 100,000 rows")
def _():
    df = rows(100_000).with_columns(segment=pl.col("g") % 20, group=pl.col("g") // 250)

    def audited(by):
        return then(
            lambda: df.clf.report("y", "pred", across="group", by=by),
            lambda report: report.findings.filter(
                kind="gap", metric="selection_rate", direction=-1
            ).is_empty(),
        )

    return Contest({OURS: audited("segment"), "no segments": audited(None)})
