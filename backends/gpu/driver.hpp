// What a backend implements, so that shared code can build and launch kernels on one of its
// devices.
//
// Kernels are written in the part of C99 that is also C++, and include only each other. A backend's
// prelude fits that dialect to its API. It may use TENON_GROUP_SIZE, and it defines:
//
//   int8_t ... uint64_t, uint4     `uint4` is aligned to 16 bytes, and has only x, y, z and w
//   TENON_KERNEL                   before an entry's `void`
//   TENON_HEAVY_KERNEL             the same, if registers must be rationed for two groups to fit
//   TENON_ARGUMENTS(Name)          the type of an entry's last parameter, which acts as a
//                                  pointer to a constant `struct Name`, however the API passes that
//   TENON_IN_ARGUMENTS             in pointers into that struct
//   TENON_FUNCTION, TENON_RULE     before any other function, which is inlined
//   TENON_OUTLINED                 before a function that is not
//   TENON_TABLE                    before a constant array at file scope
//   TENON_GLOBAL, TENON_RESTRICT   in pointers to buffers
//   TENON_SHARED                   before an array that a group shares, in an entry's outer scope
//   TENON_IN_SHARED                in pointers to such an array
//   TENON_HAS_F64                  only where `double` works
//   group_index(), thread_index()
//   wait_for_group()               a barrier for shared memory, which the whole group must reach
//   increment_shared(counter)      atomic, on a uint32_t in shared memory; gives its old value
//   compare_exchange(word, expected, value), store_max(word, value)
//                                  the same, on a uint32_t in a buffer
//   leading_zeros(uint64_t), bits_of_float, float_of_bits
//   multiply_add_f32               fused, if that is fast. Nothing else is ever contracted
//   bits_of_double, double_of_bits, multiply_add_f64   only with TENON_HAS_F64
//   TENON_WARP_BITS                only where 2^bits threads can exchange_in_warp(value, xor_mask)
//
// There are C's mathematical functions, overloaded for `float`, and `sinpi` and `cospi`.
//
// Kernels are also translated to GLSL, which narrows the dialect: docs/vulkan.md has the rules, and
// the test vulkan.dialect holds every kernel to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/plugin/stream.hpp"

namespace tenon::gpu {

/// The most buffers that an entry takes.
inline constexpr std::size_t max_buffers = 32;

/// The least that the kernels need of a device.
inline constexpr std::uint64_t min_shared_bytes = 16 << 10;
inline constexpr std::uint64_t min_argument_bytes = 4096;

/// The widest access of a thread.
inline constexpr int access_bytes = 16;

/// An item of the list that CMake's `tenon_embed_files` writes.
struct SourceFile {
  std::string_view name;
  std::string_view text;
};

/// Source text with one entry, which takes pointers to buffers and then one struct.
struct Program {
  std::string entry;
  std::string description;  ///< For logs and errors.
  std::string text;         ///< Without the prelude.
  /// A power of two. A device may allow only a smaller one, so the text uses TENON_GROUP_SIZE.
  std::uint32_t group_size = 256;
};

struct CompileError : std::runtime_error {
  CompileError(const std::string& message, std::string compiler_log)
      : std::runtime_error(message), log(std::move(compiler_log)) {}

  std::string log;  ///< Too long for the message.
};

/// A built program. Thread-safe.
class Kernel {
 public:
  explicit Kernel(std::uint32_t group_size) : group_size_(group_size) {}
  virtual ~Kernel() = default;

  std::uint32_t group_size() const { return group_size_; }

  /// A kernel that needs many registers may allow fewer threads than it was built for.
  virtual std::uint32_t max_threads() const { return group_size_; }

  /// Queues from 1 to `Abilities::max_groups` groups. `buffers` are memory handles, or null where
  /// unused; offsets belong in `arguments`, which is copied. The kernel may be destroyed while its
  /// launches are still queued.
  virtual void launch(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
                      std::span<const std::byte> arguments) = 0;

 private:
  std::uint32_t group_size_;
};

/// What a device and its API allow. Launches are planned within these.
struct Abilities {
  bool has_compiler = false;  ///< With 64-bit integers, for a little-endian device.
  bool has_f64 = false;
  std::uint32_t compute_units = 0;
  std::uint32_t max_group_size = 0;
  std::uint32_t max_groups = 0;          ///< In one launch.
  std::uint64_t max_shared_bytes = 0;    ///< Of one group.
  std::uint64_t max_argument_bytes = 0;  ///< Counting 8 for each buffer.

  bool has_kernels() const {
    return has_compiler && max_shared_bytes >= min_shared_bytes &&
           max_argument_bytes >= min_argument_bytes;
  }
};

/// Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Abilities abilities() const = 0;

  /// The largest power of two, up to `access_bytes`, that divides the address of a handle's first
  /// byte.
  virtual int alignment_of(void* memory) const = 0;

  virtual std::string_view prelude() const = 0;

  /// All that decides a binary, other than its source: device, compiler and options.
  virtual std::string identity() const = 0;

  /// `program` has the prelude in its text, and its final group size. Fills `binary`, if that is
  /// not null and there is one to keep. Throws `CompileError` if the text is at fault. This and
  /// `load` run on a thread of their own, so they must not log: the handler may need the caller's
  /// locks.
  virtual std::unique_ptr<Kernel> compile(const Program& program, std::string* binary) const = 0;

  /// Throws `std::runtime_error` if the binary does not suit.
  virtual std::unique_ptr<Kernel> load(const Program& program, const std::string& binary) const = 0;
};

}  // namespace tenon::gpu
