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


def judge(rows):
    """The comparison, and the devices that hold the release back."""
    models = ["champion", "challenger"]
    compared = rows.clf.compare(
        "bought", score=models, metrics="roc_auc", by="device", cluster="user", margin=MARGIN
    )
    # Each device must earn its pass: "inconclusive" blocks, and so does a device without rows.
    passed = compared.filter(pl.col("verdict").is_in(["better", "non_inferior"]))["device"]
    return compared, [each for each in DEVICES if each not in passed]


compared, blocking = judge(df)
print(compared.select("device", "difference", "low", "high", "verdict"))
print(f"Hold the release: {', '.join(blocking)}." if blocking else "Ship it.")

Path("output").mkdir(exist_ok=True)
compared.clf.plot(margin=MARGIN).save("output/release_gate.html", inline=True)
if __name__ == "__main__":
    raise SystemExit(bool(blocking))
