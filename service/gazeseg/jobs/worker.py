"""The worker's threads: one per lane that takes batches, and one that says that the worker is alive."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial

from gazeseg.errors import Unavailable
from gazeseg.jobs.backend import LANES, Lane, Queue, WorkerStatus
from gazeseg.jobs.executor import Executor
from gazeseg.settings import Settings

logger = logging.getLogger(__name__)

_HEARTBEAT_S = 0.5
_RETRY_S = 0.25
# Long enough for a model's first download.
_STUCK_S = 600


class Worker:
    def __init__(self, queue: Queue, executor: Executor, settings: Settings) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.problem: str | None = "the worker has not reached its queue yet"
        self._queue, self._executor, self._settings = queue, executor, settings
        self._stopping = threading.Event()
        self._last_turn = dict.fromkeys(LANES, time.monotonic())
        self._lanes = [self._thread(partial(self._take_batch, lane), 0, self._stopping) for lane in LANES]
        self._drained = threading.Event()
        self._heart = self._thread(self._beat, _HEARTBEAT_S, self._drained)

    def start(self) -> None:
        self._attempt(self._beat)
        for thread in (*self._lanes, self._heart):
            thread.start()

    def stop(self) -> None:
        """Finishes the batches in hand, within `drain_s`. It beats until then, so that no one takes them over."""
        self._stopping.set()
        deadline = time.monotonic() + self._settings.drain_s
        self._queue.wake()
        for thread in self._lanes:
            thread.join(max(deadline - time.monotonic(), 0))
        self._drained.set()
        self._heart.join(1)
        self._attempt(partial(self._queue.retire, self.id))

    @property
    def stuck(self) -> bool:
        return time.monotonic() - min(self._last_turn.values()) > _STUCK_S

    def _thread(self, turn: Callable[[], None], pause_s: float, until: threading.Event) -> threading.Thread:
        def repeat() -> None:
            while not until.wait(pause_s if self._attempt(turn) else _RETRY_S):
                pass

        return threading.Thread(target=repeat, name="gazeseg-worker", daemon=True)

    def _attempt(self, turn: Callable[[], None]) -> bool:
        try:
            turn()
        except Unavailable as error:
            if self.problem != str(error):
                logger.warning("%s", error)
            self.problem = str(error)
        except Exception:
            logger.exception("the worker met an error, and goes on")
        else:
            return True
        return False

    def _take_batch(self, lane: Lane) -> None:
        self._last_turn[lane] = time.monotonic()
        # Encodes gain nothing from a batch, and taking one leaves the rest to other workers.
        jobs = self._queue.take(lane, self.id, 1 if lane == "encode" else self._settings.max_batch)
        for done in self._executor.run(jobs, self._queue.now):
            self._queue.finish(done)

    def _beat(self) -> None:
        if not self.stuck:
            runtime = self._executor.runtime
            self._queue.announce(WorkerStatus(self.id, runtime.provider, runtime.precision, self._executor.loaded))
            self._executor.forget_expired()
            self.problem = None
