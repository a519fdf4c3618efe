"""VGG-16's convolutions, which see only the image."""

from pathlib import Path

from safetensors import safe_open
from torch import Tensor, nn

from gazeseg.models.backbones import Backbone

VGG = Backbone(
    repo="timm/vgg16.tv_in1k",
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)
WIDTHS = (64, 128, 256, 512, 512)
_DEPTHS = (2, 2, 3, 3, 3)


class Vgg16(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, width, depth in zip((3, *WIDTHS), WIDTHS, _DEPTHS, strict=False):
            for index in range(depth):
                layers += [nn.Conv2d(width if index else before, width, 3, padding=1), nn.ReLU(inplace=True)]
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])

    def load_pretrained(self, folder: Path | None) -> None:
        with safe_open(VGG.fetch(folder), "pt") as file:
            self.load_state_dict({name: file.get_tensor(name) for name in self.state_dict()})

    def forward(self, x: Tensor) -> list[Tensor]:
        """conv1_2 to conv5_3, at 1, 1/2, 1/4, 1/8 and 1/16 of the input's size."""
        maps = []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                maps.append(x)
            x = layer(x)
        return [*maps, x]
