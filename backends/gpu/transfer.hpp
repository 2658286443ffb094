// Copies and fills within a device, by the shared kernels.
#pragma once

#include <span>

#include "gpu/kernel_cache.hpp"
#include "gpu/planner.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::gpu {

/// A backend adds the copies of plain bytes.
class Transfer : public plugin::TransferOps {
 public:
  const PlanLimits& limits() const { return planner_.limits(); }

 protected:
  Transfer(KernelCache& kernels, IHost& host);

 private:
  virtual void copy_bytes(const ByteCopy& copy) = 0;

  bool try_copy(const CopyJob& job) final;
  bool try_fill(const FillJob& job) final;

  /// As `Driver::alignment_of`, but 0 if no kernel can take the elements.
  int alignment_of(const Elements& elements) const;

  void queue(const Launch& launch, std::span<void* const> buffers, IStream* stream);

  KernelCache& kernels_;
  Planner planner_;
};

}  // namespace tenon::gpu
