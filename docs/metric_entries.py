"""Write each metric's range, direction and names into metrics.md, from the registry.

python docs/metric_entries.py
"""

import re
from pathlib import Path

from polars_clfeval import metric
from polars_clfeval._metrics.registry import REGISTRY, one_metric

PAGE = Path(__file__).with_name("metrics.md")
# An entry's heading holds a name or a call, and the line in italics under it is ours to write.
ENTRY = re.compile(r"^### `(.+)`\n\n\*.*\*$", re.MULTILINE)
DIRECTIONS = {True: "more is better", False: "less is better", None: "no direction"}


def meant(heading):
    return eval(heading, {"metric": metric}) if "(" in heading else one_metric(heading)


def names_of(entry):
    """The registry's names for this very metric."""

    def unnamed(each):
        return vars(each) | {"name": "", "title": ""}

    return [name for name, each in REGISTRY.items() if unnamed(each) == unnamed(entry)]


def facts(heading):
    entry = meant(heading)
    low, high = (
        f"{end:.2g}".replace("inf", "∞").replace("-", "\N{MINUS SIGN}") for end in entry.range
    )
    direction = (
        DIRECTIONS[entry.greater_is_better] if entry.ideal is None else f"ideally {entry.ideal:g}"
    )
    sentences = [f"From {low} to {high}; {direction}."]
    if entry.name != heading:
        sentences.append(f"Column: `{entry.name}`.")
    if others := [f"`{name}`" for name in names_of(entry) if name != entry.name]:
        sentences.append(f"Also by the name {' or '.join(others)}.")
    return " ".join(sentences)


def filled(text):
    return ENTRY.sub(lambda entry: f"### `{entry[1]}`\n\n*{facts(entry[1])}*", text)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
