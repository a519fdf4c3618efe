"""What is learnt about one file while it is read. It is there to look at even if the file is then refused."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.rows import Rows
from gazeseg.recordings.timeline import Trial


@dataclass
class Scrolling:
    """How far a page was scrolled, from a log beside the recording. None means that the log does not say."""

    participant: str | None
    trial: str | None
    stimulus: str | None
    changes: Rows  # `t_ms`, `scroll_x` and `scroll_y`
    has_unit: bool  # or else its times are only taken for ms


@dataclass
class Reading:
    file: File
    options: ReadOptions
    format: str = ""  # none for a file that is passed over
    passed_over: str = ""  # why
    trials: list[Trial] = field(default_factory=list)
    participants: set[str] = field(default_factory=set)  # also those who saw no stimulus
    scrolling: list[Scrolling] = field(default_factory=list)
    samples: int = 0
    fixations: int = 0  # those on a timeline, which are numbered from 0
    left_out: Counter[str] = field(default_factory=Counter)  # the other fixations, by the reason's column in files.csv
    roles: dict[Role, str] = field(default_factory=dict)  # the column or variable that was taken for each
    columns: dict[str, bool] = field(default_factory=dict)  # whether each is used
    units: dict[str, str] = field(default_factory=dict)  # of time, by column
    has_messages: bool = False  # in its format
    messages: Counter[str] = field(default_factory=Counter)
    variables: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # the values, in order
    varying: Counter[str] = field(default_factory=Counter)  # for each column, the trials within which it changes
    notes: dict[str, None] = field(default_factory=dict)  # each once, in order

    @property
    def ignored_columns(self) -> list[str]:
        return [name for name, is_used in self.columns.items() if not is_used]

    def note(self, text: str) -> None:
        self.notes[text] = None

    def add_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            self.variables[name][value] = None
