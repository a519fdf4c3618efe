"""How far long work has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

# Is told the task, and how many of how many frames are done. It may raise, to stop the work.
Progress = Callable[[str, int, int], None]


@contextmanager
def progress_bars(subject: str, is_shown: bool) -> Iterator[Progress]:
    """A bar for each task in turn, with the time left."""
    bars: dict[str, tqdm[Any]] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def show(task: str, done: int, total: int) -> None:
        if task not in bars:
            close()
            title = f"{task} {subject}"
            bars[task] = tqdm(desc=title, initial=done, unit="frame", disable=not is_shown, delay=1, smoothing=0.02)
        bars[task].total = total
        bars[task].update(done - bars[task].n)

    try:
        yield show
    finally:
        close()
