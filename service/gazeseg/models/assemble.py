"""Fills a graph with its weights, folds its constants and reduces its precision. `prepare` runs this as a program."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16
from safetensors import safe_open

from gazeseg.models.bounded import quantise_bounded


def assemble(graph: Path, sources: dict[str, str], precision: str, target: Path) -> None:
    # Each stage goes through the file, so that only one copy of the weights is in memory at a time.
    filled = target.with_suffix(".filled")
    _fill(graph, sources, filled)
    _fold(filled, target)
    if precision == "fp16":
        model = onnx.load(target)
        onnx.save(convert_float_to_float16(model, keep_io_types=True), target)
    elif precision in ("bounded-int8", "bounded-int7"):
        _fold(target, filled)  # the clips' bounds become constants only in a second pass
        model = onnx.load(filled)
        quantise_bounded(model.graph, 63 if precision.endswith("7") else 127)
        onnx.save(model, target)
    elif precision in ("int8", "int7"):
        quantize_dynamic(
            target,
            target,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            weight_type=QuantType.QInt8,
            reduce_range=precision == "int7",
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def _fold(graph: Path, target: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _fill(graph: Path, sources: dict[str, str], target: Path) -> None:
    model = onnx.load(graph, load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.doc_string:
            source, _, name = tensor.doc_string.partition(":")
            with safe_open(sources[source], "np") as file:
                tensor.CopyFrom(numpy_helper.from_array(file.get_tensor(name).astype(np.float32), tensor.name))
    onnx.save(model, target, "protobuf")


if __name__ == "__main__":
    order = json.load(sys.stdin)
    for graph, precision, target in order["graphs"]:
        assemble(Path(graph), order["sources"], precision, Path(target))
