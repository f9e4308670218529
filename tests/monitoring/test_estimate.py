"""`estimate` against scikit-learn on rows split by their chances, and against drawn labels."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy.stats import norm
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression
from support import CLASS_SCORES, assert_same, close, predictions, repeated, small_frames

from polars_clfeval import DataError, DataWarning, tally

DF, REFERENCE = predictions(300, digits=2), predictions(500, seed=1)
NEW = DF.drop("y")
CALIBRATED = {"reference": "calibrated"}
ON = {"threshold": 0.4, "reference": REFERENCE, "truth": "y"}
CENSUS = Path(__file__).parents[3] / "shared/data/employment.parquet"
OF_CALLS = {
    "accuracy": sk.accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
}
OF_SCORES = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
NAMES = [*OF_CALLS, *OF_SCORES]


def expected(score, chance, weight=1.0, threshold=0.4):
    """Each row once as a negative and once as a positive."""
    y, score = np.repeat([0, 1], len(score)), np.tile(score, 2)
    mass = np.concatenate([(1 - chance) * weight, chance * weight])
    return [
        *(f(y, (score >= threshold).astype(int), sample_weight=mass) for f in OF_CALLS.values()),
        *(f(y, score, sample_weight=mass) for f in OF_SCORES.values()),
    ]


def fitted(score, is_positive, at, weight=None):
    return IsotonicRegression(out_of_bounds="clip").fit(score, is_positive, weight).predict(at)


def test_calibrated_scores(call):
    found = call(
        NEW, "estimate", "p", threshold=0.4, metrics=NAMES, weight="w", by="g", **CALIBRATED
    )
    assert found.columns == ["g", "metric", "n", "value", "low", "high", "level"]
    for (g,), part in found.group_by("g"):
        p, w = DF.filter(g=g)["p", "w"].to_numpy().T
        assert part["metric", "n"].rows() == [(name, len(p)) for name in NAMES]
        assert part["value"].to_list() == close(expected(p, p, w))


def test_four_rows_by_hand():
    df = pl.DataFrame({"y_score": [0.9, 0.6, 0.3, 0.1]})
    found = df.clf.estimate(metrics=["specificity", "recall", "accuracy"], **CALIBRATED)
    assert found["value"].to_list() == close([16 / 21, 15 / 19, 31 / 40])


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_reference_gives_chances_and_the_raw_score_ranks(call, weight):
    found = call(NEW, "estimate", ["p", "q"], metrics=NAMES, weight=weight, **ON)
    for model in ("p", "q"):
        chance = fitted(REFERENCE[model], REFERENCE["y"], DF[model], weight and REFERENCE[weight])
        values = expected(DF[model], chance, DF[weight].to_numpy() if weight else 1.0)
        assert found.filter(model=model)["value"].to_list() == close(values)


def test_with_a_reference_scores_may_have_any_scale_and_labels_any_name():
    label = pl.when(pl.col("y") == 1).then(pl.lit("fraud")).otherwise(pl.lit("honest"))
    reference = REFERENCE.with_columns(y=label)
    on = {"threshold": 35.5, "truth": "y", "positive": "fraud"}
    plain = NEW.clf.estimate("p", **ON | {"threshold": 0.405})
    for given_as in (
        reference,
        reference.lazy(),
        reference.cast({"y": pl.Categorical}),
        reference.to_dict(),
    ):
        assert_same(NEW.clf.estimate(pl.col("p") * 100 - 5, reference=given_as, **on), plain)


@pytest.mark.parametrize("has_reference", [False, True])
@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_class_scores(average, has_reference):
    df, reference = predictions(200, classes=3), predictions(600, seed=1, classes=3)
    chances = scores = df["p0", "p1", "p2"].to_numpy()
    if has_reference:
        each = [fitted(reference[p], reference["y"] == c, df[p]) for c, p in CLASS_SCORES.items()]
        chances = (each / np.sum(each, axis=0)).T
    y, mass, scores = np.arange(3).repeat(len(df)), chances.T.ravel(), np.tile(scores, (3, 1))
    on = {"average": average, "sample_weight": mass}
    values = [sk.f1_score(y, scores.argmax(axis=1), **on)]
    values += [f(np.eye(3)[y], scores, **on) for f in OF_SCORES.values()]
    more = {"reference": reference, "truth": "y"} if has_reference else CALIBRATED
    found = df.drop("y").clf.estimate(
        CLASS_SCORES, metrics=["f1", *OF_SCORES], average=average, **more
    )
    assert found["value"].to_list() == close(np.transpose(values).ravel().tolist())
    assert found.select(pl.col("value").is_between("low", "high", "none").all()).item()


def test_layouts_of_class_scores_agree():
    df, names = predictions(200, classes=3), ["cat", "dog", "eel"]
    by_name = dict(zip(names, CLASS_SCORES.values(), strict=True))
    plain = df.clf.estimate(CLASS_SCORES, **CALIBRATED)
    assert_same(df.clf.estimate(by_name, **CALIBRATED), plain)
    assert_same(df.clf.estimate(pl.struct(**by_name), **CALIBRATED), plain)
    assert_same(df.clf.estimate(pl.concat_list(*by_name.values()), **CALIBRATED), plain)
    assert_same(
        df.clf.estimate(pl.concat_arr(*by_name.values()), score_labels=names, **CALIBRATED), plain
    )
    assert_same(
        NEW.clf.estimate({0: "p0", 1: "p1"}, threshold=0.4, **CALIBRATED),
        NEW.clf.estimate("p", threshold=0.4, **CALIBRATED),
    )


def test_the_bounds_of_accuracy_follow_the_moments_of_its_coins():
    p, w = DF["p", "w"].to_numpy().T
    right, share, z = np.maximum(p, 1 - p), w / w.sum(), norm.ppf(0.95)
    variance = np.sum(share**2 * right * (1 - right))
    skew = np.sum(share**3 * right * (1 - right) * (1 - 2 * right)) / variance * (z**2 - 1) / 6
    value, reach = np.sum(share * right), z * np.sqrt(variance)
    found = NEW.clf.estimate("p", metrics="accuracy", weight="w", level=0.9, **CALIBRATED)
    assert found["value", "low", "high"].row(0) == close(
        (value, value - reach + skew, value + reach), 1e-7
    )


@pytest.mark.parametrize(
    ("classes", "average"), [(2, "auto"), *product([3], ["macro", "weighted", "micro"])]
)
def test_bounds_are_the_quantiles_of_drawn_labels(classes, average):
    df, runs = predictions(400, classes=classes), 1000
    score = "p" if classes == 2 else CLASS_SCORES
    on = {"metrics": ["recall", "f1", "mcc", *OF_SCORES], "average": average}
    drawn = pl.concat([df.select(f"p{i}" for i in range(classes))] * runs)
    y = (np.random.default_rng(0).random((len(drawn), 1)) > drawn.to_numpy().cumsum(axis=1)).sum(1)
    drawn = drawn.with_columns(y=y, p="p1", run=pl.int_range(pl.len()) // len(df))
    realised = drawn.clf.metrics("y", score=score, by="run", **on)
    for name, low, high in df.clf.estimate(score, level=0.9, **on, **CALIBRATED)[
        "metric", "low", "high"
    ].rows():
        quantiles = np.quantile(realised[name], [0.05, 0.95])
        assert [low, high] == pytest.approx(quantiles, abs=0.07 * (high - low))


def test_a_reference_adds_its_own_noise():
    """With two scores, the fit is two shares of 100 rows, and prevalence is their mean."""
    reference = pl.DataFrame(
        {"y_score": [0, 0, 1, 1], "y_true": [0, 1, 0, 1], "c": [80, 20, 20, 80]}
    )
    df = pl.DataFrame({"y_score": [0, 1], "c": 200})
    found = df.clf.estimate(threshold=1, metrics="prevalence", reference=reference, count="c")
    reach = norm.ppf(0.975) * np.sqrt(0.16 / 400 + 0.16 / 200)
    assert found["value", "low", "high"].row(0) == pytest.approx(
        (0.5, 0.5 - reach, 0.5 + reach), abs=1e-3
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_bounds_of_an_area_discount_what_the_fit_smoothed_away(classes):
    """On the reference itself the fit gives about the ROC curve's hull, and labels the curve."""
    df, score = predictions(300, classes=classes), "p" if classes == 2 else CLASS_SCORES
    found = df.clf.estimate(score, metrics="roc_auc", reference=df, truth="y", level=0.68)
    value, low, high, realised = found["value", "low", "high", "realised"].row(0)
    assert value > realised + 0.004
    assert (low + high) / 2 == pytest.approx(realised, abs=1e-4)


def test_counts_and_tallies_give_what_their_rows_do(call):
    on = {"threshold": 0.4, "truth": "y", "by": "g"}
    rows, known = repeated(DF), repeated(REFERENCE)
    of_rows = rows.clf.estimate("p", reference=known, **on)
    assert_same(call(DF, "estimate", "p", reference=REFERENCE, count="c", **on), of_rows, 1e-7)
    counted, reference = (tally(each, "y", score="p", by="g") for each in (rows, known))
    assert_same(call(counted, "estimate", "p", reference=reference, **on), of_rows, 1e-7)


@given(small_frames())
def test_any_few_rows_give_ordered_bounds_or_null(df):
    for more in (CALIBRATED, {"reference": REFERENCE, "truth": "y"}):
        found = df.clf.estimate("p", threshold=0.5, metrics=NAMES, by="g", weight="w", **more)
        for value, low, high in found["value", "low", "high"].rows():
            assert (
                (low, high) == (None, None)
                if value is None
                else -1 <= low <= value <= high <= 1 + 1e-12
            )


def test_realised_values_wait_for_all_of_a_segments_labels(call):
    df = DF.with_columns(y=pl.when((pl.col("g") != "west") | (pl.col("q") > 0.5)).then("y"))
    found = call(df, "estimate", "p", metrics="roc_auc", by="g", **ON)
    arrived = [sk.roc_auc_score(*DF.filter(g=g)["y", "p"]) for g in ("east", "north")]
    assert found["realised"].to_list() == close([*arrived, None])
    assert_same(found.drop("realised"), NEW.clf.estimate("p", metrics="roc_auc", by="g", **ON))


@pytest.mark.parametrize("dtype", [pl.Null, pl.Int8, pl.Boolean, pl.Float64, pl.String])
def test_no_label_has_arrived(dtype):
    found = NEW.with_columns(y=pl.lit(None, dtype)).clf.estimate("p", **ON)
    assert_same(found.drop("realised"), NEW.clf.estimate("p", **ON))
    assert found["realised"].equals(pl.Series([None] * len(found), dtype=pl.Float64))


def test_a_threshold_for_each_segment():
    cuts = pl.DataFrame({"g": ["east", "north", "west"], "threshold": [0.3, 0.5, 0.7]})
    found = NEW.clf.estimate("p", threshold=cuts, metrics="accuracy", by="g", **CALIBRATED)
    for (g, cut), value in zip(cuts.rows(), found["value"], strict=True):
        p = DF.filter(g=g)["p"].to_numpy()
        assert value == close(np.where(p >= cut, p, 1 - p).mean())


@pytest.mark.parametrize("gap", [None, np.nan])
def test_missing_scores(call, gap):
    df = NEW.with_columns(p=pl.when(pl.col("g") != "west").then("p").otherwise(gap))
    with pytest.raises(DataError, match="'p'"):
        call(df, "estimate", "p", **ON)
    found = call(df, "estimate", "p", missing="drop", by="g", **ON)
    kept = NEW.filter(pl.col("g") != "west").clf.estimate("p", by="g", **ON)
    assert_same(found.drop("n_dropped")[:12], kept)
    assert set(found[12:]["n", "n_dropped", "value"].rows()) == {
        (0, df["p"].fill_nan(None).null_count(), None)
    }


def test_no_rows(call):
    assert call(NEW.clear(), "estimate", "p", by="g", **ON).is_empty()
    assert call(NEW.clear(), "estimate", "p", **CALIBRATED)["n", "value"].rows() == [(0, None)] * 2


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (REFERENCE.filter(y=1), "In `reference`: 'y' is 1 in every row"),
        (REFERENCE.filter(y=0), "In `reference`: 'y' is 0 in every row"),
        (REFERENCE.clear(), "In `reference`: It has no rows"),
        (REFERENCE.drop("y"), "In `reference`: `truth`: the frame has no column 'y'"),
        (REFERENCE.with_columns(p=np.nan), "In `reference`: Column 'p'"),
    ],
)
def test_a_reference_that_cannot_teach(call, reference, message):
    with pytest.raises(DataError, match=message):
        call(NEW, "estimate", "p", reference=reference, truth="y")


def test_scores_that_are_no_probabilities_need_a_reference(call):
    with pytest.raises(DataError, match="needs probabilities"):
        call(NEW, "estimate", pl.col("p") * 3, **CALIBRATED)


def test_one_named_class_is_too_few():
    with pytest.raises(DataError, match="names the class 'cat' alone"):
        NEW.clf.estimate({"cat": "p"}, **CALIBRATED)


def test_scores_that_a_reference_cannot_vouch_for():
    three = predictions(classes=3)
    with pytest.raises(DataError, match="`reference`: No row is of the class 2"):
        three.clf.estimate(CLASS_SCORES, reference=three.filter(pl.col("y") < 2), truth="y")
    with pytest.raises(DataError, match="less often of its class"):
        NEW.clf.estimate(1 - pl.col("p"), **ON)
    useless = NEW.clf.estimate(pl.col("w").alias("p"), metrics="prevalence", **ON)
    assert useless["value"].item() == pytest.approx(REFERENCE["y"].mean(), abs=0.01)
    with pytest.raises(DataError, match="do not sum to 1"):
        NEW.clf.estimate({"a": "p", "b": "q", "c": "p0"}, **CALIBRATED)


@pytest.mark.parametrize("n", [9, 300])
def test_a_segment_on_another_scale_is_null(call, n):
    df = NEW.head(n).with_columns(p=pl.col("p") * pl.when(g="west").then(100).otherwise(1))
    with pytest.warns(DataWarning, match="outside the range of `reference` in 1 of the segments"):
        found = call(df, "estimate", "p", metrics="accuracy", by="g", **ON)
    assert found.filter(pl.col("value").is_null())["g"].to_list() == ["west"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": "log_loss"}, "the calibration that an estimate has to assume"),
        ({"metrics": "ks"}, "takes count metrics"),
        ({"cluster": "user"}, "takes no `cluster`: only labels could show"),
        ({"reference": pl.col("g") == "east"}, "`reference` must be a frame of labelled rows"),
        ({"reference": None}, "reference='calibrated'"),
        ({"level": 95}, "`level` must be a number in"),
        ({"truth": "y"}, "no column 'y'"),
    ],
)
def test_bad_arguments_raise_at_the_call(arguments, message):
    with pytest.raises(DataError, match=message):
        NEW.lazy().clf.estimate("p", **CALIBRATED | arguments)


@pytest.mark.skipif(not CENSUS.exists(), reason="needs the census predictions in shared/data")
def test_real_predictions_are_estimated_as_closely_as_by_nannyml():
    """The figures are the mean absolute errors of NannyML 0.13.1's CBPE over these batches."""
    census, theirs = pl.read_parquet(CENSUS), {"accuracy": 0.0041, "f1": 0.0082, "roc_auc": 0.0047}
    later = census.filter(pl.col("batch") < 13, year=2018)
    on = {"reference": census.filter(year=2015), "truth": "employed", "by": "batch"}
    found = later.clf.estimate("score", metrics=list(theirs), **on)
    errors = found.group_by("metric").agg((pl.col("value") - pl.col("realised")).abs().mean())
    assert dict(errors.rows()) == pytest.approx(theirs, rel=0.05)


def test_the_bounds_of_average_precision_are_centred_on_what_labels_would_give():
    rng = np.random.default_rng(0)
    p = np.linspace(0.02, 0.5, 150)
    drawn = [sk.average_precision_score(rng.random(150) < p, p) for _ in range(600)]
    row = (
        pl.DataFrame({"p": p})
        .clf.estimate("p", metrics="average_precision", **CALIBRATED)
        .row(0, named=True)
    )
    assert (row["low"] + row["high"]) / 2 == pytest.approx(np.mean(drawn), abs=0.008)


def judged(seed, in_german):
    """A judge's pass is right 97 times in 100 in English."""
    rng = np.random.default_rng(seed)
    language, judge = rng.choice(["de", "en"], 6000), rng.random(6000) < 0.8
    chance = np.where(judge, np.where(language == "en", 0.97, in_german), 0.1)
    return pl.DataFrame(
        {"language": language, "judge": 1.0 * judge, "y": rng.random(6000) < chance}
    )


def test_a_fit_for_each_group_is_that_of_the_group_alone(call):
    on = ON | {"metrics": ["f1", "roc_auc"], "weight": "w"}
    found = call(NEW, "estimate", "p", by="g", fit_by="g", **on)
    for (g,), rows in NEW.group_by("g"):
        alone = rows.clf.estimate("p", **on | {"reference": REFERENCE.filter(g=g)})
        assert_same(found.filter(g=g).drop("g"), alone)


def test_fits_may_be_finer_than_the_segments():
    known = judged(0, in_german=0.7)
    new = judged(1, in_german=0.7).drop("y").cast({"language": pl.Categorical})
    on = {"reference": known, "truth": "y", "metrics": "prevalence", "fit_by": "language"}
    rates = known.group_by("language", "judge").agg(pl.mean("y"))
    expected = new.cast({"language": pl.String}).join(rates, ["language", "judge"])["y"].mean()
    assert new.clf.estimate("judge", **on)["value"].item() == close(expected)


def test_segments_that_are_calibrated_differently_get_a_fit_each(call):
    on = {"truth": "y", "metrics": "prevalence", "by": "language"}
    new, unlike = judged(1, in_german=0.7).drop("y"), judged(0, in_german=0.7)
    new = pl.concat([new, new.head(500).with_columns(language=pl.lit("fr"))])
    found = call(new, "estimate", "judge", reference=unlike, **on)
    pooled = call(new, "estimate", "judge", reference=unlike, fit_by=[], **on)
    assert found["value"].to_list()[:2] == pytest.approx([0.58, 0.796], abs=0.02)
    assert pooled["value"].to_list()[:2] == pytest.approx([0.688] * 2, abs=0.02)
    assert_same(found[2:], pooled[2:])
    on["reference"] = judged(0, in_german=0.97)
    assert_same(call(new, "estimate", "judge", **on), new.clf.estimate("judge", fit_by=[], **on))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"reference": "calibrated", "truth": None}, "needs one"),
        ({"reference": REFERENCE.drop("g")}, "In `reference`: `fit_by`"),
        ({"reference": REFERENCE.filter(g="east")}, "no rows where 'g' is 'north'"),
        ({"reference": REFERENCE.filter(pl.col("y").eq(1) | pl.col("g").ne("west"))}, "one class"),
    ],
)
def test_a_group_that_can_get_no_fit(more, cause):
    with pytest.raises(DataError, match=cause):
        NEW.clf.estimate("p", fit_by="g", **ON | more)
