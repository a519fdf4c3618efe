"""The loss on a mask."""

import torch.nn.functional as F
from torch import Tensor


def mask_losses(logits: Tensor, wanted: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Per mask: cross-entropy plus soft IoU loss, and the IoU itself."""
    logits, wanted, known = logits.float().flatten(1), wanted.flatten(1), known.flatten(1)
    area = wanted.sum(1)
    entropy = F.binary_cross_entropy_with_logits(logits, wanted, known, reduction="none").sum(1)
    # A plain mean would leave small objects almost no gradient.
    entropy = entropy / (area * wanted.shape[1]).sqrt().clamp(min=wanted.shape[1] / 20)

    def iou(found: Tensor) -> Tensor:
        shared = (found * wanted).sum(1)
        return shared / (found.sum(1) + area - shared + 1e-3)

    return 0.7 * entropy + 1 - iou(logits.sigmoid() * known), iou((logits.detach() > 0) * known)
