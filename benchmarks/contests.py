"""The work that is timed. Each entrant returns an answer, and the answers must agree."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import polars_ds as pds
import rapidstats
import scors
from memory import label_lists
from rapidstats import metrics as rs
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer

import polars_clfeval  # noqa: F401

OURS, ROWS = "polars-clfeval", 10_000_000
CONTESTS = {}
warnings.filterwarnings("ignore", module="sklearn|rapidstats")


@dataclass
class Contest:
    entrants: dict
    tolerance: float = 1e-7


def contest(name):
    return lambda build: CONTESTS.setdefault(name, build)


@cache
def rows(n=ROWS):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.1).astype(np.int8)
    p, q = (1 / (1 + np.exp(1 - rng.normal(size=n) - skill * y)) for skill in (1.5, 1.2))
    g = rng.integers(1000, size=n, dtype=np.int32)
    pred = (p >= 0.5).astype(np.int8)
    return pl.DataFrame({"y": y, "p": p, "q": q, "pred": pred, "w": rng.random(n) + 0.5, "g": g})


def arrays(df):
    return df["y"].to_numpy().view(np.uint8), df["p"].to_numpy()


def ours(df, name="roc_auc", **more):
    return df.clf.metrics("y", **{"score": "p"} | more, metrics=name)[name]


def auc(df):
    y, p = arrays(df)
    entrants = {
        OURS: lambda: ours(df),
        "scikit-learn": lambda: sk.roc_auc_score(y, p),
        "polars-ds": lambda: df.select(pds.query_roc_auc("y", "p")).item(),
        "rapidstats": lambda: rs.roc_auc(df["y"], df["p"]),
        "scors": lambda: scors.roc_auc(y, p),
    }
    return Contest(entrants)


def only(found, *names):
    return Contest({name: found.entrants[name] for name in (OURS, *names)})


def auc_in_segments(df, loops):
    def looped(function):
        def run():
            parts = df.select("y", "p", "g").partition_by("g", as_dict=True)
            return [function(*arrays(parts[key])) for key in sorted(parts)]

        return run

    grouped = df.lazy().group_by("g").agg(pds.query_roc_auc("y", "p").alias("auc")).sort("g")
    entrants = {OURS: lambda: ours(df, by="g"), "polars-ds": lambda: grouped.collect()["auc"]}
    return Contest(entrants | {name: looped(f) for name, f in loops.items()})


LOOPS = {"scikit-learn": sk.roc_auc_score, "rapidstats": rs.roc_auc, "scors": scors.roc_auc}


@contest("ROC AUC")
def _():
    return auc(rows())


@contest("average precision")
def _():
    df = rows()
    y, p = arrays(df)
    entrants = {
        OURS: lambda: ours(df, "average_precision"),
        "scikit-learn": lambda: sk.average_precision_score(y, p),
        "rapidstats": lambda: rs.average_precision(df["y"], df["p"]),
        "scors": lambda: scors.average_precision(y, p),
    }
    return Contest(entrants)


@contest("full ROC curve")
def _():
    df = rows()
    y, p = arrays(df)

    def by_rapidstats():
        curve = rs.confusion_matrix_at_thresholds(df["y"], df["p"], metrics=["fpr", "tpr"])
        return curve["value"].sum()

    def of_frame(curve):
        return curve["fpr"].sum() + curve["tpr"].sum()

    by_polars_ds = df.lazy().select(pds.query_tpr_fpr("y", "p").struct.unnest())
    entrants = {
        OURS: lambda: of_frame(df.clf.roc("y", "p")),
        "scikit-learn": lambda: sum(
            r.sum() for r in sk.roc_curve(y, p, drop_intermediate=False)[:2]
        ),
        "polars-ds": lambda: of_frame(by_polars_ds.collect()),
        "rapidstats": by_rapidstats,
    }
    return Contest(entrants, 1e-6)


@contest("weighted AUC")
def _():
    df = rows()
    (y, p), w = arrays(df), df["w"].to_numpy()
    entrants = {
        OURS: lambda: ours(df, weight="w"),
        "scikit-learn": lambda: sk.roc_auc_score(y, p, sample_weight=w),
        "rapidstats": lambda: rs.roc_auc(df["y"], df["p"], df["w"]),
        "scors": lambda: scors.roc_auc(y, p, weights=w),
    }
    return Contest(entrants)


@contest("AUC in 1,000 segments")
def _():
    return auc_in_segments(rows(), LOOPS)


@contest("AUC in 50,000 segments, 1 million rows")
def _():
    # Every segment has both classes, since the peers disagree on one that has not.
    number = pl.int_range(pl.len())
    y = pl.when(number < 100_000).then(number // 50_000).otherwise("y").cast(pl.Int8)
    df = (
        rows(1_000_000)
        .with_columns(y=y, g=number % 50_000)
        .sample(fraction=1, shuffle=True, seed=0)
    )
    # scikit-learn's loop would take minutes.
    return auc_in_segments(df, {name: LOOPS[name] for name in ("rapidstats", "scors")})


def confusion(df, is_positive, **more):
    """The peers need Booleans, so comparing the labels is part of their work."""

    def flags():
        return df.select(is_positive(pl.col("y", "pred")))

    def by_polars_ds():
        cells = pds.query_confusion_matrix(is_positive(pl.col("y")), is_positive(pl.col("pred")))
        return df.select(cells.struct["tp"]).item()

    entrants = {
        OURS: lambda: df.clf.confusion("y", "pred", **more)["tp"][-1],
        "scikit-learn": lambda: sk.confusion_matrix(*flags())[1, 1],
        "polars-ds": by_polars_ds,
        "rapidstats": lambda: rs.confusion_matrix(*flags()).tp,
    }
    return Contest(entrants)


@contest("binary confusion from labels")
def _():
    return confusion(rows(), lambda labels: labels == 1)


def class_scores(n, k):
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=n)
    p = np.exp(rng.normal(size=(n, k)) + 1.5 * (y[:, None] == np.arange(k)))
    p /= p.sum(axis=1, keepdims=True)
    df = pl.DataFrame({"y": y, "p": p})

    def looped(function):
        return lambda: np.mean([function((y == i).view(np.uint8), by_class[i]) for i in range(k)])

    by_class = np.ascontiguousarray(p.T)
    wide = pl.DataFrame({"y": y} | {str(i): column for i, column in enumerate(by_class)})
    each = [pds.query_roc_auc(pl.col("y") == i, str(i)).alias(str(i)) for i in range(k)]
    entrants = {
        OURS: lambda: ours(df),
        "scikit-learn": lambda: sk.roc_auc_score(y, p, multi_class="ovr"),
        "polars-ds": lambda: np.mean(wide.select(each).row(0)),
        "rapidstats": looped(rs.roc_auc),
        "scors": looped(scors.roc_auc),
    }
    return Contest(entrants)


@contest("10-class one-vs-rest AUC, 1 million rows")
def _():
    return class_scores(1_000_000, 10)


@contest("AUC on 1,000 rows")
def _():
    return auc(rows(1000))


for shape, scores in {
    "Float32": pl.col("p").cast(pl.Float32),
    "heavily tied": pl.col("p").round(2),
    "negative": pl.col("p").log(),
}.items():
    contest(f"AUC, {shape} scores")(lambda s=scores: auc(rows().with_columns(s)))
contest("AUC, sorted scores")(lambda: auc(rows().sort("p")))

for dtype in (pl.String(), pl.Enum(["no", "yes"])):

    @contest(f"binary confusion, {dtype.base_type()} labels")
    def _(dtype=dtype):
        words = pl.col("y", "pred").replace_strict({0: "no", 1: "yes"}, return_dtype=dtype)
        return confusion(rows().select(words), lambda labels: labels == "yes", positive="yes")


@contest("AUC, one giant segment among 1,000 small")
def _():
    giant = pl.when(pl.int_range(pl.len()) < ROWS // 50).then("g").otherwise(1000)
    return auc_in_segments(rows().with_columns(g=giant), LOOPS)


@contest("1,000-class one-vs-rest AUC, 20,000 rows")
def _():
    return class_scores(20_000, 1000)


@contest("macro F1 of 1,000 classes")
def _():
    df = rows().select(
        y="g", pred=pl.when(pl.col("w") < 1.2).then("g").otherwise(pl.col("g").reverse())
    )
    y, pred = df["y"].to_numpy(), df["pred"].to_numpy()
    entrants = {OURS: lambda: df.clf.metrics("y", "pred", metrics="f1")["f1"]}
    return Contest(entrants | {"scikit-learn": lambda: sk.f1_score(y, pred, average="macro")})


@contest("micro, macro and samples F1 of Lists, 1 million rows")
def _():
    df, averages = label_lists(), ["micro", "macro", "samples"]
    lists = df["y"].to_list(), df["pred"].to_list()

    def by_scikit_learn():
        binarizer = MultiLabelBinarizer(classes=range(1000), sparse_output=True).fit([])
        y, pred = map(binarizer.transform, lists)
        return [sk.f1_score(y, pred, average=average) for average in averages]

    def found():
        return [df.clf.metrics("y", "pred", metrics="f1", average=a)["f1"][0] for a in averages]

    return Contest({OURS: found, "scikit-learn": by_scikit_learn})


@contest("macro AUC of 50 labels, 200,000 rows")
def _():
    rng = np.random.default_rng(0)
    y = (rng.random((200_000, 50)) < 0.1).view(np.int8)
    p = rng.normal(size=y.shape) + 1.5 * y
    df = pl.DataFrame({"y": y, "p": p})
    return Contest({OURS: lambda: ours(df), "scikit-learn": lambda: sk.roc_auc_score(y, p)})


@contest("calibration slope and intercept in 100 segments, 1 million rows")
def _():
    df = rows(1_000_000).with_columns(pl.col("g") % 100)
    names = ["calibration_slope", "calibration_intercept"]

    def by_scikit_learn():
        """It has no offset, so fits the slope alone, with the quickest of its solvers."""
        parts = df.select("y", pl.col("p").log() - (-pl.col("p")).log1p(), "g").sort("g")
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
        return [
            model.fit(part["p"].to_numpy()[:, None], part["y"].to_numpy()).coef_[0, 0]
            for part in parts.partition_by("g")
        ]

    entrants = {OURS: lambda: df.clf.metrics("y", score="p", metrics=names, by="g")[names[0]]}
    return Contest(entrants | {"scikit-learn": by_scikit_learn}, tolerance=1e-4)


@contest("AUC of five models")
def _():
    df = rows().select("y", *((pl.col("p") + i * pl.col("q")).alias(f"m{i}") for i in range(5)))
    names, y = df.columns[1:], df["y"].to_numpy().view(np.uint8)
    entrants = {
        OURS: lambda: ours(df, score=names),
        "polars-ds": lambda: df.select(pds.query_roc_auc("y", m).alias(m) for m in names).row(0),
        "rapidstats": lambda: [rs.roc_auc(df["y"], df[m]) for m in names],
        "scors": lambda: [scors.roc_auc(y, df[m].to_numpy()) for m in names],
    }
    return Contest(entrants)


@contest("AUC, average precision and KS in one call")
def _():
    df, names = rows(), ["roc_auc", "average_precision", "ks"]
    functions = rs.roc_auc, rs.average_precision, rs.max_ks
    entrants = {
        OURS: lambda: df.clf.metrics("y", score="p", metrics=names).select(names).row(0),
        "rapidstats": lambda: [function(df["y"], df["p"]) for function in functions],
    }
    return Contest(entrants)


@contest("1,000 resamples of AUC, 100,000 rows")
def _():
    df = rows(100_000)

    def by_rapidstats(sampling):
        # In chunks it is faster, and its threads do not overflow their stacks.
        resampler = rapidstats.Bootstrap(1000, sampling_method=sampling, seed=0, chunksize=50)
        low, _, high = resampler.roc_auc(df["y"], df["p"])
        return high - low

    def width():
        found = df.clf.intervals("y", score="p", metrics="roc_auc", bootstrap=1000)
        return found["high"] - found["low"]

    theirs = {f"rapidstats, {s}": lambda s=s: by_rapidstats(s) for s in ("poisson", "multinomial")}
    return Contest({OURS: width} | theirs, tolerance=0.15)


@contest("AUC on 1,000 rows, against scikit-learn")
def _():
    return only(auc(rows(1000)), "scikit-learn")


@contest("AUC with its interval, against the bare AUC")
def _():
    found = auc(rows())
    found.entrants[OURS] = lambda: rows().clf.intervals("y", score="p", metrics="roc_auc")["value"]
    return found


@contest("`pick_threshold`, against our `roc`")
def _():
    def by_roc():
        curve = rows().clf.roc("y", "p")
        return curve["tpr"][curve["fpr"].search_sorted(0.05, "right") - 1]

    on = {"maximize": "recall", "at_most": {"fpr": 0.05}}
    return Contest(
        {OURS: lambda: rows().clf.pick_threshold("y", "p", **on)["recall"], "`roc`": by_roc}
    )


@contest("the expression form's AUC in 1,000 groups")
def _():
    found = auc_in_segments(rows(), {})
    query = rows().lazy().group_by("g").agg(pl.col("y").clf.metric("roc_auc", score="p")).sort("g")
    found.entrants[OURS] = lambda: query.collect()["roc_auc"]
    return found


def report_against_curves(n):
    df = rows(n).with_columns(pl.col("g") % 20)
    y, scores = df["y"].to_numpy(), [df[name].to_numpy() for name in "pq"]

    def report():
        page = df.clf.report("y", score=["p", "q"], by="g").to_html()
        assert len(page.encode()) < 3_000_000
        return float(page.split("<td>")[1][:5])

    def curves():
        found = [(sk.roc_curve(y, p), sk.precision_recall_curve(y, p)) for p in scores]
        return sk.auc(*found[0][0][:2])

    return Contest({OURS: report, "scikit-learn": curves}, tolerance=1e-3)


contest("report of 2 models in 20 segments, against 4 curves")(lambda: report_against_curves(ROWS))
contest("report of 2 million rows")(lambda: report_against_curves(2_000_000))


@contest("`find_slices`, 10 features, 1 million rows, against 20 AUCs")
def _():
    df, rng = rows(1_000_000), np.random.default_rng(1)
    features = {f"number {i}": rng.normal(size=len(df)) for i in range(5)}
    features |= {f"kind {i}": rng.choice(list("abcdef"), len(df)) for i in range(5)}
    is_broken = (pl.col("kind 0") == "a") & (pl.col("kind 1") == "b")
    df = df.with_columns(**features).with_columns(
        p=pl.when(is_broken).then(pl.col("p").reverse()).otherwise("p")
    )
    (y, p), planted = arrays(df), sk.roc_auc_score(*arrays(df.filter(is_broken)))
    entrants = {
        OURS: lambda: df.clf.find_slices("y", score="p", features=list(features))["value"][0],
        "scikit-learn": lambda: [sk.roc_auc_score(y, p) for _ in range(20)] and planted,
    }
    return Contest(entrants)


def small_roc(n):
    df = rows(n)
    y, p = arrays(df)
    entrants = {
        OURS: lambda: df.clf.roc("y", "p")["tpr"].sum(),
        "scikit-learn": lambda: sk.roc_curve(y, p, drop_intermediate=False)[1].sum(),
    }
    return Contest(entrants)


def five_classes(n):
    pred = pl.when(pl.col("w") < 1.2).then("g").otherwise(pl.col("g").reverse())
    return rows(n).select(y=pl.col("g") % 5, pred=pred % 5)


def small_confusion(n):
    df = five_classes(n)
    y, pred = df["y"].to_numpy(), df["pred"].to_numpy()
    entrants = {
        OURS: lambda: df.clf.confusion("y", "pred")["f1"],
        "scikit-learn": lambda: sk.precision_recall_fscore_support(y, pred)[2],
    }
    return Contest(entrants)


for n in (1000, 20_000, 100_000):
    contest(f"small: `roc` of {n:,} rows")(lambda n=n: small_roc(n))
for n in (1000, 20_000, 100_000):
    contest(f"small: `confusion` of five classes, {n:,} rows")(lambda n=n: small_confusion(n))


@contest("lazy curves of 160 models, against our eager call")
def _():
    df = rows(10_000).select(
        "y", *((pl.col("p") + i * pl.col("q")).alias(f"m{i}") for i in range(160))
    )
    entrants = {
        OURS: lambda: df.lazy().clf.roc("y", df.columns[1:]).collect()["tpr"].sum(),
        "eager": lambda: df.clf.roc("y", df.columns[1:])["tpr"].sum(),
    }
    return Contest(entrants)


def in_rows_and_columns(argument, values):
    df = rows(1_000_000).with_row_index("case")
    wide = df.select("case", "y", *(values(i).alias(f"m{i}") for i in range(10)))
    long, on = wide.unpivot(index=["case", "y"]), {"adjust": True}
    in_rows = {argument: "value", "model": "variable", "id": "case"}
    entrants = {
        OURS: lambda: long.clf.compare("y", **in_rows, **on)["difference"],
        "the wide frame": lambda: wide.clf.compare("y", **{argument: wide.columns[2:]}, **on)[
            "difference"
        ],
    }
    return Contest(entrants)


@contest("`compare` of ten models' scores in rows, 1 million rows each")
def _():
    return in_rows_and_columns("score", lambda i: pl.col("p") + i * pl.col("q"))


@contest("`compare` of ten models' labels in rows, 1 million rows each")
def _():
    return in_rows_and_columns("pred", lambda i: (pl.col("p") > 0.3 + i / 30).cast(pl.Int8))


def with_few_labels(**arguments):
    df = rows().with_columns(judge=pl.when(pl.col("w") < 1.4).then("y").otherwise("pred"))
    few = df.with_columns(pl.when(pl.row_index() < 1000).then("y"))
    entrants = {
        OURS: lambda: few.clf.intervals("y", proxy="judge", **arguments)["value"],
        "every label": lambda: df.clf.intervals("y", **arguments)["value"],
    }
    return Contest(entrants, tolerance=0.25)


contest("`proxy` with 1,000 labels, predictions")(lambda: with_few_labels(pred="pred"))
contest("`proxy` with 1,000 labels, scores")(lambda: with_few_labels(score="p"))
