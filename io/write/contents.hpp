// What a writer is given: tensors in memory for a save, or another checkpoint's for a conversion.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "tenon/io/weights.hpp"
#include "transfer/batches.hpp"

namespace tenon::io {

/// One tensor, as it is to be written.
struct Item {
  std::string_view name;
  std::span<const std::int64_t> shape;
  Transfer transfer;  ///< In the dtype to write: u8, if the tensor is quantised or opaque.

  struct Opaque {
    FileFormat format;
    std::string_view stored_dtype;
    bool column_major;
  };
  std::optional<Opaque> opaque{};
  std::optional<QuantFormat> format{};

  std::uint64_t bytes() const { return storage_bytes(transfer.dtype, transfer.count); }
};

/// One thread's supply of data.
class Producer {
 public:
  virtual ~Producer() = default;

  /// Says which chunks come next.
  virtual void expect(const Batch& /*batch*/) {}

  /// Gives the bytes of `chunk`: `buffer`, once filled, or memory that holds them already.
  virtual std::span<const std::byte> produce(const Chunk& chunk, std::span<std::byte> buffer) = 0;
};

class IContents {
 public:
  virtual std::size_t size() const = 0;
  virtual Item item(std::size_t index) const = 0;
  virtual const Metadata& metadata() const = 0;
  virtual const TypedMetadata& typed_metadata() const = 0;
  virtual ChunkPolicy chunk_policy() const = 0;
  virtual std::unique_ptr<Producer> producer() const = 0;

 protected:
  ~IContents() = default;
};

}  // namespace tenon::io
