"""The store and queue of a single process."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from gazeseg.errors import NoWorker, Overloaded, TimedOut
from gazeseg.jobs.backend import LANES, MOST_FEATURE_SETS, WINDOW_MARK, Job, Lane, Reply, WorkerStatus, lane_limit
from gazeseg.jobs.cache import BudgetCache
from gazeseg.models import Arrays
from gazeseg.settings import Settings


@dataclass
class StoredImage:
    data: bytes
    size: tuple[int, int]
    features: dict[str, Arrays] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return len(self.data) + sum(array.nbytes for arrays in self.features.values() for array in arrays.values())


class LocalStore:
    def __init__(self, settings: Settings) -> None:
        self._images = BudgetCache[str, StoredImage](settings.memory_bytes, settings.image_ttl_s)
        # An image that the cache drops comes back from here while something, such as a session, holds it.
        self._held = weakref.WeakValueDictionary[str, StoredImage]()

    def get(self, image_id: str) -> StoredImage | None:
        with self._images.lock:
            image = self._images.get(image_id)
            if image is None and (image := self._held.get(image_id)):
                self._images.put(image_id, image, image.nbytes)
            return image

    def put_image(self, image_id: str, data: bytes, size: tuple[int, int]) -> None:
        with self._images.lock:
            if self.get(image_id) is None:
                self._held[image_id] = image = StoredImage(data, size)
                self._images.put(image_id, image, image.nbytes)

    def image_size(self, image_id: str) -> tuple[int, int] | None:
        image = self.get(image_id)
        return image.size if image else None

    def image_data(self, image_id: str) -> bytes | None:
        image = self.get(image_id)
        return image.data if image else None

    def delete_image(self, image_id: str) -> bool:
        with self._images.lock:
            known = self.get(image_id) is not None
            self._images.pop(image_id)
            self._held.pop(image_id, None)
            return known

    def present(self, image_ids: Sequence[str]) -> list[bool]:
        self._images.trim()
        return [image_id in self._held for image_id in image_ids]

    def put_features(self, image_id: str, version: str, features: Arrays) -> None:
        with self._images.lock:
            if image := self.get(image_id):
                windows = [each for each in image.features if WINDOW_MARK in each]
                if windows and len(image.features) >= MOST_FEATURE_SETS:
                    del image.features[windows[0]]
                image.features[version] = features
                self._images.put(image_id, image, image.nbytes)

    def has_features(self, image_id: str, version: str) -> bool:
        return self.features(image_id, version) is not None

    def features(self, image_id: str, version: str) -> Arrays | None:
        image = self.get(image_id)
        return image.features.get(version) if image else None


class LocalQueue:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._arrived = {lane: threading.Condition(self._lock) for lane in LANES}
        self._waiting: dict[Lane, deque[Job]] = {lane: deque() for lane in LANES}
        self._replies: dict[Lane, dict[str, SimpleQueue[Reply]]] = {lane: {} for lane in LANES}
        self._workers: dict[str, WorkerStatus] = {}

    def run(self, job: Job) -> Reply:
        reply: SimpleQueue[Reply] = SimpleQueue()
        job.queued_at = self.now()
        job.deadline = job.queued_at + self._settings.job_timeout_s
        with self._lock:
            if not self._workers:
                raise NoWorker("the Segmenter is closed, or its worker has stopped")
            if len(self._replies[job.lane]) >= lane_limit(job.lane, self._settings):
                raise Overloaded
            self._replies[job.lane][job.id] = reply
            self._waiting[job.lane].append(job)
            self._arrived[job.lane].notify()
        try:
            return reply.get(timeout=self._settings.job_timeout_s)
        except Empty:
            raise TimedOut from None

    def take(self, lane: Lane, worker_id: str, most: int) -> list[Job]:
        waiting = self._waiting[lane]
        with self._lock:
            if not waiting:
                self._arrived[lane].wait(0.5)
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def finish(self, done: Sequence[tuple[Job, Reply]]) -> None:
        with self._lock:
            for job, reply in done:
                self._replies[job.lane].pop(job.id).put(reply)

    def depths(self) -> dict[Lane, int]:
        return {lane: len(replies) for lane, replies in self._replies.items()}

    def now(self) -> float:
        return time.monotonic()

    def announce(self, status: WorkerStatus) -> None:
        self._workers[status.id] = status

    def retire(self, worker_id: str) -> None:
        self._workers.pop(worker_id, None)

    def wake(self) -> None:
        with self._lock:
            for arrived in self._arrived.values():
                arrived.notify_all()

    def workers(self) -> list[WorkerStatus]:
        return list(self._workers.values())
