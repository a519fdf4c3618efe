"""An object in a picture, whoever outlined it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np

from gazeseg.gaze.frames import Points
from gazeseg.masks.mask import Mask
from gazeseg.masks.outlines import without_specks
from gazeseg.windows import Window

_DOT_SHARE = 0.003  # of the picture's shorter side: from a dot's middle to its edge


class Click(NamedTuple):
    """In the image's pixels."""

    x: float
    y: float
    positive: bool = True


def positive_points(clicks: Sequence[Click]) -> Points:
    return np.array([(click.x, click.y) for click in clicks if click.positive]).reshape(-1, 2)


def cleaned(mask: Mask, clicks: Sequence[Click] = ()) -> Mask:
    """Without specks and pinholes, except those that a click asked for."""
    obeyed = [(click.x, click.y) for click in clicks if mask.holds((click.x, click.y)) == click.positive]
    return without_specks(mask, kept_at=obeyed)


def obeying(mask: Mask, clicks: Sequence[Click]) -> Mask:
    """With a dot added or taken out at each click that the model did not follow."""
    width, height = mask.width, mask.height
    # The second round mends single pixels, where one click's dot has covered another click.
    for reach in (round(_DOT_SHARE * min(width, height)), 0):
        for click in clicks:
            if mask.holds((click.x, click.y)) != click.positive:
                x, y = int(click.x), int(click.y)
                right, bottom = min(x + reach + 1, width), min(y + reach + 1, height)
                dot = Mask.from_window(Window(max(x - reach, 0), max(y - reach, 0), right, bottom), width, height)
                mask = mask | dot if click.positive else mask - dot
    return mask


@dataclass
class SceneObject:
    id: int
    shape: Mask  # its whole outline
    source: Literal["gaze", "clicks", "drawn"] = "gaze"
    score: float | None = None
    name: str | None = None  # the user's
    label: str | None = None  # a model's word for it, which may repeat
    label_confidence: float | None = None  # once the namer has seen it, even if no word fitted
    model_class: str | None = None  # from a model that outlines classes, where two classes are two objects
    category: str | None = None  # the user's, which many may share
    parent: int | None = None  # for a part, its whole's id
    part_kind: str | None = None  # for a face, a feature of one, or a body: which of those it is
    is_for_its_face: bool = False  # a person whom no gaze or click had outlined
    clicks: list[Click] = field(default_factory=list)
    seen_in: Window | None = field(default=None, repr=False, compare=False)  # the part of the picture that showed it
    frame: int = field(default=0, repr=False)  # in a video: the one that its masks here are of
    # The shape, less what other objects cover. Its scene keeps this current.
    mask: Mask = field(default_factory=lambda: Mask(0, 0))
    # For live gaze: where the model was sure of it. None stands for all of it.
    ground: Mask | None = field(default=None, repr=False, compare=False)
    had_second_look: bool = field(default=False, repr=False, compare=False)
    labelled_area: int = field(default=0, repr=False, compare=False)  # its area when the namer saw it
    # In an answer: indices into the fixations, and the sum of their durations.
    fixations: list[int] = field(default_factory=list)
    duration_ms: float = 0

    @classmethod
    def as_part(cls, kind: str, number: int, shape: Mask, parent: int | None, score: float | None = None) -> Self:
        return cls(number, shape, "drawn", score, label=kind, category=kind, parent=parent, part_kind=kind)

    @property
    def bbox(self) -> tuple[int, int, int, int]:
        return self.mask.bbox

    @property
    def area(self) -> int:
        return self.mask.area

    @property
    def clicked(self) -> bool:
        return self.source == "clicks"

    @property
    def title(self) -> str:
        """What tables call it."""
        return self.name or str(self.id)

    @property
    def title_as_part(self) -> str:
        return self.name or self.part_kind or str(self.id)

    @property
    def has_models_category(self) -> bool:
        """Also where the namer found that none fits."""
        return self.label_confidence is not None and (self.category or "").casefold() == (self.label or "").casefold()

    @property
    def sure_part(self) -> Mask:
        return self.shape if self.ground is None else self.ground
