"""What a study's flags, its study file and an HTTP request can say."""

from typing import Annotated, Literal

from pydantic import Field

from gazeseg.gaze.frames import Length, Offset
from gazeseg.gaze.viewing import Viewing
from gazeseg.recordings.options import ReadOptions
from gazeseg.request import Body

Rect = tuple[Offset, Offset, Length, Length]
Regions = Annotated[list[Rect], Field(max_length=32)]


class Edits(Body):
    """To one stimulus's AOIs, in this order. Numbers never shift, and an added AOI takes the next."""

    add: list[tuple[Offset, Offset]] = Field([], max_length=256, description="A click on each object to add.")
    merge: list[Annotated[list[int], Field(min_length=2)]] = Field([], description="Each group keeps its first number.")
    drop: list[int] = []
    name: dict[int, Annotated[str, Field(min_length=1, max_length=200)]] = {}

    @property
    def has_edits(self) -> bool:
        return bool(self.add or self.merge or self.drop or self.name)


class StimulusOptions(Edits):
    file: str | None = Field(None, description="The image's file name, where the recording calls it something else.")
    image_rect: Rect | None = None
    fixed_regions: Regions | None = None


class StudyOptions(ReadOptions):
    model: str | None = None
    # Used where a recording does not say.
    screen: tuple[Length, Length] | None = None
    image_rect: Rect | None = None
    units: Literal["pixels", "normalized", "height"] | None = None
    fixed_regions: Regions = Field([], description="Parts of the screen that did not scroll, such as a header.")
    # Used in place of what a recording says.
    viewing: Viewing = Viewing()
    per_participant: dict[str, Viewing] = {}
    stimulus_of_trial: dict[str, str] = {}
    participant_of_file: dict[str, str] = {}

    fixed_view: bool = Field(False, description="The scene camera did not move, so its gaze fits a still image.")
    ignore_folders: bool = Field(False, description="Stimuli whose names differ only in their folders are one.")
    correct_drift: bool = Field(False, description="Take each recording's estimated offset off its gaze.")
    edits: Edits = Field(Edits(), description="For a study of one stimulus.")
    per_stimulus: dict[str, StimulusOptions] = {}
