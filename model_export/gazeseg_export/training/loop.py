"""The training loop. Each step is seeded by its number, so a resumed run equals an unbroken one."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from gazeseg_export.datasets.scene import DataError
from gazeseg_export.training.optimiser import Optimiser
from gazeseg_export.training.precision import mixed_precision
from gazeseg_export.training.tasks import Task
from gazeseg_export.training.views import load_view

_VIEWS_PER_STEP = 4
_CHECKPOINT_SECONDS = 60
_VALIDATIONS = 8


@dataclass(frozen=True)
class Recipe:
    steps: int
    learning_rate: float
    seed: int
    start: str  # the weights that training began from
    data: str  # a digest of the training views
    weight_decay: float = 0.1

    def rate_at(self, step: int) -> float:
        return self.learning_rate * min((step + 1) / min(100, self.steps), (1 - step / self.steps) / 0.7, 1)


def fit(task: Task, recipe: Recipe, train: Sequence[Path], val: dict[str, list[Path]], checkpoint: Path) -> None:
    """Trains `task` in place, going on from `checkpoint` if that exists."""
    device = next(task.parameters()).device
    optimiser = Optimiser(task, recipe.weight_decay)
    first_step = _resume(task, optimiser, recipe, checkpoint) if checkpoint.exists() else 0
    progress = tqdm(range(first_step, recipe.steps), checkpoint.stem, recipe.steps, initial=first_step, mininterval=2)
    saved_at = time.monotonic()
    recent_loss = None
    for step in progress:
        random = np.random.default_rng([recipe.seed, step])
        torch.manual_seed(random.integers(2**32))
        task.train().zero_grad()
        for number in range(step * _VIEWS_PER_STEP, (step + 1) * _VIEWS_PER_STEP):
            epoch, place = divmod(number, len(train))
            view = train[np.random.default_rng([recipe.seed, epoch, 1]).permutation(len(train))[place]]
            with mixed_precision(device):
                outcome = task(load_view(view, device), random)
            if outcome is not None:
                outcome.loss.backward()
                loss = outcome.loss.item()
                recent_loss = loss if recent_loss is None else 0.998 * recent_loss + 0.002 * loss
        torch.nn.utils.clip_grad_norm_(task.parameters(), _VIEWS_PER_STEP, error_if_nonfinite=True)
        optimiser.step(recipe.rate_at(step))
        progress.set_postfix(loss=recent_loss, refresh=False)

        done = step + 1
        if done == recipe.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            _save(task, optimiser, recipe, done, checkpoint)
            saved_at = time.monotonic()
        if done == recipe.steps or done % max(recipe.steps // _VALIDATIONS, 100) == 0:
            scores = [f"{name} {validate(task, views):.1f}" for name, views in val.items() if views]
            progress.write(f"step {done}, validation IoU: {', '.join(scores) or 'no images held back'}")


@torch.no_grad()
def validate(task: Task, views: Sequence[Path]) -> float:
    """Mean IoU in percent over seeded prompts, at the network's own resolution."""
    device = next(task.parameters()).device
    task.eval()
    with mixed_precision(device):
        outcomes = [
            task(load_view(view, device), np.random.default_rng(seed)) for seed, view in enumerate([*views] * 2)
        ]
    ious = [outcome.ious for outcome in outcomes if outcome is not None]
    return 100 * torch.cat(ious).mean().item() if ious else float("nan")


def _save(task: Task, optimiser: Optimiser, recipe: Recipe, step: int, checkpoint: Path) -> None:
    state = {"recipe": asdict(recipe), "step": step, "weights": task.state_dict(), "optimiser": optimiser.state_dict()}
    partial = checkpoint.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(checkpoint)


def _resume(task: Task, optimiser: Optimiser, recipe: Recipe, checkpoint: Path) -> int:
    state = torch.load(checkpoint, map_location="cpu")
    changed = [name for name, value in asdict(recipe).items() if state["recipe"][name] != value]
    if changed:
        raise DataError(
            f"{checkpoint} was trained with other {', '.join(changed)}: repeat its options, or use a new --out"
        )
    task.load_state_dict(state["weights"])
    optimiser.load_state_dict(state["optimiser"])
    return state["step"]
