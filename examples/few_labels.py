"""Judge two prompts on 20,000 messages, with true labels for 400 and a model judge's for all.

Everything is simulated: the prompts' answers, the judge's labels, and the true ones, which stand
in for what an annotator would give.
"""

from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

rng, n = np.random.default_rng(0), 20_000
is_complaint = rng.random(n) < 0.25


def answers(missed, false_alarms):
    return is_complaint ^ (rng.random(n) < np.where(is_complaint, missed, false_alarms))


df = pl.DataFrame(
    {"old": answers(0.2, 0.08), "new": answers(0.1, 0.07), "judge": answers(0.05, 0.06)}
)
df = df.with_row_index("message")

# 1. Choose the rows to label. Any share will do for each kind of row, but chance must pick them.
is_disputed = (pl.col("old") != pl.col("judge")) | (pl.col("new") != pl.col("judge"))
to_label = pl.concat([df.filter(each).sample(200, seed=0) for each in (is_disputed, ~is_disputed)])

# 2. Label them. All other rows keep a null truth.
labels = to_label.select("message", complaint=pl.Series(is_complaint).gather(to_label["message"]))
df = df.join(labels, on="message", how="left")

# 3. Measure, and compare. `n_needed` says how many labels a sharper answer would take.
on = {
    "truth": "complaint",
    "pred": ["old", "new"],
    "proxy": "judge",
    "metrics": ["recall", "precision"],
}
measured = df.clf.intervals(**on, width=0.05)
compared = df.clf.compare(**on, detect=0.04, adjust=False)

# Taken for the truth, the judge gives narrow bounds around the wrong value.
by_judge = df.clf.intervals("judge", "new", metrics="recall")

with pl.Config(fmt_str_lengths=40, tbl_cols=-1, tbl_width_chars=140):
    print(measured.clf.table())
    print(
        compared.select("metric", "difference", "low", "high", "verdict", "n_labelled", "n_needed")
    )
    print(
        "The recall of the new prompt is 0.9. By the judge alone:",
        by_judge.clf.table()["recall"][0],
    )

Path("output").mkdir(exist_ok=True)
df.clf.report(**on, title="Complaints").save("output/few_labels.html")
