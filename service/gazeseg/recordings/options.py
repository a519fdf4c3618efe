"""How to read a recording."""

from typing import Literal

from pydantic import Field

from gazeseg.request import Body

Role = Literal[
    "participant", "trial", "stimulus", "x", "y", "time", "start", "end", "duration", "onset", "stimulus_end", "event",
    "eye", "valid", "scroll_x", "scroll_y", "frame",
]  # fmt: skip


class ReadOptions(Body):
    columns: dict[Role, str] = Field(
        {}, description="A file's own names for its columns or variables. An empty name means that none has the role."
    )
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    onset_message: str | None = Field(None, description="Text of the message that marks the stimulus's onset.")
    end_message: str | None = Field(None, description="Text of the message that marks its end.")
    shown_ms: float | None = Field(
        None, ge=30, le=1e9, description="How long each stimulus stayed, unless a file says that it went sooner."
    )
    origin: Literal["top-left", "bottom-left", "center"] | None = None
    detect: bool = Field(False, description="Run our detector even where the tracker's software found fixations.")
    skip_missing: bool = Field(False, description="Leave out the trials that have no image, or were not recorded.")
