"""The last two steps to a fixation's mask, both at its full resolution."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gazeseg.models.gaze.inputs import MASK_SIDE
from gazeseg_export.networks.gaze.layers import Convolutions, to_plane, with_planes
from gazeseg_export.networks.gaze.maps import outer, splat
from gazeseg_export.networks.gaze.trunk import MAP_WIDTH, PIXEL_WIDTH

FOVEA_WIDTH = 16
FOVEA_SIDE = 40


class Fovea(nn.Module):
    """Corrects the mask at full resolution in a window around the point, which is where small objects are."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Linear(MAP_WIDTH, FOVEA_WIDTH * PIXEL_WIDTH)
        self.planes = nn.Conv2d(6, FOVEA_WIDTH, 1)
        self.convolutions = Convolutions(FOVEA_WIDTH, (1, 3, 1))
        self.correction = nn.Conv2d(FOVEA_WIDTH, 1, 1)

    def forward(
        self,
        masks: Tensor,
        query: Tensor,
        pixels: Tensor,
        points: Tensor,
        at_point: Tensor,
        company: tuple[Tensor, Tensor],
    ) -> Tensor:
        """`masks` is (N, 128 * 128), and `at_point` the (N, PIXEL_WIDTH) embedding of the fixated pixel.

        `company` is the companions and their weights.
        """
        corner = (points * MASK_SIDE - FOVEA_SIDE / 2).round().clamp(0, MASK_SIDE - FOVEA_SIDE).long()
        lines = corner[:, :, None] + torch.arange(FOVEA_SIDE, device=points.device)
        index = (lines[:, 1, :, None] * MASK_SIDE + lines[:, 0, None, :]).flatten(1)
        offsets = (lines + 0.5 - points[:, :, None] * MASK_SIDE) / (FOVEA_SIDE / 2)
        shape = (-1, 1, FOVEA_SIDE, FOVEA_SIDE)

        window = F.embedding(index, pixels)
        weights = self.weights(query).view(-1, FOVEA_WIDTH, PIXEL_WIDTH)
        compared = window @ weights.transpose(1, 2)
        alike = (window @ F.normalize(at_point, dim=1)[:, :, None]).view(shape)
        so_far = masks.gather(1, index).view(shape)
        planes = [
            torch.tanh(so_far / 4) * 2,
            alike,
            outer(torch.exp(-8 * offsets**2)),
            outer(torch.exp(-80 * offsets**2)),
            *(splat(*company, (lines + 0.5) / MASK_SIDE, cells / MASK_SIDE).clamp(max=2) * 1.5 for cells in (2, 6)),
        ]
        correction = to_plane(
            self.convolutions(with_planes(compared, torch.cat(planes, 1), self.planes, self.planes.bias)),
            self.correction,
        )
        # Fading the correction out leaves no seam at the window's edge.
        fade = outer(((1 - offsets.abs()) * 5).clamp(0, 1))
        return masks.float().scatter(1, index, (so_far + 3 * correction * fade).flatten(1))


class Squaring(nn.Module):
    """Draws a mask towards an upright rectangle, as far as the object seems to be one, like a page's elements."""

    def __init__(self) -> None:
        super().__init__()
        self.blend = nn.Linear(MAP_WIDTH, 3)

    def forward(self, masks: Tensor, query: Tensor) -> Tensor:
        gate, gain, growth = self.blend(query).float()[:, :, None, None].unbind(1)
        share = (gate - 2).sigmoid()
        with torch.autocast(masks.device.type, enabled=False):
            inside = masks.sigmoid()
            across, down = (inside.sum(axis, keepdim=True) ** 2 + 1e-3 for axis in (1, 2))
            # How much of each row is within the mask, among the columns that the mask has, and the reverse.
            rows = inside @ (across / across.sum(2, keepdim=True)).transpose(1, 2)
            columns = (down / down.sum(1, keepdim=True)).transpose(1, 2) @ inside
        rows, columns = (
            (torch.log((lines + 1e-3) / (1.001 - lines)) * (1 + gain.sigmoid() * 2) + growth) * share
            for lines in (rows, columns)
        )
        return masks * (1 - share) + torch.minimum(rows, columns)
