"""Each part imports only from itself and the parts that the manual lists above it."""

import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "polars_clfeval"
PAGE = (PACKAGE.parent / "docs/architecture.md").read_text(encoding="utf-8")
ROWS = [
    re.findall(r"`([\w/]+?)(?:/|\.py)`", row) for row in re.findall(r"^\| (`_.*?) \|", PAGE, re.M)
]
LAYER = {part.replace("/", "."): number for number, parts in enumerate(ROWS) for part in parts}


def layer_of(module):
    return LAYER[max((part for part in LAYER if f"{module}.".startswith(f"{part}.")), key=len)]


def imported_by(path):
    """The package's modules that a file needs at run time."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("polars_clfeval"):
            yield from (f"{node.module}.{each.name}".partition(".")[2] for each in node.names)


def test_no_part_imports_from_a_later_one():
    for path in PACKAGE.glob("_[a-z]*/**/*.py"):
        own = layer_of(".".join(path.relative_to(PACKAGE).with_suffix("").parts))
        assert not [module for module in imported_by(path) if layer_of(module) > own], path


def test_the_core_knows_no_layout_no_feature_and_no_numpy():
    for path in PACKAGE.glob("_core/*.py"):
        words = r"numpy|abstain|refusals|proxy|score_of|score_labels|pl\.Struct|\.run\b"
        assert not re.findall(words, path.read_text(encoding="utf-8")), path
