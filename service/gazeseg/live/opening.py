"""Makes the right kind of session for its options."""

import math
from collections.abc import Callable

from PIL import Image

from gazeseg.core.visits import NestedVisits
from gazeseg.engine import Engine
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.detector import Detector
from gazeseg.gaze.lens import GLASSES_ACCURACY_DEG
from gazeseg.gaze.viewing import Viewing
from gazeseg.images import ImageInfo, to_png
from gazeseg.live.frames import Sight
from gazeseg.live.messages import SessionOptions
from gazeseg.live.scenes import Scenes
from gazeseg.live.session import Session
from gazeseg.live.state import State
from gazeseg.models.bundle import Catalogue

FindImage = Callable[[str], ImageInfo]


def first_state(options: SessionOptions, engine: Engine, catalogue: Catalogue, find_image: FindImage) -> State:
    detector = Detector(1, method=options.detector, follows_pursuit=options.camera is not None)
    if camera := options.camera:
        if options.image_id:
            raise InvalidRequest("camera: give it in place of an image, not with one")
        # Every session has an image. Encoding a blank one also has the model loaded before the first fixation.
        options.image_id = engine.add_image(to_png(Image.new("L", (8, 8))), catalogue.find(options.model)).id
        focal = camera.lens.calibration_for(camera.size).focal
        usual = Viewing(pixels_per_degree=math.radians(sum(focal) / 2), accuracy_deg=GLASSES_ACCURACY_DEG)
        options.viewing = usual.updated(options.viewing)
    size = camera.size if camera else find_image(options.image_id).size
    return State(options=options, size=size, detector=detector, visits=NestedVisits(options.dwell_ms))


def open_session(
    state: State, scenes: Scenes, engine: Engine, catalogue: Catalogue, image: ImageInfo, find: FindImage, sight: Sight
) -> Session:
    if state.options.camera is None:
        return Session(state, scenes, engine, catalogue, image, find)
    from gazeseg.live.head_session import HeadSession  # which needs the `video` extra

    session = HeadSession(state, scenes, engine, catalogue, image, find)
    session.sight = sight
    return session
