"""The pieces of a page, as HTML. Each that has a `data-kind` is one labelled object."""

import base64
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from gazeseg.images import read_picture
from gazeseg_export.pages.charts import chart
from gazeseg_export.pages.theme import Theme

# About as often as in English, which is all that shows at a network's resolution.
_LETTERS = "eeeeeetttttaaaaooooiiiinnnnsssshhhrrrddllccuummwfgypbvk"


class Elements(Theme):
    def __init__(self, random: np.random.Generator, photos: Sequence[Path]) -> None:
        super().__init__(random)
        self._photos = photos

    def words(self, least: int, most: int) -> str:
        lengths = self.random.poisson(3.6, self.between(least, most)) + 1
        return " ".join("".join(self.pick(_LETTERS) for _ in range(length)) for length in lengths).capitalize()

    def some(self, make: Callable[[], str], least: int, most: int) -> list[str]:
        return [make() for _ in range(self.between(least, most))]

    def heading(self, size: float = 1.3) -> str:
        em = size * self.random.uniform(0.85, 1.3)
        return f'<h1 data-kind="heading" style="font-size:{em}em">{self.words(2, 5)}</h1>'

    def paragraph(self, sentences: int = 5) -> str:
        return f'<p data-kind="paragraph">{". ".join(self.some(lambda: self.words(8, 18), 1, sentences))}.</p>'

    def bullets(self) -> str:
        items = "".join(self.some(lambda: f"<li>{self.words(2, 7)}</li>", 3, 6))
        return f'<ul data-kind="paragraph" style="width:fit-content;padding-left:1.1em">{items}</ul>'

    def link(self) -> str:
        return f'<a data-kind="link">{self.words(1, 2)}</a>'

    def button(self) -> str:
        outlined = f"background:none;color:inherit;border:{self.between(1, 2)}px solid"
        grey = "background:#e8e8ea;color:#111;border:1px solid #888"
        look = self.pick(["", "", "", f"background:{self.colour()}", outlined, grey, "width:min(100%,22em)"])
        return f'<button data-kind="button" style="{look}">{self.words(1, 2)}</button>'

    def field(self, width: str = "100%") -> str:
        return f'<input data-kind="field" style="width:{width}" placeholder="{self.words(0, 3)}">'

    def table(self) -> str:
        columns = self.between(2, 5)

        def line() -> str:
            numbers = "".join(f"<td>{self.between(1, 9999)}" for _ in range(columns - 1))
            return f"<tr><td>{self.words(1, 2)}{numbers}"

        return f'<table data-kind="table">{"".join(self.some(line, 3, 7))}</table>'

    def chart(self, in_parts: bool = False) -> str:
        return chart(self, in_parts)

    def picture(self, height: int, width: str = "100%") -> str:
        height = round(height * self.random.uniform(0.8, 1.25))
        if width == "100%" and self.chance(0.3):  # in a shape of its own, not its column's
            width = f"{round(height * self.pick([0.75, 1, 1.33, 1.5]))}px"
        size = f"width:{width};height:{height}px"
        if self.chance(0.72):
            return f'<img data-kind="picture" class="picture" style="{size}" src="{self._photo()}">'
        first, second = self.colour(0.2, 0.85), self.colour(0.2, 0.85)
        fill = self.pick([first, *[f"linear-gradient({self.between(0, 359)}deg,{first},{second})"] * 2])
        fill = "".join(self.some(self._shape, 1, 7) if self.chance(0.5) else []) + fill
        caption = self.pick(["", "", self.words(1, 2)])
        return f'<div data-kind="picture" class="picture" style="{size};background:{fill}">{caption}</div>'

    def banner(self, height: int) -> str:
        """Words on a photograph, which is an element of its own, or on a plain colour, which is not."""
        label, fill = ('data-kind="picture"', f"linear-gradient(#0005,#0005),url({self._photo()}) center/cover")
        if self.chance(0.5):
            label, fill = "", self.colour(0.12, 0.45)
        pitch = column(self.heading(2.4), self.paragraph(1), self.button(), look=self.pick(["", "centred"]))
        style = f"min-height:{height}px;padding:4%;background:{fill};color:#fff;display:grid;align-items:center"
        return f'<div {label} style="{style}">{pitch}</div>'

    def icon(self) -> str:
        side = self.between(36, 90)
        return self.picture(side, f"{side}px")

    def top_bar(self) -> str:
        if self.chance(0.12):
            return ""
        brand = f'<h1 data-kind="heading" style="font-size:1.5em;color:inherit">{self.words(1, 2)}</h1>'
        space = self.pick(['<i style="flex:1"></i>', ""])
        end = self.pick(["", self.button(), self.field("14em")])
        return f'<div class="row band">{brand}{space}{"".join(self.some(self.link, 2, 5))}{end}</div>'

    def _shape(self) -> str:
        """A layer of a background: a disc or a block."""
        colour, place = self.colour(0.15, 0.9), f"{self.between(5, 95)}% {self.between(5, 95)}%"
        radius, size = self.between(8, 28), f"{self.between(10, 60)}% {self.between(10, 60)}%"
        disc = f"radial-gradient(circle at {place},{colour} {radius}%,#0000 {radius + 0.5}%),"
        return self.pick([disc, f"linear-gradient({colour},{colour}) {place}/{size} no-repeat,"])

    def _photo(self) -> str:
        file = io.BytesIO()
        read_picture(self.pick(self._photos).read_bytes(), enough_side=600).rgb.save(file, "JPEG", quality=88)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def column(*children: str, look: str = "", style: str = "") -> str:
    return f'<div class="column {look}" style="{style}">{"".join(children)}</div>'


def card(*children: str) -> str:
    return column(*children, look="card")


def inline(*children: str) -> str:
    """Side by side, each at its own width."""
    return f'<div class="row">{"".join(children)}</div>'


def row(*children: str, shares: Sequence[float] = ()) -> str:
    """Side by side, sharing the width."""
    widths = shares or [1] * len(children)
    return inline(*(column(child, style=f"flex:{share}") for child, share in zip(children, widths, strict=True)))
