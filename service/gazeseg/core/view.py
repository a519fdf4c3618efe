"""One encoded picture, and what a model can tell about it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazeseg.core.objects import Click, SceneObject
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import NO_POINTS, Points
from gazeseg.gaze.viewing import Scale
from gazeseg.images import ImageInfo
from gazeseg.masks.mask import Mask
from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.candidates import Candidate, Prompt
from gazeseg.models.families import FAMILIES
from gazeseg.models.irisnet.objects import class_map

_SURE_LOGIT = 3  # a probability of 0.95
_FIRST_LOOK_DOUBT = 0.8


@dataclass(frozen=True)
class View:
    """Points are in the image's pixels. Objects may overlap, and have no ids until a scene takes them."""

    engine: Engine
    bundle: Bundle
    image: ImageInfo
    scale: Scale

    def objects_at(self, fixations: Points, clicks: Sequence[Click] = (), viewers: int = 1) -> list[SceneObject]:
        """The objects that the fixations of so many viewers show, and the one object that the clicks describe."""
        prompt = Prompt(
            self.image.size,
            self.scale,
            self.bundle.manifest.score_threshold,
            fixations,
            clicks=np.array([(click.x, click.y) for click in clicks]).reshape(-1, 2),
            positive=[click.positive for click in clicks],
            viewers=viewers,
        )
        candidates = self._find(prompt)
        objects = [self._object_of(candidate) for candidate in candidates if not candidate.clicked]
        # A model that gives regions may find the clicks on several.
        if pieces := [candidate for candidate in candidates if candidate.clicked]:
            logits = np.max([piece.logits for piece in pieces], axis=0)
            clicked = self._object_of(Candidate(logits, pieces[0].score, label=pieces[0].label))
            clicked.source, clicked.clicks = "clicks", list(clicks)
            objects.append(clicked)
        return [found for found in objects if found.shape.area]

    def object_at(self, x: float, y: float, earlier: Points) -> SceneObject | None:
        """The object that one fixation shows. The viewer's earlier fixations help to outline it."""
        threshold = self.bundle.manifest.score_threshold
        # The model finds objects too readily with few other fixations to go by, and a session cannot take one back.
        threshold = 1 - (1 - threshold) ** (1 + _FIRST_LOOK_DOUBT / (1 + len(earlier)))
        for candidate in self._find(
            Prompt(self.image.size, self.scale, threshold, np.array([[x, y]]), earlier=earlier)
        ):
            if candidate.members:
                seen = self._object_of(candidate)
                seen.ground = candidate.logits > _SURE_LOGIT
                return seen
        return None

    def object_from(self, clicks: Sequence[Click]) -> SceneObject | None:
        if not any(click.positive for click in clicks):
            return None
        return next((found for found in self.objects_at(NO_POINTS, clicks) if found.clicked), None)

    def salience(self) -> NDArray[np.float64]:
        """A square map of how likely each place is to be looked at."""
        if not self.bundle.has_salience:
            raise InvalidRequest(f"correct_drift: the model {self.bundle.name} cannot estimate drift. Use gaze")
        return np.exp(self._decode("salience", {})["salience"], dtype=float)

    def class_map(self) -> NDArray[np.uint8]:
        """(height, width) indices into the model's classes."""
        if not self.bundle.manifest.classes:
            raise InvalidRequest(f"class_map: the model {self.bundle.name} has no classes. Use irisnet")
        return class_map(self._decode, self.image.size)

    def _find(self, prompt: Prompt) -> list[Candidate]:
        manifest = self.bundle.manifest
        return FAMILIES[manifest.family].find_objects(self._decode, prompt, manifest)

    def _decode(self, kind: str, inputs: Arrays) -> Arrays:
        return self.engine.decode(self.image, self.bundle, kind, inputs)

    def _object_of(self, candidate: Candidate) -> SceneObject:
        shape = Mask.from_logits(candidate.logits, *self.image.size)
        return SceneObject(0, shape, score=candidate.score, label=candidate.label)
