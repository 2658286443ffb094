// Copies and fills within a device, by the shared kernels. They are planned in families/copy.cpp.
#pragma once

#include <cstdint>

#include "gpu/kernel_cache.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

struct ByteCopy {
  void* source;
  std::uint64_t source_offset;
  void* destination;
  std::uint64_t destination_offset;
  std::uint64_t bytes;
  IStream* stream;
};

/// A backend adds the copies of plain bytes.
class Transfer : public plugin::TransferOps {
 protected:
  explicit Transfer(KernelCache& kernels) : kernels_(kernels) {}

 private:
  virtual void copy_bytes(const ByteCopy& copy) = 0;

  bool try_copy(const CopyJob& job) final;
  bool try_fill(const FillJob& job) final;

  KernelCache& kernels_;
};

/// Fills `count` neighbouring elements with the first bytes of `value`. False if no kernel can.
bool try_fill_run(KernelCache& kernels, IStream* stream, const Elements& start, std::int64_t count,
                  std::span<const std::byte> value);

}  // namespace tenon::gpu
