"""The trained parts of a model: building them, and reading their weights from a bundle or a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from gazeseg.models.bundle import Bundle
from gazeseg_export.datasets.scene import DataError
from gazeseg_export.networks.backbone import FrozenEncoders
from gazeseg_export.training.tasks import ClickTask, FixationTask, Task

PARTS = ("fixations", "clicks")
Weights = dict[str, Tensor]


def build_part(part: str, encoders: Callable[[], FrozenEncoders]) -> Task:
    return FixationTask() if part == "fixations" else ClickTask(encoders())


def bundle_weights(bundle: Bundle, part: str) -> Weights:
    stored = load_file(bundle.weights)
    return {name.removeprefix(f"{part}."): value for name, value in stored.items() if name.startswith(f"{part}.")}


def checkpoint_of(run: Path, part: str) -> Path:
    return run / f"{part}.pt"


def finished_weights(checkpoint: Path) -> tuple[Weights, dict[str, Any]]:
    """The weights and the recipe that made them."""
    state = torch.load(checkpoint, map_location="cpu")
    if state["step"] < state["recipe"]["steps"]:
        raise DataError(f"{checkpoint} stopped at step {state['step']}: repeat its train command to finish it")
    return state["weights"], state["recipe"]
