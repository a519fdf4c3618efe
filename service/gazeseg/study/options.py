"""What a study's flags, its study file and an HTTP request can say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from gazeseg.describing import Labelling, StudyParts
from gazeseg.gaze.frames import Length, Offset
from gazeseg.gaze.viewing import Viewing
from gazeseg.models.names.vocabulary import is_a_person
from gazeseg.recordings.options import ReadOptions
from gazeseg.request import MAX_CLICKS, Body, Detail

Point = tuple[Offset, Offset]
Rect = tuple[Offset, Offset, Length, Length]
Regions = Annotated[list[Rect], Field(max_length=32)]
Clicks = Annotated[list[Point], Field(max_length=MAX_CLICKS // 4)]
Text = Annotated[str, Field(min_length=1, max_length=200)]
TextOrNone = Annotated[str, Field(max_length=200, description="An empty one takes it away.")]
_MOST_EDITS = 256


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


# An AOI's number, its name, or a point in it as @X,Y.
Reference = Annotated[Text, BeforeValidator(_as_text)]
# Milliseconds from the onset, or a message's text or a variable's name, which may be followed by +MS or -MS.
Moment = Annotated[str, Field(max_length=200), BeforeValidator(_as_text)]


class Added(Body):
    """From clicks, or drawn. A box and an ellipse are x, y, width and height."""

    clicks: Clicks = []
    without: Clicks = Field([], description="Clicks on what it does not include.")
    as_part: bool = Field(False, description="For clicks: it is a part of the AOI that they lie in.")
    box: Rect | None = None
    ellipse: Rect | None = None
    polygon: Annotated[list[Point], Field(min_length=3, max_length=10_000)] | None = None
    name: Text | None = None
    category: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_point_is_a_click(cls, fields: Any) -> Any:
        return {"clicks": [fields]} if isinstance(fields, list | tuple) else fields

    @model_validator(mode="after")
    def _check_one_outline(self) -> Self:
        if sum(map(bool, (self.clicks, self.box, self.ellipse, self.polygon))) != 1:
            raise ValueError("give one of clicks, box, ellipse and polygon")
        return self


class Refined(Body):
    aoi: Reference
    clicks: Clicks = Field([], description="On what it lacks.")
    without: Clicks = Field([], description="On what it should not have.")


class SceneEdits(Body):
    """To one stimulus's AOIs, in this order. Numbers never shift, and a new AOI takes the next."""

    add: list[Added] = Field([], max_length=_MOST_EDITS)
    refine: list[Refined] = Field([], max_length=_MOST_EDITS)
    redraw: list[Refined] = Field([], max_length=_MOST_EDITS, description="It becomes the object at the clicks.")
    split: list[tuple[Point, Point]] = Field([], max_length=_MOST_EDITS, description="A point on each side.")
    merge: list[Annotated[list[Reference], Field(min_length=2)]] = Field([], description="Each keeps its first number.")
    drop: list[Reference] = []
    name: dict[Reference, TextOrNone] = {}
    category: dict[Reference, TextOrNone] = {}


class FrameEdits(SceneEdits):
    end: list[Reference] = Field([], description="AOIs that are gone from this frame on.")


class Edits(SceneEdits):
    frames: dict[NonNegativeInt, FrameEdits] = Field({}, max_length=_MOST_EDITS, description="For a video, by frame.")
    move: dict[Reference, Annotated[TextOrNone, BeforeValidator(_as_text)]] = Field(
        {}, description="For head-worn recordings: an AOI for each of these fixations."
    )

    @property
    def has_edits(self) -> bool:
        return any(getattr(self, name) for name in Edits.model_fields)


class StimulusOptions(Edits):
    file: str | None = Field(None, description="The image's file name, where the recording calls it something else.")
    image_rect: Rect | None = None
    fixed_regions: Regions | None = None


class StudyOptions(ReadOptions, Labelling):
    model: str | None = None
    parts: StudyParts = Field(
        [], description="`face` adds faces and their features, and `body` the rest of people too."
    )
    detail: Detail = Field("fine", description="`fast` leaves out the second look at small things.")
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
    exclude: list[Text] = Field([], max_length=256, description="Trials to leave out, as in `block=practice`.")
    max_lost_percent: float | None = Field(None, ge=0, le=100, description="Trials that lost more are left out.")

    edits: Edits = Field(Edits(), description="For a study of one stimulus.")
    per_stimulus: dict[str, StimulusOptions] = {}
    margin_deg: float | None = Field(None, ge=0, le=10, description="Added around every AOI.")

    by: list[Text] = Field([], max_length=4, description="The variables that split summaries and figures.")
    window: dict[Text, tuple[Moment, Moment]] = Field({}, max_length=100, description="An empty end is open.")
    bin_ms: float | None = Field(None, ge=1, le=1e9)
    figures: bool = True
    blur_faces: bool = Field(False, description="Blur the faces that are found in the pictures and videos written.")
    label_frames: bool = Field(False, description="Write a label image for every frame of a video.")

    @model_validator(mode="after")
    def _bodies_need_people(self) -> Self:
        if "body" in self.parts and self.wants_labels and not any(map(is_a_person, self.categories or [])):
            self.categories = [*(self.categories or []), "person"]
        return self
