"""Choose k for nearest neighbours, from the split to one final test figure."""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

import polars_clfeval  # noqa: F401

pixels, digit = load_digits(return_X_y=True)
pixels = pixels[:, 16:32]  # Two rows of each image, so that the task is not too easy.
df = pl.DataFrame({"digit": digit}).clf.split(stratify="digit")
train = (df["split"] == "train").to_numpy()


def predictions(k):
    model = KNeighborsClassifier(k).fit(pixels[train], digit[train])
    return df.with_columns(k=k, pred=model.predict(pixels))


candidates = pl.concat(predictions(k) for k in (1, 3, 5, 10, 20, 50, 100, 300))
fit = candidates.clf.diagnose_fit("digit", "pred", candidate="k")
chosen = candidates.clf.select_model("digit", "pred", candidate="k")
with pl.Config(tbl_cols=12, float_precision=3):
    print(fit, chosen, sep="\n")

Path("output").mkdir(exist_ok=True)
fit.clf.plot().save("output/choose_k.html")
