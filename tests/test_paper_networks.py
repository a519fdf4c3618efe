"""The two papers' architectures."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gazeseg_export.networks.cfps.network import Cfps, CfpsShape
from gazeseg_export.networks.irisnet.network import IrisNet, IrisNetShape
from gazeseg_export.networks.irisnet.retina_conv import RetinaConv


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def picture(side, count=1):
    return torch.randint(0, 256, (count, side, side, 3), dtype=torch.uint8)


def millions(network):
    return sum(weight.numel() for weight in network.parameters()) / 1e6


def untouched(network):
    return [name for name, weight in network.named_parameters() if weight.grad is None or not weight.grad.any()]


def test_the_papers_cfps_has_its_size_and_shapes():
    with torch.device("meta"):
        network = Cfps(CfpsShape())
        features = network.encode(picture(288))
        maps = network.decode(features, torch.zeros(2, 1, 288, 288))
        backbone = network.vgg(torch.zeros(1, 3, 288, 288))
    assert millions(network) == pytest.approx(35, abs=0.5)
    assert [each.shape[1:3] for each in backbone] == [(64, 288), (128, 144), (256, 72), (512, 36), (512, 18)]
    assert [each.shape for each in features] == [(1, 96, side, side) for side in (18, 36, 72, 144, 288)]
    assert [each.shape for each in maps] == [(2, 1, side, side) for side in (36, 72, 144, 288, 288)]


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"exit": 5},
        {"exit": 4, "fields": "none"},
        {"exit": 4, "fields": "plain"},
        {"exit": 4, "all_layers": False},
        {"exit": 4, "conv_lstm": False},
    ],
    ids=str,
)
def test_gradients_from_the_last_map_reach_every_part_of_cfps(shape):
    network = Cfps(CfpsShape(**shape))
    maps = network.decode(network.encode(picture(32)), torch.rand(1, 1, 32, 32))
    maps[-1].square().sum().backward()
    assert len(maps) == 6 - shape.get("exit", 1) and untouched(network) == []


@torch.no_grad()
def test_cfps_does_not_depend_on_batch_mates_or_on_its_training_kernels():
    network, images, densities = Cfps(CfpsShape(exit=4)).eval(), picture(64, 2), torch.rand(3, 1, 64, 64)
    alone = network.encode(images[:1])
    for expected, together, training in zip(
        alone, network.encode(images), network.train().encode(images[:1]), strict=True
    ):
        assert torch.allclose(together[:1], expected, atol=1e-3) and torch.allclose(training, expected, atol=1e-3)
    assert torch.allclose(network.decode(alone, densities)[-1][:1], network.decode(alone, densities[:1])[-1], atol=1e-4)


@pytest.mark.parametrize(("dilation", "stride"), [(1, 1), (2, 1), (2, 2), (3, 1)])
def test_retina_conv_equals_one_convolution_with_the_summed_kernel(dilation, stride):
    layer, x = RetinaConv(3, 4, dilation, stride), torch.randn(2, 3, 12, 14)
    layer.fused = False
    kernel = layer.summed_kernel()
    assert torch.allclose(layer(x), F.conv2d(x, kernel, stride=stride, padding=dilation), atol=1e-5)
    assert kernel[0, 0].count_nonzero() == (9 if dilation == 1 else 17)


@pytest.mark.parametrize(("layers", "side"), [(1, 5), (2, 13)])
def test_receptive_fields(layers, side):
    x = torch.zeros(1, 1, 33, 33, requires_grad=True)
    y = nn.Sequential(*(RetinaConv(1, 1, dilation=2, stride=2) for _ in range(layers)))(x)[0, 0]
    y[len(y) // 2, len(y) // 2].backward()
    seen = x.grad[0, 0].nonzero()
    assert (seen.max(0).values - seen.min(0).values + 1).tolist() == [side, side]


def test_irisnet_keeps_the_size_trains_everywhere_and_ignores_batch_mates():
    with torch.device("meta"):
        assert millions(IrisNet(IrisNetShape(), 3)) == pytest.approx(71.7, rel=0.05)
    for halve_input in (False, True):
        network, images = (
            IrisNet(IrisNetShape(widths=[4, 8, 8, 8, 8], halve_input=halve_input), 3),
            picture(96, 2)[:, :64],
        )
        logits = network(images)
        logits.square().sum().backward()
        assert logits.shape == (2, 3, 64, 96) and untouched(network) == []
        assert torch.allclose(network.eval()(images)[:1], network(images[:1]), atol=1e-5)
