"""Where people tend to look. A scanpath that fits it better when shifted shows that the tracker has drifted."""

from torch import Tensor, nn

from gazeseg_export.networks.gaze.backbone import GRID
from gazeseg_export.networks.gaze.trunk import MAP_WIDTH

SALIENCE_SIDE = 2 * GRID


class Salience(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.quarters = nn.Sequential(nn.Linear(MAP_WIDTH, MAP_WIDTH), nn.GELU(), nn.Linear(MAP_WIDTH, 4))

    def forward(self, cells: Tensor) -> Tensor:
        """(64, 64): the log of each cell's share of fixations."""
        logits = self.quarters(cells).float().view(GRID, GRID, 2, 2).transpose(1, 2) * 3
        return logits.flatten().log_softmax(0).view(SALIENCE_SIDE, SALIENCE_SIDE)
