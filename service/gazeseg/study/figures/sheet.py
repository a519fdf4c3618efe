"""A picture at its own size, with a strip above it for a title and a key, on which to draw in the image's pixels.

matplotlib draws only the marks. The picture is put under them afterwards, which is quicker, and leaves it sharp.
"""

import base64

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from PIL import Image

from gazeseg.gaze.frames import Size
from gazeseg.study.figures.style import WIDTH_IN, Drawn, rendered, saved, svg_of

_LEAST_WIDTH = 800
_MOST_PIXELS, _LONGEST_SIDE = 25_000_000, 30_000
_PREVIEW_WIDTH = 800


def drawn_size(image: Size) -> Size:
    """A small picture is enlarged so that text on it is sharp, and a huge one is reduced."""
    width, height = image
    scale = max(1, _LEAST_WIDTH / width)
    scale = min(scale, (_MOST_PIXELS / (width * height)) ** 0.5, _LONGEST_SIDE / max(image))
    return max(round(width * scale), 1), max(round(height * scale), 1)


class Sheet:
    def __init__(self, picture: Image.Image, image: Size, title: str, key_in: float = 0) -> None:
        """`picture` has the `drawn_size` of the `image`. `key_in` is the room for a key below the title."""
        self._picture = picture
        # Text is sized by the width, so that it stays legible on a long page; but not by all of a panorama's.
        self.dpi = max(min(picture.width, 3 * picture.height), _LEAST_WIDTH) / WIDTH_IN
        self._strip = round((0.26 + key_in) * self.dpi)
        self._size = width, height = max(picture.width, _LEAST_WIDTH), picture.height + self._strip
        self.figure = Figure(((width + 0.01) / self.dpi, (height + 0.01) / self.dpi), self.dpi, facecolor="none")
        self.points_per_pixel = 72 / self.dpi * picture.width / image[0]
        inches = Affine2D().scale(self.points_per_pixel / 72, -picture.height / image[1] / self.dpi)
        self.transform = inches.translate(0, picture.height / self.dpi) + self.figure.dpi_scale_trans
        self._within = TransformedBbox(Bbox.from_bounds(0, 0, *image), self.transform)
        self.figure.text(*self.in_strip(0.05, 0.13), title, va="center", weight="bold")

    def in_strip(self, from_left_in: float, from_top_in: float) -> tuple[float, float]:
        """As shares of the figure."""
        return from_left_in * self.dpi / self._size[0], 1 - from_top_in * self.dpi / self._size[1]

    def strip_axes(self, left_in: float, top_in: float, width_in: float, height_in: float) -> Axes:
        (left, top), (right, bottom) = (
            self.in_strip(left_in, top_in),
            self.in_strip(left_in + width_in, top_in + height_in),
        )
        return self.figure.add_axes((left, bottom, right - left, top - bottom))

    def add(self, artist: Artist) -> None:
        artist.set_clip_box(self._within)
        self.figure.add_artist(artist)

    def files(self, name: str, stimulus: str, caption: str) -> Drawn:
        whole = Image.new("RGB", self._size, "white")
        whole.paste(self._picture, (0, self._strip))
        marks = rendered(self.figure)
        whole.paste(marks, (0, whole.height - marks.height), marks)
        top, width, height = (72 / self.dpi * pixels for pixels in (self._strip, *self._picture.size))
        source = base64.b64encode(saved(self._picture, "JPEG", quality=90)).decode()
        beneath = (
            f'<rect width="100%" height="100%" fill="white"/><image y="{top:.2f}" width="{width:.2f}" '
            f'height="{height:.2f}" preserveAspectRatio="none" xlink:href="data:image/jpeg;base64,{source}"/>'
        )
        first_group = b'<g id="figure_1">'
        svg = svg_of(self.figure).replace(first_group, beneath.encode() + first_group, 1)
        reduced = min(1, _PREVIEW_WIDTH / (self.dpi * WIDTH_IN))
        preview = whole.resize((round(whole.width * reduced), round(whole.height * reduced)), reducing_gap=2)
        png = saved(whole, "PNG", compress_level=1, dpi=(self.dpi, self.dpi))
        return Drawn(name, stimulus, caption, svg, png, saved(preview, "JPEG", quality=80))
