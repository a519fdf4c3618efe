"""How far long work has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

# Is told the task, and how many of how many frames are done. It may raise, to stop the work.
Progress = Callable[[str, int, int], None]


def unreported(task: str, done: int, total: int) -> None:
    """The `Progress` that nobody watches."""


@contextmanager
def progress_bars(subject: str, wanted: bool | Progress) -> Iterator[Progress]:
    """If they are wanted: a bar for each task in turn, with the time left."""
    if not isinstance(wanted, bool):
        yield wanted
        return
    bars: dict[str, tqdm[Any]] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def show(task: str, done: int, total: int) -> None:
        if task not in bars:
            close()
            title = f"{task} {subject}"
            bars[task] = tqdm(desc=title, initial=done, unit="frame", disable=not wanted, delay=1, smoothing=0.02)
        bars[task].total = total
        bars[task].update(done - bars[task].n)

    try:
        yield show
    finally:
        close()
