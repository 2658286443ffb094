#include "read/plan.hpp"

#include <algorithm>

#include "errors.hpp"
#include "read/fp8_scheme.hpp"

namespace tenon::io {
namespace {

/// Whether `pattern` is `name`, or matches it as a shell pattern.
bool matches(const std::string& pattern, std::string_view name) {
  if (pattern == name) return true;
  std::string text(name);
  std::ranges::replace(text, '\0', '\1');  // Or only what comes before it would be matched.
  return platform::matches_glob(pattern.c_str(), text);
}

/// Marks the names that `pattern` matches, and returns whether there are any. Only those that start
/// and end with its literal text are tried, so an exact name costs one binary search.
bool mark_matches(const std::string& pattern, const Catalog& catalog,
                  std::span<const std::uint32_t> sorted, std::vector<bool>& is_marked) {
  const std::string_view text = pattern;
  const std::string_view prefix = text.substr(0, text.find_first_of("*?[\\"));
  const std::string_view suffix = text.substr(text.find_last_of("*?]\\") + 1);
  const auto name_at = [&](std::uint32_t index) { return catalog.records[index].name; };
  bool is_found = false;
  for (auto at = std::ranges::lower_bound(sorted, prefix, {}, name_at); at != sorted.end(); ++at) {
    const std::string_view name = name_at(*at);
    if (prefix == text ? name != text : !name.starts_with(prefix)) break;
    if (!name.ends_with(suffix) || !matches(pattern, name)) continue;
    is_marked[at - sorted.begin()] = is_found = true;
  }
  return is_found;
}

/// Beside vectors, llama.cpp uses these in ops that take only f32, or with too little tolerance.
bool llama_cpp_needs_f32(const Record& record) {
  constexpr std::string_view weights[] = {"*_norm",
                                          "*.norm[12]",
                                          "*.ffn_gate_inp",
                                          "*.ssm_conv1d*",
                                          "*.shortconv.conv",
                                          "*position_embd",
                                          "token_types",
                                          "*.time_mix_first",
                                          "*.time_mix_w[12]",
                                          "*.time_mix_decay_w[12]",
                                          "*.time_mix_lerp_fused",
                                          "*.altup_*_coef",
                                          "*.indexer.proj"};
  if (record.shape.size() < 2 || record.storage_dtype() != DType::f32) return false;
  // ggml takes [1, 1, n] for a vector too.
  return !record.name.ends_with(".weight") || record.count() == record.shape.back() ||
         std::ranges::any_of(weights, [&](std::string_view pattern) {
           return matches(std::string(pattern) + ".weight", record.name);
         });
}

}  // namespace

Plan::Plan(std::string_view operation, const Catalog& catalog,
           std::span<const std::uint32_t> wanted, const PlanOptions& options)
    : catalog_(catalog), options_(options) {
  if (const std::optional<DType> dtype = options.dtype;
      dtype && !(is_known(*dtype) && is_floating(*dtype))) {
    fail<std::invalid_argument>(
        operation, "the dtype must be a floating one, such as bf16 or f32, and {} is not",
        is_known(*dtype) ? name_of(*dtype) : "an unknown value");
  }
  if (options.quantize && !is_known(*options.quantize)) {
    fail<std::invalid_argument>(operation, "the quantised format is an unknown value");
  }
  find_kept(wanted);
  if (options.dequantize) find_scaled(wanted);
}

void Plan::find_kept(std::span<const std::uint32_t> wanted) {
  std::vector<bool> is_marked(wanted.size());
  for (const std::string& pattern : options_.keep) {
    if (!mark_matches(pattern, catalog_, wanted, is_marked)) unmatched_.push_back(pattern);
  }
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    if (is_marked[at]) kept_.push_back(&catalog_.records[wanted[at]]);
  }
  std::ranges::sort(kept_);
}

bool Plan::is_kept(const Record& record) const {
  return std::ranges::binary_search(kept_, &record) ||
         (options_.is_for_llama_cpp && llama_cpp_needs_f32(record));
}

/// As in one shard of a quantised model, when the scales are in the next.
bool Plan::lacks_its_scales(const Record& record) {
  const DType dtype = record.storage_dtype();
  if (!is_floating(dtype) || bits_of(dtype) > 8 || dtype == DType::f8_e8m0 ||
      record.shape.size() < 2) {
    return false;
  }
  const auto scaled = scaled_.find(&record);
  const bool has_only_activation_scales = scaled != scaled_.end() && scaled->second == &record;
  if (catalog_.scale_links.involves(record) && !has_only_activation_scales) return false;
  if (!has_scheme_) has_scheme_ = !quantization_of(catalog_).method.empty();
  return *has_scheme_;
}

void Plan::find_scaled(std::span<const std::uint32_t> wanted) {
  const Fp8Scheme scheme(catalog_);
  for (const std::uint32_t index : wanted) {
    const Record& record = catalog_.records[index];
    if (catalog_.format == FileFormat::gguf || !catalog_.scale_links.by_weight.contains(&record))
      continue;
    if (is_kept(record)) {
      keeps_scaled_weight_ = true;
    } else if (std::optional<Derivation> derivation = scheme.derivation_of(record)) {
      applied_.insert(derivation->scale);
      scaled_[&record] = &derived_.dequantized(std::move(*derivation));
    } else {
      scaled_[&record] = &record;
    }
  }
}

const Record& Plan::as_floats(const Record& record) {
  if (record.encoding->format) return derived_.dequantized({&record});
  const auto found = scaled_.find(&record);
  return found == scaled_.end() ? record : *found->second;
}

/// Returns whether the record is to have `format`.
bool Plan::count_for_quantize(const Record& record, QuantFormat format) {
  const bool needs_scales = catalog_.scale_links.involves(record) && !scaled_.contains(&record);
  const bool has_floats =
      record.encoding->format || (is_floating(record.storage_dtype()) && !needs_scales);
  std::size_t& count = is_kept(record)           ? counts_.kept
                       : !has_floats             ? counts_.not_floats
                       : record.shape.size() < 2 ? counts_.vectors
                       : record.shape.back() % block_elements_of(format) != 0
                           ? counts_.partial_blocks
                           : counts_.quantized;
  ++count;
  return &count == &counts_.quantized;
}

Planned Plan::choose(const Record& record) {
  const Planned as_stored{&record, record.storage_dtype()};
  const bool needs_values = options_.dequantize || options_.quantize;
  if ((needs_values || options_.dtype) && !is_kept(record) && lacks_its_scales(record)) {
    if (!needs_values) return as_stored;
    fail<std::invalid_argument>(
        catalog_.label,
        "tensor {} has no scales here, though config.json says that the model "
        "is quantised; open the model's whole folder",
        quote(record.name));
  }
  if (const std::optional<QuantFormat> format = options_.quantize;
      format && count_for_quantize(record, *format)) {
    if (record.encoding->format == format) return as_stored;
    return {&derived_.quantized(as_floats(record), *format), DType::u8};
  }
  if (is_kept(record)) return as_stored;
  const bool has_dtype = options_.dtype && !(options_.is_for_llama_cpp && record.shape.size() < 2);
  const DType dtype = has_dtype ? *options_.dtype : DType::f32;
  if (options_.dequantize && (record.encoding->format || scaled_.contains(&record))) {
    return {&as_floats(record), dtype};
  }
  if (options_.dequantize && catalog_.format == FileFormat::gguf && record.encoding->is_opaque()) {
    fail<std::invalid_argument>(catalog_.label,
                                "cannot dequantise tensor {}: Tenon does not decode {}",
                                quote(record.name), record.encoding->spelling);
  }
  const bool stays = !has_dtype || !is_floating(as_stored.dtype) ||
                     as_stored.dtype == DType::f8_e8m0 || catalog_.scale_links.involves(record);
  return stays ? as_stored : Planned{&record, dtype};
}

}  // namespace tenon::io
