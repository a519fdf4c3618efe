"""The labels that the model was least sure of, for the user to check."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazeseg.core.objects import SceneObject
from gazeseg.engine import Engine
from gazeseg.models.names.inputs import window_around
from gazeseg.overlay import draw_objects
from gazeseg.study.aois.outlining import Analysed

_LISTED = 24
_SURE = 0.9
_THUMBNAIL_SIDE = 160


class Doubt(NamedTuple):
    analysed: Analysed
    aoi: SceneObject

    @property
    def fixations(self) -> int:
        return sum(
            int(((each.aois == self.aoi.id) | (each.parts == self.aoi.id)).sum()) for each in self.analysed.scanpaths
        )

    def thumbnail(self, engine: Engine) -> bytes:
        """A JPEG."""
        window, mask = window_around(self.aoi.mask), self.aoi.mask
        size = tuple(max(round(side * _THUMBNAIL_SIDE / max(window.size)), 1) for side in window.size)
        rgb = self.analysed.picture(engine, 1024, self.aoi.frame).part(window, (size[0], size[1]))
        within = mask.sampled(np.arange(window.left, window.right), np.arange(window.top, window.bottom))
        file = io.BytesIO()
        draw_objects(rgb, window.size, [(self.aoi.id, "", within)], tint=0).save(file, "JPEG", quality=85)
        return file.getvalue()


def least_sure(analysed: Sequence[Analysed]) -> list[Doubt]:
    doubts = [Doubt(each, aoi) for each in analysed for aoi in each.outlines if aoi.has_models_category]
    doubts.sort(key=lambda doubt: doubt.aoi.label_confidence or 0)
    return [doubt for doubt in doubts[:_LISTED] if (doubt.aoi.label_confidence or 0) < _SURE]
