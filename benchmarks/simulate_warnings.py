"""How often the checks that rest on a test of the data act on honest samples, and on others.

python benchmarks/simulate_warnings.py [runs]
"""

import sys
import warnings
from contextlib import suppress

import numpy as np
import polars as pl
from scipy.special import expit

from polars_clfeval import DataError, DataWarning

RUNS = int(sys.argv[1]) if sys.argv[1:] else 500
warnings.simplefilter("error", DataWarning)


def scored(rng, n):
    raw = rng.normal(-1, 1.5, n)
    return pl.DataFrame({"p": expit(raw), "y": rng.random(n) < expit(raw), "lot": rng.random(n)})


def dropped_rows(rng, n, is_honest):
    """Half of the rows are labelled: at random, or the likelier the higher their score."""
    is_labelled = pl.col("lot") < (0.5 if is_honest else 0.2 + 0.8 * pl.col("p"))
    df = scored(rng, n).with_columns(y=pl.when(is_labelled).then("y"))
    df.clf.metrics("y", score="p", threshold=0.5, missing="drop")


def a_confidence(rng, n, is_honest):
    """Each of four segments has a tuned threshold."""
    df = scored(rng, n).with_columns(pred=pl.col("p") > rng.uniform(0.05, 0.9, 4)[np.arange(n) % 4])
    confidence = pl.max_horizontal("p", 1 - pl.col("p"))
    df.clf.metrics("y", "pred", score="p" if is_honest else confidence)


def a_score_against_pred(rng, n, is_honest):
    """The honest predictions have nothing to do with the score."""
    df = scored(rng, n).with_columns(pred=pl.col("lot" if is_honest else "p") < 0.1)
    df.clf.metrics("y", "pred", score="p")


def the_same_cases(rng, n, is_honest):
    """Ten groups, in which a fifth of the rows are positive."""
    y = rng.random(n) < 0.2 if is_honest else np.tile(rng.random(n // 10) < 0.2, 10)
    df = scored(rng, n).with_columns(y=y, g=np.arange(n) // (n // 10))
    df.clf.compare("y", score="p", across="g", metrics="accuracy")


def a_reversed_reference(rng, n, is_honest):
    """The honest score is useless."""
    df = scored(rng, n).with_columns(p=pl.col("lot") if is_honest else 1 - pl.col("p"))
    df.drop("y").clf.estimate("p", reference=df, truth="y", metrics="accuracy")


def segments_fitted_apart(rng, n, is_honest):
    """Of four segments, one may have odds three times those that its scores state."""
    df = scored(rng, n).with_columns(g=rng.integers(4, size=n))
    if not is_honest:
        chance = 3 * pl.col("p") / (1 + 2 * pl.col("p"))
        df = df.with_columns(y=pl.when(g=0).then(pl.col("lot") < chance).otherwise("y"))
    on = {"reference": df, "truth": "y", "by": "g", "metrics": "accuracy"}
    return not df.clf.estimate("p", **on).equals(df.clf.estimate("p", fit_by=[], **on))


def percent_acted_on(work, n, is_honest):
    rng, passed = np.random.default_rng(n), 0
    for _ in range(RUNS):
        with suppress(DataError, DataWarning):
            passed += not work(rng, n, is_honest)
    return f"{100 * (RUNS - passed) / RUNS:.1f}"


CHECKS = (dropped_rows, a_confidence, a_score_against_pred, the_same_cases)
CHECKS += (a_reversed_reference, segments_fitted_apart)

if __name__ == "__main__":
    print("| samples acted on, % | honest, 200 rows | honest, 5,000 | not, 200 | not, 5,000 |")
    print("|---|--:|--:|--:|--:|")
    for work in CHECKS:
        cells = [percent_acted_on(work, n, each) for each in (True, False) for n in (200, 5000)]
        print(f"| {work.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)
