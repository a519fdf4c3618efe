"""Charts of random numbers, as SVG."""

import itertools
import math

import numpy as np

from gazeseg_export.pages.theme import Theme

_WIDTH, _HEIGHT = 400, 240
_AXIS, _BASE = 36, 216


def chart(theme: Theme, in_parts: bool) -> str:
    """A chart within a page is one element. With `in_parts` it is the whole stimulus, and each bar is one."""
    values = theme.random.uniform(0.12, 1, theme.between(3, 9))
    if in_parts:
        marks, whole = _bars(theme, values, 'data-kind="bar"'), ""
    else:
        marks, whole = theme.pick([_bars, _bars, _lines, _dots, _pie])(theme, values), 'data-kind="chart"'
    paper = theme.pick(["none", theme.paper()])
    return (
        f'<svg {whole} viewBox="0 0 {_WIDTH} {_HEIGHT}" font-size="{theme.between(7, 11)}" fill="currentColor" '
        f'style="background:{paper};max-height:78vh;flex:none">{marks}</svg>'
    )


def _axes(theme: Theme, count: int) -> str:
    reach, step = theme.pick([4, _WIDTH]), theme.between(1, 50)
    rules = "".join(
        f'<path d="M{_AXIS} {y}h{reach}" stroke="#8886"/><text x="8" y="{y + 3}">{number * step}</text>'
        for number, y in enumerate(range(_BASE, 10, -theme.between(35, 60)))
    )
    ticks = "".join(f'<text x="{x - 8}" y="{_BASE + 16}">{theme.between(1, 2030)}</text>' for x in _places(count))
    return f'{rules}{ticks}<path d="M{_AXIS} 8V{_BASE}H{_WIDTH}" fill="none" stroke="currentColor"/>'


def _places(count: int) -> list[float]:
    return [_AXIS + (_WIDTH - _AXIS) * (number + 0.5) / count for number in range(count)]


def _bars(theme: Theme, values: np.ndarray, label: str = "") -> str:
    width = (_WIDTH - _AXIS) / len(values) * theme.random.uniform(0.45, 0.85)
    shared = theme.pick([theme.colour(), None])
    return _axes(theme, len(values)) + "".join(
        f'<rect {label} x="{x - width / 2}" y="{_BASE - 200 * value}" width="{width}" height="{200 * value}" '
        f'fill="{shared or theme.colour()}"/>'
        for x, value in zip(_places(len(values)), values, strict=True)
    )


def _lines(theme: Theme, values: np.ndarray) -> str:
    def line() -> str:
        corners = zip(_places(len(values)), _BASE - 200 * theme.random.permutation(values), strict=True)
        path = " ".join(f"{x},{y}" for x, y in corners)
        return f'<polyline points="{path}" fill="none" stroke="{theme.colour()}" stroke-width="2.5"/>'

    return _axes(theme, len(values)) + "".join(line() for _ in range(theme.between(1, 3)))


def _dots(theme: Theme, values: np.ndarray) -> str:
    colour, places = theme.colour(), theme.random.uniform((_AXIS + 5, 12), (_WIDTH - 5, _BASE), (8 * len(values), 2))
    return _axes(theme, len(values)) + "".join(f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>' for x, y in places)


def _pie(theme: Theme, values: np.ndarray) -> str:
    angles = np.cumsum([0, *values]) / values.sum() * math.tau
    parts = []
    for number, (start, end) in enumerate(itertools.pairwise(angles)):
        first, last = (f"{120 + 112 * math.cos(angle)} {120 + 112 * math.sin(angle)}" for angle in (start, end))
        colour, y = theme.colour(), 20 + 24 * number
        parts.append(
            f'<path d="M120 120L{first}A112 112 0 {int(end - start > math.pi)} 1 {last}" fill="{colour}"/>'
            f'<rect x="290" y="{y}" width="40" height="12" fill="{colour}"/>'
            f'<text x="345" y="{y + 10}">{(end - start) / math.tau:.1%}</text>'
        )
    return "".join(parts)
