"""One session's logic: messages change its state and give events. Storing those is someone else's job."""

import math
from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from gazeseg.engine import Engine
from gazeseg.errors import GazesegError, ImageNotFound, InvalidRequest, SessionFull, TooLarge
from gazeseg.gaze.detector import Fixation, Notice
from gazeseg.gaze.viewing import visual_scale
from gazeseg.live.finder import Finder, Finding
from gazeseg.live.messages import Message, Sample
from gazeseg.live.scene import MAX_OBJECTS, Clicks, Scene, Tracked
from gazeseg.live.state import Sender, State, Visit
from gazeseg.live.store import Change
from gazeseg.models.bundle import Bundle
from gazeseg.models.families import check_clicks
from gazeseg.request import MAX_CLICKS, locate
from gazeseg.segmentation import ImageInfo

MAX_FIXATIONS = 100_000
_MAX_SENDERS = 16
_MAX_SCENES = 64
# Longer than a blink.
_AWAY_MS = 500


class Refused(Exception):
    """A message was at fault, and has changed nothing. After any other error the session is half changed."""

    def __init__(self, error: GazesegError) -> None:
        self.error = error


class Session:
    def __init__(
        self, state: State, engine: Engine, bundle: Bundle, stored_scene: Callable[[str], bytes | None]
    ) -> None:
        self.state, self.bundle = state, bundle
        self._engine, self._stored_scene = engine, stored_scene
        self._scene: Scene | None = None
        self._scene_changed = False
        self.change = Change()
        self._look()

    def adopt(self, state: State) -> None:
        """Goes on from a state that another replica wrote."""
        if self._scene and (
            state.options.image_id != self.image.id or state.revisions.get(self.image.id) != self._scene.revision
        ):
            self._scene = None
        self.state, self.change, self._scene_changed = state, Change(), False
        self._look()

    def take_change(self) -> Change:
        self._put_scene_away()
        change, self.change = self.change, Change()
        change.state, change.image_id = to_json(self.state, exclude_none=True), self.image.id
        return change

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            image_id = self.image.id
            stored = image_id in self.state.revisions and (
                self.change.scenes.get(image_id) or self._stored_scene(image_id)
            )
            self._scene = Scene.unpack(stored, self.image.size) if stored else Scene()
        return self._scene

    def apply(self, message: Message) -> tuple[int, int]:
        """Gives the numbers that its events follow and end at; for a repeat, those of the first time."""
        state = self.state
        after = state.last_event
        sender = state.senders.get(message.sender) or Sender()
        try:
            if message.seq is not None and sender.has_sent(message.seq):
                return next(
                    ((first, last) for seq, first, last in sender.answers if seq == message.seq), (after, after)
                )
            image = self._check(message)
        except (InvalidRequest, TooLarge, ImageNotFound, SessionFull) as error:
            raise Refused(error) from None

        if image != self.image or message.frame or message.viewing:
            self._change_view(image, message)
        if message.samples:
            self._add_samples(message.samples)
        if message.fixations:
            self._add_fixations(message)
        if message.clicks is not None:
            self._click(message)
        if message.flush:
            self._heed(state.detector.flush())
        if message.seq is not None:
            sender.note(message.seq, after, state.last_event)
            state.senders.pop(message.sender, None)
            state.senders[message.sender] = sender
            if len(state.senders) > _MAX_SENDERS:
                del state.senders[next(iter(state.senders))]
        return after, state.last_event

    def report(self, error: GazesegError) -> None:
        self._emit("error", code=error.code, message=str(error).encode(errors="replace").decode())

    def leave(self) -> None:
        self._heed(self.state.detector.flush())
        self._end_visit(None)

    def object_event(self, found: Tracked) -> dict[str, Any]:
        fields = found.describe([], 0).to_dict(self.state.options.mask_format)
        del fields["fixations"], fields["duration_ms"]
        return {"object": found.id, **fields, "image_id": self.image.id}

    def view_event(self) -> dict[str, Any]:
        return {
            "image_id": self.image.id,
            "width": self.image.width,
            "height": self.image.height,
            "sigma_px": self.scale.sigma_px,
        }

    def _look(self) -> None:
        options = self.state.options
        self.image = ImageInfo(options.image_id, *self.state.size)
        self.scale = visual_scale(self.image.size, options.viewing, options.frame)
        self.transform = options.frame.transform(self.image.size)
        self.state.detector.pixels_per_degree = self.scale.pixels_per_degree
        self.state.detector.accuracy_deg = self.scale.accuracy_deg

    def _check(self, message: Message) -> ImageInfo:
        """Gives the image that the message is about."""
        options, image = self.state.options, self.image
        if self.state.fixation_count >= MAX_FIXATIONS and (message.samples or message.fixations):
            raise SessionFull(f"the session holds its limit of {MAX_FIXATIONS:,} fixations: start another")
        if message.image_id not in (None, image.id):
            try:
                image = self._engine.image_info(message.image_id or "")
            except ImageNotFound as error:
                raise ImageNotFound(f"image_id: {error}") from None
        if message.frame or image != self.image:
            (message.frame or options.frame).shown_rect(image.size)
        check_clicks(self.bundle, [click.positive for click in message.clicks or ()])
        if message.object is not None:
            known = self.scene.objects.get(message.object) if image == self.image else None
            if known is None:
                raise InvalidRequest(f"object: the session's image has no object {message.object}")
            if not message.replace and len(known.clicks) + len(message.clicks or ()) > MAX_CLICKS:
                raise TooLarge(f"clicks: an object takes {MAX_CLICKS} at most")
        elif message.clicks and image == self.image and len(self.scene.objects) >= MAX_OBJECTS:
            raise SessionFull(f"clicks: the image has its limit of {MAX_OBJECTS} objects")
        return image

    def _change_view(self, image: ImageInfo, message: Message) -> None:
        before, options = self.view_event(), self.state.options
        if image != self.image:
            self.leave()
            self._put_scene_away()
            self._scene = None
        options.image_id, self.state.size = image.id, image.size
        options.frame, options.viewing = message.frame or options.frame, message.viewing or options.viewing
        self._look()
        if self.view_event() != before:
            self._emit("view", **self.view_event())

    def _add_samples(self, samples: list[Sample]) -> None:
        state, detector = self.state, self.state.detector
        scale_x, shift_x, scale_y, shift_y = self.transform
        width, height = self.image.size
        for sample in samples:
            t, x, y = sample["t_ms"], sample["x"], sample["y"]
            if x is None or y is None or not math.isfinite(x + y):
                x = y = math.nan
                state.invalid += 1
            else:
                x, y = x * scale_x + shift_x, y * scale_y + shift_y
                if not (0 <= x < width and 0 <= y < height):
                    state.off_image += 1
                    if not abs(x) + abs(y) < 1e9:  # would overflow the detector's sums
                        x = y = math.nan
            if notices := detector.add(t, x, y):
                self._heed(notices)
            if visit := state.visit:
                if detector.held and state.fixated == visit.object:
                    self._stay(visit, detector.held.end)
                elif not detector.candidate and t - visit.until_ms > max(_AWAY_MS, 4 * detector.interval_ms):
                    self._end_visit(None)

    def _add_fixations(self, message: Message) -> None:
        self._heed(self.state.detector.flush())
        located = locate(message.fixations, self.state.options.frame, self.image.size)
        self.state.off_image += located.off_image
        self.state.invalid += located.invalid
        places = dict(zip(located.indices.tolist(), located.pixels.tolist(), strict=True))
        for index, sent in enumerate(message.fixations):
            fixation = Fixation(sent.start_ms, sent.duration_ms, *places.get(index, (math.nan, math.nan)))
            self._heed([Notice("established", fixation), Notice("ended", fixation)])

    def _heed(self, notices: list[Notice]) -> None:
        state = self.state
        for kind, fixation in notices:
            on_image = 0 <= fixation.x < self.image.width and 0 <= fixation.y < self.image.height
            if kind == "established":
                self._establish(fixation, on_image)
                continue
            if state.visit and state.visit.object == state.fixated:
                self._stay(state.visit, fixation.start_ms + fixation.duration_ms)
            if on_image:
                fields = {**fixation._asdict(), "object": state.fixated, "image_id": self.image.id}
                self.change.fixations.append(to_json(fields))
                state.fixation_count += 1
                self._emit("fixation", **fields)
            state.fixated = None

    def _establish(self, fixation: Fixation, on_image: bool) -> None:
        state = self.state
        away = max(_AWAY_MS, 4 * state.detector.interval_ms)
        if state.visit and not -away < fixation.start_ms - state.visit.until_ms <= away:
            self._end_visit(None)
        current = state.visit.object if state.visit else None
        state.fixated = self._announce(self._finder().fixate(fixation.x, fixation.y, current)) if on_image else None
        if state.visit and state.visit.object != state.fixated:
            self._end_visit(state.fixated)
        if state.fixated is not None and not state.visit:
            state.visit = Visit(state.fixated, fixation.start_ms, fixation.start_ms)
            self._emit("enter", object=state.fixated, t_ms=fixation.start_ms)

    def _stay(self, visit: Visit, until_ms: float) -> None:
        visit.until_ms = max(visit.until_ms, until_ms)
        due_ms = visit.since_ms + self.state.options.dwell_ms
        if not visit.selected and until_ms >= due_ms:
            visit.selected = True
            self._emit("dwell", object=visit.object, t_ms=due_ms)

    def _end_visit(self, next_object: int | None) -> None:
        if visit := self.state.visit:
            self._emit("leave", object=visit.object, t_ms=visit.until_ms, to=next_object)
            self.state.visit = None

    def _click(self, message: Message) -> None:
        sent = message.clicks or []
        located = locate(sent, self.state.options.frame, self.image.size)
        self.state.off_image += located.off_image
        self.state.invalid += located.invalid
        clicks: Clicks = [
            (x, y, sent[index].positive) for index, (x, y) in zip(located.indices, located.pixels.tolist(), strict=True)
        ]
        found = None if message.object is None else self.scene.objects[message.object]
        if not clicks and not message.replace:
            return
        if found and not message.replace:
            clicks = [*(found.clicks or [(*found.anchor, True)]), *clicks]
        self._announce(self._finder().click(clicks, found))

    def _finder(self) -> Finder:
        def next_id() -> int:
            self.state.last_object += 1
            return self.state.last_object

        return Finder(self._engine, self.bundle, self.image, self.scale, self.scene, next_id)

    def _announce(self, finding: Finding) -> int | None:
        """Reports the masks that have changed, the found object's first. Gives its id, if anything is left of it."""
        cause, is_changed = finding
        if cause and is_changed:
            for found in sorted(self.scene.settle(), key=lambda found: found is not cause):
                self._emit("object", **self.object_event(found))
            if not cause.mask.area and not cause.clicks:
                del self.scene.objects[cause.id]
            self._scene_changed = True
        return cause.id if cause and cause.mask.area else None

    def _put_scene_away(self) -> None:
        if self._scene and self._scene_changed:
            revisions = self.state.revisions
            revisions.pop(self.image.id, None)
            revisions[self.image.id], self.change.scenes[self.image.id] = self._scene.revision, self._scene.pack()
            if len(revisions) > _MAX_SCENES:
                oldest = next(iter(revisions))
                del revisions[oldest]
                self.change.scenes[oldest] = b""
        self._scene_changed = False

    def _emit(self, kind: str, **fields: Any) -> None:
        self.state.last_event += 1
        self.change.events.append(to_json({"n": self.state.last_event, "type": kind, **fields}))
