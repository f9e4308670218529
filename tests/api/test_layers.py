"""Each part imports only from itself and the parts that the manual lists above it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_part_imports_from_a_later_one():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = [re.findall(r"`(\w+)", row) for row in re.findall(r"^\| (`_.*?) \|", page, re.M)]
    layer = {part: number for number, parts in enumerate(rows) for part in parts}
    for path in (ROOT / "polars_clfeval").glob("_[a-z]*/**/*.py"):
        imported = re.findall(r"from polars_clfeval\.(\w+)", path.read_text(encoding="utf-8"))
        later = [part for part in imported if layer[part] > layer[path.parent.name]]
        assert not later, path
