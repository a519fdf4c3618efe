"""Static int8 for convolutions whose input and output are clipped from zero to a constant.

The clip gives the scale, so no calibration data is needed, and a row's result does not depend on its batch mates.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def quantise_bounded(graph: onnx.GraphProto, largest_weight: int) -> None:
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    bounds: dict[str, list[Any]] = {
        node.output[0]: list(map(constants.get, node.input[1:])) for node in graph.node if node.op_type == "Clip"
    }
    steps = {name: np.float32(ends[1] / 255) for name, ends in bounds.items() if ends[:1] == [0] and ends[-1]}

    def stored(value: Any) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), f"bounded_{len(graph.initializer)}"))
        return graph.initializer[-1].name

    zero, signed_zero = stored(np.uint8(0)), stored(np.int8(0))
    nodes, in_bytes = [], set()
    for node in graph.node:
        if node.output[0] in in_bytes:  # the clip after a convolution, which saturating has done
            (name,) = node.output
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}_bytes", stored(steps[name]), zero], [name]))
            continue
        results = [reader.output[0] for reader in readers[node.output[0]]]
        if not (node.op_type == "Conv" and node.input[0] in steps and len(results) == 1 and results[0] in steps):
            nodes.append(node)
            continue
        source, weight, bias = node.input[0], *(constants[name] for name in node.input[1:])
        if source not in in_bytes:
            nodes.append(helper.make_node("QuantizeLinear", [source, stored(steps[source]), zero], [f"{source}_bytes"]))
        weight_steps = (np.abs(weight).max((1, 2, 3)) / largest_weight).astype(np.float32)
        inputs = [
            *(f"{source}_bytes", stored(steps[source]), zero),
            stored(np.rint(weight / weight_steps[:, None, None, None]).astype(np.int8)),
            *(stored(weight_steps), signed_zero, stored(steps[results[0]]), zero),
            stored(np.rint(bias / (weight_steps * steps[source])).astype(np.int32)),
        ]
        nodes.append(helper.make_node("QLinearConv", inputs, [f"{results[0]}_bytes"]))
        nodes[-1].attribute.extend(node.attribute)
        in_bytes.add(results[0])

    # Within a stack of convolutions, nothing reads the floats any more.
    read = {name for node in nodes for name in node.input} | {value.name for value in graph.output}
    del graph.node[:], graph.value_info[:]
    graph.node.extend(node for node in nodes if read.intersection(node.output))
