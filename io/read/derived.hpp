// Records whose data is computed from other records': dequantised, scaled or quantised. Any range
// of one can be read, so loads, slices and conversions treat it as they do a stored tensor.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>

#include "formats/catalog.hpp"
#include "read/reader.hpp"

namespace tenon::io {

/// The values of a tensor that have been quantised to zero, counted by all the threads.
struct ZeroCount {
  std::atomic<std::int64_t> values = 0;
  std::atomic<bool> loses_a_value = false;
};

struct Derivation {
  const Record* source = nullptr;
  /// For an FP8 weight: its scales, and how many elements share one along each axis.
  const Record* scale = nullptr;
  Shape block{};
  std::shared_ptr<ZeroCount> zeros{};  ///< For a quantised record, which is read once.
};

/// Owns them.
class DerivedRecords {
 public:
  /// The result is f32.
  const Record& dequantized(Derivation derivation);
  /// `source` is floating, and its rows are whole blocks.
  const Record& quantized(const Record& source, QuantFormat format);

 private:
  struct Derived {
    Derivation derivation;
    Encoding encoding;
    Record record;
  };

  const Record& add(Derivation derivation, Encoding encoding);

  std::deque<Derived> derived_;
};

/// One thread's means to compute their data.
class Deriver {
 public:
  explicit Deriver(const Catalog& catalog)
      : catalog_(catalog), sources_(catalog), scales_(catalog) {}

  /// A range of the record's bytes.
  void read(const Record& record, std::uint64_t offset, std::span<std::byte> destination);

 private:
  /// These give the bytes of the `count` values from `first` on, which are whole blocks.
  std::span<const std::byte> quantize(const Record& record, std::int64_t first, std::int64_t count);
  std::span<const std::byte> dequantize(const Record& record, std::int64_t first,
                                        std::int64_t count);

  Tensor read_values(Reader& reader, const Record& record, std::int64_t first, std::int64_t count);
  void refuse_wipe_out(const Record& record, const Tensor& values) const;
  void apply_scales(const Derivation& derivation, std::int64_t first, std::span<float> values);

  const Catalog& catalog_;
  Reader sources_;
  Reader scales_;
  Scratch stored_;
  Scratch floats_;
  QuantizedTensor blocks_;
};

}  // namespace tenon::io
