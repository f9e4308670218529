"""The report: one offline page, built from the methods' results on one frame."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path

DEFAULT_TITLE = "Classifier report"


@dataclass(frozen=True)
class Report:
    """A self-contained HTML page of aggregates, as `df.clf.report(...)` returns it."""

    title: str
    _html: str = field(repr=False)

    def to_html(self) -> str:
        """The whole page."""
        return self._html

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page."""
        Path(path).write_text(self._html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{escape(self._html)}" '
            f'title="{escape(self.title)}" style="width:100%;height:900px;border:0"></iframe>'
        )
