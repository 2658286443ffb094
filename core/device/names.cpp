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
#define TENON_NAME(name, Interface) \
  case Fallback::name: return #name;
      TENON_EACH_FAMILY(TENON_NAME)
#undef TENON_NAME
  }
  return "unknown";
}

}  // namespace tenon
