"""How to read a recording."""

from typing import Literal

from pydantic import Field

from gazeseg.request import Body

Role = Literal["participant", "trial", "stimulus", "x", "y", "time", "start", "end", "duration", "onset"]


class ReadOptions(Body):
    columns: dict[Role, str] = Field({}, description="A table's own names for its columns.")
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    onset_message: str | None = Field(None, description="In an ASC file, the text that marks the stimulus's onset.")
    detect: bool = Field(False, description="Run our detector even where the tracker's software found fixations.")
