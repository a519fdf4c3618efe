"""One session's logic: messages change its state and give events. Storing those is someone else's job."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from gazeseg.core.faces import add_faces, faces_in, find_holders
from gazeseg.core.naming import Namer
from gazeseg.core.objects import SceneObject
from gazeseg.core.people import with_people
from gazeseg.core.scene import NO_OBJECT, Scene
from gazeseg.core.view import View
from gazeseg.core.visits import VisitEvent
from gazeseg.engine import Engine
from gazeseg.errors import GazesegError, ImageNotFound, InvalidRequest, SessionFull, TooLarge, TooMany
from gazeseg.gaze.detector import Fixation, Notice
from gazeseg.gaze.frames import Points, lie_on
from gazeseg.gaze.viewing import visual_scale
from gazeseg.images import ImageInfo
from gazeseg.live.checks import Plan, is_full, plan_for, stimulus_after
from gazeseg.live.events import (
    ErrorEvent,
    Event,
    FixationEvent,
    GazeEvent,
    LabelEvent,
    LeaveEvent,
    ObjectEvent,
    ViewEvent,
)
from gazeseg.live.messages import Message, Sample, TimedFixation, Unreadable, place_of
from gazeseg.live.scenes import Scenes
from gazeseg.live.state import State
from gazeseg.masks.mask import Mask
from gazeseg.models.bundle import Catalogue
from gazeseg.models.gaze.inputs import COMPANIONS
from gazeseg.request import count_dropped, to_pixels
from gazeseg.segmentation import outline_of

# A message with more fixations is decoded as one scanpath, which bounds its cost.
_MOST_ONE_BY_ONE = 64
_MOST_SECOND_LOOKS = 32  # on one image
# An object is labelled again once it has grown or shrunk by this factor.
_NOTABLE_GROWTH = 1.5


class Session:
    """`events` grows with each message, until the owner takes them. After an exception the state is half changed."""

    def __init__(
        self,
        state: State,
        scenes: Scenes,
        engine: Engine,
        catalogue: Catalogue,
        image: ImageInfo,
        find_image: Callable[[str], ImageInfo],
    ) -> None:
        self.state, self.scenes, self._find_image = state, scenes, find_image
        self._catalogue = catalogue
        self.events: list[Event] = []
        scale = visual_scale(state.size, state.options.viewing, state.options.frame)
        self._set_view(View(engine, catalogue.find(state.options.model), image, scale))

    @property
    def scene(self) -> Scene:
        return self.scenes.get(self.view.image.id)

    @cached_property
    def _namer(self) -> Namer:
        options = self.state.options
        examples = self.scenes.examples(options.examples)
        return Namer(self.view.engine, self._catalogue.namer, options.categories or [], examples)

    def start(self) -> None:
        """Takes the targets in the options, and does all that the first fixation would otherwise wait for."""
        options = self.state.options
        if options.only_aois and options.aois is None:
            raise InvalidRequest("only_aois: needs aois")
        if namer := Namer.for_options(options, self.view.engine, self._catalogue):
            namer.label(self.view, [])  # which embeds the words
            self.scenes.put_examples(dict(namer.examples))
        if error := self.apply(Message(aois=options.aois)):
            raise error
        self._encode()

    def apply(self, message: Message | Unreadable) -> GazesegError | None:
        """Gives the error if the message is refused."""
        if isinstance(message, Unreadable):
            return self.refuse(message, message.error)
        try:
            plan = plan_for(message, self.state, self.view, self.scenes, self._find_image)
        except (InvalidRequest, TooLarge, ImageNotFound, SessionFull, TooMany) as error:
            return self.refuse(message, error)
        if message.image_id or message.frame or message.viewing:
            self._change_view(plan.view, message)
        self.state.options.stimulus = stimulus_after(message, self.state)
        if message.aois:
            self.scenes.put_aoi_file(message.aois)
            self.state.has_aois = True
        is_new_image = self.view.image.id not in self.scenes.kept
        if plan.targets is not None:
            self._set_targets(plan.targets, keep_redrawn=message.aois is None)
        if self.state.has_image:
            if is_new_image and self.state.options.parts:
                self._add_faces()
            self._add_samples(message.samples)
            self._add_fixations(message.fixations)
        else:
            self.state.off_image += len(message.samples) + len(message.fixations)
        if message.clicks is not None:
            self._click(plan, message)
        if message.flush:
            self._follow(self.state.detector.flush())
        return None

    def refuse(self, message: Message | Unreadable, error: GazesegError) -> GazesegError:
        if message.image_id not in (None, self.view.image.id):
            # The viewer sees another image now, so the gaze that follows is not on this one.
            self.look_away()
            self.state.has_image = False
        self._emit(ErrorEvent(code=error.code, message=str(error).encode(errors="replace").decode()))
        return error

    def look_away(self) -> None:
        """Ends the open fixation and visit."""
        self._follow(self.state.detector.flush())
        self._report(self.state.visits.leave())

    def object_event(self, found: SceneObject) -> ObjectEvent:
        outline = outline_of(found, self.state.options.mask_format)
        return ObjectEvent(**outline, object=found.id, image_id=self.view.image.id)

    def view_event(self) -> ViewEvent:
        image = self.view.image
        return ViewEvent(image_id=image.id, width=image.width, height=image.height, sigma_px=self.view.scale.sigma_px)

    def _encode(self) -> None:
        if not self.state.options.only_aois:
            self.view.engine.ensure_encoded(self.view.image, self.view.bundle)

    def _set_view(self, view: View) -> None:
        self.view, self.transform = view, self.state.options.frame.transform(view.image.size)
        self.state.detector.pixels_per_degree = view.scale.pixels_per_degree
        self.state.detector.accuracy_deg = view.scale.accuracy_deg

    def _change_view(self, view: View, message: Message) -> None:
        state, options, before = self.state, self.state.options, self.view_event()
        if view.image != self.view.image:
            self.look_away()
            state.earlier = []
        if message.image_id:
            options.image_id, state.size, state.has_image = view.image.id, view.image.size, True
        options.frame, options.viewing = message.frame or options.frame, message.viewing or options.viewing
        self._set_view(view)
        if self.view_event() != before:
            self._emit(self.view_event())

    def _add_samples(self, samples: list[Sample]) -> None:
        state, detector, visits = self.state, self.state.detector, self.state.visits
        width, height = state.size
        for sample in samples:
            x, y = place_of(sample, self.transform)
            if math.isnan(x):
                state.invalid += 1
            elif not (0 <= x < width and 0 <= y < height):
                state.off_image += 1
            if notices := detector.add(sample["t_ms"], x, y):
                self._follow(notices)
            if events := visits.follow(detector):
                self._report(events)

    def _add_fixations(self, sent: list[TimedFixation]) -> None:
        if not sent:
            return
        self._follow(self.state.detector.flush())
        points = to_pixels(sent, self.state.options.frame, self.state.size)
        self._count_dropped(points)
        ids = None
        if not self._is_one_by_one(len(sent)):
            on_image, ids = lie_on(points, self.state.size), np.zeros(len(sent), np.int64)
            ids[on_image] = self._objects_at(points[on_image])
        for index, (x, y) in enumerate(points.tolist()):
            fixation = Fixation(sent[index].start_ms, sent[index].duration_ms, x, y)
            self._begin_fixation(fixation, self._object_of(fixation) if ids is None else int(ids[index]) or None)
            self._end_fixation(fixation)

    def _is_one_by_one(self, count: int) -> bool:
        return count <= _MOST_ONE_BY_ONE

    def _follow(self, notices: list[Notice]) -> None:
        for kind, fixation in notices:
            if kind == "established":
                self._begin_fixation(fixation, self._object_of(fixation))
            else:
                self._end_fixation(fixation)

    def _begin_fixation(self, fixation: Fixation, object_id: int | None) -> None:
        state = self.state
        if object_id and state.options.parts:
            point = np.array([[fixation.x, fixation.y]])
            object_id = int(self.scene.deepest_at(point, self.view.scale.accuracy_px, np.array([object_id]))[0])
        state.fixated = self.scene.chain_to(object_id)
        self._report(state.visits.fixate(state.fixated, fixation.start_ms, state.detector.interval_ms))

    def _end_fixation(self, fixation: Fixation) -> None:
        state = self.state
        self._report(state.visits.stay(fixation.start_ms + fixation.duration_ms))
        if self._is_on_image(fixation.x, fixation.y):
            state.fixation_count += 1
            whole, parts = next(iter(state.fixated), None), state.fixated[1:]
            if whole and state.options.detail == "fine":
                self._look_again(self.scene.objects[whole], fixation)
            if whole:
                self._label(whole)
            state.earlier = [*state.earlier, (fixation.x, fixation.y)][-COMPANIONS:]
            place = {"object": whole, "name": self._name_of(whole), "part": parts[-1] if parts else None}
            self._emit(
                FixationEvent(
                    **fixation._asdict(), **place, image_id=self.view.image.id, unseen=state.is_unseen or None
                )
            )
        state.fixated = []

    def _object_of(self, fixation: Fixation) -> int | None:
        x, y = fixation.x, fixation.y
        if not self._is_on_image(x, y):
            return None
        point, accuracy_px = np.array([[x, y]]), self.view.scale.accuracy_px
        known, is_on_known, is_settled = self.scene.known_at(x, y, accuracy_px)
        if known and is_settled:
            return known.id
        if self.state.options.only_aois:
            return None
        seen = self.view.object_at(x, y, np.array(self.state.earlier).reshape(-1, 2))
        if seen is None:
            return known.id if known else None
        self._add_sightings([seen], known.id if known and is_on_known else NO_OBJECT)
        return int(self.scene.assign(point, accuracy_px)[0]) or None

    def _look_again(self, known: SceneObject, fixation: Fixation) -> None:
        """Once for each object, and only when its fixation has ended, so that its `enter` does not wait."""
        if known.source != "gaze" or known.had_second_look:
            return
        if sum(each.had_second_look for each in self.scene.objects.values()) >= _MOST_SECOND_LOOKS:
            return
        earlier = np.array(self.state.earlier).reshape(-1, 2)
        seen = replace(self.view, detail="fine").object_at(fixation.x, fixation.y, earlier)
        with self._changing_scene() as scene:
            scene.redraw(known.id, seen.shape if seen else known.shape)

    def _label(self, object_id: int) -> None:
        """Not before its fixation has ended or its `dwell` is due, so that its `enter` does not wait."""
        known = self.scene.objects[object_id]
        if not self.state.options.wants_labels or known.part_kind or not known.area:
            return
        if known.labelled_area / _NOTABLE_GROWTH < known.area < known.labelled_area * _NOTABLE_GROWTH:
            return
        self._namer.label(replace(self.view), [known])  # a copy, so that the session holds no decoded picture
        self.scenes.put(self.view, self.scene)
        self._emit(
            LabelEvent(object=known.id, name=known.name, label=known.label, label_confidence=known.label_confidence)
        )

    def _add_faces(self) -> None:
        view = replace(self.view)
        faces = faces_in(view, self._catalogue.face_finder)
        with self._changing_scene() as scene:
            known = list(scene.objects.values())
            people = [] if self.state.options.only_aois else with_people(view, known, faces)
            new_ids = count(self.state.last_object + 1)
            scene.objects |= {(new := next(new_ids)): replace(each, id=new) for each in people if each.is_for_its_face}
            scene.settle()
            add_faces(scene, faces, view, next(new_ids))

    def _objects_at(self, points: Points) -> list[int]:
        if not self.state.options.only_aois:
            self._add_sightings(Scene.from_gaze(self.view, points)[0].visible)
        return self.scene.assign(points, self.view.scale.accuracy_px).tolist()

    def _add_sightings(self, sightings: list[SceneObject], looked_at: int = NO_OBJECT) -> None:
        with self._changing_scene() as scene:
            for seen in sightings:
                if not is_full(scene):
                    scene.add_sighting(replace(seen, id=max([self.state.last_object, *scene.objects]) + 1), looked_at)

    def _set_targets(self, targets: list[SceneObject], keep_redrawn: bool) -> None:
        """A target keeps its id for as long as it keeps its name. On the first image, the ids are the file's."""
        with self._changing_scene() as scene:
            by_name = {each.name: each for each in scene.objects.values()}
            scene.objects = {each.id: each for each in scene.objects.values() if not each.name}
            for target in targets:
                known = by_name.get(target.name)
                target.id = known.id if known else self.state.last_object + target.id
                scene.objects[target.id] = known if known and known.clicked and keep_redrawn else target
            scene.settle()
            find_holders(scene)

    def _click(self, plan: Plan, message: Message) -> None:
        self._count_dropped(to_pixels(message.clicks or [], self.state.options.frame, self.state.size))
        clicked_id = message.object or self.state.last_object + 1
        with self._changing_scene(first=clicked_id) as scene:
            if plan.clicked:
                scene.put(replace(plan.clicked, id=clicked_id))
            elif plan.removed:
                scene.remove(plan.removed)
            find_holders(scene)
        if plan.clicked:
            self._label(clicked_id)

    @contextmanager
    def _changing_scene(self, first: int | None = None) -> Iterator[Scene]:
        """Afterwards it reports each mask that is different, and ends a visit to an object that is gone."""
        state, scene, empty = self.state, self.scene, Mask(*self.state.size)
        before = {each.id: (each.mask, each.parent) for each in scene.objects.values()}
        if_removed = {each.id: replace(each, mask=empty) for each in scene.objects.values()}
        yield scene
        objects = if_removed | scene.objects
        for each in sorted(objects.values(), key=lambda each: each.id != first):
            mask, parent = before.get(each.id, (empty, None))
            if each.mask != mask or (each.area and each.parent != parent):
                self._emit(self.object_event(each))
        for depth, level in enumerate(state.visits.levels):
            if level.current and not objects[level.current.object].area:
                self._report(state.visits.leave(depth), objects)
                del state.fixated[depth:]
        state.last_object = max([state.last_object, *scene.objects])
        self.scenes.put(self.view, scene)

    def _report(self, events: list[VisitEvent], objects: dict[int, SceneObject] | None = None) -> None:
        for kind, visit, t_ms, to in events:
            if kind == "dwell":
                self._label(visit.object)
            known = (objects or self.scene.objects)[visit.object]
            fields: dict[str, Any] = {
                "object": known.id,
                "name": known.name,
                "label": known.label,
                "parent": known.parent,
            }
            if kind == "leave":
                self._emit(LeaveEvent(**fields, t_ms=t_ms, to=to, to_name=self._name_of(to)))
            else:
                self._emit(GazeEvent(**fields, type=kind, t_ms=t_ms))

    def _name_of(self, object_id: int | None) -> str | None:
        return None if object_id is None else self.scene.objects[object_id].name

    def _is_on_image(self, x: float, y: float) -> bool:
        return 0 <= x < self.view.image.width and 0 <= y < self.view.image.height

    def _count_dropped(self, points: Points) -> None:
        dropped = count_dropped(points, self.state.size)
        self.state.off_image += dropped["off_image"]
        self.state.invalid += dropped["invalid"]

    def _emit(self, event: Event) -> None:
        event.n = self.state.last_event = self.state.last_event + 1
        self.events.append(event)
