"""Charts whose saved page fits a phone, answers a tap, and saves a picture by keyboard."""

from html import escape
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt

# Vega shows a tooltip when the pointer moves, which a finger's tap does not do.
TOUCH_SCRIPT = """
addEventListener("click", ({ target, clientX, clientY, pointerType }) => {
  if (pointerType === "mouse" || !target.closest("svg.marks, canvas.marks")) return;
  for (const type of ["pointerover", "pointermove"]) {
    target.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX, clientY }));
  }
});
"""
# The menu makes its picture when a mouse button goes down, so a key would save the page itself.
_KEYBOARD_SCRIPT = """
addEventListener("keydown", (event) => {
  const link = event.target.closest(".vega-actions a[download]");
  if (!link || event.key !== "Enter") return;
  event.preventDefault();
  const made = new MutationObserver(() => (made.disconnect(), link.click()));
  made.observe(link, { attributeFilter: ["href"] });
  link.dispatchEvent(new MouseEvent("mousedown"));
});
"""
_HEAD = """<head>
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>{title}</title>
  <style>
    #vis.vega-embed {{ box-sizing: border-box; }}
    #vis .chart-wrapper {{ min-width: 0; }}
    #vis svg.marks {{ max-width: 100%; height: auto; }}
  </style>
  <script>{scripts}</script>"""


class SavedForReaders(alt.TopLevelMixin):
    """Pages are drawn as SVG unless the caller says otherwise, as a scaled canvas misses taps."""

    def to_html(self, *args: Any, **kwargs: Any) -> str:
        return self._for_readers(super().to_html(*args, **_as_svg(kwargs)))

    def save(self, fp: Any, format: Any = None, *args: Any, **kwargs: Any) -> None:
        is_path = isinstance(fp, str | PathLike)
        if (format or (is_path and Path(fp).suffix.removeprefix("."))) != "html":
            return super().save(fp, format, *args, **kwargs)
        super().save(page := StringIO(), "html", *args, **_as_svg(kwargs))
        html = self._for_readers(page.getvalue())
        _ = Path(fp).write_text(html, encoding="utf-8") if is_path else fp.write(html)

    def _for_readers(self, html: str) -> str:
        title = getattr(self, "title", None)
        text = getattr(title, "text", title)
        head = _HEAD.format(
            title=escape(text if isinstance(text, str) else "Chart"),
            scripts=TOUCH_SCRIPT + _KEYBOARD_SCRIPT,
        )
        return html.replace("<head>", head, 1)


def _as_svg(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | {
        "embed_options": {"renderer": "svg"} | (arguments.get("embed_options") or {})
    }
