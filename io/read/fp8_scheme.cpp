#include "read/fp8_scheme.hpp"

#include <algorithm>
#include <bit>

#include "errors.hpp"
#include "storage/folder.hpp"

namespace tenon::io {
namespace {

/// The last two can also be schemes of integers, which their tensors then show.
constexpr std::string_view fp8_methods[] = {
    "", "fp8", "mxfp8", "fbgemm_fp8", "compressed-tensors", "modelopt"};

constexpr std::int64_t usual_block = 128;
constexpr std::int64_t mx_block = 32;

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool is_for_activations(const Record& scale) {
  constexpr std::string_view names[] = {"q_scale",  "k_scale",    "v_scale",
                                        "kv_scale", "prob_scale", "qscale_act"};
  constexpr std::string_view words[] = {"input", "output", "activation"};
  const std::string_view name = last_part(scale.name);
  return std::ranges::count(names, name) != 0 ||
         std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
}

/// Each of these is what the stored values are multiplied by, whatever "inv" suggests.
bool is_factor(const Record& weight, const Record& scale) {
  constexpr std::string_view suffixes[] = {"_scale", "_scale_inv", "_weight_scale"};
  constexpr std::string_view names[] = {"scale", "scale_weight", "qscale_weight"};
  return std::ranges::count(names, last_part(scale.name)) != 0 ||
         (scale.name.starts_with(weight.name) &&
          std::ranges::count(suffixes, scale.name.substr(weight.name.size())) != 0);
}

}  // namespace

QuantizationConfig quantization_of(const Catalog& catalog) {
  if (catalog.format == FileFormat::gguf || catalog.files.empty() ||
      catalog.files.front().path().empty())
    return {};
  const std::filesystem::path path = catalog.files.front().path().parent_path() / config_file;
  return is_present(path) ? quantization_in(Source(path)) : QuantizationConfig();
}

Fp8Scheme::Fp8Scheme(const Catalog& catalog)
    : catalog_(catalog), config_(quantization_of(catalog)) {
  if (std::ranges::count(fp8_methods, config_.method) == 0) {
    fail<std::invalid_argument>(
        catalog.label,
        "cannot dequantise the scheme {} that {} names; Tenon knows GGUF's formats and FP8",
        quote(config_.method), config_file);
  }
}

void Fp8Scheme::refuse(const Record& weight, const Record& scale, std::string_view reason) const {
  fail<std::invalid_argument>(catalog_.label, "cannot dequantise tensor {}, {}, by {}, {}: {}",
                              quote(weight.name), describe(weight.storage_dtype(), weight.shape),
                              quote(scale.name), describe(scale.storage_dtype(), scale.shape),
                              reason);
}

std::optional<Derivation> Fp8Scheme::derivation_of(const Record& weight) const {
  const DType dtype = weight.storage_dtype();
  const Record* factor = nullptr;
  const auto [first, end] = catalog_.scale_links.by_weight.equal_range(&weight);
  for (auto link = first; link != end; ++link) {
    const Record& scale = *link->second;
    if (!is_floating(dtype) || bits_of(dtype) != 8)
      refuse(weight, scale, "of such schemes, Tenon knows only FP8");
    // A weight's own name may have "input" or "output" in it.
    if (!is_factor(weight, scale) && is_for_activations(scale)) continue;
    if (factor != nullptr || !is_factor(weight, scale) || !holds_factors(weight, scale)) {
      refuse(weight, scale, "Tenon knows only FP8 with one tensor of floating factors");
    }
    factor = &scale;
  }
  if (factor == nullptr) return std::nullopt;
  return Derivation{&weight, factor, block_of(weight, *factor)};
}

bool Fp8Scheme::holds_factors(const Record& weight, const Record& scale) const {
  const DType dtype = scale.storage_dtype();
  if (scale.encoding->dtype != DType::u8) return is_floating(dtype) && !is_packed(dtype);
  // MXFP8's f8_e8m0 is mostly stored as bytes. Programs that write no config may reorder them.
  if (config_.method.empty() || weight.shape.empty()) return false;
  Shape expected(weight.shape);
  expected[expected.size() - 1] = (weight.shape.back() + mx_block - 1) / mx_block;
  return Shape(scale.shape) == expected;
}

Shape Fp8Scheme::block_of(const Record& weight, const Record& scale) const {
  const std::size_t rank = weight.shape.size();
  const auto count_along = [&](std::size_t axis) {
    return axis < scale.shape.size() ? scale.shape[axis] : 1;
  };
  constexpr std::string_view misfit = "these are not scales for the tensor, its rows or its blocks";
  Shape block(weight.shape);
  if (weight.bytes == 0 || scale.count() == 1) return block;
  if (scale.storage_dtype() == DType::u8) {
    for (std::size_t axis = 0; axis < rank; ++axis) block[axis] = axis + 1 < rank ? 1 : mx_block;
    return block;
  }
  if (scale.shape.size() > rank || scale.count() == 0) refuse(weight, scale, misfit);

  std::vector<std::size_t> blocked;  // The axes whose blocks are neither one element nor all.
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (count_along(axis) == weight.shape[axis]) {
      block[axis] = 1;
    } else if (count_along(axis) != 1) {
      if (scale.shape.size() < rank || axis + 2 < rank) refuse(weight, scale, misfit);
      blocked.push_back(axis);
    }
  }
  const auto fits = [&](const std::function<std::int64_t(std::size_t)>& size_along) {
    return std::ranges::all_of(blocked, [&](std::size_t axis) {
      block[axis] = size_along(axis);
      return block[axis] > 0 && (weight.shape[axis] - 1) / block[axis] + 1 == count_along(axis);
    });
  };
  const auto as_configured = [&](std::size_t axis) { return config_.block.at(axis + 2 - rank); };
  // A last block may be partial, so the shapes alone can leave a choice. This is the order of use.
  const auto as_usual = [](std::size_t /*axis*/) { return usual_block; };
  const auto evenly = [&](std::size_t axis) { return weight.shape[axis] / count_along(axis); };
  const auto by_power_of_two = [&](std::size_t axis) {
    const auto least = static_cast<std::uint64_t>((weight.shape[axis] - 1) / count_along(axis) + 1);
    return static_cast<std::int64_t>(std::bit_ceil(least));
  };
  if (config_.block.size() == 2 ? fits(as_configured)
                                : fits(as_usual) || fits(evenly) || fits(by_power_of_two)) {
    return block;
  }
  refuse(weight, scale, misfit);
}

}  // namespace tenon::io
