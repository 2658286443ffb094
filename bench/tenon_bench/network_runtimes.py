"""A network's ops in Tenon, in PyTorch, and as an ONNX graph for OpenVINO and ONNX Runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tenon

from .dtypes import NUMPY, Array
from .networks import Activations, Layer, Network

EPSILON = 1e-12


@dataclass(frozen=True)
class Prepared:
    call: Callable[[], object]
    result: Callable[[], Array]  # Of a new call, in f32.


def _channels_last(x: tenon.Tensor) -> tenon.Tensor:
    return x.permute((0, 2, 3, 1)).contiguous().permute((0, 3, 1, 2))


class TenonOps:
    """`parameters` has the weights from an earlier pass, so that a recording does not copy them."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.parameters: dict[int, tenon.Tensor] = {}

    def _of(self, array: Array) -> tenon.Tensor:
        if id(array) not in self.parameters:
            tensor = tenon.from_dlpack(array).to(self.dtype if array.ndim > 1 else "f32").clone()
            if array.ndim == 4:  # The output channels become neighbours.
                tensor = tensor.permute((1, 2, 3, 0)).contiguous().permute((3, 0, 1, 2))
            self.parameters[id(array)] = tensor
        return self.parameters[id(array)]

    def conv(self, x: Any, layer: Layer, relu: bool, residual: Any = None) -> Activations:
        return tenon.conv2d(
            x.to(self.dtype),
            self._of(layer.weight),
            self._of(layer.bias),
            layer.stride,
            layer.padding,
            groups=layer.groups,
            residual=residual,
            activation="relu" if relu else None,
        )

    def linear(self, x: Any, layer: Layer, gelu: bool = False, residual: Any = None) -> Activations:
        weight, bias = self._of(layer.weight), self._of(layer.bias)
        return tenon.linear(x, weight, bias, residual=residual, activation="gelu" if gelu else None)

    def max_pool(self, x: Any) -> Activations:
        return tenon.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Any) -> Activations:
        return tenon.adaptive_avg_pool2d(x, 1).view((x.shape[0], -1))

    def embed(self, ids: Any, words: Array, positions: Array) -> Activations:
        return tenon.index_select(self._of(words), 0, ids) + self._of(positions)

    def layer_norm(self, x: Any, layer: Layer) -> Activations:
        weight, bias = self._of(layer.weight), self._of(layer.bias)
        return tenon.layer_norm(x, x.shape[-1], weight, bias, EPSILON)

    def attend(self, x: Any, qkv: Layer, heads: int, is_real: Any) -> Activations:
        split = self.linear(x, qkv).view((*x.shape[:2], 3, heads, -1)).permute((2, 0, 3, 1, 4))
        mixed = tenon.empty(x.shape, x.dtype)
        by_heads = mixed.view((*x.shape[:2], heads, -1)).transpose(1, 2)
        tenon.scaled_dot_product_attention(split[0], split[1], split[2], mask=is_real, out=by_heads)
        return mixed


def in_tenon(network: Network, dtype: str) -> Prepared:
    ops = TenonOps(dtype)
    inputs = [tenon.from_dlpack(each).clone() for each in network.inputs]
    if network.is_one_layer:
        inputs = [_channels_last(inputs[0].to(dtype))]
    network.forward(ops, *inputs)
    results: list[tenon.Tensor] = []
    recording = tenon.record("cpu", lambda: results.append(network.forward(ops, *inputs)))

    def result() -> Array:
        recording.replay()
        return np.asarray(results[0].to("f32"))

    return Prepared(recording.replay, result)


class TorchOps:
    def __init__(self, dtype: str) -> None:
        self.dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
        self.parameters: dict[int, torch.Tensor] = {}

    def of(self, array: Array) -> torch.Tensor:
        if id(array) not in self.parameters:
            layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
            self.parameters[id(array)] = torch.from_numpy(array).to(
                self.dtype, memory_format=layout
            )
        return self.parameters[id(array)]

    def conv(self, x: Any, layer: Layer, relu: bool, residual: Any = None) -> Activations:
        weight, bias = self.of(layer.weight), self.of(layer.bias)
        x = functional.conv2d(
            x.to(self.dtype), weight, bias, layer.stride, layer.padding, groups=layer.groups
        )
        x = x if residual is None else x.add_(residual)
        return x.relu_() if relu else x

    def linear(self, x: Any, layer: Layer, gelu: bool = False, residual: Any = None) -> Activations:
        x = functional.linear(x, self.of(layer.weight), self.of(layer.bias))
        x = x if residual is None else x.add_(residual)
        return functional.gelu(x) if gelu else x

    def max_pool(self, x: Any) -> Activations:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Any) -> Activations:
        return x.mean((2, 3))

    def embed(self, ids: Any, words: Array, positions: Array) -> Activations:
        return functional.embedding(ids, self.of(words)) + self.of(positions)

    def layer_norm(self, x: Any, layer: Layer) -> Activations:
        weight, bias = self.of(layer.weight), self.of(layer.bias)
        return functional.layer_norm(x, x.shape[-1:], weight, bias, EPSILON)

    def attend(self, x: Any, qkv: Layer, heads: int, is_real: Any) -> Activations:
        split = self.linear(x, qkv).view(*x.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*split, attn_mask=is_real)
        return mixed.transpose(1, 2).reshape(x.shape)


def in_pytorch(network: Network, dtype: str) -> Prepared:
    ops = TorchOps(dtype)
    inputs = [(ops.of if network.is_one_layer else torch.from_numpy)(x) for x in network.inputs]

    def call() -> torch.Tensor:
        with torch.inference_mode():
            return network.forward(ops, *inputs)

    return Prepared(call, lambda: call().float().numpy())


class OnnxOps:
    """The nodes that an exporter gives, which each runtime fuses by itself."""

    def __init__(self, uses_microsoft_ops: bool) -> None:
        self.uses_microsoft_ops = uses_microsoft_ops
        self.nodes: list[Any] = []
        self.constants: dict[str, Array] = {}

    def node(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        from onnx import helper

        def name_of(each: str | Array) -> str:
            if isinstance(each, str):
                return each
            self.constants[name := f"constant{len(self.constants)}"] = each
            return name

        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [*map(name_of, inputs)], [output], **attributes))
        return output

    def conv(self, x: Any, layer: Layer, relu: bool, residual: Any = None) -> Activations:
        geometry = {"strides": [layer.stride] * 2, "pads": [layer.padding] * 4}
        x = self.node("Conv", x, layer.weight, layer.bias, group=layer.groups, **geometry)
        x = x if residual is None else self.node("Add", x, residual)
        return self.node("Relu", x) if relu else x

    def linear(self, x: Any, layer: Layer, gelu: bool = False, residual: Any = None) -> Activations:
        x = self.node("Add", self.node("MatMul", x, layer.weight.T), layer.bias)
        x = x if residual is None else self.node("Add", x, residual)
        return self.node("Gelu", x) if gelu else x

    def max_pool(self, x: Any) -> Activations:
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_of_pixels(self, x: Any) -> Activations:
        return self.node("Flatten", self.node("GlobalAveragePool", x))

    def embed(self, ids: Any, words: Array, positions: Array) -> Activations:
        return self.node("Add", self.node("Gather", words, ids), positions)

    def layer_norm(self, x: Any, layer: Layer) -> Activations:
        return self.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=EPSILON)

    def attend(self, x: Any, qkv: Layer, heads: int, is_real: Any) -> Activations:
        if self.uses_microsoft_ops:  # What ONNX Runtime's optimiser for transformers makes.
            mask = self.node("Cast", self.node("Flatten", is_real), to=6)
            inputs = x, qkv.weight.T, qkv.bias, mask
            return self.node("Attention", *inputs, num_heads=heads, domain="com.microsoft")

        def by_heads(part: int, order: list[int]) -> str:
            layer = Layer(np.split(qkv.weight, 3)[part], np.split(qkv.bias, 3)[part])
            split = self.node("Reshape", self.linear(x, layer), np.array([0, 0, heads, -1]))
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", by_heads(0, [0, 2, 1, 3]), by_heads(1, [0, 2, 3, 1]))
        scale = np.array((qkv.weight.shape[1] // heads) ** -0.5, np.float32)
        mask = self.node("Where", is_real, np.array(0, np.float32), np.array(-1e9, np.float32))
        weights = self.node("Softmax", self.node("Add", self.node("Mul", scores, scale), mask))
        mixed = self.node("MatMul", weights, by_heads(2, [0, 2, 1, 3]))
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.node("Reshape", mixed, np.array([0, 0, -1]))


def _as_onnx(network: Network, uses_microsoft_ops: bool) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    ops = OnnxOps(uses_microsoft_ops)
    inputs = [
        helper.make_tensor_value_info(
            f"input{i}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )
        for i, x in enumerate(network.inputs)
    ]
    result = network.forward(ops, *(each.name for each in inputs))
    output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
    constants = [numpy_helper.from_array(array, name) for name, array in ops.constants.items()]
    graph = helper.make_graph(ops.nodes, "network", inputs, [output], constants)
    versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())


def in_openvino(network: Network, dtype: str, threads: int) -> Prepared:
    import openvino as ov

    core = ov.Core()
    model = core.read_model(_as_onnx(network, False))
    inputs = [ov.Tensor(each) for each in network.inputs]
    if network.is_one_layer:
        kind = getattr(ov.Type, dtype)
        steps = ov.preprocess.PrePostProcessor(model)
        for port in (steps.input(), steps.output()):
            port.tensor().set_layout(ov.Layout("NHWC")).set_element_type(kind)
            port.model().set_layout(ov.Layout("NCHW"))
        model = steps.build()
        image = np.ascontiguousarray(network.inputs[0].transpose(0, 2, 3, 1), NUMPY[dtype])
        inputs = [ov.Tensor(kind, image.shape)]
        inputs[0].data.view(image.dtype)[:] = image
    settings = {"INFERENCE_PRECISION_HINT": dtype, "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.set_input_tensors(dict(enumerate(inputs)))

    def result() -> Array:
        request.infer()
        output = request.get_output_tensor().data
        if network.is_one_layer:
            output = output.view(NUMPY[dtype]).transpose(0, 3, 1, 2)
        return np.asarray(output, np.float32)

    return Prepared(lambda: request.infer(share_outputs=True), result)


def in_onnx_runtime(network: Network, threads: int) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its workers spin within a call, and must not take the next contender's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(_as_onnx(network, True), options)
    inputs = {f"input{i}": each for i, each in enumerate(network.inputs)}
    return Prepared(lambda: session.run(None, inputs), lambda: session.run(None, inputs)[0])
