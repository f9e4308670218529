"""Numbers and users' text as a chart prints them."""

import re
from math import floor, isinf, log10

import numpy as np

GREY = "#8c959f"
# Ink that can be read on whatever background the caller's theme sets.
INK = {"expr": "luminance(background) < 0.3 ? '#e6e9ec' : '#24292f'"}
# The width of a letter in pixels, on the generous side.
LETTER = 6
JOINER = "\u2060"
_MARKUP = re.compile(r"<(?=[/!?a-zA-Z])")
# Vega looks names up in plain objects, where these are taken.
_INHERITED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)
# No SVG may hold these, so each becomes the sign that Unicode has for it.
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_PICTURES |= {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}


def inert(text: str) -> str:
    """Altair pastes text into a page's script, so an invisible joiner keeps it from being markup.

    A title must go to an axis, legend or header: a channel's own is pasted into expressions.
    """
    text = _MARKUP.sub("<" + JOINER, text.translate(_PICTURES))
    return text + JOINER * bool(_INHERITED.fullmatch(text))


def printed(value: float | None) -> str:
    if value is None or value != value:
        return "undefined"
    if isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) < 1e-12:  # What a sum leaves over is no number to show, and neither is its sign.
        return "0.000"
    if abs(value) < 1e-3:
        return np.format_float_positional(value, precision=2, fractional=False)
    return format(value, ",.0f" if abs(value) >= 1e3 else ".3f")


def printed_apart(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A value and its bounds, with more digits where those would read alike."""
    width = high - low
    if not 1e-12 < width < 0.003:
        return printed(value), printed(low), printed(high)
    digits = 1 - floor(log10(width))
    return f"{value:z.{digits}f}", f"{low:z.{digits}f}", f"{high:z.{digits}f}"


def counted(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
