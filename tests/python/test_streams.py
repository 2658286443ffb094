"""Streams, events, and what a device says of itself and its memory."""

import threading

import pytest

import tenon

needs_streams = pytest.mark.skipif(tenon.device_count("opencl") == 0, reason="it uses opencl")


@pytest.mark.parametrize("device", ["cpu", pytest.param("opencl", marks=needs_streams)])
def test_work_follows_streams_and_events(device):
    upload, compute = tenon.Stream(device), tenon.Stream(device)
    host = tenon.arange(1000).pin_memory(device)
    x = tenon.empty(1000, "i64", device)
    start = upload.record(timed=True)
    with upload:
        arrived = tenon.copy_async(host, x)
    compute.wait(arrived)
    with compute as current:
        assert tenon.Stream.current(device) == current == compute
        tenon.copy(x.flip(0), x)
    end = compute.record(timed=True)
    end.wait()
    assert (end.done(), arrived.done(), end.seconds_since(start) >= 0) == (True, True, True)
    assert (x.tolist(), host.device) == (list(range(999, -1, -1)), tenon.device("cpu"))
    with pytest.raises(ValueError, match="timed"):
        end.seconds_since(arrived)


@needs_streams
def test_with_blocks_may_end_in_any_order_but_not_on_another_thread():
    first, second = tenon.Stream("opencl"), tenon.Stream("opencl")
    default = tenon.Stream.default_of("opencl")
    assert len({first, second, default, tenon.Stream.current("opencl")}) == 3

    def suspended():
        with first:
            yield

    generator = suspended()
    next(generator)
    seen = []

    def elsewhere():
        seen.append(tenon.Stream.current("opencl"))
        with pytest.raises(RuntimeError, match="no `with` block"):
            first.__exit__(None, None, None)

    thread = threading.Thread(target=elsewhere)
    thread.start()
    thread.join()
    with second:
        generator.close()
        seen.append(tenon.Stream.current("opencl"))
    assert [*seen, tenon.Stream.current("opencl")] == [default, second, default]


@needs_streams
def test_a_native_queue_is_borrowed():
    owner = tenon.Stream("opencl")
    borrowed = tenon.Stream.borrow("opencl", owner.native_handle)
    assert (borrowed.native_handle, borrowed.device) == (owner.native_handle, owner.device)
    borrowed.synchronize()
    assert tenon.Stream("cpu").native_handle is None


def test_memory_usage_follows_a_tensor():
    device = tenon.device("opaque:1")
    device.release_cached()
    before = device.memory_usage()
    tensor = tenon.empty(4 << 20, "u8", device)
    assert device.memory_usage().reserved_bytes - before.reserved_bytes == 4 << 20
    del tensor
    assert (before.cached_bytes, device.memory_usage().cached_bytes) == (0, 4 << 20)
    device.release_cached()
    assert device.memory_usage().reserved_bytes == before.reserved_bytes


def test_a_device_describes_itself():
    cpu, device = tenon.device("cpu"), tenon.device("opaque:1")
    assert (cpu.kind, cpu.is_strict(), cpu.handles_natively("bf16")) == ("cpu", False, True)
    assert min(cpu.compute_units, cpu.memory_bytes, len(cpu.instruction_set)) > 0
    x = tenon.zeros(4, device=device)
    before = device.fallback_count("reduce"), device.fallback_count("matmul")
    tenon.sum(x)
    assert (device.fallback_count("reduce") - 1, device.fallback_count("matmul")) == before
    with pytest.raises(ValueError, match='"elementwise"'):
        device.fallback_count("add")
