"""A session in the caller's own process, with the methods and events of the Python client's."""

import logging
import math
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.aoi_file import AoiFile
from gazeseg.errors import GazesegError, InvalidImage, InvalidRequest, SessionNotFound
from gazeseg.live.added_images import AddedImages
from gazeseg.live.frames import SceneFrame, Sight
from gazeseg.live.messages import LATEST_TIME_MS, MAX_SAMPLES, Message, Sample, Unreadable, message_from
from gazeseg.live.session import Session
from gazeseg.live.summary import summarise
from gazeseg.masks.formats import decode_rle
from gazeseg.segmentation import Segmentation

logger = logging.getLogger(__name__)


class Event:
    """Fields are attributes, as in `event.t_ms`. `object`, `name`, `label` and `parent` are None if it has none."""

    def __init__(self, json: dict[str, Any]) -> None:
        vars(self).update(dict.fromkeys(("object", "name", "label", "parent")) | json, json=json)
        vars(self).pop("mask", None)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this event has no {name}")

    def __getitem__(self, name: str) -> Any:
        return self.json[name]

    def __repr__(self) -> str:
        return f"Event({', '.join(f'{name}={value!r}' for name, value in self.json.items() if name != 'mask')})"

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """(height, width), for an event of type `object`."""
        if "mask" not in self.json:
            raise AttributeError
        return decode_rle(**self.json["mask"]).to_array()


class _Post(NamedTuple):
    message: Message | Unreadable
    answer: Future[list[Event]] | None = None


class LocalSession:
    """A thread of its own applies the messages. So `add_sample`, `send` and `poll` never wait, on any thread."""

    def __init__(self, session: Session, images: AddedImages, sight: Sight, owner: object) -> None:
        self.result: Segmentation | None = None
        self._session, self._images, self._sight = session, images, sight
        self._owner = owner  # the model's worker stops once nothing holds its Segmenter
        self._inbox: deque[list[Sample] | _Post] = deque()
        self._events: list[Event] = []
        self._polled = 0
        self._is_open = True
        self._failure: Exception | None = None
        self._changed = threading.Condition()  # guards the fields above
        self._working = threading.Lock()  # guards the session
        self._take_events()
        self._thread = threading.Thread(target=self._work, name="gazeseg-session", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self.end()
        except GazesegError:
            if kind is None:  # otherwise it would hide the block's own exception
                raise

    def add_sample(self, t_ms: float, x: float | None, y: float | None) -> None:
        """Raw gaze in the session's frame, with None or NaN where the eye was lost."""
        sample = Sample(t_ms=float(t_ms), x=math.nan if x is None else float(x), y=math.nan if y is None else float(y))
        if not abs(sample["t_ms"]) <= LATEST_TIME_MS:
            self.send(samples=[sample])  # to be refused by itself
            return
        with self._changed:
            last = self._inbox[-1] if self._inbox else None
            if self._is_open and isinstance(last, list) and len(last) < MAX_SAMPLES:
                last.append(sample)
            else:
                self._enqueue([sample])

    def add_samples(self, samples: Iterable[tuple[float, float | None, float | None]]) -> None:
        for sample in samples:
            self.add_sample(*sample)

    def add_frame(self, t_ms: float, image: bytes | NDArray[np.uint8]) -> None:
        """A scene camera's, on the gaze's clock: a JPEG file's bytes, or (height, width, 3) RGB."""
        if self._session.state.options.camera is None:
            raise InvalidRequest("scene frame: this session is on an image. Start one with camera")
        if not isinstance(image, bytes):
            image = np.array(image)  # a copy, since cameras use their buffers again
            if image.dtype != np.uint8 or image.shape[2:] != (3,):
                raise InvalidImage(f"scene frame: should be (H, W, 3) uint8, not {image.shape} {image.dtype}")
        if self._is_open:
            self._sight.frames.add(SceneFrame(float(t_ms), image))

    def send(self, **message: Any) -> None:
        """Any other message, such as `fixations=[…]`, `clicks=[…]`, `frame={…}`, `image_id=…` or `flush=True`."""
        self._enqueue(_Post(self._read(message)))

    def post(self, **message: Any) -> list[Event]:
        """As `send`, but waits for the message's own events, and raises if it is refused."""
        answer: Future[list[Event]] = Future()
        self._enqueue(_Post(self._read(message), answer))
        return answer.result()

    def drain(self) -> None:
        """Waits until all that was sent has been applied."""
        if self._is_open or self._failure:
            self.post()

    def poll(self) -> list[Event]:
        """The events since the last call, for loops that draw frames."""
        with self._changed:
            events, self._polled = self._events[self._polled :], len(self._events)
        if self._failure and not events:
            raise self._failure
        return events

    def events(self, after: int = 0) -> Iterator[Event]:
        """Every event numbered above `after`, until the session ends."""
        while True:
            with self._changed:
                while len(self._events) <= after and self.result is None:
                    self._changed.wait()
                events = self._events[after:]
            if not events:
                break
            yield from events
            after += len(events)
        if self._failure:
            raise self._failure

    def summary(self) -> Segmentation:
        self.drain()
        with self._working:
            return self._summarise()

    def end(self) -> Segmentation:
        """After a failure it raises that, and `result` has what came before it."""
        with self._changed:
            self._is_open = False
            self._changed.notify_all()
        self._thread.join()
        if self._failure or self.result is None:
            raise self._failure or SessionNotFound()
        return self.result

    def _read(self, fields: dict[str, Any]) -> Message | Unreadable:
        if isinstance(fields.get("image_id"), str):
            fields.setdefault("stimulus", self._images.name_of(fields["image_id"]))
        return message_from(fields | {"aois": load_aois(fields.get("aois"))})

    def _enqueue(self, item: list[Sample] | _Post) -> None:
        with self._changed:
            if not self._is_open:
                raise self._failure or SessionNotFound("the session has ended")
            self._inbox.append(item)
            self._changed.notify_all()

    def _next(self) -> _Post | None:
        with self._changed:
            while self._is_open and not self._inbox:
                self._changed.wait()
            item = self._inbox.popleft() if self._inbox else None
        return _Post(Message(samples=item)) if isinstance(item, list) else item

    def _work(self) -> None:
        while post := self._next():
            error: Exception | None = self._failure
            with self._working:
                try:
                    error = error or self._session.apply(post.message)
                except Exception as failure:
                    with self._changed:
                        error, self._failure, self._is_open = failure, failure, False
                events = self._take_events()
            if post.answer and error:
                post.answer.set_exception(error)
            elif post.answer:
                post.answer.set_result(events)
            elif isinstance(error, GazesegError) and not self._failure:
                logger.warning("the session refused a message: %s", error)
        with self._working:
            if not self._failure:
                self._session.look_away()
            self._take_events()
            result = self._summarise()
        self._sight.close()
        with self._changed:
            self.result = result
            self._changed.notify_all()

    def _take_events(self) -> list[Event]:
        events = [Event(event.model_dump(mode="json")) for event in self._session.events]
        self._session.events.clear()
        if events:
            with self._changed:
                self._events += events
                self._changed.notify_all()
        return events

    def _summarise(self) -> Segmentation:
        return summarise(self._session, (event.json for event in self._events if event.type == "fixation"))


def load_aois(aois: Any) -> Any:
    """Reads a path, and leaves a COCO file's content as it is."""
    return AoiFile.read(Path(aois).read_bytes()) if isinstance(aois, str | os.PathLike) else aois
