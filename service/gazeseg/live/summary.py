"""A session so far, as a segmentation."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic_core import from_json

from gazeseg.live.scene import Tracked
from gazeseg.live.session import Session
from gazeseg.segmentation import Segmentation


def summarise(session: Session, stored_fixations: list[bytes], density: bool) -> dict[str, Any]:
    """The objects are those of the current image. `fixations` has every image's, and the indices point into it."""
    state, image = session.state, session.image
    fixations = from_json(b"[" + b",".join(stored_fixations[: state.fixation_count]) + b"]")
    objects: dict[int, Tracked] = {id_: found for id_, found in session.scene.objects.items() if found.mask.area}
    indices = defaultdict(list)
    points = []
    for index, fixation in enumerate(fixations):
        if fixation["image_id"] == image.id:
            if fixation["object"] is not None and fixation["object"] not in objects:  # clicks have replaced it
                heir = session.scene.at(fixation["x"], fixation["y"])
                fixation["object"] = heir.id if heir else None
            indices[fixation["object"]].append(index)
            points.append((fixation["x"], fixation["y"]))
    segmentation = Segmentation(
        image_id=image.id,
        model=session.bundle.name,
        width=image.width,
        height=image.height,
        sigma_px=session.scale.sigma_px,
        assumed=session.scale.assumed,
        objects=[
            found.describe(indices[id_], sum(fixations[index]["duration_ms"] for index in indices[id_]))
            for id_, found in objects.items()
        ],
        background_fixations=indices[None],
        ignored={"off_image": state.off_image, "invalid": state.invalid, "late": state.detector.late},
        fixation_points=np.array(points).reshape(-1, 2),
        click_points=np.array([click for found in objects.values() for click in found.clicks], float).reshape(-1, 3),
    )
    return segmentation.to_dict(state.options.mask_format, density) | {
        "fixations": fixations,
        "last_event": state.last_event,
    }
