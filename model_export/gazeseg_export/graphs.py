"""PyTorch modules to ONNX graphs."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import onnx
import torch
from onnx.defs import OpSchema
from onnxscript import opset18 as op
from onnxscript.values import Op, Opset
from torch import Tensor, nn

# The newest opset for which every operator used here has long had a CUDA kernel.
OPSET = 18


def _runtime_operator(name: str, *inputs: str, **attributes: OpSchema.AttrType) -> Op:
    """One of ONNX Runtime's own. Those used here have fast kernels on both the CPU and CUDA."""
    schema = OpSchema(
        name,
        "com.microsoft",
        1,
        inputs=[OpSchema.FormalParameter(each, "tensor(float)") for each in inputs],
        outputs=[OpSchema.FormalParameter("output", "tensor(float)")],
        attributes=[OpSchema.Attribute(*attribute) for attribute in attributes.items()],
    )
    return Op(Opset("com.microsoft", 1), name, schema)


_GELU = _runtime_operator("Gelu", "x")
_FAST_GELU = _runtime_operator("FastGelu", "x")
_MULTI_HEAD_ATTENTION = _runtime_operator(
    "MultiHeadAttention", "query", "key", "value", num_heads=OpSchema.AttrType.INT, scale=OpSchema.AttrType.FLOAT
)


class Graph(nn.Module):
    """A part of a model as a worker runs it. Outputs are inputs, by name, of the graphs after it."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    per_point: tuple[str, ...] = ()  # inputs of any length
    any_size: tuple[str, ...] = ()  # images of any height and width
    free_axes: Mapping[str, tuple[int, ...]] = {}  # by input: any others whose length may vary
    reducible = False  # may run in int8 or fp16
    bounded = False  # has clipped convolutions, which may run in int8
    form = ""


def to_onnx(graph: Graph, examples: Mapping[str, Tensor]) -> onnx.ModelProto:
    inputs = tuple(examples[name] for name in graph.inputs)
    shapes, count = torch.export.ShapesCollection(), torch.export.Dim("points")
    for name in graph.per_point:
        shapes[examples[name]] = {0: count}
    for name in graph.any_size:
        shapes[examples[name]] = {1: 32 * torch.export.Dim("rows"), 2: 32 * torch.export.Dim("columns")}
    for name, axes in graph.free_axes.items():
        shapes[examples[name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.eval(),
            inputs,
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=shapes.dynamic_shapes(graph, inputs) if len(shapes) else None,
            opset_version=OPSET,
            custom_translation_table={
                torch.ops.aten.scaled_dot_product_attention.default: _fused_attention,
                torch.ops.aten.gelu.default: _fused_gelu,
            },
            # Optimising would fold weights into new tensors, which no checkpoint could fill in again.
            optimize=False,
            verbose=False,
        )
    if program is None:
        raise RuntimeError("torch.onnx.export gave no graph")
    return program.model_proto


def _fused_gelu(x: Any, approximate: str = "none") -> Any:
    return _GELU(x) if approximate == "none" else _FAST_GELU(x)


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
    if attn_mask is not None or is_causal:
        raise NotImplementedError("masked attention")
    _, heads, _, width = query.shape
    joined: Any = [0, 0, heads * width]
    split: Any = [0, 0, heads, width]
    packed = [op.Reshape(op.Transpose(x, perm=[0, 2, 1, 3]), joined) for x in (query, key, value)]
    attended = _MULTI_HEAD_ATTENTION(*packed, num_heads=heads, scale=scale or width**-0.5)
    return op.Transpose(op.Reshape(attended, split), perm=[0, 2, 1, 3])
