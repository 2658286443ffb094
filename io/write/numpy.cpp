#include "formats/numpy.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/safetensors_json.hpp"
#include "storage/zip_writer.hpp"
#include "transfer/parts.hpp"
#include "write/formats.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t data_alignment = 64;

/// All that comes before the data. Version 1 has room for any shape of 64 axes.
std::string npy_header(const Item& item) {
  std::string extents;
  for (const std::int64_t extent : item.shape) {
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  }
  if (item.shape.size() == 1) extents += ',';
  const DType dtype = item.transfer.dtype;
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  bits_of(dtype) == 8 ? '|' : '<', spelling_of(numpy_dtypes, dtype), extents);
  const std::size_t prefix_bytes = npy_magic.size() + 4;
  text.append(-(prefix_bytes + text.size() + 1) % data_alignment, ' ') += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xFF),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(npy_magic) + version_and_length + text;
}

class NpzMembers final : public IZipMembers {
 public:
  explicit NpzMembers(const WriteJob& job)
      : job_(job), policy_(job.contents.chunk_policy()), producer_(job.contents.producer()) {}

  std::size_t size() const override { return job_.contents.size(); }

  std::string name(std::size_t index) const override {
    return std::string(job_.contents.item(index).name).append(npy_suffix);
  }

  std::uint64_t bytes(std::size_t index) const override {
    const Item item = job_.contents.item(index);
    return npy_header(item).size() + item.bytes();
  }

  std::span<const std::byte> read(std::size_t index, std::uint64_t offset) override {
    const Item item = job_.contents.item(index);
    if (offset == 0) {
      header_ = npy_header(item);
      chunk_ = {index};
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
  ChunkPolicy policy_;
  std::unique_ptr<Producer> producer_;
  Scratch scratch_;
  std::string header_;
  Chunk chunk_;
};

}  // namespace

void check_for_numpy(const std::string& label, const Item& item) {
  if (item.opaque) fail_unknown_dtype(label, item.name, item.opaque->stored_dtype);
  const DType dtype = item.transfer.dtype;
  if (!spelling_of(numpy_dtypes, dtype).empty()) return;
  fail<std::invalid_argument>(
      label, "NumPy's files cannot hold tensor {}: they have no dtype for {}; convert it to {}",
      quote(item.name), name_of(dtype), name_of(is_floating(dtype) ? DType::f32 : unpacked(dtype)));
}

std::uint64_t write_npy(const WriteJob& job, const AtomicFile& file) {
  const Item item = job.contents.item(0);
  const std::string header = npy_header(item);
  file.write(0, std::as_bytes(std::span(header)));
  file.reserve(header.size() + item.bytes());
  const std::uint32_t only[] = {0};
  write_data(job, file, header.size(), only);
  return header.size() + item.bytes();
}

std::uint64_t write_npz(const WriteJob& job, const AtomicFile& file) {
  const Metadata& metadata = job.contents.metadata();
  std::string comment = "{";
  write_metadata_json(job.label, metadata, [&](std::string_view text) { comment += text; });
  NpzMembers members(job);
  return write_zip(job.label, file, members, metadata.empty() ? "" : comment + '}');
}

}  // namespace tenon::io
