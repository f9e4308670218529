"""Our standard errors under `proxy` beside those of `twophase` in R's survey package.

python benchmarks/two_phase.py [path of Rscript]
"""

import subprocess
import sys

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

IN_R = """
suppressMessages(library(survey))
rows <- read.csv(file("stdin"))
rows$cell <- interaction(rows$judge, rows$said)
design <- twophase(list(~1, ~1), strata = list(NULL, ~cell), subset = ~!is.na(y), data = rows)
found <- list(
    svymean(~I(1 * (y == said)), design),
    svyratio(~I(y * said), ~y, design),
    svyratio(~I(y * said), ~said, design),
    svyratio(~I(2 * y * said), ~I(y + said), design)
)
for (each in found) cat(format(c(coef(each), SE(each)), digits = 10), "\\n")
"""
METRICS = ["accuracy", "recall", "precision", "f1"]


def judged(chance_if_flagged, chance_otherwise):
    rng, n = np.random.default_rng(0), 4000
    y = rng.random(n) < 0.3
    said, judge = (y ^ (rng.random(n) < errors) for errors in (0.2, 0.1))
    is_labelled = rng.random(n) < np.where(said, chance_if_flagged, chance_otherwise)
    df = pl.DataFrame({"y": y, "said": said, "judge": judge}).cast(pl.Int8)
    return df.with_columns(pl.when(pl.Series(is_labelled)).then("y"))


if __name__ == "__main__":
    print("| labelled | metric | value, ours | R's | standard error, ours | R's |")
    print("|---|---|--:|--:|--:|--:|")
    for name, chances in {"at random": (0.08, 0.08), "flagged first": (0.5, 0.04)}.items():
        df, command = judged(*chances), [*(sys.argv[1:] or ["Rscript"]), "-e", IN_R]
        printed = subprocess.check_output(command, input=df.write_csv(), text=True)
        theirs = np.array(printed.split(), float).reshape(-1, 2)
        ours = df.clf.intervals("y", "said", proxy="judge", metrics=METRICS)[
            "metric", "value", "se"
        ]
        for (metric, value, se), (r_value, r_se) in zip(ours.rows(), theirs, strict=True):
            print(f"| {name} | {metric} | {value:.6f} | {r_value:.6f} | {se:.6f} | {r_se:.6f} |")
