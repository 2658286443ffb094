#include "formats/scales.hpp"

#include <algorithm>

#include "formats/catalog.hpp"

namespace tenon::io {
namespace {

/// Besides the names that have "scale" in them: those of bitsandbytes, GPTQ, AWQ, MLX and HQQ.
constexpr std::string_view scale_endings[] = {"absmax", "quant_map", "SCB",   "zero_point",
                                              "qzeros", "biases",    ".zero", "_shift"};

/// What a module calls its weight, where the scale's name does not start with the weight's.
constexpr std::string_view weight_names[] = {"weight", "qweight", "weight_packed", "W_q", "_data"};

constexpr std::size_t max_suffix_bytes = 64;
constexpr std::size_t max_neighbours = 64;

bool is_named_as_scale(std::string_view name) {
  return name.find("scale", name.rfind('.') + 1) != std::string_view::npos ||
         std::ranges::any_of(scale_endings, [&](auto ending) { return name.ends_with(ending); });
}

/// Integers of 16 and 32 bits count, since four-bit weights are packed into them.
bool may_be_quantized(DType dtype) {
  return bits_of(dtype) <= 8 ? dtype != DType::boolean : is_integer(dtype) && bits_of(dtype) <= 32;
}

/// Links `scale` to the 8- and 4-bit tensors of its module that start as it does, such as `w_qdata`
/// for `w_scale`. A bare `scale` is often a norm's, so only narrow floats are taken to need it.
void link_neighbours(const Catalog& catalog, const Record& scale, ScaleLinks& links) {
  const std::size_t module_bytes = scale.name.rfind('.') + 1;
  const std::string_view stem = scale.name.substr(0, scale.name.find("scale", module_bytes));
  const auto name_at = [&](std::uint32_t index) { return catalog.records[index].name; };
  auto at = std::ranges::lower_bound(catalog.by_name, stem, {}, name_at);
  for (std::size_t tries = 0; tries < max_neighbours && at != catalog.by_name.end(); ++tries) {
    const Record& weight = catalog.records[*at++];
    if (!weight.name.starts_with(stem)) return;
    const DType dtype = weight.storage_dtype();
    if (bits_of(dtype) > 8 || is_named_as_scale(weight.name) || weight.encoding->format ||
        weight.name.find('.', module_bytes) != std::string_view::npos) {
      continue;
    }
    if (is_floating(dtype) || (is_integer(dtype) && stem.size() > module_bytes)) {
      links.likely.insert({&weight, &scale});
    }
  }
}

}  // namespace

ScaleLinks find_scales(const Catalog& catalog) {
  ScaleLinks links;
  for (const Record& scale : catalog.records) {
    const std::string_view name = scale.name;
    if (!is_named_as_scale(name)) continue;
    std::set<const Record*> weights;
    const auto try_weight = [&](std::string_view weight_name) {
      const Record* const weight = catalog.find_record(weight_name);
      if (weight != nullptr && may_be_quantized(weight->storage_dtype())) weights.insert(weight);
    };
    for (std::size_t end = name.size() - std::min(name.size(), max_suffix_bytes); end < name.size();
         ++end) {
      if (name[end] == '_' || name[end] == '.') try_weight(name.substr(0, end));
    }
    if (name.ends_with("_scales"))
      try_weight(std::string(name.substr(0, name.rfind('_'))) + "_blocks");
    const std::string module(name.substr(0, name.rfind('.') + 1));
    for (const std::string_view weight : weight_names) try_weight(module + std::string(weight));
    for (const Record* weight : weights) links.by_weight.emplace(weight, &scale);
    if (weights.empty()) link_neighbours(catalog, scale, links);
    // A shard that is read alone may lack the weight.
    const bool is_orphan = (name.ends_with("weight_scale") || name.ends_with("weight_scale_inv")) &&
                           catalog.find(name.substr(0, name.rfind("_scale"))).empty();
    if (!weights.empty() || is_orphan) links.scales.insert(&scale);
  }
  return links;
}

}  // namespace tenon::io
