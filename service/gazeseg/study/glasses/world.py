"""A head-worn study's AOIs and fixations, as its tables and pictures take them."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from gazeseg.core.aoi_file import ellipse_ring, shape_of_polygons
from gazeseg.core.naming import Namer
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.gaze.viewing import Scale
from gazeseg.glasses.footage import Footage
from gazeseg.glasses.outlines import mask_of
from gazeseg.masks.mask import Mask
from gazeseg.models.names.vocabulary import is_a_person
from gazeseg.names import file_stems
from gazeseg.recordings.rows import fixation_rows, with_columns
from gazeseg.recordings.timeline import Trial
from gazeseg.study.aois.describing import BODY_NUMBERS, label_aois, needs_label
from gazeseg.study.glasses.coding import CodedTrial, Coding, Look, PartKind
from gazeseg.study.scanpaths import Scanpath, clip_to_onset
from gazeseg.video.decoding import Frame
from gazeseg.video.views import FrameViews

_PART_KINDS = ("body", *get_args(PartKind))


class Filmed(NamedTuple):
    trial: Trial
    footage: Footage
    scale: Scale
    coded: CodedTrial


class Shot(NamedTuple):
    """A fixation, with the trial in whose video it is."""

    look: Look
    filmed: Filmed

    @property
    def mask(self) -> Mask:
        """Its object's in its frame. One that the user moved there from no object has a dot."""
        size, radius = self.filmed.footage.size, self.filmed.scale.pixels_per_degree
        if (mask := mask_of(self.look.outline, size)).area:
            return mask
        x, y = np.clip((self.look.x or 0, self.look.y or 0), 0, size)
        return shape_of_polygons([ellipse_ring(x - radius, y - radius, 2 * radius, 2 * radius)], size)


@dataclass
class World:
    coding: Coding  # which may also have recordings that are not in this run
    trials: list[Filmed]
    has_faces: bool
    has_bodies: bool

    @cached_property
    def shots(self) -> dict[int, list[Shot]]:
        """By AOI, with 0 for none."""
        shots = defaultdict(list)
        for filmed in self.trials:
            for look in filmed.coded.fixations:
                shots[look.aoi].append(Shot(look, filmed))
        return dict(sorted(shots.items()))

    @cached_property
    def portraits(self) -> dict[int, Shot]:
        """For each AOI, the fixation that shows it best."""
        pictured = {number: [each for each in own if each.look.frame is not None] for number, own in self.shots.items()}
        return {
            number: max(own, key=lambda each: (each.look.certainty or 0) * each.look.area_share**0.25)
            for number, own in pictured.items()
            if number and own
        }

    @cached_property
    def footages(self) -> list[Footage]:
        return sorted({each.footage.key: each.footage for each in self.trials}.values(), key=lambda each: each.name)

    @cached_property
    def review_paths(self) -> dict[str, str]:
        """By each recording's name."""
        names = [each.name for each in self.footages]
        return {
            name: f"review/{stem}.mp4"
            for name, stem in zip(names, file_stems([f"{name}.x" for name in names]), strict=True)
        }

    def frame_of(self, aoi: int) -> Frame:
        look, filmed = self.portraits[aoi]
        return next(filmed.footage.frames([look.frame or 0]))

    def label(self, namer: Namer, views: FrameViews, categorised: Collection[int], keeps_labels: bool) -> None:
        for number in self.portraits:
            found, aoi = self._whole(number), self.coding.aois[number]
            if needs_label(found, keeps_labels):
                with views.of(self.frame_of(number)) as view:
                    label_aois(Scene([found]), namer, view, categorised, keeps_labels)
                aoi.category, aoi.model_label, aoi.label_confidence = (
                    found.category,
                    found.label,
                    found.label_confidence,
                )

    def aois(self) -> Iterator[tuple[SceneObject, float]]:
        """Each with its mean share of the frame. A whole is followed by its parts, and all have the whole's mask."""
        for number in filter(None, self.shots):
            whole, looks = self._whole(number), [each.look for each in self.shots[number] if each.look.outline]
            share = statistics.fmean([look.area_share for look in looks] or [0])
            yield whole, share
            shares = {
                kind: statistics.fmean(own)
                for kind in get_args(PartKind)
                if self.has_faces and (own := [look.part_shares[kind] for look in looks if kind in look.part_shares])
            }
            if self._has_body(number):
                shares["body"] = max(share - shares.get("face", 0), 0)
            for kind, own_share in shares.items():
                parent = number if kind in ("face", "body") else _part_number(number, "face")
                yield SceneObject.as_part(kind, _part_number(number, kind), whole.shape, parent), own_share

    def scanpath(self, filmed: Filmed) -> Scanpath:
        trial, footage, scale, coded = filmed
        looks = coded.fixations
        fixations = fixation_rows(
            np.array([(look.start_ms, look.duration_ms, look.x, look.y) for look in looks], float)
        )
        if not coded.interval_ms and trial.fixations is not None:
            fixations = with_columns(fixations, number=trial.fixations["number"])
        clip_to_onset(fixations, coded.onset_ms)
        scanpath = Scanpath(
            replace(trial, samples=None, interval_ms=coded.interval_ms),
            footage.size,
            scale,
            fixations,
            in_window=np.ones(len(looks), bool),
            detected=coded.interval_ms > 0,
            interval_ms=coded.interval_ms,
            duration_ms=coded.end_ms - coded.onset_ms,
            image_rect=(0, 0, *footage.size),
        )
        scanpath.aois[:] = [look.aoi for look in looks]
        scanpath.parts[:] = [self._part_of(look) for look in looks]
        scanpath.details = {
            "fixation_id": [look.id for look in looks],
            "frame": [look.frame for look in looks],
            "certainty": [look.certainty if look.aoi else None for look in looks],
        }
        return scanpath

    def _whole(self, number: int) -> SceneObject:
        aoi, mask = self.coding.aois[number], self.portraits.get(number, self.shots[number][0]).mask
        whole = SceneObject(number, mask, "drawn", name=aoi.name, category=aoi.category, frame=number, mask=mask)
        return replace(whole, label=aoi.model_label, label_confidence=aoi.label_confidence)

    def _has_body(self, number: int) -> bool:
        return self.has_bodies and is_a_person(self.coding.aois[number].category or "")

    def _part_of(self, look: Look) -> int:
        if look.aoi and look.parts and look.outline and self.has_faces:
            return _part_number(look.aoi, look.parts[-1])
        return _part_number(look.aoi, "body") if look.aoi and self._has_body(look.aoi) else 0


def _part_number(whole: int, kind: str) -> int:
    return BODY_NUMBERS * (1 + _PART_KINDS.index(kind)) + whole
