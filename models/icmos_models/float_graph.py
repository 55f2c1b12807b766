"""Turns an 8-bit graph back into floats for CUDA, which has no fused 8-bit convolution."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def without_quantising(content: bytes) -> bytes:
    """The same graph with no rounding. Values are still clipped, since that is also each ReLU."""
    model = onnx.load_model_from_string(content)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    nodes: list[onnx.NodeProto] = []

    def add(op: str, source: str, *values: np.ndarray | float, output: str = "") -> str:
        names = [f"float_{len(nodes)}_{index}" for index in range(len(values))]
        constants.update(zip(names, (np.asarray(v, np.float32) for v in values), strict=True))
        nodes.append(helper.make_node(op, [source, *names], [output or f"float_{len(nodes)}"]))
        return str(nodes[-1].output[0])

    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            nodes.append(node)
            continue
        source, output = node.input[0], node.output[0]
        step, zero = (constants[name].astype(np.float32) for name in node.input[1:])
        if source in constants:  # weights, with a step for each output
            shape = (-1, *[1] * (constants[source].ndim - 1))
            weights = (constants[source] - zero.reshape(shape)) * step.reshape(shape)
            constants[output] = weights.astype(np.float32)
            continue
        if step.size > 1:
            step, zero = step.reshape(-1, 1, 1), zero.reshape(-1, 1, 1)
        if node.op_type == "QuantizeLinear":
            add("Clip", add("Add", add("Div", source, step), zero), 0, 255, output=output)
        elif (
            makers[source].op_type == "QuantizeLinear"
            and makers[source].input[1:] == node.input[1:]
        ):
            limits = ((count - zero.item()) * step.item() for count in (0, 255))
            add("Clip", makers[source].input[0], *limits, output=output)
        else:
            add("Mul", add("Sub", source, zero), step, output=output)

    needed, kept = {value.name for value in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    tensors = [numpy_helper.from_array(v, name) for name, v in constants.items() if name in needed]
    floats = helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, tensors)
    counts = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8, onnx.TensorProto.INT32)
    floats.value_info.extend(
        value
        for value in graph.value_info
        if value.name in needed and value.type.tensor_type.elem_type not in counts
    )
    model.graph.CopyFrom(floats)
    return bytes(model.SerializeToString())
