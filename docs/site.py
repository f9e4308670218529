"""MkDocs hooks: the pages that are made from the README, the docstrings and the examples."""

import ast
import re
from inspect import getmembers, isfunction
from pathlib import Path

from mkdocs.structure.files import File

from polars_clfeval import Clf, ClfExpr, Report, metric, scorer, tally
from polars_clfeval._report.page import vega_bundle

ROOT = Path(__file__).parents[1]
PUBLIC = {name: f for name, f in getmembers(Clf, isfunction) if not name.startswith("_")}
OTHERS = {"Clf": Clf, "expression": ClfExpr.metric, "Report": Report}
OTHERS |= {"metric": metric, "scorer": scorer, "tally": tally}
PROGRAMS = [*sorted(ROOT.glob("examples/*.py")), ROOT / "benchmarks/contests.py"]
BLOCK = re.compile(r"```python\n(.*?)```\n", re.DOTALL)


def on_config(config):
    def section(names, folder):
        return [{name: f"{folder}/{name}.md"} for name in names]

    config.nav[3:3] = [
        {"Methods": section(PUBLIC, "api")},
        {"Functions and classes": section(OTHERS, "api")},
        {"Examples": ["examples.md", *section((p.stem for p in PROGRAMS), "programs")]},
    ]


def on_files(files, config):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = {
        "index.md": re.sub(r'(?<=[("])docs/', "", readme).replace("(examples)", "(examples.md)"),
        "examples.md": "# Examples\n\n" + "\n".join(map(_listed, PROGRAMS)),
        "LICENSE": (ROOT / "LICENSE").read_text(encoding="utf-8"),
        "vega.js": vega_bundle(),
    }
    for name, item in (PUBLIC | OTHERS).items():
        path = f"{item.__module__}.{item.__qualname__}" if callable(item) else item.__name__
        pages[f"api/{name}.md"] = f"::: {path}\n"
    for path in PROGRAMS:
        code = path.read_text(encoding="utf-8")
        pages[f"programs/{path.stem}.md"] = f"# {path.name}\n\n```python\n{code}```\n"
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, page, **_):
    markdown = re.sub(r"\(\.\./(?:examples|benchmarks)/(\w+)\.py\)", r"(programs/\1.md)", markdown)
    if page.file.src_uri != "gallery.md":
        return markdown
    names = {}
    return '<script src="vega.js"></script>\n\n' + BLOCK.sub(lambda b: _drawn(b, names), markdown)


def _listed(path):
    summary = ast.get_docstring(ast.parse(path.read_bytes())).splitlines()[0]
    return f"- [{path.name}](programs/{path.stem}.md): {summary}"


def _drawn(block, names):
    """Run a block, and follow it with the chart of its last line, if that is one."""
    *steps, last = block[1].splitlines()
    if not last.endswith(".plot()"):
        exec(block[1], names)
        return block[0]
    exec("\n".join(steps), names)
    spec, place = eval(last, names).to_json(indent=None), f"chart-{block.start()}"
    script = f'<script>vegaEmbed("#{place}", {spec}, {{renderer: "svg", actions: false}})</script>'
    return f'{block[0]}\n<div style="overflow-x: auto"><div id="{place}"></div></div>\n{script}\n'
