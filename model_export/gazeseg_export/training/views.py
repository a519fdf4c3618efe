"""Augmented views of each scene, encoded once by the frozen backbone and kept on disk."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from gazeseg.errors import GazesegError
from gazeseg.images import read_picture
from gazeseg.models.gaze_inputs import INPUT_SIDE, network_input
from gazeseg_export.datasets.scene import DataError, Objects, Scene
from gazeseg_export.networks.backbone import BackboneFeatures, FrozenEncoders
from gazeseg_export.training.precision import mixed_precision

# Raise this whenever a change would give other features or labels, so that old files are not reused.
_CACHE_VERSION = 1


@dataclass(frozen=True)
class View:
    """`objects` has 512×512 labels, and fixations in 0..1."""

    features: BackboneFeatures
    objects: Objects


def cache_views(
    scenes: Sequence[Scene], count: int, folder: Path, encoders: Callable[[], FrozenEncoders], device: torch.device
) -> list[Path]:
    """Files of `count` views of each scene, the first unchanged. Only the missing ones are computed."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for scene in tqdm(scenes, desc="encoding", unit="image", mininterval=1):
        key = _fingerprint(scene)
        paths = [folder / f"{key}-{number}.safetensors" for number in range(count)]
        files += paths
        if all(path.exists() for path in paths):
            continue
        rgb, objects = _read(scene)
        for number, path in enumerate(paths):
            if not path.exists():
                random = np.random.default_rng([int(key, 16), number])
                picture, shown = _augment(rgb, objects, random, number)
                with torch.no_grad(), mixed_precision(device):
                    features = encoders()(torch.from_numpy(network_input(picture)).to(device))
                _save(View(features, shown), path)
    return files


def load_view(path: Path, device: torch.device) -> View:
    stored = load_file(path)
    features = BackboneFeatures(
        *(stored[name].to(device).permute(0, 3, 1, 2).float() for name in BackboneFeatures._fields)
    )
    twins = tuple((first, second) for first, second in stored["twins"].tolist())
    return View(
        features, Objects(stored["labels"].numpy(), stored["fixations"].numpy(), twins, bool(stored["complete"]))
    )


def _save(view: View, path: Path) -> None:
    tensors = {
        name: maps.permute(0, 2, 3, 1).half().cpu().contiguous() for name, maps in view.features._asdict().items()
    }
    tensors |= {name: torch.tensor(value) for name, value in vars(view.objects).items()}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial)
    partial.replace(path)


def _fingerprint(scene: Scene) -> str:
    digest = hashlib.sha256(bytes([_CACHE_VERSION]))
    for path in (scene.image, *scene.sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:20]


def _read(scene: Scene) -> tuple[Image.Image, Objects]:
    try:
        rgb = read_picture(scene.image.read_bytes()).rgb
    except GazesegError as error:
        raise DataError(f"{scene.image}: {error}") from None
    objects = scene.objects()
    height, width = objects.labels.shape
    if (width, height) != rgb.size:
        raise DataError(f"{scene.image} is {rgb.width}×{rgb.height}, but its mask is {width}×{height}")
    return rgb, objects


def _augment(
    rgb: Image.Image, objects: Objects, random: np.random.Generator, number: int
) -> tuple[Image.Image, Objects]:
    box = _random_box(objects.labels, random) if number else (0, 0, *rgb.size)
    picture = rgb.crop(box)
    labels = Image.fromarray(objects.labels).crop(box).resize((INPUT_SIDE, INPUT_SIDE), Image.Resampling.NEAREST)
    points = (objects.fixations - box[:2]) / picture.size
    points = points[((points > 0) & (points < 1)).all(1)]
    if number % 2:
        picture, labels = ImageOps.mirror(picture), ImageOps.mirror(labels)
        points[:, 0] = 1 - points[:, 0]
    if number:
        picture = ImageEnhance.Color(picture).enhance(0 if random.random() < 0.1 else random.uniform(0.6, 1.4))
        picture = ImageEnhance.Brightness(picture).enhance(random.uniform(0.7, 1.25))
        picture = ImageEnhance.Contrast(picture).enhance(random.uniform(0.7, 1.25))
    return picture, Objects(np.array(labels), points, objects.twins, objects.complete)


def _random_box(labels: NDArray[np.uint8], random: np.random.Generator) -> tuple[int, int, int, int]:
    """A crop that keeps most of the labelled pixels. A quarter reach past the image, to show objects smaller."""
    size = np.array(labels.shape[::-1])
    for _ in range(10):
        zoom = random.uniform(1.1, 1.7) if random.random() < 0.25 else random.uniform(0.6, 1)
        extent = np.maximum(size * zoom * np.exp(random.uniform(-0.15, 0.15, 2)), 1)
        extent = extent if zoom > 1 else np.minimum(extent, size)
        corner = (size - extent) * random.random(2)
        left, top, right, bottom = (round(edge) for edge in (*corner, *(corner + extent)))
        if np.count_nonzero(labels[max(top, 0) : bottom, max(left, 0) : right]) >= 0.6 * np.count_nonzero(labels):
            return left, top, right, bottom
    return 0, 0, int(size[0]), int(size[1])
