"""Races against the textbook plans, which check nothing. Their times are polars' own floor."""

import polars as pl
from contests import OURS, ROWS, Contest, contest, five_classes, rows


def on_each_engine(plan, column):
    return {
        f"plain plan, {engine}": lambda e=engine: plan().collect(engine=e)[column].sum()
        for engine in ("in-memory", "streaming")
    }


def plain_roc(df, by=None, weight=None):
    def per_curve(values):
        return values.over(by) if by else values

    amount, score = pl.col(weight) if weight else 1, pl.col("p")
    tp, fp = pl.col("tp"), pl.col("fp")
    ranked = df.lazy().sort([by, "p"] if by else "p", descending=True)
    summed = ranked.with_columns(
        tp=per_curve((amount * (pl.col("y") == 1)).cum_sum()),
        fp=per_curve((amount * (pl.col("y") == 0)).cum_sum()),
    )
    points = summed.filter(score.ne_missing(score.shift(-1)))
    rates = points.with_columns(tpr=tp / per_curve(tp.max()), fpr=fp / per_curve(fp.max()))
    tpr, fpr = pl.col("tpr"), pl.col("fpr")
    trapezoids = fpr.diff() * (tpr + tpr.shift()) / 2
    return rates.select(score, tp, fp, tpr, fpr, roc_auc=per_curve(trapezoids.sum()))


def plain_confusion(df):
    cells = df.lazy().group_by("y", "pred").len()
    right = (pl.col("len") * (pl.col("y") == pl.col("pred"))).sum()
    true = cells.group_by(label="y").agg(tp=right, support=pl.sum("len"))
    predicted = cells.group_by(label="pred").agg(predicted=pl.sum("len"))
    f1 = 2 * pl.col("tp") / (pl.col("support") + pl.col("predicted"))
    return true.join(predicted, on="label").sort("label").with_columns(f1=f1)


def roc(n, **more):
    df = rows(n).with_columns(pl.col("g") % 20)
    ours = {OURS: lambda: df.clf.roc("y", "p", **more)["tpr"].sum()}
    return Contest(ours | on_each_engine(lambda: plain_roc(df, **more), "tpr"))


def confusion(n):
    df = five_classes(n)
    ours = {OURS: lambda: df.clf.confusion("y", "pred")["f1"].sum()}
    return Contest(ours | on_each_engine(lambda: plain_confusion(df), "f1"))


for n in (1000, 20_000, 100_000):
    contest(f"plain: `roc` of {n:,} rows")(lambda n=n: roc(n))
for n in (1000, 20_000, 100_000):
    contest(f"plain: `confusion` of five classes, {n:,} rows")(lambda n=n: confusion(n))
contest("plain: full ROC curve")(lambda: roc(ROWS))
contest("plain: ROC curves in 20 segments")(lambda: roc(ROWS, by="g"))
contest("plain: weighted ROC curve")(lambda: roc(ROWS, weight="w"))
