#include "device/current_stream.hpp"
#include "device/recording_scope.hpp"
#include "support/errors.hpp"
#include "tensor/state.hpp"

namespace tenon {
namespace detail {

// Threads take ids in batches, so that they rarely touch the shared counter.
std::uint64_t next_id() noexcept {
  constexpr std::uint64_t batch = 1 << 12;
  static std::atomic<std::uint64_t> taken{0};
  static thread_local std::uint64_t last = 0;
  std::uint64_t& id = last;
  if (id % batch == 0) id = taken.fetch_add(batch, std::memory_order_relaxed);
  return ++id;
}

std::int64_t checked_numel(const Shape& shape, DType dtype) {
  // While every factor and product is under 2^31, nothing overflows, with any dtype.
  std::uint64_t numel = 1;
  std::uint64_t bits = 0;
  for (const std::int64_t extent : shape) {
    numel *= extent;
    bits |= extent | (numel - 1);
  }
  if (bits >> 31 != 0 || shape.size() > max_rank || !is_known(dtype)) [[unlikely]] {
    if (shape.size() > max_rank)
      fail("a tensor has at most {} axes, not {}", max_rank, shape.size());
    storage_bytes(dtype, shape.numel());
  }
  return static_cast<std::int64_t>(numel);
}

TensorState::TensorState(const Shape& extents, DType type)
    : dtype(type), numel(checked_numel(extents, type)), shape(extents), strides(extents) {
  set_row_major(shape, strides);
}

// NOLINTNEXTLINE(modernize-pass-by-value): moving a short shape copies it again.
TensorState::TensorState(const TensorState& base, const Shape& extents, const Shape& steps)
    : storage(base.storage),
      dtype(base.dtype),
      read_only(base.read_only),
      offset(base.offset),
      numel(base.numel),
      shape(extents),
      strides(steps) {
  storage->retain();
}

void TensorState::describe(TensorDescription* description) const noexcept {
  description->rank = rank();
  description->shape = shape.data();
  description->elements = elements();
  description->read_only = read_only;
}

std::size_t TensorState::distinct_axis(const char* operation, const Shape& named,
                                       std::size_t position, std::uint64_t& seen, int extra) const {
  const std::size_t resolved = axis(operation, named[position], extra);
  if ((seen >> resolved & 1) != 0) {
    fail("{}: {} names axis {} of {} twice", operation, to_string(named), resolved, text());
  }
  seen |= std::uint64_t{1} << resolved;
  return resolved;
}

std::int64_t TensorState::index(const char* operation, std::size_t axis, std::int64_t index) const {
  if (index < -shape[axis] || index >= shape[axis]) {
    fail("{}: index {} is out of range for axis {} of {}", operation, index, axis, text());
  }
  return index < 0 ? index + shape[axis] : index;
}

void TensorState::throw_bad_axis(const char* operation, std::int64_t axis) const {
  fail("{}: axis {} is out of range for {}", operation, axis, text());
}

void TensorState::throw_read_only(const char* operation) const {
  fail("{}: {} is read-only; clone it to write", operation, text());
}

}  // namespace detail

namespace {

/// As one function, it looks up the thread's free lists once.
[[gnu::flatten, gnu::noinline]] void destroy(detail::TensorState* state) noexcept { delete state; }

}  // namespace

Tensor::Tensor(const Tensor& other) noexcept : state_(other.state_) {
  if (state_ != nullptr) state_->retain();
}

void Tensor::release() noexcept {
  if (state_->release()) destroy(state_);
}

void Tensor::throw_undefined() {
  detail::fail("the tensor is undefined: it was default-constructed or moved from");
}

std::uint64_t Tensor::id() const {
  std::atomic<std::uint64_t>& id = state().id;
  if (std::uint64_t none = 0; id == none) id.compare_exchange_strong(none, detail::next_id());
  return id;
}

const std::string& Tensor::name() const { return state().name; }

void Tensor::set_name(std::string_view name) const {
  detail::TensorState& tensor = state();
  tensor.name = name;
  // The first tensor to be named names the storage, so that naming a slice renames nothing.
  std::uint64_t namer = 0;
  tensor.storage->named_by.compare_exchange_strong(namer, id());
  const detail::Storage& storage = *tensor.storage;
  if ((namer == 0 || namer == id()) && storage.resource && storage.handle != nullptr) {
    storage.resource->label(storage.handle, tensor.name.c_str());
  }
}

DType Tensor::dtype() const { return state().dtype; }
Device Tensor::device() const { return Device(state().storage->device); }
const Shape& Tensor::shape() const { return state().shape; }
int Tensor::rank() const { return state().rank(); }
std::int64_t Tensor::size(std::int64_t axis) const { return shape()[state().axis("size", axis)]; }
std::int64_t Tensor::numel() const { return state().numel; }
std::size_t Tensor::storage_bytes() const { return tenon::storage_bytes(dtype(), numel()); }
const Shape& Tensor::strides() const { return state().strides; }
std::int64_t Tensor::offset() const { return state().offset; }
bool Tensor::is_contiguous() const { return state().contiguous; }
bool Tensor::is_read_only() const { return state().read_only; }
const MemoryTraits& Tensor::memory_traits() const { return *state().storage->traits; }
const ITensor& Tensor::as_interface() const { return state(); }

Elements Tensor::native(const Stream& stream, Access access) const {
  detail::TensorState& tensor = state();
  detail::refuse_recording("hand a tensor to another library or kernel");
  if (access == Access::write) tensor.require_writable("native");
  detail::Storage& storage = *tensor.storage;
  detail::Timeline& queue =
      stream.defined() ? stream.timeline() : *detail::current_stream(storage.device);
  if (&queue.device != &storage.device && !storage.traits->host_accessible) {
    detail::fail("native: {} is on {}, and the stream is of {}", tensor.text(), storage.device.name,
                 queue.device.name);
  }
  if (queue.device.is_host) {
    storage.wait_for_host(access);
  } else {
    storage.usage.order(&queue, access);
    storage.usage.record_foreign(queue, access);
  }
  return tensor.elements();
}

void detail::mark_exported(const Tensor& tensor) { tensor.state().storage->is_exported = true; }

bool detail::never_waits(const Tensor& tensor) {
  const Storage& storage = *tensor.state().storage;
  return storage.device.is_host && storage.never_waits();
}

bool Tensor::shares_storage_with(const Tensor& other) const {
  return state().storage == other.state().storage;
}

std::string describe(DType dtype, const Shape& shape) {
  return std::string(is_known(dtype) ? name_of(dtype) : "unknown") + to_string(shape);
}

}  // namespace tenon
