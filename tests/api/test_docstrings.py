"""`help` and an editor show every argument, and the columns that really come back."""

import re
from inspect import Parameter, getdoc, getmembers, isfunction, signature

import pytest
from support import in_parts, predictions

from polars_clfeval import Clf, ClfExpr

METHODS = {name: f for name, f in getmembers(Clf, isfunction) if not name.startswith("_")}
NEEDS = {
    "compare": {"score": ["p", "q"]},
    "pick_threshold": {"maximize": "f1"},
    "find_slices": {"features": "g"},
    "explain_change": {"across": "c", "features": "q"},
    "estimate": {"reference": "calibrated"},
}
WITHOUT_LABELS = {"drift": {"columns": "p", "across": "c"}}
# The arguments under which a result has its optional columns.
WITH_ALL_COLUMNS = {"level": 0.9, "average": None, "normalize": "truth", "candidate": "c"}


@pytest.mark.parametrize("method", [*METHODS.values(), ClfExpr.metric], ids=lambda f: f.__name__)
def test_every_parameter_is_explicit_and_documented(method):
    parameters = list(signature(method).parameters.values())[1:]
    assert Parameter.VAR_KEYWORD not in {parameter.kind for parameter in parameters}
    listed, rest = getdoc(method).split("Parameters\n----------\n")[1].split("\nReturns\n")
    documented = ", ".join(re.findall(r"^\w.*$", listed, re.M)).split(", ")
    assert sorted(documented) == sorted(parameter.name for parameter in parameters)
    for shared in re.findall(r"^(\w.*)\n +See `Clf`", listed, re.M):
        assert {*shared.split(", ")} <= {*re.findall(r"^- `(\w+)`:", getdoc(Clf), re.M)}
    assert "\nExamples\n--------\n>>> " in rest


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"split", "plot", "table", "report"}))
def test_the_documented_columns_are_those_returned(name):
    arguments = WITHOUT_LABELS.get(name) or {"truth": "y", "score": "p"} | NEEDS.get(name, {})
    result = METHODS[name](in_parts(predictions()).lazy().clf, **arguments)
    returns = getdoc(METHODS[name]).split("Columns:")[1].split(".")[0]
    documented = [
        n for names in re.findall(r"`([^`]+)`", returns) for n in re.findall(r"\w+", names)
    ]
    named_by_arguments = {"c", "g", "precision", "recall", "f1", "roc_auc", "average_precision"}
    named_by_arguments |= {*predictions().columns, "split"} if name == "find_errors" else set()
    columns = [c for c in result.collect_schema() if c in documented or c not in named_by_arguments]
    assert [c for c in documented if c in columns] == columns

    parameters = signature(METHODS[name]).parameters
    more = {key: value for key, value in WITH_ALL_COLUMNS.items() if key in parameters}
    if "metric" in parameters:  # It is one number, so not one per class.
        more.pop("average")
    fuller = METHODS[name](in_parts(predictions()).lazy().clf, **arguments | more)
    # These need arguments that exclude the others.
    rare = {"runs", "sd", "area_sd"} if "run" in parameters else {"pooled_from"}
    known = {*columns, *fuller.collect_schema(), *parameters, "model", "None"}
    assert set(documented) <= known | rare


def parameter_texts(method):
    listed = getdoc(method).split("Parameters\n----------\n")[1].split("\n\nReturns\n")[0]
    found = re.findall(r"^(\w+)\n((?: .*\n?)+)", listed, re.M)
    return {name: " ".join(text.split()) for name, text in found}


# The shared arguments, each with the methods in which it means something else.
SHARED = dict.fromkeys(["score", "pred", "by", "bootstrap", "candidate", "split", "held_out"], "")
SHARED |= {"truth": "estimate", "threshold": "report"}


@pytest.mark.parametrize("name", SHARED)
def test_a_shared_parameter_has_one_text(name):
    """A method may go on after it with words of its own."""
    documented = (parameter_texts(f) for m, f in METHODS.items() if m not in SHARED[name].split())
    texts = [each[name].removesuffix(".") for each in documented if name in each]
    shared = min(texts, key=len)
    assert [text[: len(shared)] for text in texts] == [shared] * len(texts)
    assert texts.count(shared) > 1


@pytest.mark.parametrize("name", METHODS)
def test_a_method_points_to_others_and_prints_its_result(name):
    related, example = getdoc(METHODS[name]).split("See Also\n--------\n")[1].split("Examples\n")
    assert set(re.findall(r"^- `(\w+)`:", related, re.M)) <= METHODS.keys() - {name}
    assert ("\nshape: (" in example) == (name not in ("plot", "report"))
