"""The report: one offline page, built from the methods' results on one frame."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path

import polars as pl

from polars_clfeval._errors import DataError

OTHER_FORMATS = {
    ".pdf",
    ".png",
    ".jpg",
    ".jpeg",
    ".svg",
    ".docx",
    ".pptx",
    ".xlsx",
    ".csv",
    ".json",
    ".md",
}
DEFAULT_TITLE = "Classifier report"


@dataclass(frozen=True)
class Report:
    """A self-contained HTML page of aggregates, as `df.clf.report(...)` returns it.

    Attributes
    ----------
    findings : DataFrame
        A row for each sentence at the top of the page, the most important first.

        - `kind`: "reversed", "missing labels", "gap", "change", "winner", "value", "refusals",
          "errors", "weak class", "weak segment", "weak slice", "miscalibration", "segment winner",
          "drift", "all clear" or "few cases".
        - `model`: null if there is only one, or if the finding is about none.
        - `metric`: "prevalence" for the rate of positives.
        - `subject`: the segments, slice, classes, groups or columns; null for all rows.
        - `direction`: 1 for better and -1 for worse, or for higher and lower where neither is
          better. A gap's is its side of the line, so 1 for too many errors. It is 0 where
          nothing is sure.
        - `size`: how far a value moved or falls short; a gap's ratio; a drift's PSI.
        - `start`, `end`: the first and the last period affected. `end` is null while it lasts.
        - `text`: the sentence.
    """

    title: str
    _html: str = field(repr=False)
    findings: pl.DataFrame = field(repr=False, compare=False)

    def to_html(self) -> str:
        """The whole page."""
        return self._html

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page, as HTML."""
        if (suffix := Path(path).suffix.lower()) in OTHER_FORMATS:
            raise DataError(
                f"A report is an HTML page, and cannot be saved as {suffix}. Save it as .html. For "
                "a PDF, open that in a browser and print the page."
            )
        Path(path).write_text(self._html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{escape(self._html)}" '
            f'title="{escape(self.title)}" style="width:100%;height:900px;border:0"></iframe>'
        )
