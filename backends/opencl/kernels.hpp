// Builds the kernels of backends/gpu at their first use, and launches them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <string>

#include "gpu/disk_cache.hpp"
#include "gpu/launch.hpp"
#include "hardware.hpp"
#include "stream.hpp"

namespace tenon::opencl {

/// True of every little-endian device of the full profile. The embedded one promises less.
bool can_run_kernels(const Hardware& hardware);

/// Thread-safe. A build holds up only the threads that need it.
class Kernels {
 public:
  Kernels(const Hardware& hardware, IHost& host);

  void launch(const gpu::Launch& launch, std::initializer_list<cl_mem> buffers, Queue& queue);

 private:
  struct Build {
    std::mutex mutex;  ///< Held from setting a kernel's arguments until they are queued.
    Owned<cl_kernel> kernel;
    std::uint32_t group_size = 0;
  };

  void make(const gpu::Variant& variant, Build& build) const;
  Owned<cl_kernel> load_or_compile(const gpu::Variant& variant, std::uint32_t group_size) const;
  Owned<cl_program> load(const std::string& binary) const;
  Owned<cl_program> compile(const std::string& source, const std::string& name) const;
  void log(LogLevel level, const std::string& text) const { host_.log(level, text.c_str()); }

  const Hardware& hardware_;
  IHost& host_;
  gpu::DiskCache cache_;
  std::mutex mutex_;
  std::map<gpu::Variant, Build> builds_;
};

}  // namespace tenon::opencl
