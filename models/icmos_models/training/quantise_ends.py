"""Makes the stems and the heads 8-bit too, with a range for each channel; stock tools cannot."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Values = NDArray[np.float64]
Ranges = list[tuple[float, float]]

LARGEST_WEIGHT = 63  # with more, sums saturate on x86 processors that lack VNNI
VECTOR = 16  # a convolution is much faster with a multiple of this many outputs


class _Editor:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph
        self.makers = {name: node for node in graph.node for name in node.output}

    def take(self, name: str) -> Values:
        """Remove a constant, and return its values."""
        tensor = next(tensor for tensor in self.graph.initializer if tensor.name == name)
        if sum(name in node.input for node in self.graph.node) == 1:
            self.graph.initializer.remove(tensor)
        return numpy_helper.to_array(tensor).astype(np.float64)

    def constant(self, values: object, kind: type) -> str:
        name = f"eight_bit_{len(self.graph.node)}_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, kind), name))
        return name

    def insert(
        self,
        before: onnx.NodeProto,
        op: str,
        source: str,
        step: object,
        zero: object,
        kind: type,
        axis: int = 1,
        output: str = "",
    ) -> str:
        """Add a quantising or dequantising node."""
        inputs = [source, self.constant(step, np.float32), self.constant(zero, kind)]
        node = helper.make_node(f"{op}Linear", inputs, [output or f"{inputs[1]}_out"], axis=axis)
        self.graph.node.insert(list(self.graph.node).index(before), node)
        return str(node.output[0])

    def set_weights(
        self, conv: onnx.NodeProto, counts: Values, steps: Values, bias: Values, input_step: float
    ) -> None:
        zeros, bias_steps = np.zeros(len(steps)), steps * input_step
        weights = self.constant(counts[..., None, None], np.int8)
        biases = self.constant((bias / bias_steps).round(), np.int32)
        conv.input[1] = self.insert(conv, "Dequantize", weights, steps, zeros, np.int8, 0)
        conv.input[2] = self.insert(conv, "Dequantize", biases, bias_steps, zeros, np.int32, 0)


def _grid(ranges: Ranges) -> tuple[Values, Values]:
    low, high = np.array(ranges).T
    steps = (high - low) / 255
    return steps, (-low / steps).round()


def _weight_steps(weights: Values) -> Values:
    return np.asarray(np.abs(weights).max(axis=1).clip(1e-6) / LARGEST_WEIGHT)


def quantise_stem(graph: onnx.GraphProto, name: str, ranges: Ranges, whitening: Values) -> None:
    """Its inputs are near copies, so each weight's rounding error is handed on to the next ones."""
    editor, (steps, zeros) = _Editor(graph), _grid(ranges)
    conv = next(node for node in graph.node if node.name == name)
    weights, bias = editor.take(conv.input[1])[..., 0, 0] * steps, editor.take(conv.input[2])
    weight_steps = _weight_steps(weights) * 1.05  # room for what is handed on
    counts = weights / weight_steps[:, None]
    whitening = whitening.astype(np.float64) * steps
    handing_on = np.linalg.cholesky(whitening.T @ whitening).T
    for index, shares in enumerate(handing_on):
        error = counts[:, index] - counts[:, index].round().clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        counts -= np.outer(error, shares / shares[index])
    counts = counts.round()
    rounded = editor.insert(conv, "Quantize", conv.input[0], steps, zeros, np.uint8)
    conv.input[0] = editor.insert(conv, "Dequantize", rounded, 1, 0, np.uint8)
    editor.set_weights(conv, counts, weight_steps, bias - counts @ zeros * weight_steps, 1)


def quantise_heads(graph: onnx.GraphProto, name: str, ranges: Ranges) -> None:
    editor, (steps, zeros) = _Editor(graph), _grid(ranges)
    conv = next(node for node in graph.node if node.name == name)
    split = next(node for node in graph.node if conv.output[0] in node.input)
    sizes = editor.take(split.input[1]).astype(int)
    spare = -sizes.sum() % VECTOR
    weights = editor.take(conv.input[1])[..., 0, 0] / steps.repeat(sizes)[:, None]
    bias = editor.take(conv.input[2]) / steps.repeat(sizes) + zeros.repeat(sizes)
    weights, bias = np.pad(weights, ((0, spare), (0, 0)), "edge"), np.pad(bias, (0, spare))
    weight_steps = _weight_steps(weights)
    input_step = float(editor.take(editor.makers[conv.input[0]].input[1]))
    editor.set_weights(
        conv, (weights / weight_steps[:, None]).round(), weight_steps, bias, input_step
    )
    editor.graph.value_info.remove(
        next(v for v in editor.graph.value_info if v.name == conv.output[0])
    )

    split.input[0] = editor.insert(split, "Quantize", conv.output[0], 1, 0, np.uint8)
    split.input[1] = editor.constant([*sizes, spare], np.int64)
    after = editor.graph.node[list(editor.graph.node).index(split) + 1]
    for index, output in enumerate(split.output):
        split.output[index] = f"{output}_counts"
        editor.insert(
            after,
            "Dequantize",
            split.output[index],
            steps[index],
            zeros[index],
            np.uint8,
            output=output,
        )
    split.output.append(f"{name}_spare_counts")
