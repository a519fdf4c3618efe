"""What all figures share: colours that colour-blind readers can tell apart, fonts, and how a figure becomes files."""

import io
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from PIL import Image

from gazeseg.names import shared_start

# Okabe and Ito's palette, with yellow last since it is faint on white.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#f0e442")
GREY = "#b4b4b4"
# Colour is never the only difference between lines or points.
MARKERS = "osD^vPX*"
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 1)), (0, (8, 2)))
WIDTH_IN = 6.5  # a page's text
FONT_PT = 9
_CHART_DPI = 300
_LONGEST_LABEL = 32
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
)
# matplotlib's settings are global, and a server draws on several threads.
_DRAWING = threading.RLock()


class Drawn(NamedTuple):
    name: str  # its files', without the extension
    stimulus: str | None
    caption: str
    svg: bytes
    png: bytes
    preview: bytes | None  # a JPEG for the report, where the SVG would be too large


@contextmanager
def drawing() -> Iterator[None]:
    settings: Any = {
        "font.size": FONT_PT,
        "font.family": _fonts(),
        "text.parse_math": False,  # a name with a dollar sign is text
        "svg.fonttype": "none",  # so that it can be edited
        "svg.hashsalt": "gazeseg",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": FONT_PT + 1,
        "legend.frameon": False,
    }
    with _DRAWING, matplotlib.rc_context(matplotlib.rcParamsDefault.copy() | settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def short(text: str, most: int = _LONGEST_LABEL) -> str:
    """Cut in the middle, since like names often differ only at their ends."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def all_short(texts: Iterable[str], most: int) -> list[str]:
    """Still all different: where that takes it, only what differs is kept."""
    texts = list(texts)
    labels = [short(text, most) for text in texts]
    for label in [label for label, count in Counter(labels).items() if count > 1]:
        places = [place for place, each in enumerate(labels) if each == label]
        same = shared_start(texts[place] for place in places)
        for place in places:
            labels[place] = f"{label[:4]}…{texts[place][max(same - 3, 0) :][: most - 5]}"
    return labels


def can_be_drawn(text: str) -> bool:
    return set(map(ord, text)) <= _characters()


def new_chart(height_in: float) -> Figure:
    return Figure((WIDTH_IN, height_in), _CHART_DPI)


def rendered(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.frombytes("RGBA", canvas.get_width_height(physical=True), bytes(canvas.buffer_rgba()))


def svg_of(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None}, facecolor=figure.get_facecolor())
    # A reader's computer may lack our font.
    return file.getvalue().replace(b"'DejaVu Sans'", b"'DejaVu Sans', Verdana, sans-serif")


def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def chart_files(figure: Figure, name: str, stimulus: str | None, caption: str) -> Drawn:
    png = saved(rendered(figure).convert("RGB"), "PNG", compress_level=1, dpi=(figure.dpi, figure.dpi))
    return Drawn(name, stimulus, caption, svg_of(figure), png, None)


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]


@cache
def _characters() -> set[int]:
    return {code for name in _fonts() for code in get_font(findfont(name)).get_charmap()}
