"""How often the warnings that rest on a test are given in honest samples, and in others.

python benchmarks/simulate_warnings.py [runs]
"""

import sys
import warnings

import numpy as np
import polars as pl
from scipy.special import expit

from polars_clfeval import DataWarning

RUNS = int(sys.argv[1]) if sys.argv[1:] else 500


def scored(rng, n):
    raw = rng.normal(-1, 1.5, n)
    return pl.DataFrame({"p": expit(raw), "y": rng.random(n) < expit(raw), "lot": rng.random(n)})


def dropping(rng, n, is_honest):
    """Half of the rows are labelled: at random, or the likelier the higher their score."""
    is_labelled = pl.col("lot") < (0.5 if is_honest else 0.2 + 0.8 * pl.col("p"))
    df = scored(rng, n).with_columns(y=pl.when(is_labelled).then("y"))
    df.clf.metrics("y", score="p", threshold=0.5, missing="drop")


def refusing(rng, n, is_honest):
    """The baseline refuses a tenth of the rows, and the model as many or twice that."""
    df = scored(rng, n)
    answer = (pl.col("p") >= 0.5).cast(pl.String)
    old, new = (
        pl.when(pl.Series(rng.random(n) < share)).then(pl.lit("refused")).otherwise(answer)
        for share in (0.1, 0.1 if is_honest else 0.2)
    )
    on = {"metrics": "accuracy", "abstain": ["refused"], "margin": 0.05}
    df.with_columns(old=old, new=new).clf.compare("y", ["old", "new"], **on)


def estimating(rng, n, is_honest):
    """Of four segments, one may have odds three times those that its scores state."""
    df = scored(rng, n).with_columns(g=rng.integers(4, size=n))
    if not is_honest:
        chance = 3 * pl.col("p") / (1 + 2 * pl.col("p"))
        df = df.with_columns(y=pl.when(g=0).then(pl.col("lot") < chance).otherwise("y"))
    df.drop("y").clf.estimate("p", reference=df, truth="y", by="g", metrics="accuracy")


def percent_warned(work, n, is_honest):
    rng, warned = np.random.default_rng(n), 0
    for _ in range(RUNS):
        with warnings.catch_warnings(record=True) as given:
            warnings.simplefilter("always", DataWarning)
            work(rng, n, is_honest)
        warned += bool(given)
    return f"{100 * warned / RUNS:.1f}"


if __name__ == "__main__":
    print("| samples that warn, % | honest, 200 rows | honest, 5,000 | not, 200 | not, 5,000 |")
    print("|---|--:|--:|--:|--:|")
    for work in (dropping, refusing, estimating):
        cells = [percent_warned(work, n, honest) for honest in (True, False) for n in (200, 5000)]
        print(f"| {work.__name__} | {' | '.join(cells)} |", flush=True)
