"""A session whose gaze is in a scene camera's moving picture. An object's mask is that of its latest visit."""

from dataclasses import replace

import numpy as np

from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.errors import GazesegError, InvalidImage, InvalidRequest, TooLarge
from gazeseg.gaze.detector import Fixation
from gazeseg.glasses.camera import Camera
from gazeseg.live.events import ErrorEvent, LabelEvent
from gazeseg.live.frames import Sight
from gazeseg.live.key_frames import KeyFrames
from gazeseg.live.messages import Message, Sample, Unreadable
from gazeseg.live.session import Session

MOST_OBJECTS = 10_000
# A fixation that has waited this long gets no new key frame, which would make the next ones wait too.
_BEHIND_MS = 500
_SECOND_ASK_MS = 300
_FOR_PICTURES = ("image_id", "stimulus", "aois", "clicks", "viewing")


class HeadSession(Session):
    sight: Sight

    @property
    def scene(self) -> Scene:
        return self.scenes.things(self.state.last_object, self.state.size)

    def apply(self, message: Message | Unreadable) -> GazesegError | None:
        unfit = [name for name in _FOR_PICTURES if isinstance(message, Message) and getattr(message, name) is not None]
        if unfit:
            message = Unreadable(InvalidRequest(f"{unfit[0]}: a session with a camera has no one image to change"))
        return super().apply(replace(message, image_id=None) if isinstance(message, Unreadable) else message)

    def _encode(self) -> None:
        """Its own image is blank."""

    def _look_again(self, known: SceneObject, fixation: Fixation) -> None:
        """With `fine`, its first look was close already."""

    def _add_samples(self, samples: list[Sample]) -> None:
        """Gaze often lands beside a small thing and then glides onto it, so a look at nothing is asked about again."""
        super()._add_samples(samples)
        state, held = self.state, self.state.detector.held
        if held and not state.fixated and held.end - held.start >= _SECOND_ASK_MS and state.asked_again != held.start:
            state.asked_again = held.start
            now = Fixation(held.end, 0, *(held.latest or (held.x, held.y)))
            if found := self._object_of(now):
                self._begin_fixation(held.fixation, found)

    def _is_one_by_one(self, count: int) -> bool:
        return True

    def _object_of(self, fixation: Fixation) -> int | None:
        state, sight = self.state, self.sight
        state.is_unseen = True
        if not self._is_on_image(fixation.x, fixation.y):
            return None
        frame = sight.frames.within(fixation.start_ms, fixation.start_ms + fixation.duration_ms)
        if frame is None:
            return None
        may_encode = sight.frames.latest_ms - frame.t_ms < _BEHIND_MS and state.last_object < MOST_OBJECTS
        with sight.lock:
            try:
                point = np.array([fixation.x, fixation.y])
                answer = self._key_frames().look(frame, point, self._unused_id(), may_encode)
            except (InvalidImage, TooLarge) as error:
                self._emit(ErrorEvent(code=error.code, message=f"scene frame: {str(error).removeprefix('image: ')}"))
                return None
        state.is_unseen = answer is None
        if answer is None or (found := answer.found) is None:
            return None
        known = self.scene.objects.get(found.id)
        if known:
            found = replace(known, shape=found.mask, mask=found.mask)
        if not any(level.current and level.current.object == found.id for level in state.visits.levels):
            state.last_object = max(state.last_object, found.id)
            self.scenes.put_thing(found)
            self._emit(self.object_event(found).model_copy(update={"t_ms": frame.t_ms}))
        return found.id

    def _unused_id(self) -> int:
        """After a change that was not stored, the key frames know ids that the state does not."""
        return max(self.state.last_object, self._key_frames().highest_id) + 1

    def _label(self, object_id: int) -> None:
        known = self.scene.objects[object_id]
        if not self.state.options.wants_labels or known.label_confidence is not None:
            return
        with self.sight.lock:
            pictured = self._key_frames().picture_of(object_id)
        if pictured:
            view, found = pictured
            self._namer.label(view, [found])
            self.scenes.put_thing(replace(known, label=found.label, label_confidence=found.label_confidence))
            self._emit(
                LabelEvent(object=object_id, name=None, label=found.label, label_confidence=found.label_confidence)
            )

    def _key_frames(self) -> KeyFrames:
        if self.sight.key_frames is None:
            assert self.state.options.camera
            camera = Camera.of(self.state.options.camera.lens, self.state.size)
            self.sight.key_frames = KeyFrames(camera, replace(self.view, detail=self.state.options.detail))
        return self.sight.key_frames
