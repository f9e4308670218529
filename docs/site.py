"""MkDocs hooks: the pages that are made from the README, the docstrings and the examples."""

import ast
import doctest
import json
import re
from html import escape, unescape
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
HIGHLIGHTED = re.compile(r'<div class="[^"]*highlight">.*?</div>', re.DOTALL)

# The theme would shrink a wide chart to a phone's width. It scrolls instead.
GALLERY_HEAD = """<script src="vega.js"></script>
<style>
.md-typeset .vega-embed svg.marks { max-width: none }
@media (max-width: 480px) { .vega-embed svg.marks { zoom: 0.8 } }
</style>

"""
SEARCH_SCRIPT = "search-from-disk.js"


def on_config(config):
    def section(names, folder):
        return [{name: f"{folder}/{name}.md"} for name in names]

    config.extra["polyfills"] = [SEARCH_SCRIPT]  # The theme's own would need a network.
    config.nav[4:4] = [
        {"Methods": section(PUBLIC, "api")},
        {"Functions and classes": section(OTHERS, "api")},
        {"Examples": ["examples.md", *section((p.stem for p in PROGRAMS), "programs")]},
    ]


def on_files(files, config):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = {
        "index.md": re.sub(r'(?<=[("])docs/', "", readme).replace("(examples)", "(examples.md)"),
        "examples.md": "# Examples\n\n" + "\n".join(map(_listed, PROGRAMS)),
        "CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").replace("(docs/", "("),
        "LICENSE": (ROOT / "LICENSE").read_text(encoding="utf-8"),
        "vega.js": vega_bundle(),
        "wide.css": ".md-grid { max-width: 70rem }",  # For lines of 100 characters.
        SEARCH_SCRIPT: _search_from_disk(files),
    }
    for name, item in (PUBLIC | OTHERS).items():
        path = f"{item.__module__}.{item.__qualname__}" if callable(item) else item.__name__
        # The heading is what a search finds first, so a method has it as it is typed.
        heading = f"clf.{name}" if name in PUBLIC else name
        options = f"    options: {{heading: {heading}, toc_label: {heading}}}"
        pages[f"api/{name}.md"] = f"---\nsearch: {{boost: 2}}\n---\n::: {path}\n{options}\n"
    for path in PROGRAMS:
        code = path.read_text(encoding="utf-8")
        pages[f"programs/{path.stem}.md"] = f"# {path.name}\n\n```python\n{code}```\n"
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, page, **_):
    markdown = markdown.replace("(../CHANGELOG.md)", "(CHANGELOG.md)")
    markdown = re.sub(r"\(\.\./(?:examples|benchmarks)/(\w+)\.py\)", r"(programs/\1.md)", markdown)
    if page.file.src_uri != "gallery.md":
        return markdown
    names = {}
    return GALLERY_HEAD + BLOCK.sub(lambda b: _drawn(b, names), markdown)


def on_page_content(html, page, **_):
    """Make the methods under See Also into links, and let an example be copied as code."""
    if not page.file.src_uri.startswith("api/"):
        return html
    html = HIGHLIGHTED.sub(_copied_as_code, html)
    named = re.compile(rf"<li><code>({'|'.join(PUBLIC)})</code>:")
    see_also = re.compile(r'<details class="see-also".*?</details>', re.DOTALL)
    return see_also.sub(
        lambda part: named.sub(r'<li><a href="\1.html"><code>\1</code></a>:', part[0]), html
    )


def _copied_as_code(block):
    """The theme's button copies `data-copy` in place of the text, which has prompts and output."""
    examples = doctest.DocTestParser().get_examples(unescape(re.sub("<[^>]+>", "", block[0])))
    code = escape("".join(example.source for example in examples))
    return block[0].replace("<div", f'<div data-copy="{code}"', 1) if examples else block[0]


def _search_from_disk(files):
    """A page that was opened from disk may not start a worker from a file, but may from text."""
    worker = next(file for file in files if re.search(r"workers/search.*\.js$", file.src_uri))
    address = f"URL.createObjectURL(new Blob([{json.dumps(worker.content_string)}]))"
    return f"Worker = class extends Worker {{ constructor() {{ super({address}) }} }};"


def _listed(path):
    summary = ast.get_docstring(ast.parse(path.read_bytes())).splitlines()[0]
    return f"- [{path.name}](programs/{path.stem}.md): {summary}"


def _drawn(block, names):
    """Run a block, and follow it with the chart of its last line, if that is one."""
    *steps, last = ast.parse(block[1]).body
    if not isinstance(last, ast.Expr):
        exec(block[1], names)
        return block[0]
    exec(ast.unparse(steps), names)
    spec, place = eval(ast.unparse(last), names).to_json(indent=None), f"chart-{block.start()}"
    script = f'<script>vegaEmbed("#{place}", {spec}, {{renderer: "svg", actions: false}})</script>'
    return f'{block[0]}\n<div style="overflow-x: auto"><div id="{place}"></div></div>\n{script}\n'
