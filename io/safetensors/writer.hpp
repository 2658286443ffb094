#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "storage/atomic_file.hpp"
#include "tenon/io.hpp"
#include "transfer/batches.hpp"

namespace tenon::io {

/// The entry that such a tensor gets, less its offset. Throws if the format cannot hold it.
TensorEntry entry_for(const std::string& label, const std::string& name, DType dtype,
                      const Shape& shape);

/// Writes one safetensors file, which appears at `commit`.
class Writer {
 public:
  /// Gives the bytes of `piece`: `room`, once filled, or memory that holds them already. `spare` is
  /// free for use. Called from several threads.
  using Producer = std::function<std::span<const std::byte>(
      const Piece& piece, std::span<std::byte> room, std::span<std::byte> spare)>;

  /// Lays the tensors out and writes the header. Indices in this class are those of `entries`.
  Writer(const std::filesystem::path& path, std::vector<TensorEntry> entries,
         const Metadata& metadata);

  /// The indices, in the order of the data.
  const std::vector<std::size_t>& order() const noexcept { return order_; }

  /// `extents` are a consecutive part of `order()`.
  void write(std::span<const Extent> extents, std::size_t batch_bytes, const Producer& produce);

  /// Returns the size of the file.
  std::uint64_t commit();

 private:
  struct Place {
    std::uint64_t offset = 0;  ///< From the start of the data.
    DType dtype = DType::u8;
  };

  AtomicFile file_;
  std::vector<std::size_t> order_;
  std::vector<Place> places_;
  std::uint64_t data_start_ = 0;
  std::uint64_t data_bytes_ = 0;
};

}  // namespace tenon::io
