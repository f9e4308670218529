"""The report as its readers meet it, in Chromium."""

import re

import numpy as np
import polars as pl
import pytest
from reports import payments
from scipy.stats import binomtest
from sklearn import metrics as sk
from support import AWKWARD_NAME, HOSTILE, close, predictions

DF, PAYMENTS = predictions(600), payments()
COUNTS = ["tp", "fp", "fn", "tn"]
FRAUD = {"score": ["old", "new"], "by": "country", "features": "channel"}
# Whatever sticks out of the page, or out of a box that scrolls.
CLIPPED = """[...document.querySelectorAll("html, .scroll, table, figure, figure > svg, p")]
  .filter((each) => each.getBoundingClientRect().right > innerWidth + 1
    || (!each.matches("svg") && each.scrollWidth > each.clientWidth + 1))
  .map((each) => `${each.closest("section")?.id} ${each.tagName}`)"""


@pytest.fixture(scope="module")
def fraud():
    return PAYMENTS.clf.report("fraud", **FRAUD)


@pytest.fixture(scope="module")
def fraud_cut():
    return PAYMENTS.clf.report("fraud", threshold=0.5, **FRAUD)


def words(page, selector):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def shown(page, name):
    return float(words(page, f"#{name}").replace(",", ""))


def choose(page, **choices):
    for name, choice in choices.items():
        page.locator(f"#{name}").select_option(label=choice)


def assert_counts_are_of(page, truth, score):
    tn, fp, fn, tp = sk.confusion_matrix(truth, score >= shown(page, "threshold")).ravel()
    assert [shown(page, name) for name in COUNTS] == [tp, fp, fn, tn]


def test_the_top_answers_in_a_few_sentences(fraud, open_page):
    page, y = open_page(fraud), PAYMENTS["fraud"]
    top = words(page, "header")
    assert f"40,000 rows with {y.sum()} positives (fraud): a prevalence of {y.mean():.1%}." in top
    assert f"new has the best ROC AUC, {sk.roc_auc_score(y, PAYMENTS['new']):.3f} against" in top
    assert "new is weak in Brazil" in top
    assert "new does worst where channel = phone" in top
    assert top.index("The probabilities of old are too high") < top.index("of new hold.")
    assert "Scripts are off" not in top


def test_each_segment_has_a_verdict_and_small_ones_a_mark(fraud, open_page):
    page = open_page(fraud)
    rows = page.locator("#winner-by-segment tbody tr").all()
    assert [(words(row, "td:first-child"), words(row, "td:last-child")) for row in rows] == [
        ("Brazil", "old is better"),
        ("France", "new is better"),
        ("Iceland small", "inconclusive"),
        ("India", "new is better"),
        ("Japan", "new is better"),
        ("Malta small", "inconclusive"),
    ]
    assert "Iceland small old 1,000 2" in words(page, "#segments tbody")


def test_rare_positives_are_judged_by_f1_and_the_page_says_so(fraud_cut, open_page):
    page = open_page(fraud_cut)
    f1 = sk.f1_score(PAYMENTS["fraud"], PAYMENTS["new"] >= 0.5)
    assert "The verdicts are by F1, as plain accuracy flatters" in words(page, "header")
    assert f"new has the best F1, {f1:.3f}" in words(page, "header")
    assert "F1" in words(page, "#slices thead")
    assert (shown(page, "threshold"), words(page, "#why")) == (
        0.5,
        "This is the threshold that was given.",
    )


def test_bare_scores_get_no_verdict_from_a_cut(fraud, open_page):
    page = open_page(fraud)
    assert "Which classes go wrong?" not in words(page, "h2")
    assert not re.search("F1|Recall|Accuracy", words(page, "header, #headline, #winner, #segments"))


def test_names_are_written_for_people(fraud_cut, open_page):
    everything = " ".join(
        open_page(fraud_cut).locator("main :is(td, th, p, svg)").all_text_contents()
    )
    assert "ROC AUC" in everything
    assert not re.search(
        r"roc_auc|average_precision|\bf1\b|True(?! cases)|False(?! [ap])", everything
    )


def test_the_explorer_opens_on_the_winner_at_its_best_f1_and_says_why(fraud, open_page):
    page, y, p = open_page(fraud), PAYMENTS["fraud"], PAYMENTS["new"]
    assert "model new" in words(page, "#explorer .finding")
    assert "the best F1 over all rows, a measure that suits rare" in words(page, "#why")
    assert_counts_are_of(page, y, p)
    precision, recall, _ = sk.precision_recall_curve(y, p)
    assert shown(page, "f1") == pytest.approx(
        max(2 * precision * recall / (precision + recall)), 0.02
    )


def test_controls_and_numbers_agree_after_going_back(fraud, open_page):
    page = open_page(fraud)
    choose(page, segment="Brazil", model="old")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#chart-roc svg")
    segment, model = (words(page, f"#{name} :checked") for name in ("segment", "model"))
    rows = PAYMENTS if segment == "All rows" else PAYMENTS.filter(country=segment)
    assert_counts_are_of(page, rows["fraud"], rows[model])
    # A browser that restores the controls does so without an input event.
    page.evaluate("segment.value = 2; model.value = 0; dispatchEvent(new Event('pageshow'))")
    page.wait_for_selector("[data-choice=segment]:text('France')")
    assert_counts_are_of(page, *PAYMENTS.filter(country="France")["fraud", "old"])


def test_a_clinician_reads_sensitivity_and_specificity_with_bounds(open_page):
    marker = [2.0] * 27 + [1.0] * 14 + [2.0] * 13 + [1.0] * 59
    df = pl.DataFrame({"ill": [True] * 41 + [False] * 72, "marker": marker})
    page = open_page(df.clf.report("ill", score="marker"))
    rates = words(page, "#explorer dl")
    assert "Recall (sensitivity) 0.659" in rates  # Rounded twice, 27 / 41 comes to 0.658.
    for name, hits, n in [("(sensitivity)", 27, 41), ("Specificity", 59, 72), ("NPV", 59, 73)]:
        low, high = binomtest(hits, n).proportion_ci(method="wilson")
        assert f"{name} {hits / n:.3f} {low:.3f} to {high:.3f}" in rates
    assert len(page.locator("#chart-roc .mark-area path").get_attribute("d")) > 20


@pytest.mark.parametrize("design", [{"weight": "w"}, {"cluster": "user"}])
def test_the_explorers_bounds_heed_weights_and_clusters(design, open_page):
    df = pl.concat([DF] * 2)
    page = open_page(df.clf.report("y", score="p", threshold=0.4, by="g", metrics="f1", **design))
    choose(page, segment="west")
    on = {"score": "p", "threshold": 0.4, "metrics": ["recall", "specificity", "precision", "npv"]}
    for row in df.filter(g="west").clf.intervals("y", **on, **design).to_dicts():
        bounds = [shown(page, f"{row['metric']}_{side}") for side in ("low", "high")]
        assert bounds == pytest.approx([row["low"], row["high"]], abs=3e-3)


def test_a_threshold_or_a_need_can_be_typed(open_page):
    df = DF.with_columns(pl.col("p").round(2))
    page = open_page(df.clf.report("y", score="p"))
    precision, recall, cuts = sk.precision_recall_curve(df["y"], df["p"])
    for box, typed, expected in [
        ("typed-threshold", "0.37", 0.37),
        ("least_recall", "0.9", cuts[recall[:-1] >= 0.9].max()),
        ("least_precision", "0.95", cuts[precision[:-1] >= 0.95].min()),
    ]:
        page.locator(f"#{box}").fill(typed)
        assert shown(page, "threshold") == expected
        assert_counts_are_of(page, df["y"], df["p"])
    for typed in ("80%", "0,8", "80", " .8"):
        page.locator("#least_recall").fill(typed)
        assert shown(page, "threshold") == cuts[recall[:-1] >= 0.8].max()
    page.locator("#least_recall").hover()
    page.mouse.wheel(0, 100)
    assert page.locator("#least_recall").input_value() == " .8"
    page.locator("#least_recall").fill("most")
    assert "is no number" in words(page, "#why")


@pytest.mark.parametrize("n", [80, 600])
def test_a_typed_threshold_has_its_own_counts_or_says_whose(n, open_page):
    df = DF.head(n)
    page = open_page(df.clf.report("y", score="p"))
    scores = df["p"].sort()
    for wish in [0.0001, 0.3712, scores[40] - 1e-7, scores[40] + 1e-7, 0.9999]:
        page.locator("#typed-threshold").fill(str(wish))
        assert_counts_are_of(page, df["y"], df["p"])
        is_exact = shown(page, "threshold") == wish
        assert is_exact or (n > 80 and "the next threshold up" in words(page, "#why"))


def test_a_threshold_outlasts_another_model_a_reload_and_going_back(fraud, open_page):
    page = open_page(fraud)
    page.locator("#typed-threshold").fill("0.1")
    choose(page, model="old", segment="Japan")
    for leave in (lambda: None, page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        page.wait_for_selector("#chart-roc svg")
        assert shown(page, "threshold") == 0.1
        assert_counts_are_of(page, *PAYMENTS.filter(country="Japan")["fraud", "old"])


@pytest.mark.parametrize("as_frame", [True, False])
def test_a_segment_opens_at_its_own_threshold(as_frame, open_page):
    cuts = {"east": 0.31, "north": 0.523, "west": 0.7}
    table = pl.DataFrame({"g": list(cuts), "threshold": list(cuts.values())})
    threshold = table if as_frame else pl.col("g").replace_strict(cuts)
    page = open_page(DF.clf.report("y", score="p", by="g", threshold=threshold))
    assert "no one threshold" in words(page, "#why")
    for name, cut in cuts.items():
        choose(page, segment=name)
        assert shown(page, "threshold") == cut
        assert_counts_are_of(page, *DF.filter(g=name)["y", "p"])


def test_the_worst_class_is_offered_and_its_two_recalls_explained(open_page):
    rng = np.random.default_rng(0)
    y = rng.choice(20, 4000, p=np.arange(25, 5, -1) / 310)
    scores = rng.random((4000, 20)) + np.eye(20)[y] * (y != 19)[:, None]
    page = open_page(pl.DataFrame({"y": y, "p": scores}).clf.report("y", score="p"))
    choose(page, **{"class": "19"})
    assert "so its recall and precision differ from that table's" in words(page, "#explorer")


def test_no_word_is_broken_on_a_phone(fraud_cut, open_page):
    script = """() => {
        const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
        while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
        return broken;
    }"""
    models = [
        pl.col(c).alias(n)
        for c, n in {"p": "challenger", "q": "champion", "p0": "incumbent"}.items()
    ]
    audit = DF.clf.report("y", "pred", across="g")
    for report in (fraud_cut, DF.clf.report("y", score=models, by="g"), audit):
        page = open_page(report, width=340)
        assert page.evaluate(script) == []
        assert page.evaluate(CLIPPED) == []


def test_each_model_has_thresholds_on_its_own_scale(open_page):
    df = DF.with_columns(large=pl.col("q") * 400 + 3, small=pl.col("p") / 50)
    page = open_page(df.clf.report("y", score=["large", "small"]))
    for model in ("small", "large"):
        choose(page, model=model)
        fpr, tpr, _ = sk.roc_curve(df["y"], df[model])
        youden = shown(page, "recall") + shown(page, "specificity") - 1
        assert youden == pytest.approx(max(tpr - fpr), abs=0.01)
        page.locator("#step").press("End")
        assert shown(page, "threshold") == pytest.approx(df[model].max(), rel=0.1)
        assert_counts_are_of(page, df["y"], df[model])


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_explorer_counts_each_segment_model_and_class(weight, open_page):
    df = predictions(900, classes=3).with_columns(
        old=pl.concat_arr("p1", "p0", "p2"),
        new=pl.concat_arr(pl.col("p0", "p1", "p2").cast(pl.Float32)),
    )
    page = open_page(df.clf.report("y", score=["old", "new"], by="g", weight=weight))
    seen = set()
    for step, segment, model, label in [
        (20, "All rows", "old", 0),
        (90, "west", "new", 2),
        (60, "east", "new", 1),
    ]:
        choose(page, segment=segment, model=model, **{"class": str(label)})
        page.locator("#step").fill(str(step))
        rows = df if segment == "All rows" else df.filter(g=segment)
        called = rows[model].to_numpy()[:, label] >= shown(page, "threshold")
        matrix = sk.confusion_matrix(rows["y"] == label, called, sample_weight=weight and rows["w"])
        tn, fp, fn, tp = matrix.ravel().tolist()
        assert [shown(page, name) for name in COUNTS] == close([tp, fp, fn, tn], 1e-6)
        assert shown(page, "precision") == pytest.approx(tp / (tp + fp), abs=5e-4)
        marker = page.locator("#chart-roc .mark-symbol.role-mark path").get_attribute("transform")
        x, y = map(float, re.findall(r"[\d.]+", marker))
        assert (x / 250, 1 - y / 250) == pytest.approx((fp / (fp + tn), tp / (tp + fn)), abs=1e-3)
        seen.add(page.locator("#chart-scores .mark-rule.role-mark line").get_attribute("transform"))
    assert len(seen) == 3


def test_every_part_counts_the_same_rows(open_page):
    df = DF.with_columns(pl.when(pl.col("c") > 1).then("pred"))
    page = open_page(df.clf.report("y", "pred", score="p", missing="drop"))
    assert sum(shown(page, name) for name in COUNTS) == df["pred"].count()
    assert f"{df['pred'].null_count()} more had missing values" in words(page, "header")


def test_a_segment_of_one_class_is_marked(open_page):
    is_odd = (pl.col("user") < 5) & (pl.col("y") == 1)
    page = open_page(DF.clf.report("y", score="p", by=pl.when(~is_odd).then("g")))
    assert words(page, "#segments .key small") == "one class, small"
    choose(page, segment="(null)")
    assert words(page, "#fpr") == "undefined"


def test_the_wheel_scrolls_the_page_over_every_chart(fraud, open_page):
    page = open_page(fraud)
    for chart in page.locator("figure > svg").all():
        chart.hover()
        top, ticks = page.evaluate("scrollY"), chart.locator(".role-axis").all_text_contents()
        page.mouse.wheel(0, -60)
        page.wait_for_function(f"scrollY < {top}", timeout=5000)
        assert chart.locator(".role-axis").all_text_contents() == ticks


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("print", 680)])
def test_nothing_is_clipped_on_a_phone_or_on_paper(media, width, fraud_cut, open_page):
    models = [pl.col("p").round(i + 1).alias(f"gradient_boosting_v{i}") for i in range(8)]
    crowded = DF.clf.report("y", score=models, threshold=0.5, by=pl.col("g") + "_" + "x" * 60)
    for report in (fraud_cut, crowded):
        page = open_page(report, width=width)
        page.emulate_media(media=media)
        assert page.evaluate(CLIPPED) == []


def test_without_scripts_there_is_a_notice_and_the_tables(fraud, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(fraud.to_html())
        assert page.locator("#notice").is_visible()
        assert all(table.is_visible() for table in page.locator("table").all())
        assert not page.locator("#step").is_visible()
        assert_counts_are_of(page, PAYMENTS["fraud"], PAYMENTS["new"])


def test_hostile_text_stays_text(open_page):
    df = DF.select(
        pl.col("y").replace_strict({0: "no", 1: HOSTILE}),
        pl.col("g").replace("east", HOSTILE).alias(AWKWARD_NAME),
        pl.when(pl.col("g") == "east").then("q").otherwise(np.sqrt(pl.col("p"))).alias(HOSTILE),
        "q",
    )
    on = {"score": [HOSTILE, "q"], "by": AWKWARD_NAME, "features": AWKWARD_NAME, "threshold": 0.6}
    report = df.clf.report("y", positive=HOSTILE, title=HOSTILE + "{{ 1 + 1 }}", **on)
    page = open_page(report)
    assert page.title() == words(page, "h1") == HOSTILE + "{{ 1 + 1 }}"
    for name in ("summary", "headline", "winner", "explorer", "calibration", "classes", "segments"):
        assert HOSTILE in words(page, f"#{name}")
    assert "<script" not in report._repr_html_()


def test_hostile_classes_and_features_stay_text_over_time(open_page):
    names = [HOSTILE, "constructor", AWKWARD_NAME]
    df = predictions(600, classes=3).select(
        pl.col("y").replace_strict(dict(enumerate(names))),
        pl.col("g").replace("east", HOSTILE).alias(HOSTILE),
        p=pl.concat_arr("p0", "p1", "p2"),
        day=(pl.col("user") % 3).cast(pl.Date),
    )
    df = df.with_columns(
        p=pl.when(pl.col("day") > pl.min("day")).then(pl.col("p").shuffle(0)).otherwise("p")
    )
    page = open_page(df.clf.report("y", score="p", score_labels=names, by="day", features=HOSTILE))
    for part in ("drift", "causes", "confusions", "calibration"):
        drawn = " ".join(page.locator(f"#{part} svg").all_text_contents())
        assert "</script>" in drawn.replace("\u2060", "")
    assert page.locator("#calibration svg .role-title").all_text_contents()[-1].startswith("constr")


def test_the_left_arrow_moves_the_slider_through_every_step(open_page):
    df = DF.head(30)
    page = open_page(df.clf.report("y", score="p"))
    page.locator("#step").press("End")
    seen = [shown(page, "threshold")]
    for _ in range(12):
        page.locator("#step").press("ArrowLeft")
        seen.append(shown(page, "threshold"))
    assert seen == sorted(set(seen), reverse=True)
    assert_counts_are_of(page, df["y"], df["p"])


@pytest.mark.parametrize("n", [80, 600])
def test_a_threshold_above_all_scores_selects_none(n, open_page):
    page = open_page(DF.head(n).clf.report("y", score="p"))
    page.locator("#typed-threshold").fill("7")
    assert shown(page, "threshold") == 7
    assert_counts_are_of(page, DF["y"][:n], DF["p"][:n])


def test_a_changed_address_is_followed(fraud, open_page):
    page = open_page(fraud)
    page.evaluate("location.hash = 'model=0&typed-threshold=0.1'")
    page.wait_for_selector("[data-choice=model]:text('old')")
    assert shown(page, "threshold") == 0.1
    assert_counts_are_of(page, PAYMENTS["fraud"], PAYMENTS["old"])


def test_the_chart_of_drift_can_be_read_on_a_phone(on_phone):
    df = predictions(6000).with_columns(day=(pl.row_index() // 100).cast(pl.Date))
    page = on_phone(df.clf.report("y", score="p", by="day", features=["g", "c"]))
    labels = page.locator("#drift .role-axis-label text:not([opacity='0'])")
    labels.first.wait_for()
    assert min(label.bounding_box()["height"] for label in labels.all()) > 8
