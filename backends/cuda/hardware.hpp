// One GPU, and its primary context.
#pragma once

#include <cstdint>
#include <string>

#include "api.hpp"

namespace tenon::cuda {

/// The context is the one that CUDA's runtime uses too. It is never released.
CUcontext retain_primary_context(CUdevice device);

CUdevice device_at(std::int32_t index);

struct Hardware {
  explicit Hardware(std::int32_t device_index);

  int attribute(CUdevice_attribute name) const;

  std::int32_t index;
  CUdevice id;
  int architecture;             ///< As 90.
  std::string instruction_set;  ///< As "sm_90".
  std::string description;
  std::size_t memory_bytes = 0;
  CUcontext context = nullptr;
};

}  // namespace tenon::cuda
