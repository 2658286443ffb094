"""Attention in PyTorch and OpenVINO, each with the layout and the dtypes that suit it."""

import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from .dtypes import NUMPY, Array
from .results import PYTORCH

OPENVINO = "OpenVINO"
HAS_OPENVINO = importlib.util.find_spec("openvino") is not None


@dataclass(frozen=True)
class Peer:
    name: str
    dtype: str
    call: Callable[[int], object]  # On the cache of one layer.
    result: Callable[[], Array]  # Of the first layer, in f32.


def _in_pytorch(inputs: list[Array], dtype: str, is_causal: bool) -> Peer:
    kind = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}[dtype]
    query, *caches = (torch.from_numpy(each.view(np.uint8)).view(kind) for each in inputs)
    keys, values = (each.split(1) for each in caches)
    groups = query.shape[1] != keys[0].shape[1]

    def call(layer: int) -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(
            query, keys[layer], values[layer], is_causal=is_causal, enable_gqa=groups
        )

    return Peer(PYTORCH, dtype, call, lambda: call(0).float().numpy())


def _in_openvino(inputs: list[Array], dtype: str, is_causal: bool, threads: int) -> Peer:
    import openvino as ov
    from openvino import opset13

    kind = getattr(ov.Type, dtype)
    query, *caches = inputs
    if (group := query.shape[1] // caches[0].shape[1]) > 1:  # Its op has no groups.
        caches = [each.repeat(group, 1) for each in caches]

    def shared(array: Array) -> ov.Tensor:
        return ov.Tensor(array.view(np.float16) if dtype == "bf16" else array, array.shape, kind)

    layers = [[shared(each[i : i + 1]) for each in caches] for i in range(len(caches[0]))]
    tensors = [shared(query), *layers[0]]
    parameters = [opset13.parameter(each.shape, kind) for each in tensors]
    attention = opset13.scaled_dot_product_attention(*parameters, causal=is_causal)
    settings = {"INFERENCE_PRECISION_HINT": dtype, "INFERENCE_NUM_THREADS": threads}
    model = ov.Core().compile_model(ov.Model([attention], parameters), "CPU", settings)
    request = model.create_infer_request()
    output = np.empty_like(query)
    request.set_output_tensor(shared(output))

    def call(layer: int, _owners: object = caches) -> None:
        request.infer([tensors[0], *layers[layer]], share_outputs=True)

    def result() -> Array:
        call(0)
        return output.astype(np.float32)

    return Peer(OPENVINO, dtype, call, result)


def peers(
    query: Array, keys: Array, values: Array, dtypes: set[str], is_causal: bool, threads: int
) -> Iterator[Peer]:
    """The query is [heads, queries, features], and the others have a first axis of layers. Neither
    peer mixes dtypes, so each gets everything in one of `dtypes`, and then in the other."""
    torch.set_num_threads(threads)
    if query.shape[1] == 1:  # As queries of one head, a group shares a pass over the cache.
        query, is_causal = query.reshape(keys.shape[1], -1, query.shape[2]), False
    for dtype in sorted(dtypes):
        inputs = [each.astype(NUMPY[dtype], copy=False) for each in (query[None], keys, values)]
        yield _in_pytorch(inputs, dtype, is_causal)
        if HAS_OPENVINO:
            yield _in_openvino(inputs, dtype, is_causal, threads)
