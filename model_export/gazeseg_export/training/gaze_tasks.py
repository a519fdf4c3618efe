"""The two trained parts of the `gaze` model, each with its loss."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gazeseg_export.networks.gaze.backbone import FrozenEncoders
from gazeseg_export.networks.gaze.click_decoder import ClickDecoder
from gazeseg_export.networks.gaze.fixation_decoder import FixationDecoder
from gazeseg_export.networks.gaze.trunk import Trunk
from gazeseg_export.training.losses import mask_losses
from gazeseg_export.training.prompts import Targets, draw_fixations, points_in
from gazeseg_export.training.task import Outcome, Random, Task
from gazeseg_export.training.views import load_view


class FixationTask(Task):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.decoder = FixationDecoder()

    def forward(self, items: list[Path], random: Random) -> Outcome | None:
        (view,) = (load_view(path, self.device) for path in items)
        targets = Targets(view.objects)
        drawn = draw_fixations(view.objects, targets, random)
        has_mask = np.flatnonzero(drawn.labels)
        if not len(has_mask):
            return None
        points, errors, on_object, score_weights, wanted, known = self.tensors(
            drawn.points, drawn.errors, drawn.on_object, drawn.score_weights,
            targets.shares[drawn.labels[has_mask]], targets.known[drawn.labels[has_mask]],
        )  # fmt: skip
        decoded = self.decoder(*self.trunk(view.features), points, errors)

        losses, ious = mask_losses(decoded.masks[has_mask], wanted, known)
        for early in (decoded.wide, decoded.whole):
            cell = wanted.shape[1] // early.shape[1]
            losses = (
                losses + 0.25 * mask_losses(early[has_mask], F.avg_pool2d(wanted, cell), F.avg_pool2d(known, cell))[0]
            )
        mask_loss = (losses * (0.3 + 0.7 * on_object[has_mask])).sum()
        score_loss = F.binary_cross_entropy_with_logits(
            decoded.scores.float(), on_object, score_weights, reduction="sum"
        )
        # Between a sum and a mean, so that a view of one object counts for less than a crowded one, but counts.
        return Outcome((mask_loss + 0.5 * score_loss) / (4 * len(points) ** 0.5), ious[on_object[has_mask] > 0])


class ClickTask(Task):
    def __init__(self, encoders: FrozenEncoders) -> None:
        super().__init__()
        self.decoder = ClickDecoder(encoders.sam)

    def forward(self, items: list[Path], random: Random) -> Outcome | None:
        (view,) = (load_view(path, self.device) for path in items)
        targets = Targets(view.objects)
        if not len(targets.present):
            return None
        # Several objects at once teach that a click on another object adds it.
        labels = targets.choose(2 if self.training and random.random() < 0.1 else 1, random)
        clicks = random.choice([1, 1, 2, 3, 4, 4, 4, 6]) if self.training else 4
        points = np.concatenate([targets.points_on(label, clicks, random) for label in labels])
        positive = np.ones(len(points), np.int64)
        shares, known = targets.shares[np.unique(labels)].sum(0), targets.known[labels].min(0)
        features = view.features
        embedded = self.decoder.embed(features)

        def decode() -> Tensor:
            prompts = self.tensors(points[None].astype(np.float32), positive[None])
            return self.decoder(embedded, features.sam_middle, features.sam_fine, *prompts)

        # As a user does, click on what is wrong and look again.
        for _ in range(random.choice([0, 0, 0, 1, 1, 2]) if self.training else 0):
            with torch.no_grad():
                found = (decode()[0] > 0).cpu().numpy()
            missed, extra = ~found & (shares == 1), found & (shares == 0) & (known == 1)
            add = missed.sum() > 2 * extra.sum()
            if (wrong := missed if add else extra).any():
                points, positive = np.concatenate([points, points_in(wrong, 1, random)]), np.append(positive, int(add))
        losses, ious = mask_losses(decode(), *self.tensors(shares[None], known[None]))
        return Outcome(losses.mean(), ious)
