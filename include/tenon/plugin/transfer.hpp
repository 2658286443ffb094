// Moving data to, from and within a device.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"
#include "tenon/plugin/stream.hpp"
#include "tenon/plugin/tensor.hpp"

namespace tenon {

/// `host` stays valid, and untouched by others, until the job is done.
struct ByteJob {
  std::uint32_t struct_size = sizeof(ByteJob);
  void* host = nullptr;  ///< An upload only reads it.
  void* memory = nullptr;
  std::uint64_t byte_offset = 0;  ///< Into `memory`.
  std::uint64_t bytes = 0;        ///< Never 0.
  IStream* stream = nullptr;
};

/// The axes of a job, which the core has simplified. Unless the job says otherwise:
/// - the rank is at least 1, and an extent is 1 only when it is the whole job;
/// - the destination's strides are positive and falling, and no two of its elements coincide;
/// - neighbouring axes that could be one have been merged;
/// - a four-bit destination is whole bytes: its last stride is 1, and its last extent, its other
///   strides and its offset are even.
struct JobShape {
  std::int32_t rank = 0;
  const std::int64_t* extents = nullptr;
};

/// The source's strides may be negative or zero. It does not overlap the destination, and it is
/// complex only if the destination is.
struct CopyJob {
  std::uint32_t struct_size = sizeof(CopyJob);
  bool clamp = false;  ///< See `rules::convert_code`.
  JobShape shape;
  Elements source;
  Elements destination;
  IStream* stream = nullptr;
};

struct FillJob {
  std::uint32_t struct_size = sizeof(FillJob);
  JobShape shape;
  Elements destination;
  unsigned char value[16] = {};  ///< One element as stored; a four-bit one is in both nibbles.
  IStream* stream = nullptr;
};

/// Bytes from another device of the same backend.
struct PeerJob {
  std::uint32_t struct_size = sizeof(PeerJob);
  std::int32_t source_device = 0;
  void* source = nullptr;
  std::uint64_t source_offset = 0;
  void* destination = nullptr;
  std::uint64_t destination_offset = 0;
  std::uint64_t bytes = 0;
  IStream* stream = nullptr;  ///< Of this device.
};

/// Each call may return before its work is done, but what a job points to, other than memory, is
/// valid only during the call. Work on one stream runs in order.
class ITransferOps {
 public:
  virtual Status upload(const ByteJob* job, Message* message) noexcept = 0;
  virtual Status download(const ByteJob* job, Message* message) noexcept = 0;

  /// A strided, converting copy within the device. May decline.
  virtual Status copy(const CopyJob* job, Message* message) noexcept = 0;

  /// May decline.
  virtual Status fill(const FillJob* job, Message* message) noexcept = 0;

  /// May decline.
  virtual Status copy_from_peer(const PeerJob* job, Message* message) noexcept = 0;

 protected:
  ~ITransferOps() = default;
};

}  // namespace tenon
