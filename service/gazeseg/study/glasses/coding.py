"""The AOI file of a head-worn study: every fixation with its AOI. No one picture could hold the outlines."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveInt, model_validator

from gazeseg.core.aoi_file import HIGHEST_NUMBER
from gazeseg.errors import InvalidRequest
from gazeseg.request import parse, parse_json

PartKind = Literal["face", "right_eye", "left_eye", "nose", "mouth"]
Share = Annotated[float, Field(ge=0, le=1)]
Ring = Annotated[list[Annotated[int, Field(ge=0, le=100_000)]], Field(min_length=6, max_length=20_000)]


class Look(BaseModel):
    """A fixation. Its times count from its recording's zero, and its pixels are those of its frame."""

    id: NonNegativeInt = 0
    start_ms: FiniteFloat
    duration_ms: FiniteFloat
    frame: NonNegativeInt | None = None
    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    aoi: NonNegativeInt = 0  # none
    certainty: Share | None = None
    edited: bool = False  # the user chose its AOI, or that it has none
    outline: list[Ring] = []
    area_share: Share = 0
    parts: list[PartKind] = []  # that it is on, from the largest
    part_shares: dict[PartKind, Share] = {}  # the areas of all that its object has

    @property
    def end_ms(self) -> float:
        return self.start_ms + self.duration_ms


class CodedTrial(BaseModel):
    recording: str
    key: str  # by which the recording is known under any name
    onset_ms: FiniteFloat
    end_ms: FiniteFloat
    interval_ms: FiniteFloat = 0  # between samples, if our detector found the fixations
    settings: str  # stands for the options that its fixations and outlines depend on
    has_faces: bool = False  # they were looked for
    fixations: list[Look]


class Aoi(BaseModel):
    name: str | None = None
    category: str | None = None
    model_label: str | None = None
    label_confidence: Share | None = None


class Coding(BaseModel):
    gazeseg_format: Literal[4]
    model: str
    face_finder: str | None = None
    margin_deg: float | None = Field(None, ge=0, le=10)
    edited: bool = False
    last_number: int = Field(0, ge=0, le=HIGHEST_NUMBER)
    aois: dict[PositiveInt, Aoi] = {}
    merged: dict[PositiveInt, NonNegativeInt] = {}  # what became of each AOI that is gone: another, or 0
    trials: list[CodedTrial] = []
    # By each recording's key: the fixations that only earlier options gave. They wait for those to be used again.
    set_aside: dict[str, list[Look]] = {}

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        if unknown := {look.aoi for look in self.looks()} - {0, *self.aois}:
            raise ValueError(f"a fixation has the AOI {min(unknown)}, which is not listed")
        self.last_number = max([self.last_number, *self.aois])
        return self

    @classmethod
    def read(cls, data: bytes) -> Coding:
        try:
            return parse(cls, parse_json(data))
        except InvalidRequest as error:
            raise InvalidRequest(f"aois: not the AOI file of a head-worn study ({error})") from None

    def content(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def looks(self) -> Iterator[Look]:
        return chain(*(trial.fixations for trial in self.trials), *self.set_aside.values())

    def new_aoi(self) -> int:
        if self.last_number >= HIGHEST_NUMBER:
            raise InvalidRequest(f"a study can have {HIGHEST_NUMBER:,} AOIs: analyse fewer recordings together")
        self.last_number += 1
        self.aois[self.last_number] = Aoi()
        return self.last_number
