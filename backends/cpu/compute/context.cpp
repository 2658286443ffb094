#include "compute/context.hpp"

#include <cstring>

#include "tenon/plugin/compute_sdk.hpp"

namespace tenon::cpu {

void ComputeContext::copy(plugin::LoopNest<2>& nest, const Elements& to,
                          const Elements& from) const {
  nest.sort();
  nest.merge();
  engine.copy_serial({.shape = nest.shape(),
                      .source = nest.elements(1, from),
                      .destination = nest.elements(0, to)},
                     engine.converter(from.dtype, to.dtype), CacheLevel::l3);
}

void ComputeContext::copy(std::initializer_list<CopyAxis> axes, const Elements& to,
                          const Elements& from) const {
  plugin::LoopNest<2> nest;
  for (const CopyAxis& axis : axes) {
    if (axis.extent == 0) return;
    nest.add(axis.extent, [&](int i) { return i == 0 ? axis.to_stride : axis.from_stride; });
  }
  copy(nest, to, from);
}

void ComputeContext::copy(std::int64_t rows, std::int64_t columns, const Matrix& to,
                          const Matrix& from) const {
  const auto is_one_run = [&](const Matrix& each) {
    return (columns == 1 || each.column_stride == 1) && (rows == 1 || each.row_stride == columns);
  };
  if (is_one_run(to) && is_one_run(from)) {
    return engine.converter(from.dtype, to.dtype)
        .run(from.address, to.address, rows * columns, false);
  }
  copy({{rows, to.row_stride, from.row_stride}, {columns, to.column_stride, from.column_stride}},
       {to.dtype, to.address}, {from.dtype, from.address});
}

Byte* ScratchPool::take() {
  const std::lock_guard guard(mutex_);
  Byte* buffer = idle_;
  if (buffer != nullptr) {
    std::memcpy(static_cast<void*>(&idle_), buffer, sizeof idle_);
    return buffer;
  }
  // A user's resource may align less than the kernels need.
  buffer = static_cast<Byte*>(plugin::allocate_scratch(context_, bytes_ + cache_line));
  return buffer + bytes_to_next_line(buffer);
}

void ScratchPool::release(Byte* buffer) noexcept {
  const std::lock_guard guard(mutex_);
  std::memcpy(buffer, static_cast<const void*>(&idle_), sizeof idle_);
  idle_ = buffer;
}

}  // namespace tenon::cpu
