"""What bench/images runs: the ops on images beside PyTorch, OpenVINO and the limit, from Python."""

import random
import re
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

import tenon

from . import report
from .attention_peers import HAS_OPENVINO, OPENVINO
from .bandwidth import WrongResultError
from .cases import Case
from .options import benchmark_parser
from .results import LIMIT, PYTORCH, TENON
from .rig import Rig
from .timing import Entry
from .views import dense

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "u8": torch.uint8}
# They catch a wrong result, as the mean error. The conformance suite bounds each element's.
TOLERANCES = {"f32": 1e-3, "bf16": 2e-2, "u8": 1.0}


@dataclass(frozen=True)
class ImageCase:
    op: str
    arguments: dict[str, Any]
    shape: tuple[int, ...]
    channels_last: bool
    dtype: str = "f32"

    @property
    def name(self) -> str:
        words = [key if value is True else str(value) for key, value in self.arguments.items()]
        call = f"{self.op}({','.join(words)})".replace(" ", "")
        layout = "nhwc" if self.channels_last else "nchw"
        return f"{call}/{'x'.join(map(str, self.shape))}/{layout}/{self.dtype}"

    @property
    def suits_openvino(self) -> bool:
        """It has no `unfold`, and takes half a second to antialias a photo."""
        if len(self.shape) != 4:
            return False
        return self.dtype == "f32" and self.op != "unfold" and "antialias" not in self.arguments


def _cases(seed: int) -> Iterator[ImageCase]:
    draw = random.Random(seed)
    odd = (2, draw.randrange(17, 60), draw.randrange(30, 90), draw.randrange(30, 90))
    stem = {"kernel_size": 3, "stride": 2, "padding": 1}
    doubled = {"scale_factor": 2, "mode": "bilinear"}
    thumbnail = {"size": (224, 224), "mode": "bicubic", "antialias": True}
    yield ImageCase("avg_pool1d", {"kernel_size": 2}, (1, 384, 3000), False)
    yield ImageCase("interpolate", doubled | {"mode": "linear"}, (1, 1, 240_000), False)
    for last in (False, True):
        for shape in [(1, 8, 8, 8), odd, (1, 64, 112, 112), (16, 64, 112, 112)]:
            yield ImageCase("max_pool2d", stem, shape, last)
        yield ImageCase("max_pool2d", stem, (1, 64, 112, 112), last, "bf16")
        yield ImageCase("avg_pool2d", {"kernel_size": 2}, (1, 128, 56, 56), last)
        yield ImageCase("adaptive_avg_pool2d", {"output_size": 1}, (1, 512, 7, 7), last)
        yield ImageCase("adaptive_avg_pool2d", {"output_size": 7}, odd, last)
        for shape in [(1, 8, 8, 8), odd, (1, 128, 128, 128)]:
            yield ImageCase("interpolate", doubled, shape, last)
        yield ImageCase("interpolate", doubled | {"mode": "nearest"}, (1, 256, 40, 40), last)
        yield ImageCase("interpolate", doubled | {"mode": "bicubic"}, (1, 3, 256, 256), last)
        for dtype in ("f32", "u8"):
            yield ImageCase("interpolate", thumbnail, (1, 3, 1080, 1920), last, dtype)
        for mode in ("constant", "reflect"):
            yield ImageCase("pad", {"pad": (1, 1, 1, 1), "mode": mode}, (1, 64, 56, 56), last)
        yield ImageCase("unfold", {"kernel_size": 3, "padding": 1}, (1, 64, 56, 56), last)
        for shape, dtype in [
            ((1, 64, 8, 8), "f32"),
            *(((2, 320, 64, 64), each) for each in ("f32", "bf16")),
        ]:
            yield ImageCase("group_norm", {"num_groups": 32}, shape, last, dtype)
        for shape in [(1, 512, 7, 7), (1, 64, 112, 112)]:
            yield ImageCase("batch_norm", {}, shape, last)


def _rows_of(case: ImageCase) -> dict[str, torch.Tensor]:
    """The tensors that a norm takes for each channel."""
    names = ["weight", "bias"] if case.op.endswith("norm") else []
    names += ["running_mean", "running_var"] if case.op == "batch_norm" else []
    return {name: (torch.rand(case.shape[1]) + 0.5).to(DTYPES[case.dtype]) for name in names}


def _openvino_node(case: ImageCase, x: Any, rows: dict[str, Any], size: list[int]) -> Any:
    from openvino import opset1, opset13

    given = case.arguments
    if case.op in ("max_pool2d", "avg_pool2d"):
        kernel = [given["kernel_size"]] * 2
        strides, pads = [given.get("stride", kernel[0])] * 2, [given.get("padding", 0)] * 2
        if case.op == "max_pool2d":
            return opset1.max_pool(x, strides, pads, pads, kernel)
        return opset13.avg_pool(x, strides, pads, pads, kernel, False)
    if case.op == "adaptive_avg_pool2d":
        if size == [1, 1]:
            return opset13.reduce_mean(x, [2, 3], True)
        return opset13.adaptive_avg_pool(x, np.array(size))
    if case.op == "interpolate":
        mode = {"nearest": "nearest", "bilinear": "linear_onnx", "bicubic": "cubic"}[given["mode"]]
        return opset13.interpolate(x, np.array(size), mode, "sizes", axes=np.array([2, 3]))
    if case.op == "pad":
        return opset13.pad(x, [0, 0, 1, 1], [0, 0, 1, 1], given["mode"])
    if case.op == "group_norm":
        return opset13.group_normalization(x, *rows.values(), given["num_groups"], 1e-5)
    return opset13.batch_norm_inference(x, *rows.values(), 1e-5)


def _in_openvino(
    case: ImageCase, x: torch.Tensor, rows: dict[str, Any], size: list[int], threads: int
) -> tuple[Callable[[], object], torch.Tensor]:
    """A model of one op, which writes the same memory at each call. Also gives that memory."""
    import openvino as ov
    from openvino import opset13

    order, back = ([0, 2, 3, 1], [0, 3, 1, 2]) if case.channels_last else ([0, 1, 2, 3],) * 2
    array = x.permute(order).numpy()
    parameter = opset13.parameter(array.shape, array.dtype)
    constants = {name: opset13.constant(each.numpy()) for name, each in rows.items()}
    node = _openvino_node(case, opset13.transpose(parameter, back), constants, size)
    model = ov.Model([opset13.transpose(node, order)], [parameter])
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = ov.Core().compile_model(model, "CPU", settings).create_infer_request()
    request.set_input_tensor(ov.Tensor(array, shared_memory=True))
    call = partial(request.infer, share_outputs=True)
    return call, torch.from_numpy(call()[0]).permute(back)


def _measure(rig: Rig, case: ImageCase) -> list[str]:
    batch, channels, *pixels = case.shape
    flat = torch.from_numpy(rig.buffers.source).view(DTYPES[case.dtype])[: np.prod(case.shape)]
    flat.copy_(torch.rand(flat.shape) * (255 if case.dtype == "u8" else 1))
    x = flat.view(case.shape)
    if case.channels_last:
        x = flat.view(batch, *pixels, channels).permute(0, 3, 1, 2)
    rows = _rows_of(case)
    shared = {name: tenon.from_dlpack(each) for name, each in rows.items()}
    calls: dict[str, Callable[[], Any]] = {
        TENON: partial(getattr(tenon, case.op), tenon.from_dlpack(x), **shared, **case.arguments),
        PYTORCH: partial(getattr(torch.nn.functional, case.op), x, **rows, **case.arguments),
    }
    expected = calls[PYTORCH]()
    results = {TENON: torch.from_dlpack(calls[TENON]())}
    if not rig.with_peers:
        del calls[PYTORCH]
    elif HAS_OPENVINO and case.suits_openvino:
        size = list(expected.shape[2:])
        calls[OPENVINO], results[OPENVINO] = _in_openvino(case, x, rows, size, rig.threads)
    for name, result in results.items():
        if not (result.float() - expected.float()).abs().mean() <= TOLERANCES[case.dtype]:
            raise WrongResultError(f"{case.name} is wrong on {name}")

    entries = [
        Entry(name, timeit.Timer(call).timeit, rationed=name != TENON)
        for name, call in calls.items()
    ]
    copy = Case("", "", "copy", "u8", "u8", dense(x.nbytes), dense(expected.nbytes))
    entries += [Entry(LIMIT, rig.driver("limit").prepare(copy, each).time) for each in (0, 1, 3)]
    seconds = {name: entry.median for name, entry in rig.timer.race(entries).items()}
    return [case.name, *report.race_cells(seconds, (PYTORCH, OPENVINO))]


def main() -> None:
    parser = benchmark_parser("bench/images", __doc__, rounds=7)
    parser.add_argument("--no-peers", action="store_true", help="time only Tenon and the limit")
    options = parser.parse_args()
    rig = Rig("cpu", options.seed, not options.no_peers, options.rounds, sample_seconds=0.001)
    torch.manual_seed(rig.seed)
    torch.set_num_threads(rig.threads)
    print(report.facts(rig.describe()))
    header = ["Microseconds", TENON, PYTORCH, OPENVINO, LIMIT, "x peer", "Of limit", "Rule"]
    with torch.inference_mode():
        chosen = (case for case in _cases(rig.seed) if re.search(options.filter, case.name))
        print("\n" + report.table(header, (_measure(rig, case) for case in chosen), {0, 7}))


if __name__ == "__main__":
    main()
