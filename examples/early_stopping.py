"""Find the epoch at which a small network should have stopped."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_diabetes
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

import polars_clfeval  # noqa: F401

features, progression = load_diabetes(return_X_y=True)
features, worsens = scale(features), progression > 140
df = pl.DataFrame({"worsens": worsens}).clf.split(stratify="worsens")
train = (df["split"] == "train").to_numpy()

network, epochs = MLPClassifier((64,), learning_rate_init=0.005, random_state=0), []
for epoch in range(1, 121):
    network.partial_fit(features[train], worsens[train], classes=[False, True])
    epochs.append(df.with_columns(epoch=epoch, p=network.predict_proba(features)[:, 1]))

history, on = pl.concat(epochs), {"score": "p", "metric": "log_loss", "candidate": "epoch"}
fit, chosen = history.clf.diagnose_fit("worsens", **on), history.clf.select_model("worsens", **on)
print(chosen)

Path("output").mkdir(exist_ok=True)
fit.clf.plot().save("output/early_stopping.html")
