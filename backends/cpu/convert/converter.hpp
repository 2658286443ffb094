// Converts a run of neighbouring elements.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "convert/routes.hpp"
#include "simd/cover.hpp"

namespace tenon::cpu {

/// For one pair of dtypes. Unless it keeps the bits, it needs the default floating-point
/// environment.
class Converter {
 public:
  Converter(const InstructionSet& instructions, DType from, DType to, bool clamp);

  DType from() const { return from_; }
  DType to() const { return to_; }
  bool keeps_bits() const { return keeps_bits_; }

  /// Roughly the cost of an element, as the bits that a plain copy moves in that time.
  std::int64_t cost() const { return cost_; }

  /// Both runs start on a whole byte, and a four-bit `out` ends on one. With `stream`, the output
  /// bypasses the cache where it can. The input is prefetched `ahead` bytes on.
  void run(const Byte* in, Byte* out, std::int64_t count, bool stream,
           std::int64_t ahead = 0) const;

 private:
  void copy_bytes(const Byte* in, Byte* out, std::int64_t bytes, bool stream,
                  std::int64_t ahead) const;
  void run_blocks(const Byte* in, Byte* out, std::int64_t count, bool stream,
                  std::int64_t ahead) const;
  void run_padded(const Byte* in, Byte* out, std::int64_t count, bool stream) const;
  void run_scalar(const Byte* in, Byte* out, std::int64_t count) const;

  DType from_;
  DType to_;
  bool clamp_;
  bool keeps_bits_;
  int in_bits_;
  int out_bits_;
  std::int64_t cost_;
  std::int64_t vector_bytes_;
  RowKernel copy_;
  std::int64_t block_ = 1;
  std::int64_t chunk_ = 0;
  std::vector<Stage> stages_;
};

/// Makes each converter at its first use, without a lock.
class Converters {
 public:
  explicit Converters(const InstructionSet& instructions) : instructions_(instructions) {}
  Converters(const Converters&) = delete;
  Converters& operator=(const Converters&) = delete;
  ~Converters();

  const Converter& get(DType from, DType to, bool clamp) {
    Slot& slot = slots_[(static_cast<int>(from) * dtype_count + static_cast<int>(to)) * 2 + clamp];
    const Converter* const made = slot.load(std::memory_order_acquire);
    return made != nullptr ? *made : make(slot, from, to, clamp);
  }

 private:
  using Slot = std::atomic<const Converter*>;
  const Converter& make(Slot& slot, DType from, DType to, bool clamp) const;

  InstructionSet instructions_;
  std::array<Slot, 2 * dtype_count * dtype_count> slots_{};
};

}  // namespace tenon::cpu
