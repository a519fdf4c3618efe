"""The `gaze` networks as the four graphs that a worker runs, and their conversion to ONNX."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import onnx
import torch
from onnx.defs import OpSchema
from onnxscript import opset18 as op
from onnxscript.values import Op, Opset
from torch import Tensor, nn

from gazeseg_export.networks.backbone import BackboneFeatures, FrozenEncoders
from gazeseg_export.training.tasks import ClickTask, FixationTask

# The newest opset for which every operator used here has long had a CUDA kernel.
OPSET = 18
_MULTI_HEAD_ATTENTION = Op(
    Opset("com.microsoft", 1),
    "MultiHeadAttention",
    OpSchema(
        "MultiHeadAttention",
        "com.microsoft",
        1,
        inputs=[OpSchema.FormalParameter(name, "tensor(float)") for name in ("query", "key", "value")],
        outputs=[OpSchema.FormalParameter("output", "tensor(float)")],
        attributes=[
            OpSchema.Attribute("num_heads", OpSchema.AttrType.INT),
            OpSchema.Attribute("scale", OpSchema.AttrType.FLOAT),
        ],
    ),
)


class Graph(nn.Module):
    inputs: ClassVar[tuple[str, ...]]
    outputs: ClassVar[tuple[str, ...]]
    per_point: ClassVar[tuple[str, ...]] = ()


class BackboneGraph(Graph):
    inputs = ("image",)
    outputs = BackboneFeatures._fields

    def __init__(self, encoders: FrozenEncoders) -> None:
        super().__init__()
        self.encoders = encoders

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.encoders(image))


class TrunkGraph(Graph):
    """Its outputs are what is cached per image. Clicks are rare, so their share is kept at half the size."""

    inputs = BackboneFeatures._fields
    outputs = ("cells", "likeness", "pixels", "click_coarse", "click_middle", "click_fine")

    def __init__(self, fixations: FixationTask, clicks: ClickTask) -> None:
        super().__init__()
        self.fixations, self.clicks = fixations, clicks

    def forward(self, sam: Tensor, middle: Tensor, fine: Tensor, dino: Tensor) -> tuple[Tensor, ...]:
        features = BackboneFeatures(sam, middle, fine, dino)
        return *self.fixations.trunk(features), self.clicks.decoder.embed(features).half(), middle.half(), fine.half()


class FixationGraph(Graph):
    per_point = ("points", "errors")
    inputs = (*TrunkGraph.outputs[:3], *per_point)
    outputs = ("masks", "scores")

    def __init__(self, fixations: FixationTask) -> None:
        super().__init__()
        self.fixations = fixations

    def forward(
        self, cells: Tensor, likeness: Tensor, pixels: Tensor, points: Tensor, errors: Tensor
    ) -> tuple[Tensor, ...]:
        decoded = self.fixations.decoder(cells, likeness, pixels, points, errors)
        return decoded.masks, decoded.scores.sigmoid()


class ClickGraph(Graph):
    per_point = ("points", "positive")
    inputs = (*TrunkGraph.outputs[3:], *per_point)
    outputs = ("masks",)

    def __init__(self, clicks: ClickTask) -> None:
        super().__init__()
        self.clicks = clicks

    def forward(
        self, coarse: Tensor, middle: Tensor, fine: Tensor, points: Tensor, positive: Tensor
    ) -> tuple[Tensor, ...]:
        return (self.clicks.decoder(coarse.float(), middle.float(), fine.float(), points[None], positive[None]),)


def to_onnx(graph: Graph, examples: Mapping[str, Tensor]) -> onnx.ModelProto:
    count = torch.export.Dim("points")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.eval(),
            tuple(examples[name] for name in graph.inputs),
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=tuple({0: count} if name in graph.per_point else None for name in graph.inputs),
            opset_version=OPSET,
            custom_translation_table={torch.ops.aten.scaled_dot_product_attention.default: _fused_attention},
            # Optimising would fold weights into new tensors, which no checkpoint could fill in again.
            optimize=False,
            verbose=False,
        )
    if program is None:
        raise RuntimeError("torch.onnx.export gave no graph")
    return program.model_proto


def _fused_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """ONNX Runtime's own attention operator, which has fast kernels on both the CPU and CUDA."""
    if attn_mask is not None or is_causal:
        raise NotImplementedError("masked attention")
    _, heads, _, width = query.shape
    joined, split = (op.Constant(value_ints=[0, 0, *rest]) for rest in ([heads * width], [heads, width]))
    packed = [op.Reshape(op.Transpose(x, perm=[0, 2, 1, 3]), joined) for x in (query, key, value)]
    attended = _MULTI_HEAD_ATTENTION(*packed, num_heads=heads, scale=scale or width**-0.5)
    return op.Transpose(op.Reshape(attended, split), perm=[0, 2, 1, 3])
