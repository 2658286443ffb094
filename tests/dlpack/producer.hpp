// The other library, in an exchange.
#pragma once

#include <tenon/dlpack.hpp>
// The header above must stand alone.
#include <tenon/copy.hpp>
#include <tenon/registry.hpp>
#include <utility>
#include <vector>

#include "support/catch.hpp"

namespace tenon::test {

using Ints = std::vector<int>;

/// Offers i32 memory on the cpu, and counts the calls of its deleter.
struct Producer {
  Producer(void* data, Shape extents, Shape steps = {})
      : shape(std::move(extents)), strides(std::move(steps)) {
    managed.version = {1, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<Producer*>(self->manager_ctx)->deletions;
    };
    tensor.data = data;
    tensor.device = {kDLCPU, 0};
    tensor.ndim = static_cast<std::int32_t>(shape.size());
    tensor.dtype = {kDLInt, 32, 1};
    tensor.shape = shape.data();
    tensor.strides = strides.empty() ? nullptr : strides.data();
  }
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  Shape shape;
  Shape strides;
  DLManagedTensorVersioned managed{};
  DLTensor& tensor = managed.dl_tensor;
  int deletions = 0;
};

/// Holds an export, as a consumer does.
struct Consumer {
  explicit Consumer(const Tensor& source, const Stream& stream = {})
      : managed(to_dlpack(source, stream)), tensor(managed->dl_tensor) {}
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer() { managed->deleter(managed); }

  Ints shape() const { return {tensor.shape, tensor.shape + tensor.ndim}; }
  Ints strides() const { return {tensor.strides, tensor.strides + tensor.ndim}; }
  Ints dtype() const { return {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes}; }
  Ints place() const { return {tensor.device.device_type, tensor.device.device_id}; }

  DLManagedTensorVersioned* managed;
  const DLTensor& tensor;
};

}  // namespace tenon::test
