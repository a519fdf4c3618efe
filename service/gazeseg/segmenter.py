"""The one entry point. The command line and HTTP are shells over it."""

import io
import math
import os
import weakref
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gazeseg.engine import Engine
from gazeseg.errors import ImageInUse, ImageNotFound, InvalidImage, InvalidRequest, TooLarge
from gazeseg.gaze.viewing import visual_scale
from gazeseg.jobs.connect import connect, start_worker
from gazeseg.live.sessions import Sessions
from gazeseg.masks.mask import Mask, without_overlaps
from gazeseg.models.bundle import Catalogue
from gazeseg.models.candidates import Candidate, Prompt
from gazeseg.models.families import check_clicks
from gazeseg.models.irisnet.objects import class_map
from gazeseg.request import Located, SegmentRequest, locate, parse_request
from gazeseg.segmentation import ImageInfo, Segmentation, SegmentedObject
from gazeseg.settings import Settings, load_settings

ImageSource = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]


class Segmenter:
    """Finds the objects under fixations and clicks. Threads may share one, and their work is batched.

    Keyword arguments are settings, such as `model=` or `device=`, and override the `GAZESEG_*` variables.
    """

    def __init__(self, settings: Settings | None = None, *, warm_up: bool = False, **overrides: Any) -> None:
        self.settings = load_settings(**((settings.model_dump() if settings else {}) | overrides))
        self.catalogue = Catalogue(self.settings)
        store, queue = connect(self.settings)
        self.engine = Engine(store, queue, self.settings)
        self.sessions = Sessions(self.engine, self.catalogue, self.settings)
        self._closers = [weakref.finalize(self, self.sessions.close)]
        if not self.settings.redis_url:
            worker = start_worker(store, queue, self.catalogue, self.settings, warm_up)
            self._closers.append(weakref.finalize(self, worker.stop))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for close in self._closers:
            close()

    def add_image(self, image: ImageSource, model: str | None = None) -> ImageInfo:
        """Encodes an image, unless it is cached. It may be a path, a file's bytes, a PIL image or an RGB array."""
        return self.engine.add_image(self.file_of(image), self.catalogue.find(model))

    def delete_image(self, image_id: str) -> None:
        if self.sessions.store.uses_image(image_id):
            raise ImageInUse
        if not self.engine.store.delete_image(image_id):
            raise ImageNotFound

    def segment(
        self,
        image: ImageSource | ImageInfo,
        fixations: Iterable[Any] | None = None,
        clicks: Iterable[Any] | None = None,
        *,
        viewing: Mapping[str, Any] | None = None,
        frame: Mapping[str, Any] | None = None,
        model: str | None = None,
        class_map: bool = False,
    ) -> Segmentation:
        """Points are `(x, y)` pairs, rows of an array, or dicts. All else is as in an HTTP request."""
        fields: dict[str, Any] = {"viewing": viewing, "frame": frame, "model": model, "class_map": class_map}
        fields |= {
            name: list(points) for name, points in (("fixations", fixations), ("clicks", clicks)) if points is not None
        }
        return self.answer(image, parse_request(fields, self.settings.max_fixations))

    def answer(self, image: ImageSource | ImageInfo, request: SegmentRequest) -> Segmentation:
        bundle = self.catalogue.find(request.model)
        check_clicks(bundle, [click.positive for click in request.clicks])
        if request.class_map and not bundle.manifest.classes:
            raise InvalidRequest(f"class_map: the model {bundle.name} has no classes. Use irisnet")
        if not isinstance(image, ImageInfo):
            image = self.add_image(image, request.model)
        scale = visual_scale(image.size, request.viewing, request.frame)
        fixations, clicks = (
            locate(points, request.frame, image.size) for points in (request.fixations, request.clicks)
        )
        positive = [request.clicks[index].positive for index in clicks.indices]
        prompt = Prompt(image.size, scale, bundle.manifest.score_threshold, fixations.pixels, clicks.pixels, positive)
        objects, background = _outline(self.engine.find_objects(image, bundle, prompt), fixations, request, prompt)
        return Segmentation(
            image_id=image.id,
            model=bundle.name,
            width=image.width,
            height=image.height,
            sigma_px=scale.sigma_px,
            assumed=scale.assumed,
            objects=objects,
            background_fixations=background,
            ignored={
                "off_image": fixations.off_image + clicks.off_image,
                "invalid": fixations.invalid + clicks.invalid,
            },
            fixation_points=fixations.pixels,
            click_points=np.column_stack([clicks.pixels, positive]),
            classes=bundle.manifest.classes,
            class_map=class_map(partial(self.engine.decode, image, bundle), image.size) if request.class_map else None,
        )

    def file_of(self, image: ImageSource) -> bytes:
        """The bytes that give the image its id."""
        if isinstance(image, np.ndarray):
            array = image
            try:
                image = Image.fromarray(array)
            except TypeError:
                raise InvalidImage(f"image: should be (H, W, 3) uint8, not {array.shape} {array.dtype}") from None
        if isinstance(image, Image.Image):
            if not image.width * image.height:
                raise InvalidImage("image: it has no pixels")
            upright, file = ImageOps.exif_transpose(image), io.BytesIO()
            # Uncompressed TIFF is a plain copy that keeps every mode, but not a palette's transparency.
            (upright.convert("RGBA") if upright.has_transparency_data else upright).save(
                file, "TIFF", compression="raw"
            )
            return file.getvalue()
        size = len(image) if isinstance(image, bytes) else Path(image).stat().st_size
        if size > self.settings.max_upload_bytes:
            raise TooLarge(f"image: over the limit of {self.settings.max_upload_mb:g} MB (GAZESEG_MAX_UPLOAD_MB)")
        return image if isinstance(image, bytes) else Path(image).read_bytes()


def _outline(
    candidates: list[Candidate], fixations: Located, request: SegmentRequest, prompt: Prompt
) -> tuple[list[SegmentedObject], list[int]]:
    """The objects at the image's size, in the order in which they were first seen, and the fixations on none."""
    masks = [Mask.from_logits(candidate.logits, *prompt.image) for candidate in candidates]
    # Clicks are exact; otherwise the smaller object is usually the one in front.
    masks = without_overlaps(
        masks, [(not found.clicked, mask.area) for found, mask in zip(candidates, masks, strict=True)]
    )
    shown = [number for number, mask in enumerate(masks) if mask.area]
    owners = np.full(len(fixations.indices), -1)
    for number in shown:
        # Far out on the background, the network may still draw the nearest object. That is no look at it.
        members = np.array(candidates[number].members, np.int64)
        is_near = (
            masks[number].nearness(fixations.pixels[members], np.full(len(members), prompt.scale.near_miss_px)) > 0
        )
        owners[members[is_near] if is_near.any() or candidates[number].clicked else members] = number
    # A fixation whose own mask found no company still belongs to the object that it lies on.
    xs, ys = fixations.pixels.astype(np.int64).T
    for number in shown:
        owners[(owners < 0) & masks[number].contains(xs, ys)] = number

    indices = {number: fixations.indices[owners == number].tolist() for number in shown}
    objects = [
        SegmentedObject(
            id=place,
            mask=masks[number],
            score=candidates[number].score,
            fixations=indices[number],
            duration_ms=sum(request.fixations[index].duration_ms or 0 for index in indices[number]),
            clicked=candidates[number].clicked,
            label=candidates[number].label,
        )
        for place, number in enumerate(sorted(shown, key=lambda number: min(indices[number], default=math.inf)), 1)
    ]
    return objects, fixations.indices[owners < 0].tolist()
