#include "formats/numpy.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/npy_literal.hpp"
#include "formats/safetensors_json.hpp"
#include "storage/zip_writer.hpp"
#include "transfer/parts.hpp"
#include "write/formats.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t data_alignment = 64;

bool is_plain_file(const Item& item) {
  return item.opaque && item.opaque->stored_dtype == npz_file_dtype;
}

std::string npy_literal(const Item& item) {
  std::string extents;
  for (const std::int64_t extent : item.shape) {
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  }
  if (item.shape.size() == 1) extents += ',';
  const DType dtype = item.transfer.dtype;
  const std::string descr = item.opaque ? std::string(item.opaque->stored_dtype)
                                        : (bits_of(dtype) == 8 ? '|' : '<') +
                                              std::string(spelling_of(numpy_dtypes, dtype));
  return fmt::format("{{'descr': {0}{1}{0}, 'fortran_order': {2}, 'shape': ({3}), }}",
                     descr.starts_with('[') ? "" : "'", descr,
                     item.opaque && item.opaque->column_major ? "True" : "False", extents);
}

/// All that comes before the data.
std::string npy_header(const Item& item) {
  std::string text = npy_literal(item);
  // Only the field names of a record can need version 3, which is in UTF-8 and may be long.
  const bool is_version_1 =
      text.size() + data_alignment <= 0xFFFF &&
      std::ranges::none_of(text, [](char each) { return (each & 0x80) != 0; });
  std::string prefix = std::string(npy_magic) + (is_version_1 ? '\1' : '\3') + '\0';
  const std::size_t length_bytes = is_version_1 ? 2 : 4;
  text.append(-(prefix.size() + length_bytes + text.size() + 1) % data_alignment, ' ') += '\n';
  for (std::size_t byte = 0; byte < length_bytes; ++byte) {
    prefix += static_cast<char>(text.size() >> 8 * byte);
  }
  return prefix + text;
}

/// The arrays, and then the metadata that has the names of text files.
class NpzMembers final : public IZipMembers {
 public:
  using Texts = std::vector<std::pair<std::string, std::string>>;

  NpzMembers(const WriteJob& job, const Texts& texts)
      : job_(job),
        texts_(texts),
        arrays_(job.contents.size()),
        policy_(job.contents.chunk_policy()),
        producer_(job.contents.producer()) {}

  std::size_t size() const override { return arrays_ + texts_.size(); }

  std::string name(std::size_t index) const override {
    if (index >= arrays_) return texts_[index - arrays_].first;
    const Item item = job_.contents.item(index);
    return std::string(item.name).append(is_plain_file(item) ? "" : npy_suffix);
  }

  std::uint64_t bytes(std::size_t index) const override {
    if (index >= arrays_) return texts_[index - arrays_].second.size();
    const Item item = job_.contents.item(index);
    return (is_plain_file(item) ? 0 : npy_header(item).size()) + item.bytes();
  }

  std::span<const std::byte> read(std::size_t index, std::uint64_t offset) override {
    if (index >= arrays_) return std::as_bytes(std::span(texts_[index - arrays_].second));
    const Item item = job_.contents.item(index);
    if (offset == 0) chunk_ = {index};
    if (offset == 0 && !is_plain_file(item)) {
      header_ = npy_header(item);
      return std::as_bytes(std::span(header_));
    }
    chunk_.first += chunk_.count;
    chunk_.count =
        std::min(item.transfer.chunk_elements(policy_), item.transfer.count - chunk_.first);
    const std::size_t bytes = chunk_.bytes(item.transfer.dtype);
    job_.reporter.add(bytes);
    return producer_->produce(chunk_, scratch_.get(bytes));
  }

 private:
  const WriteJob& job_;
  const Texts& texts_;
  std::size_t arrays_;
  ChunkPolicy policy_;
  std::unique_ptr<Producer> producer_;
  Scratch scratch_;
  std::string header_;
  Chunk chunk_;
};

}  // namespace

void check_for_numpy(const std::string& label, const Item& item) {
  if (item.opaque) {
    const auto [format, stored_dtype, column_major] = *item.opaque;
    // Its dtype is text from elsewhere, which must read back as that and nothing more.
    if ((format != FileFormat::npy && format != FileFormat::npz) ||
        NpyLiteral::parse(label, item.name, npy_literal(item)).descr != stored_dtype) {
      fail_unknown_dtype(label, item.name, stored_dtype);
    }
  }
  const DType dtype = item.transfer.dtype;
  if (!spelling_of(numpy_dtypes, dtype).empty()) return;
  fail<std::invalid_argument>(
      label, "NumPy's files cannot hold tensor {}: they have no dtype for {}; convert it to {}",
      quote(item.name), name_of(dtype), name_of(is_floating(dtype) ? DType::f32 : unpacked(dtype)));
}

std::uint64_t write_npy(const WriteJob& job, const AtomicFile& file) {
  const Item item = job.contents.item(0);
  if (is_plain_file(item) || (item.opaque && item.opaque->stored_dtype == numpy_objects)) {
    fail_unknown_dtype(job.label, item.name, item.opaque->stored_dtype);
  }
  const std::string header = npy_header(item);
  file.write(0, std::as_bytes(std::span(header)));
  file.reserve(header.size() + item.bytes());
  DataLayout layout({0, 1});
  layout.add(item);
  layout.start = header.size();
  write_data(job, file, layout);
  return header.size() + item.bytes();
}

std::uint64_t write_npz(const WriteJob& job, const AtomicFile& file) {
  Metadata metadata;
  NpzMembers::Texts texts;
  for (const auto& [key, value] : job.text_metadata) {
    if (is_text_member(key) && job.contents.size() > 0 && is_utf8(value)) {
      texts.emplace_back(key, value);
    } else {
      metadata.emplace(key, value);
    }
  }
  std::string comment = "{";
  write_metadata_json(job.label, metadata, [&](std::string_view text) { comment += text; });
  NpzMembers members(job, texts);
  return write_zip(job.label, file, members, metadata.empty() ? "" : comment + '}');
}

}  // namespace tenon::io
