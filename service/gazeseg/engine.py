"""The requests' side of the queue: keeps images encoded, and has points decoded."""

import hashlib
import threading
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gazeseg.errors import FeaturesMissing, ImageNotFound
from gazeseg.images import Picture, read_picture
from gazeseg.jobs.backend import Job, Queue, Reply, Store
from gazeseg.metrics import Metrics
from gazeseg.models import Arrays
from gazeseg.models.bundle import Bundle
from gazeseg.models.gaze_inputs import INPUT_SIDE, MASK_SIDE, network_input
from gazeseg.segmentation import ImageInfo
from gazeseg.settings import Settings

# A long scanpath goes as several jobs, one after another, so that other users' jobs get in between.
_POINTS_PER_JOB = 36


class Engine:
    def __init__(self, store: Store, queue: Queue, settings: Settings) -> None:
        self.store, self.queue = store, queue
        self.metrics = Metrics()
        self._settings = settings
        # Decoding the largest image takes most of a gigabyte.
        self.decoding = threading.BoundedSemaphore(2)

    def add_image(self, data: bytes, bundle: Bundle) -> ImageInfo:
        image_id = hashlib.sha256(data).hexdigest()[:32]
        size = self.store.image_size(image_id)
        if size and self.store.has_features(image_id, bundle.version):
            self.metrics.cache.labels("encode", "hit").inc()
            return ImageInfo(image_id, *size, data)
        with self.decoding:
            picture = read_picture(data, self._settings.max_pixels, enough_side=INPUT_SIDE)
            size, pixels = (picture.width, picture.height), network_input(picture.rgb)
            del picture
        self.store.put_image(image_id, data, size)
        reply = self._run(Job("encode", image_id, bundle.name, {"image": pixels}))
        if not reply.cache_hit:
            self.metrics.encodes.inc()
        return ImageInfo(image_id, *size, data)

    def image_info(self, image_id: str) -> ImageInfo:
        size = self.store.image_size(image_id)
        if size is None:
            raise ImageNotFound
        return ImageInfo(image_id, *size)

    def picture(self, image_id: str, enough_side: int | None = None) -> Picture:
        return read_picture(self._stored(image_id), self._settings.max_pixels, enough_side)

    def decode_fixations(
        self, image: ImageInfo, bundle: Bundle, points: NDArray[np.float64], error_px: float
    ) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
        """Masks and scores for (N, 2) points in 0..1, from a tracker that is off by `error_px`."""
        masks, scores = np.empty((len(points), MASK_SIDE, MASK_SIDE), np.int8), np.empty(len(points), np.float32)
        errors = np.full(len(points), error_px / np.hypot(*image.size), np.float32)
        for start in range(0, len(points), _POINTS_PER_JOB):
            part = slice(start, start + _POINTS_PER_JOB)
            outputs = self._decode(
                "fixations", image, bundle, {"points": points[part].astype(np.float32), "errors": errors[part]}
            )
            masks[part], scores[part] = outputs["masks"], outputs["scores"]
        return masks, scores

    def decode_clicks(
        self, image: ImageInfo, bundle: Bundle, points: NDArray[np.float64], positive: list[bool]
    ) -> NDArray[np.int8]:
        inputs: Arrays = {"points": points.astype(np.float32), "positive": np.array(positive, np.int64)}
        return self._decode("clicks", image, bundle, inputs)["masks"][0]

    def _decode(self, kind: Literal["fixations", "clicks"], image: ImageInfo, bundle: Bundle, inputs: Arrays) -> Arrays:
        try:
            return self._run(Job(kind, image.id, bundle.name, inputs)).outputs
        except FeaturesMissing:
            self.add_image(image.data or self._stored(image.id), bundle)
            return self._run(Job(kind, image.id, bundle.name, inputs)).outputs

    def _stored(self, image_id: str) -> bytes:
        data = self.store.image_data(image_id)
        if data is None:
            raise ImageNotFound
        return data

    def _run(self, job: Job) -> Reply:
        reply = self.queue.run(job)
        if reply.error:
            raise reply.error
        self.metrics.queue_seconds.labels(job.kind).observe(reply.queue_s)
        self.metrics.compute_seconds.labels(job.kind).observe(reply.compute_s)
        self.metrics.batch_size.labels(job.kind).observe(reply.batch_size)
        self.metrics.cache.labels(job.lane, "hit" if reply.cache_hit else "miss").inc()
        return reply
