"""The library's entry point. The command line and HTTP call it too."""

import io
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gazeseg.core.view import View
from gazeseg.engine import Engine
from gazeseg.errors import GazesegError, InvalidImage, TooLarge
from gazeseg.examples import Examples, keep_examples
from gazeseg.gaze.viewing import visual_scale
from gazeseg.images import ImageInfo
from gazeseg.jobs.connect import connect, start_worker
from gazeseg.live.added_images import AddedImages
from gazeseg.live.frames import Sight
from gazeseg.live.local_session import LocalSession, load_aois
from gazeseg.live.messages import SessionOptions
from gazeseg.live.opening import first_state, open_session
from gazeseg.live.scenes import Scenes
from gazeseg.models.bundle import Catalogue
from gazeseg.models.families import check_clicks
from gazeseg.progress import Progress, progress_bars
from gazeseg.request import Detail, SegmentRequest, parse, parse_request
from gazeseg.segmentation import Segmentation, answer_request
from gazeseg.settings import Settings, load_settings
from gazeseg.track_request import TrackRequest, with_run_lengths

if TYPE_CHECKING:
    from gazeseg.video.tracking import Tracking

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
        self._added = AddedImages(self.engine)
        self._sessions = weakref.WeakSet[LocalSession]()
        self._stop_worker = None
        if not self.settings.redis_url:
            worker = start_worker(store, queue, self.catalogue, self.settings, warm_up)
            self._stop_worker = weakref.finalize(self, worker.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Open sessions are ended first, so that all of their gaze counts."""
        for session in list(self._sessions):
            with suppress(GazesegError):  # the session's own methods raise it
                session.end()
        if self._stop_worker:
            self._stop_worker()

    def add_image(self, image: ImageSource, model: str | None = None) -> ImageInfo:
        """Encodes an image, unless it is cached. It may be a path, a file's bytes, a PIL image or an RGB array."""
        added = self.engine.add_image(self.file_of(image), self.catalogue.find(model))
        return self._added.remember(added, Path(image) if isinstance(image, str | os.PathLike) else None)

    def segment(
        self,
        image: ImageSource | ImageInfo,
        fixations: Iterable[Any] | None = None,
        clicks: Iterable[Any] | None = None,
        *,
        viewing: Mapping[str, Any] | None = None,
        frame: Mapping[str, Any] | None = None,
        model: str | None = None,
        detail: Detail | None = None,
        correct_drift: bool | None = None,
        class_map: bool = False,
        categories: Sequence[str] | None = None,
        examples: Examples | None = None,
        parts: Sequence[str] | None = None,
    ) -> Segmentation:
        """Points are `(x, y)` pairs, rows of an array, or dicts. `examples` are a folder, or each name's pictures.

        All else is as in an HTTP request.
        """
        fields = {
            "fixations": None if fixations is None else list(fixations),
            "clicks": None if clicks is None else list(clicks),
            "viewing": viewing,
            "frame": frame,
            "model": model,
            "detail": detail,
            "correct_drift": correct_drift,
            "class_map": class_map,
            "categories": categories,
            "examples": self.keep_examples(examples),
            "parts": parts,
        }
        return self.answer(image, parse_request(fields, self.settings.max_fixations))

    def answer(self, image: ImageSource | ImageInfo, request: SegmentRequest) -> Segmentation:
        bundle = self.catalogue.find(request.model)
        check_clicks(bundle, [click.positive for click in request.clicks])
        if not isinstance(image, ImageInfo):
            image = self.engine.add_image(self.file_of(image), bundle)
        scale = visual_scale(image.size, request.viewing, request.frame)
        return answer_request(View(self.engine, bundle, image, scale, request.detail), request, self.catalogue)

    def session(self, image: ImageSource | ImageInfo | None = None, **options: Any) -> LocalSession:
        """A live session, which ends with its `with` block or with `end()`. A head-worn one has `camera=` and no image.

        The options are those of a server's session, such as `frame=` and `dwell_ms=`. `aois` may be a path.
        """
        if isinstance(image, str | os.PathLike):
            options.setdefault("stimulus", Path(image).name)
        added = image if image is None or isinstance(image, ImageInfo) else self.add_image(image, options.get("model"))
        if added:
            options = {"stimulus": self._added.name_of(added.id)} | options | {"image_id": added.id}
        options |= {"mask_format": "rle", "aois": load_aois(options.get("aois"))}
        options["examples"] = self.keep_examples(options.get("examples"))
        find_image, sight = self._added.find, Sight()
        state = first_state(
            parse(SessionOptions, options), self.engine, self.catalogue, lambda id: added or find_image(id)
        )
        first = added or ImageInfo(state.options.image_id, *state.size)
        session = open_session(state, Scenes(state.scenes), self.engine, self.catalogue, first, find_image, sight)
        session.start()
        local = LocalSession(session, self._added, sight, self)
        self._sessions.add(local)
        return local

    def track(
        self,
        video: str | os.PathLike[str] | bytes,
        objects: Iterable[Mapping[str, Any]],
        *,
        model: str | None = None,
        detail: Detail | None = None,
        progress: bool | Progress = False,
        checkpoints: str | os.PathLike[str] | None = None,
    ) -> Tracking:
        """Follows objects through a video. Each has a `frame`, and `clicks` or a `mask`: an array or a file.

        `checkpoints` is a folder that keeps the work so far, so that an interrupted call goes on from there.
        """
        # Imported here, since they need the `video` extra.
        from gazeseg.video.media import read_video
        from gazeseg.video.tracking import track

        prompts = [each for prompt in objects for each in with_run_lengths(prompt)]
        request = parse(TrackRequest, {"objects": prompts, "model": model, "detail": detail})
        source, name = (video, "video") if isinstance(video, bytes) else (Path(video), Path(video).name)
        with progress_bars(name, progress) as report:
            folder = Path(checkpoints) if checkpoints else None
            return track(read_video(source, name, report), request, self.engine, self.catalogue, report, folder)

    def keep_examples(self, examples: Examples | None) -> dict[str, list[str]]:
        """Gives them as an HTTP request has them."""
        return {} if examples is None else keep_examples(examples, self.engine, self.file_of, self.settings.max_pixels)

    def file_of(self, image: ImageSource | ImageInfo) -> bytes:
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
        if isinstance(image, ImageInfo):
            return image.data or b""
        size = len(image) if isinstance(image, bytes) else Path(image).stat().st_size
        if size > self.settings.max_upload_bytes:
            raise TooLarge(f"image: over the limit of {self.settings.max_upload_mb:g} MB (GAZESEG_MAX_UPLOAD_MB)")
        return image if isinstance(image, bytes) else Path(image).read_bytes()
