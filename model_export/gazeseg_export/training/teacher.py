"""Model-labelled objects in the parts of a view that nobody labelled.

The click decoder keeps what SAM learned about small and touching things, and is too slow for fixations. So it
outlines a few more objects at each step, and the fixation decoder learns from them.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from gazeseg.models.gaze.inputs import INPUT_SIDE
from gazeseg_export.networks.gaze.click_decoder import ClickDecoder
from gazeseg_export.training.task import Random
from gazeseg_export.training.views import View

_CLICKS = 4
_LEAST_STEADINESS = 0.5
_LARGEST_SHARE = 0.25


@torch.no_grad()
def with_more_objects(teacher: ClickDecoder, view: View, salience: Tensor, random: Random) -> NDArray[np.uint8]:
    """The view's labels, with the teacher's objects numbered after them."""
    labels, features = view.objects.labels.copy(), view.features
    points = _likely_objects(labels, salience, random)
    if not len(points) or int(labels.max()) + _CLICKS > 255:
        return labels
    clicks = torch.from_numpy(points[:, None]).to(features.sam.device, torch.float32)
    positive = torch.ones_like(clicks[..., 0], dtype=torch.int64)
    logits = teacher(teacher.embed(features), features.sam_middle, features.sam_fine, clicks, positive).float().cpu()
    for one, (x, y) in zip(logits, (points * INPUT_SIDE).astype(int), strict=True):
        if (one > 1).sum() <= _LEAST_STEADINESS * (one > -1).sum():
            continue
        found = F.interpolate(one[None, None], size=INPUT_SIDE, mode="bilinear")[0, 0].numpy() > 0
        new = found & (labels == 0)
        if new[y, x] and 0.85 * np.count_nonzero(found) < np.count_nonzero(new) < _LARGEST_SHARE * new.size:
            labels[new] = labels.max() + 1
    return labels


def _likely_objects(labels: NDArray[np.uint8], salience: Tensor, random: Random) -> NDArray[np.float64]:
    """Unlabelled points, mostly where people would look, since the rest is mainly walls and sky."""
    points = random.random((512, 2))
    (xs, ys), (columns, rows) = ((points.T * side).astype(int) for side in (INPUT_SIDE, len(salience)))
    weights = (np.exp(0.8 * salience.cpu().numpy()[rows, columns], dtype=float) + 1e-9) * (labels[ys, xs] == 0)
    if np.count_nonzero(weights) < _CLICKS:
        return points[:0]
    return random.choice(points, _CLICKS, replace=False, p=weights / weights.sum())
