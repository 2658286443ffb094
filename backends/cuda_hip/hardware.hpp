// What a driver says of one GPU.
#pragma once

#include <cstdint>
#include <string>

#include "cuda_hip/api.hpp"
#include "gpu/driver.hpp"
#include "tenon/plugin/identity.hpp"

namespace tenon::cuda_hip {

struct Hardware {
  std::int32_t index = 0;
  std::string description;
  std::string instruction_set;  ///< As "sm_90" or "gfx942:sramecc+:xnack-".
  CardId card;
  std::size_t memory_bytes = 0;
  gpu::Abilities abilities;  ///< Apart from `has_compiler`.
  int architecture = 0;      ///< CUDA's, as 90.
  int warp_size = 0;
  bool is_integrated = false;
  bool has_managed_memory = false;
  bool has_concurrent_managed_access = false;
  bool has_host_atomics = false;
  Context context{};  ///< It is never released.
};

}  // namespace tenon::cuda_hip
