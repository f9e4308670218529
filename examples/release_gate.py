"""Ship a challenger only if it is shown to be no worse than the champion in any segment.

The data is simulated: the challenger is better everywhere but on tablets, so the script exits
with status 1, which would stop a pipeline.
"""

from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

MARGIN = 0.01
DEVICES = ["desktop", "phone", "tablet"]
rng, n = np.random.default_rng(0), 30_000
device, bought = rng.choice(DEVICES, n), rng.random(n) < 0.2
champion = 1.4 * bought + rng.normal(size=n)
challenger = champion + np.where(device == "tablet", -0.1, 0.1) * bought + rng.normal(0, 0.2, n)
df = pl.DataFrame({"device": device, "bought": bought, "user": rng.integers(10_000, size=n)})
df = df.with_columns(champion=champion, challenger=challenger)


# The size of the test set, which a job knows from before the models were run.
EXPECTED_ROWS = dict(df["device"].value_counts().sort("device").rows())


def judge(rows):
    """The comparison, and the devices that hold the release back."""
    compared = rows.clf.compare(
        "bought",
        score=["champion", "challenger"],
        baseline="champion",
        metrics="roc_auc",
        by="device",
        cluster="user",
        margin=MARGIN,
    )
    # Each device must earn its pass. "inconclusive" blocks, and so do rows that were lost on the
    # way, as in a join. A null score raises.
    passed = compared.filter(pl.col("verdict").is_in(["better", "non_inferior"]))
    judged = dict(passed["device", "n"].rows())
    return compared, [device for device, n in EXPECTED_ROWS.items() if judged.get(device) != n]


compared, blocking = judge(df)
print(compared.select("device", "difference", "low", "high", "verdict"))
print(f"Hold the release: {', '.join(blocking)}." if blocking else "Ship it.")

Path("output").mkdir(exist_ok=True)
compared.clf.plot().save("output/release_gate.html")
if __name__ == "__main__":
    raise SystemExit(bool(blocking))
