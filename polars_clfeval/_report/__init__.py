"""The report: one offline page, built from the results of one request."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from shutil import copymode
from uuid import uuid4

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
        """Write the page. A file already there keeps its mode, and stays until the new is whole."""
        if Path(path).exists() and not Path(path).is_file():  # A pipe or a device must stay one.
            Path(path).write_text(self._html, encoding="utf-8")
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid4().hex}.html")
        try:
            replaces = target.exists()
            draft.touch(0o600 if replaces else 0o666)
            draft.write_text(self._html, encoding="utf-8")
            if replaces:
                copymode(target, draft)
            draft.replace(target)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, str(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{escape(self._html)}" '
            f'title="{escape(self.title)}" style="width:100%;height:900px;border:0"></iframe>'
        )
