"""IrisNet with its loss: a class for every pixel."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps
from pydantic import Field
from torch import Tensor

from gazeseg.models.inputs import fitted_size, stretched
from gazeseg_export.datasets.scene import UNLABELLED, Scene
from gazeseg_export.networks.irisnet.network import IrisNet, IrisNetShape
from gazeseg_export.training.augment import recolour
from gazeseg_export.training.task import Outcome, Random, Task

Pair = tuple[NDArray[np.uint8], NDArray[np.uint8]]


class IrisNetConfig(IrisNetShape):
    classes: list[str]
    side: int = Field(480, ge=64, le=2048, multiple_of=32)  # images are scaled until their longer side is this
    crop: int = Field(320, ge=64, multiple_of=32)
    blur: bool = True
    # The paper's crops and loss. Otherwise: crops that seek out rare classes, colours, and IoU in the loss.
    as_published: bool = True


class IrisNetTask(Task):
    def __init__(self, config: IrisNetConfig) -> None:
        super().__init__()
        self.config, self.network = config, IrisNet(config, len(config.classes))

    def score(self, measures: Tensor) -> float:
        shared, either = measures.sum(0)
        return (shared / either).nanmean().item()

    def forward(self, items: list[Scene], random: Random) -> Outcome:
        pairs = [self._crop(scene, random) if self.training else self._whole(scene) for scene in items]
        images, labels = self.tensors(*(np.stack(arrays) for arrays in zip(*pairs, strict=True)))
        logits, labels = self.network(images).float().contiguous(), labels.long()
        known = (labels != UNLABELLED)[:, None]
        classes = torch.arange(logits.shape[1], device=self.device)[:, None, None]
        wanted = labels[:, None] == classes

        def overlap(found: Tensor) -> Tensor:
            shared = (found * wanted).sum((0, 2, 3))
            return torch.stack([shared, (found * known).sum((0, 2, 3)) + wanted.sum((0, 2, 3)) - shared])

        loss = F.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="sum") / known.sum().clamp(min=1)
        if not self.config.as_published:
            shared, either = overlap(logits.softmax(1))
            loss = loss + 1 - ((shared + 20) / (either + 20)).mean()
        counts = torch.zeros(2, len(classes)) if self.training else overlap(logits.argmax(1, keepdim=True) == classes)
        return Outcome(loss, counts[None])

    def _whole(self, scene: Scene) -> Pair:
        rgb, objects = scene.read()
        size = fitted_size(rgb.size, self.config.side)
        return stretched(rgb, size)[0], np.array(Image.fromarray(objects.labels).resize(size, Image.Resampling.NEAREST))

    def _crop(self, scene: Scene, random: Random) -> Pair:
        config, (rgb, objects) = self.config, scene.read()
        size = np.array(rgb.size)
        zoom = random.uniform(0.5, 1.5) if config.as_published else np.exp(random.uniform(-0.4, 0.5))
        extent = config.crop * size.max() / config.side / zoom
        corner = (size - extent) * random.random(2) + size * random.uniform(-0.1, 0.1, 2)
        if not config.as_published:
            present = np.flatnonzero(np.bincount(objects.labels[::2, ::2].ravel())[1:UNLABELLED]) + 1
            if len(present) and random.random() < 0.6:
                row, column = divmod(random.choice(np.flatnonzero(objects.labels == random.choice(present))), size[0])
                corner = np.array([column, row]) - extent * random.uniform(0.15, 0.85, 2)
            corner = corner.clip(np.minimum(size - extent, 0), np.maximum(size - extent, 0))
        left, top, right, bottom = (round(edge) for edge in (*corner, *(corner + extent)))
        shape = (config.crop, config.crop)
        picture = rgb.crop((left, top, right, bottom)).resize(shape, Image.Resampling.BILINEAR)
        labels = Image.fromarray(objects.labels).transform(
            shape, Image.Transform.EXTENT, (left, top, right, bottom), fillcolor=UNLABELLED
        )
        if random.random() < 0.5:
            picture, labels = ImageOps.mirror(picture), ImageOps.mirror(labels)
        if config.blur and random.random() < 0.25:
            picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 1)))
        return np.array(picture if config.as_published else recolour(picture, random)), np.array(labels)
