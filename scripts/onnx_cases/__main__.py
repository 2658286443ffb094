"""Runs the single-node test cases of the onnx package on Tenon, and fails if any is wrong.

A case is unsupported if the mapping has no way to state it. Any other error counts as wrong.
"""

import argparse
import inspect
import re
import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import tenon

from . import arithmetic, layers, shapes
from .common import UnsupportedError, dtype_of, require

OPS = arithmetic.OPS | shapes.OPS | layers.OPS
MIN_PASSING = 850


def to_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def to_tensor(value: Any, device: tenon.Device) -> tenon.Tensor:
    value = to_array(value)
    require(isinstance(value, np.ndarray | np.generic), "sequences and optionals")
    dtype_of(value.dtype)
    return tenon.from_dlpack(np.array(value), device=device)


def attributes_of(node: Any, device: tenon.Device) -> dict[str, Any]:
    """The op's function must name each. It may also ask for its count of `outputs`."""
    function = OPS[node.op_type]
    names = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    attributes: dict[str, Any] = {"outputs": len(node.output)} if "outputs" in names else {}
    for each in node.attribute:
        require(each.name in names, f"{node.op_type}'s {each.name}")
        value = onnx.helper.get_attribute_value(each)
        if isinstance(value, onnx.TensorProto):
            value = to_tensor(value, device)
        attributes[each.name] = value.decode() if isinstance(value, bytes) else value
    return attributes


def check(case: Any, device: tenon.Device) -> None:
    graph = case.model.graph
    (node,) = graph.node
    require(node.op_type in OPS, "no such op")
    for inputs, expected in case.data_sets:
        given = dict(zip((each.name for each in graph.input), inputs, strict=True))
        operands = [to_tensor(given[name], device) if name else None for name in node.input]
        try:
            results = OPS[node.op_type](*operands, **attributes_of(node, device))
        except ValueError as error:
            require("u64 is for storage" not in str(error), "arithmetic on u64")
            raise
        results = results if isinstance(results, tuple | list) else [results]
        require(len(results) >= len(node.output), f"{node.op_type}'s optional outputs")
        wanted = [result for name, result in zip(node.output, results, strict=False) if name]
        assert all(each.device == device for each in wanted), "a result is on another device"
        references = [np.asarray(to_array(each)) for each in expected]
        actual = [np.asarray(each) for each in wanted]
        Runner.assert_similar_outputs(references, actual, case.rtol, case.atol)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-onnx", description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--strict", action="store_true", help="count a fallback as wrong")
    parser.add_argument("--filter", default="", help="a pattern, for the names of the cases")
    parser.add_argument("--verbose", action="store_true", help="name each unsupported case")
    options = parser.parse_args()
    device = tenon.device(options.device)
    device.set_strict(options.strict)
    with warnings.catch_warnings(action="ignore"):  # The cases overflow on purpose.
        cases = [
            case
            for case in collect_testcases()
            if len(case.model.graph.node) == 1 and "_expanded" not in case.name
            if re.search(options.filter, case.name)
        ]
    passed, wrong, reasons = 0, 0, Counter[str]()
    for case in cases:
        try:
            check(case, device)
            passed += 1
        except UnsupportedError as error:
            reasons[str(error)] += 1
            if options.verbose:
                print(f"unsupported: {case.name}: {error}")
        except Exception as error:
            wrong += 1
            print(f"WRONG: {case.name}: {type(error).__name__}: {str(error).strip()}")
    for reason, count in reasons.most_common():
        print(f"{count:5} unsupported: {reason}")
    print(
        f"onnx {onnx.__version__} on {device}: of {len(cases)} cases, {passed} pass, {wrong} are"
        f" wrong and {reasons.total()} are unsupported; {device.fallback_count()} fallbacks"
    )
    sys.exit(wrong > 0 or passed < (1 if options.filter else MIN_PASSING))


main()
