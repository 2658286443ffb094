"""What is Python's own: exceptions, numbers, threads and types."""

import ast
import copy
import operator
import pickle
import re
import sys
import threading
import time
from pathlib import Path

import pytest

import tenon
from tenon import _core

MATRIX = tenon.zeros((2, 3))


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "cannot broadcast", lambda: MATRIX + MATRIX.transpose()),
        (ValueError, "unknown dtype", lambda: MATRIX.to(dtype="f33")),
        (ValueError, "not one", lambda: bool(MATRIX)),
        (ValueError, "elements", lambda: tenon.from_values([1, 2, 3], (2, 2))),
        (RuntimeError, "Available", lambda: MATRIX.to("acme")),
        (OverflowError, "63", lambda: tenon.empty((2**40, 2**40))),
        (OverflowError, "64 bits", lambda: MATRIX + 2**64),
        (OverflowError, "give a dtype", lambda: tenon.from_values([-1, 2**63])),
        (MemoryError, "out of memory", lambda: tenon.empty(2**58, "u8")),
        (IndexError, "out of range", lambda: MATRIX[0, 3]),
        (IndexError, "too many", lambda: MATRIX[0, 0, 0]),
        (IndexError, "ellipsis", lambda: MATRIX[..., ...]),
        (TypeError, "index_select", lambda: MATRIX[tenon.arange(1)]),
        (TypeError, "not bool", lambda: MATRIX[True]),
        (TypeError, "this is bool", lambda: MATRIX[MATRIX[0, 0] > 0]),
        (TypeError, "this is f32", lambda: MATRIX[tenon.zeros(())]),
        (TypeError, "not list", lambda: operator.setitem(MATRIX, 0, [1, 2, 3])),
        (TypeError, "no axes", lambda: list(MATRIX[0, 0])),
        (TypeError, "integer", lambda: tenon.empty((2.5,))),
        (TypeError, "unsupported operand", lambda: MATRIX + "1"),
        (TypeError, "at least one", lambda: tenon.add(1, 2)),
        (TypeError, "__dlpack__", lambda: tenon.from_dlpack([1])),
        (TypeError, "not known yet", lambda: tenon.fuse(lambda x: x if x > 0 else -x, MATRIX)),
        (TypeError, "Value", lambda: tenon.fuse(lambda x: 1, MATRIX)),
    ],
)
def test_exceptions_fit(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_numbers_are_exact_and_rounded_once():
    for number, dtype in [(2**64 - 1, "u64"), (-(2**63), "i64"), (0.1, "f64"), (1 - 2j, "c64")]:
        item = tenon.full((), number, dtype, "opaque").item()
        assert (type(item), item) == (type(number), number)
    assert tenon.full((), 1 + 2**-8 + 2**-30, "bf16").bitcast("u16").item() == 0x3F81
    scalar = tenon.full(1, 2.5)
    assert (int(scalar), float(scalar), bool(scalar > 3)) == (2, 2.5, False)


@pytest.mark.parametrize(
    ("number", "dtype"), [(300, "u8"), (-1, "u8"), (50257, "i16"), (7e4, "f16"), (2**64, "i64")]
)
def test_a_number_that_does_not_fit_is_an_error(number, dtype):
    tensor = tenon.zeros(2, dtype)
    for call in [
        lambda: tenon.from_values([0, number], dtype=dtype),
        lambda: tenon.full(2, number, dtype),
        lambda: tenon.fill(tensor, number),
        lambda: operator.setitem(tensor, 0, number),
        lambda: tenon.where(tensor == 0, tensor, number),
    ]:
        with pytest.raises(OverflowError):
            call()
    assert tensor.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["bf16", "i4", "c64"])
def test_a_tensor_is_pickled_and_copied(dtype):
    tensor = tenon.arange(6).view(2, 3).to("opaque:1", dtype)[1:, ::-1]
    for again in (pickle.loads(pickle.dumps(tensor)), copy.deepcopy(tensor), copy.copy(tensor)):
        assert (again.dtype, again.device, again.tolist()) == (dtype, tensor.device, [[5, 4, 3]])
        assert not again.shares_storage_with(tensor)
    assert pickle.loads(pickle.dumps(tensor.device)) == tensor.device


def test_a_tensor_describes_itself():
    tensor = tenon.arange(6, dtype="int16").view(2, 3).transpose()
    assert (tensor.shape, tensor.strides, tensor.rank, len(tensor)) == ((3, 2), (1, 3), 2, 3)
    assert (tensor.numel(), tensor.storage_bytes(), tensor.is_contiguous()) == (6, 12, False)
    tensor.name = "ramp"
    assert (tensor.name, tensor.size(-1), tensor[2].offset) == ("ramp", 2, 2)
    assert repr(tensor[1]) == "tensor([1, 4], i16[2], cpu:0)"


def test_a_generator_is_a_sequence_of_its_own():
    def draws(**source):
        filled = tenon.empty(3)
        tenon.fill_normal(filled, **source)
        uniform = tenon.rand(3, **source)
        others = tenon.randn_like(filled, **source), tenon.randint(99, 3, **source)
        picks = tenon.multinomial(uniform, 9, True, **source)
        return [each.tolist() for each in (filled, uniform, *others, picks)]

    tenon.manual_seed(5)
    own = draws(generator=tenon.Generator(5))
    assert (draws(), tenon.default_generator().seed()) == (own, 5)
    assert draws(generator=tenon.Generator()) != own


def test_topk_and_sort_write_their_outputs():
    x, out = tenon.from_values([2.0, 9, 4]), (tenon.empty(3), tenon.empty(3, "i64"))
    tenon.topk(x, 3, out=out)
    assert [each.tolist() for each in out] == [[9, 4, 2], [1, 2, 0]]
    tenon.sort(x, out=out)
    assert [each.tolist() for each in out] == [[2, 4, 9], [0, 2, 1]]


def test_a_plugin_on_the_search_path_works():
    device = tenon.device("OPAQUE:1")
    assert (device.backend, device.index, str(device)) == ("opaque", 1, "opaque:1")
    assert {device, tenon.device("cpu")} <= set(tenon.devices())
    before = device.fallback_count()
    assert (tenon.arange(3).to(device, "bf16") * 2).tolist() == [0, 2, 4]
    assert device.fallback_count() > before


def lets_another_thread_run(call, seconds):
    gate, ran = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The GIL now changes hands only when it is released.
    try:
        thread.start()
        gate.release()
        deadline = time.monotonic() + seconds
        while not ran and time.monotonic() < deadline:
            call()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_work_releases_the_gil(tmp_path):
    big, path = tenon.zeros((256, 256)), str(tmp_path / "a.safetensors")
    assert not lets_another_thread_run(big.transpose, 0.05)
    small, column = tenon.zeros((4, 4)), tenon.zeros((256, 1))
    assert not lets_another_thread_run(lambda: small + small, 0.05)
    for call in [
        lambda: column + column.transpose(),
        lambda: big.to(dtype="f16"),
        lambda: big + big,
        lambda: big @ big,
        lambda: tenon.copy(big.transpose(), big),
        lambda: tenon.sum(big),
        lambda: tenon.save(path, {"w": big}),
        lambda: tenon.load(path),
    ]:
        assert lets_another_thread_run(call, 30)


def test_extents_as_separate_arguments_are_a_clear_error():
    assert tenon.zeros((2, 256)).ndim == 2
    with pytest.raises(TypeError, match="a shape is one tuple"):
        tenon.zeros(2, 256)


def check_declarations(body, owner):
    declared = {getattr(node, "name", None) or node.target.id: node for node in body}
    assert {name for name in declared if name[0] != "_"} == {
        name for name in vars(owner) if name[0] != "_"
    }
    for name, node in declared.items():
        if name[0] == "_" and not isinstance(node, ast.FunctionDef):
            continue
        actual = getattr(owner, name)
        if isinstance(node, ast.ClassDef):
            check_declarations([each for each in node.body if hasattr(each, "name")], actual)
        elif isinstance(node, ast.FunctionDef) and hasattr(actual, "__nb_signature__"):
            keywords = [each.arg for each in node.args.args + node.args.kwonlyargs]
            bound = re.findall(r"(?:\(|, )(\w+):", actual.__nb_signature__[0][0])
            assert [each for each in keywords if each != "self"] == [
                each for each in bound if each != "arg"
            ], name


def test_the_stubs_name_what_the_module_has():
    stubs = ast.parse(Path(tenon.__file__).with_name("_core.pyi").read_text())
    kinds = (ast.FunctionDef, ast.ClassDef, ast.AnnAssign)
    check_declarations([node for node in stubs.body if isinstance(node, kinds)], _core)
