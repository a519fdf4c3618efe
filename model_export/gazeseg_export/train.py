"""`gazeseg-export train`: from data folders to a run folder of checkpoints."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch

from gazeseg.models.bundle import Bundle
from gazeseg_export.datasets import scenes_in
from gazeseg_export.datasets.scene import DataError
from gazeseg_export.networks.backbone import FrozenEncoders
from gazeseg_export.training.loop import Recipe, fit
from gazeseg_export.training.views import cache_views
from gazeseg_export.weights import build_part, bundle_weights, checkpoint_of

_EPOCHS = 12
_LEAST_STEPS = 100
_FINE_TUNING_RATE = 0.25


def train(
    data: Sequence[Path],
    run: Path,
    *,
    parts: Sequence[str],
    start: Bundle | None,
    steps: int | None,
    learning_rate: float | None,
    views: int,
    with_val: bool,
    seed: int,
    view_folder: Path,
    backbone_dir: Path | None,
    device: torch.device,
) -> None:
    encoders = cache(lambda: FrozenEncoders(backbone_dir).to(device))
    train_scenes = [scene for root in data for scene in scenes_in(root, "train")]
    val_scenes = {root.name: scenes_in(root, "val") for root in data}
    if with_val:
        train_scenes += [scene for scenes in val_scenes.values() for scene in scenes]
        val_scenes = {}
    if not train_scenes:
        raise DataError(f"there are no training images in {', '.join(map(str, data))}")
    train_views = cache_views(train_scenes, views, view_folder, encoders, device)
    val_views = {name: cache_views(scenes, 1, view_folder, encoders, device) for name, scenes in val_scenes.items()}

    run.mkdir(parents=True, exist_ok=True)
    for part in parts:
        torch.manual_seed(seed)
        task = build_part(part, encoders).to(device)
        if start:
            task.load_state_dict(bundle_weights(start, part))
        recipe = Recipe(
            steps=steps or min(task.default_steps, max(_EPOCHS * len(train_views) // 4, _LEAST_STEPS)),
            learning_rate=learning_rate or task.learning_rate * (_FINE_TUNING_RATE if start else 1),
            seed=seed,
            start=start.version if start else "scratch",
            data=hashlib.sha256(" ".join(view.name for view in train_views).encode()).hexdigest()[:16],
        )
        fit(task, recipe, train_views, val_views, checkpoint_of(run, part))
