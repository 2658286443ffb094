// What becomes of each tensor in a load or a conversion.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/catalog.hpp"
#include "read/derived.hpp"
#include "tenon/io/save.hpp"

namespace tenon::io {

struct PlanOptions {
  std::optional<DType> dtype;
  std::span<const std::string> keep;
  bool dequantize = false;
  std::optional<QuantFormat> quantize{};
  bool is_for_llama_cpp = false;  ///< Which needs some tensors in f32.
};

/// A record to read, stored or derived, and the dtype that its values get.
struct Planned {
  const Record* record = nullptr;
  DType dtype = DType::u8;
};

class Plan {
 public:
  /// For the records of `wanted`, a part of `catalog.by_name`. Throws unless the dtype is absent or
  /// floating, and for what it is to dequantise but cannot.
  Plan(std::string_view operation, const Catalog& catalog, std::span<const std::uint32_t> wanted,
       const PlanOptions& options);

  /// Whether it is a tensor of scales that is multiplied into its weights, and so left out.
  bool is_applied(const Record& record) const { return applied_.contains(&record); }

  /// Call it once for each record.
  Planned choose(const Record& record);

  /// Whether no weight is left that needs scales.
  bool applies_all_scales() const { return options_.dequantize && !keeps_scaled_weight_; }

  const std::vector<std::string>& unmatched_keep() const { return unmatched_; }
  const ConvertReport::QuantizeCounts& quantize_counts() const { return counts_; }

 private:
  bool is_kept(const Record& record) const;
  bool lacks_its_scales(const Record& record);
  void find_kept(std::span<const std::uint32_t> wanted);
  void find_scaled(std::span<const std::uint32_t> wanted);
  const Record& as_floats(const Record& record);
  bool count_for_quantize(const Record& record, QuantFormat format);

  const Catalog& catalog_;
  PlanOptions options_;
  std::vector<const Record*> kept_;  // Sorted.
  std::vector<std::string> unmatched_;
  DerivedRecords derived_;
  std::map<const Record*, const Record*> scaled_;  // Each FP8 weight's floats.
  std::set<const Record*> applied_;
  std::optional<bool> has_scheme_;  // Whether the model's config names one. Read when first needed.
  bool keeps_scaled_weight_ = false;
  ConvertReport::QuantizeCounts counts_;
};

}  // namespace tenon::io
