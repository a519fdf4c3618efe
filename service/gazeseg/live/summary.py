"""A session so far, as a segmentation."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gazeseg.answers import SessionFixation
from gazeseg.core.scene import NO_OBJECT
from gazeseg.live.session import Session
from gazeseg.segmentation import Segmentation


def summarise(session: Session, fixation_events: Iterable[dict[str, Any]]) -> Segmentation:
    """The objects are those of the current image. `fixations` has every image's, and the indices point into it."""
    state, view, scene = session.state, session.view, session.scene
    fixations = [{name: event[name] for name in SessionFixation.model_fields} for event in fixation_events]
    points = np.array([(fixation["x"], fixation["y"]) for fixation in fixations]).reshape(-1, 2)
    is_here = np.array([fixation["image_id"] == view.image.id for fixation in fixations], bool)
    ids = np.where(is_here, [fixation["object"] or NO_OBJECT for fixation in fixations], -1)

    # A fixation keeps its object. One that had none, or whose object the user removed, goes to what is there now.
    open_ones = np.flatnonzero(is_here & ~np.isin(ids, [each.id for each in scene.visible]))
    ids[open_ones] = scene.assign(points[open_ones], view.scale.accuracy_px)
    for index in open_ones:
        found = scene.objects.get(ids[index])
        fixations[index] |= {"object": found.id if found else None, "name": found.name if found else None}
    return Segmentation.of(
        view,
        scene,
        ids,
        [fixation["duration_ms"] for fixation in fixations],
        ignored={"off_image": state.off_image, "invalid": state.invalid, "late": state.detector.late},
        fixation_points=points[is_here],
        clicks=[click for each in scene.visible for click in each.clicks],
        fixations=fixations,
        last_event=state.last_event,
    )
