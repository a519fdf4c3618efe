"""The ConvLSTM block: three steps on the same input, with no peepholes and no weights shared between steps."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 32
_STEPS = 3


class JoinedConvolution(nn.Module):
    """A 3×3 convolution of the image's features joined with a one-channel map.

    It is the sum of a convolution of each, so the features' share is computed once for any number of maps.
    """

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        self.of_features = nn.Conv2d(feature_width, width, 3, padding=1)
        self.of_map = nn.Conv2d(1, width, 3, padding=1, bias=False)

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        """(1, C, H, W) and (N, 1, H, W) to (N, width, H, W)."""
        # Centring only shifts the bias and the padding, and spares training from having to undo the sigmoid's mean.
        return self.of_features(2 * features - 1) + self.of_map(maps)


class ConvLstmBlock(nn.Module):
    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.of_input = nn.ModuleList(JoinedConvolution(feature_width, 4 * WIDTH) for _ in range(_STEPS))
        # The first step's hidden state is zero.
        self.of_hidden = nn.ModuleList(nn.Conv2d(WIDTH, 4 * WIDTH, 3, padding=1, bias=False) for _ in range(_STEPS - 1))

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        hidden = cell = maps.new_zeros(())
        for step, of_input in enumerate(self.of_input):
            gates = of_input(features, maps)
            if step:
                gates = gates + self.of_hidden[step - 1](hidden)
            # One sigmoid for all four is faster, and 2 sigmoid(x) − 1 is tanh(x / 2).
            admit, forget, emit, news = gates.sigmoid().split(WIDTH, 1)
            added = admit * (2 * news - 1)
            cell = forget * cell + added if step else added
            hidden = emit * torch.tanh(cell)
        return hidden


class PlainBlock(nn.Module):
    """The paper's ablation: three plain convolutions in the ConvLSTM's place."""

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.first = JoinedConvolution(feature_width, WIDTH)
        self.rest = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(_STEPS - 1))

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        x = F.relu(self.first(features, maps))
        for layer in self.rest:
            x = F.relu(layer(x))
        return x
