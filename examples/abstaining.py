"""Tell which package of Python's standard library a docstring is from, or decline to say."""

import ast
import sysconfig
from pathlib import Path

import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import polars_clfeval  # noqa: F401


def summaries(package):
    for path in sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
                yield {"package": package, "text": text.splitlines()[0]}


packages = ["asyncio", "email", "http", "importlib", "logging", "unittest"]
df = pl.DataFrame([row for package in packages for row in summaries(package)])
df = df.unique("text", maintain_order=True).clf.split((0.5, 0.25, 0.25), stratify="package")

train = df.filter(split="train")
model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=20, max_iter=1000))
model.fit(train["text"].to_list(), train["package"].to_list())
texts = df["text"].to_list()
df = df.with_columns(always=model.predict(texts), confidence=model.predict_proba(texts).max(axis=1))

# The lowest confidence at which the answers are still right nine times in ten.
on = {"score": "confidence", "score_of": "pred"}
curve = df.filter(split="validation").clf.coverage_curve("package", "always", **on)
least = curve.filter(pl.col("accuracy") >= 0.9)["threshold"].min()

answer = pl.when(pl.col("confidence") >= least).then("always").otherwise(pl.lit("unsure"))
test = df.filter(split="test").with_columns(careful=answer)
summary = test.clf.metrics("package", ["always", "careful"], abstain="unsure", metrics="accuracy")
worst = test.clf.find_errors("package", "careful", abstain="unsure", top=5, **on)
with pl.Config(fmt_str_lengths=60, float_precision=3):
    print(summary.select("model", "n", "coverage", "accuracy"))
    print("The surest mistakes:", worst.select("text", "package", "clf_pred", "confidence"))

Path("output").mkdir(exist_ok=True)
curve.clf.plot().save("output/coverage.html")
