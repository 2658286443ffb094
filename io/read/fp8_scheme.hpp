// How the scales of an FP8 checkpoint apply to its weights.
#pragma once

#include <optional>

#include "formats/model_config.hpp"
#include "read/derived.hpp"

namespace tenon::io {

/// From the config.json beside a checkpoint that is not GGUF. The method is empty if there is none.
QuantizationConfig quantization_of(const Catalog& catalog);

class Fp8Scheme {
 public:
  /// Reads the config.json beside the checkpoint, if there is one. Throws if that names a method of
  /// quantisation that is not FP8.
  explicit Fp8Scheme(const Catalog& catalog);

  /// For a weight that has scales. Absent if they are only for its activations. Throws unless it is
  /// FP8 with one tensor of scales: for all of it, for each row, or for each block.
  std::optional<Derivation> derivation_of(const Record& weight) const;

 private:
  [[noreturn]] void refuse(const Record& weight, const Record& scale,
                           std::string_view reason) const;
  bool holds_factors(const Record& weight, const Record& scale) const;
  Shape block_of(const Record& weight, const Record& scale) const;

  const Catalog& catalog_;
  QuantizationConfig config_;
};

}  // namespace tenon::io
