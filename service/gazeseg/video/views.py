"""A video's frames as pictures, for the models that outline and describe objects."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PIL import Image

from gazeseg.core.view import View
from gazeseg.engine import Engine
from gazeseg.gaze.viewing import Scale
from gazeseg.images import Picture
from gazeseg.models.bundle import Bundle
from gazeseg.request import Detail
from gazeseg.video.decoding import Frame


@dataclass(frozen=True)
class FrameViews:
    engine: Engine
    bundle: Bundle
    scale: Scale
    detail: Detail

    @contextmanager
    def of(self, frame: Frame) -> Iterator[View]:
        """The store holds the frame only for this long."""
        file = io.BytesIO()
        Image.fromarray(frame.rgb()).save(file, "BMP")
        image = self.engine.keep_image(file.getvalue())
        try:
            yield View(self.engine, self.bundle, image, self.scale, self.detail)
        finally:
            self.engine.store.delete_image(image.id)


def picture_of(frame: Frame, longest_side: int) -> Picture:
    scale = min(longest_side / max(frame.size), 1)
    width, height = (max(round(side * scale), 1) for side in frame.size)
    return Picture(Image.fromarray(frame.rgb((width, height))), *frame.size)
