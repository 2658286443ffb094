#include <algorithm>
#include <map>

#include "errors.hpp"
#include "safetensors/header.hpp"
#include "safetensors/writer.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/io.hpp"
#include "transfer/dtype_choice.hpp"
#include "transfer/overflow.hpp"

namespace tenon {
namespace io {
namespace {

class Conversion {
 public:
  Conversion(const std::filesystem::path& input, const ConvertOptions& options)
      : options_(options), source_(input), header_(read_header(source_)) {}

  ConvertReport write_to(const std::filesystem::path& output) {
    Writer writer(output, plan(label_of(output)), header_.metadata);
    std::vector<Extent> extents;
    for (const std::size_t index : writer.order()) {
      extents.push_back(extent_of(index, header_.entries[index], targets_[index]));
    }
    writer.write(extents, batch_bytes_for(options_.device == Device()),
                 std::bind_front(&Conversion::produce, this));
    report_.tensors = header_.entries.size();
    report_.unmatched_keep = unmatched_keep();
    report_.input_bytes = source_.size();
    report_.output_bytes = writer.commit();
    return report_;
  }

 private:
  /// Chooses each tensor's dtype, and returns the entries of the output.
  std::vector<TensorEntry> plan(const std::string& output_label) {
    const DTypeChoice choice("convert", options_.dtype, options_.keep);
    std::vector<TensorEntry> entries = header_.entries;
    for (TensorEntry& entry : entries) {
      const DType stored = carrier_of(entry);
      const DType target = targets_.emplace_back(choice.target_of(entry));
      if (target == stored) continue;
      entry = entry_for(output_label, entry.name, target, entry.shape);
      if (!options_.allow_overflow) checks_.try_emplace(stored, stored, target);
      ++report_.converted;
    }
    return entries;
  }

  std::span<const std::byte> produce(const Piece& piece, std::span<std::byte> room,
                                     std::span<std::byte> spare) const {
    const TensorEntry& entry = header_.entries[piece.index];
    const DType stored = carrier_of(entry);
    const DType target = targets_[piece.index];
    const std::span<std::byte> bytes = target == stored ? room : spare.first(piece.bytes(stored));
    source_.read(entry.offset + piece.start_byte(stored), bytes);
    if (target == stored) return room;

    if (!options_.allow_overflow) refuse_overflow(entry, target, bytes);
    Tensor values = wrap(bytes.data(), {piece.count}, stored);
    if (options_.device != values.device()) values = values.to(options_.device).to(target);
    copy(values, wrap(room.data(), {piece.count}, target));
    return room;
  }

  void refuse_overflow(const TensorEntry& entry, DType target,
                       std::span<const std::byte> bytes) const {
    if (const std::optional<double> value = checks_.at(carrier_of(entry)).find(bytes)) {
      fail<std::overflow_error>(
          source_.label(),
          "tensor {} holds {:.9g}, which overflows {} (at most {:.9g}); nothing was written",
          quote(entry.name), *value, name_of(target), largest_finite(target));
    }
  }

  std::vector<std::string> unmatched_keep() const {
    std::vector<std::string> unmatched;
    for (const std::string& pattern : options_.keep) {
      const auto is_kept = [&](const TensorEntry& entry) { return matches(pattern, entry.name); };
      if (std::ranges::none_of(header_.entries, is_kept)) unmatched.push_back(pattern);
    }
    return unmatched;
  }

  const ConvertOptions& options_;
  Source source_;
  Header header_;
  std::vector<DType> targets_;
  std::map<DType, OverflowCheck> checks_;  // By the stored dtype.
  ConvertReport report_;
};

}  // namespace
}  // namespace io

ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& output,
                      const ConvertOptions& options) {
  return io::Conversion(input, options).write_to(output);
}

}  // namespace tenon
