"""A leaderboard of language models that were each asked five times, and what a new version broke.

The answers are simulated. Version 2 is better than version 1 at everything but law.
"""

from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

rng, n = np.random.default_rng(0), 1200
key, subject = rng.integers(4, size=n), rng.choice(["biology", "history", "law", "physics"], n)
difficulty, letters = rng.normal(size=n), np.array(list("ABCD"))
skills = {
    "small": 0.2,
    "version 1": 0.8,
    "version 2": np.where(subject == "law", 0.2, 1.5),
    "rival": 1.1,
}

# A row per model, sample and question.
questions = pl.DataFrame({"question": range(n), "subject": subject, "key": letters[key]})
parts = []
for name, skill in skills.items():
    knowledge = skill - difficulty + rng.normal(0, 0.5, n)
    for sample in range(5):
        is_right = knowledge + rng.normal(0, 0.3, n) > 0
        answer = letters[np.where(is_right, key, (key + rng.integers(1, 4, n)) % 4)]
        parts.append(questions.with_columns(llm=pl.lit(name), sample=sample, answer=answer))
df = pl.concat(parts)

in_rows = {"model": "llm", "id": "question"}
board = df.clf.compare(
    "key", "answer", **in_rows, run="sample", baseline="best", metrics="accuracy"
)

# In the first sample: where the new version loses, and the questions that it broke.
versions = df.filter(pl.col("llm").str.starts_with("version"), sample=0)
losing = versions.clf.find_slices(
    "key", "answer", **in_rows, baseline="version 1", features="subject"
)
broken = versions.clf.find_errors("key", "answer", **in_rows, baseline="version 1", top=n)

with pl.Config(fmt_str_lengths=40):
    print(board.clf.table())
    print(losing.select("slice", "value", "baseline_value", "rest", "p_adjusted"))
    print(broken.select("question", "subject", "key", "answer"))

Path("output").mkdir(exist_ok=True)
board.clf.plot().save("output/leaderboard.html")
