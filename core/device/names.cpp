#include "tenon/device.hpp"

namespace tenon {

std::string_view name_of(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::cpu: return "cpu";
    case DeviceKind::gpu: return "gpu";
    case DeviceKind::accelerator: return "accelerator";
  }
  return "unknown";
}

std::string_view name_of(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::host: return "host";
    case MemoryKind::device: return "device";
    case MemoryKind::pinned: return "pinned";
    case MemoryKind::managed: return "managed";
  }
  return "unknown";
}

std::string_view name_of(Fallback kind) {
  switch (kind) {
    case Fallback::copy: return "copy";
    case Fallback::fill: return "fill";
    case Fallback::strided_transfer: return "strided transfer";
    case Fallback::peer_copy: return "peer copy";
    case Fallback::elementwise: return "elementwise";
    case Fallback::reduce: return "reduce";
    case Fallback::normalize: return "normalize";
    case Fallback::generate: return "generate";
    case Fallback::index: return "index";
    case Fallback::matmul: return "matmul";
  }
  return "unknown";
}

}  // namespace tenon
