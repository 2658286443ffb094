#include "formats/safetensors.hpp"

#include <fmt/compile.h>

#include <functional>
#include <map>

#include "errors.hpp"
#include "formats/dtype_names.hpp"
#include "formats/json.hpp"
#include "formats/safetensors_json.hpp"
#include "write/formats.hpp"
#include "write/json_output.hpp"

namespace tenon::io {
namespace {

/// The format allows no padding, so the widest elements go first: then each tensor is aligned, for
/// readers that map the file.
std::vector<std::uint32_t> order_by_width(const IContents& contents, std::size_t first,
                                          std::size_t end) {
  std::map<int, std::vector<std::uint32_t>, std::greater<>> groups;
  for (std::size_t index = first; index < end; ++index) {
    const int bits = bits_of(contents.item(index).transfer.dtype);
    groups[bits].push_back(static_cast<std::uint32_t>(index));
  }
  std::vector<std::uint32_t> order;
  for (const auto& [bits, group] : groups) order.insert(order.end(), group.begin(), group.end());
  return order;
}

void format_member(const std::string& label, const Item& item, std::uint64_t offset,
                   std::string& text) {
  text += json_string(label, item.name, "tensor", item.name);
  text += R"(:{"dtype":)";
  if (item.opaque) {
    text += json_string(label, item.opaque->stored_dtype, "tensor", item.name);
  } else {
    text.append("\"").append(spelling_of(safetensors_dtypes, item.transfer.dtype)).append("\"");
  }
  text += R"(,"shape":[)";
  for (const std::int64_t extent : item.shape) {
    if (text.back() != '[') text += ',';
    text += std::to_string(extent);
  }
  text += fmt::format(FMT_COMPILE(R"(],"data_offsets":[{},{}]}})"), offset, offset + item.bytes());
}

}  // namespace

void check_for_safetensors(const std::string& label, const Item& item) {
  const DType dtype = item.transfer.dtype;
  const auto refuse = [&](std::string_view reason) {
    fail<std::invalid_argument>(label, "safetensors cannot hold tensor {}: {}", quote(item.name),
                                reason);
  };
  if (item.name == metadata_key) refuse("the format reserves the name");
  if (item.opaque && item.opaque->format != FileFormat::safetensors) {
    refuse(fmt::format("it has no dtype for {}", quote(item.opaque->stored_dtype)));
  }
  if (spelling_of(safetensors_dtypes, dtype).empty()) {
    refuse(fmt::format("it has no dtype for {}", name_of(dtype)));
  }
  if (is_packed(dtype) && item.transfer.count % 2 != 0) {
    refuse(describe(dtype, item.shape) + " has an odd count of four-bit elements");
  }
}

std::uint64_t write_safetensors(const WriteJob& job, const AtomicFile& file, const Shard& shard) {
  const Metadata& metadata = job.text_metadata;
  JsonOutput header(job, file, length_field_bytes, "header");
  header.append("{");
  if (!metadata.empty()) {
    write_metadata_json(job.label, metadata, std::bind_front(&JsonOutput::append, &header));
  }
  DataLayout layout(shard);
  std::string member;
  for (const std::uint32_t index : order_by_width(job.contents, shard.first, shard.end)) {
    const Item item = job.contents.item(index);
    member.assign(header.size() > 1 ? 1 : 0, ',');
    format_member(job.label, item, layout.add(item), member);
    header.append(member);
  }
  header.append("}");
  header.append(std::string(-header.size() % 8, ' '));
  header.flush();

  const std::uint64_t length = header.size();
  file.write(0, std::as_bytes(std::span(&length, 1)));
  layout.start = length_field_bytes + length;
  file.reserve(layout.start + layout.bytes);
  write_data(job, file, layout);
  return layout.start + layout.bytes;
}

}  // namespace tenon::io
