#include "formats/pytorch.hpp"

#include <algorithm>
#include <map>

#include "errors.hpp"
#include "formats/json.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view pickle_name = "/data.pkl";

/// Tensors that share a storage or repeat its elements each get memory of their own. They may take
/// this many times the storages' bytes, and `free_expansion_bytes` more.
constexpr std::uint64_t max_expansion = 64;
constexpr std::uint64_t free_expansion_bytes = 1 << 30;

std::string read_member(const Source& source, ZipReader& zip, std::size_t index) {
  const ZipMember member = zip.member(index);
  if (member.size > max_json_bytes) {
    fail(source.label(), "zip entry {} has {} bytes, over the limit of 100 MB", quote(member.name),
         member.size);
  }
  if (member.checksum != 0) return zip.read_all(index);
  // PyTorch writes 0 after `set_crc32_options(False)`.
  std::string bytes(member.size, '\0');
  zip.read(index, 0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

std::optional<std::size_t> find_pytorch_pickle(const ZipReader& zip) {
  for (std::size_t index = 0; index < zip.size(); ++index) {
    const std::string_view name = zip.member(index).name;
    if (name.ends_with(pickle_name) && std::ranges::count(name, '/') == 1) return index;
  }
  return std::nullopt;
}

void list_pytorch(Catalog& catalog, ZipReader& zip, std::size_t pickle, std::string_view stem) {
  const Source& source = catalog.files.back();
  std::string_view folder = zip.member(pickle).name;
  folder.remove_suffix(pickle_name.size() - 1);
  std::map<std::string_view, std::size_t> members;
  std::uint64_t unzipped_bytes = 0;
  for (std::size_t index = 0; index < zip.size(); ++index) {
    const ZipMember member = zip.member(index);
    if (member.name.starts_with(folder)) members[member.name.substr(folder.size())] = index;
    unzipped_bytes += member.size;
  }
  const auto order = members.find("byteorder");
  const bool big_endian =
      order != members.end() && read_member(source, zip, order->second) == "big";

  const std::size_t first = catalog.records.size();
  list_state_dict(catalog, read_member(source, zip, pickle), stem, [&](std::string_view key) {
    const auto found = members.find(fmt::format("data/{}", key));
    if (found == members.end())
      fail(source.label(), "storage {} is missing", quote(key.substr(0, 100)));
    // A member that is not compressed is read where it lies: by many threads, or mapped.
    const std::optional<std::uint64_t> offset = zip.data_offset(found->second);
    return PyTorchStorage{offset.value_or(0), zip.member(found->second).size,
                          offset ? -1 : static_cast<std::int32_t>(found->second), big_endian};
  });
  catalog.finish_file(first);

  std::uint64_t allowed = free_expansion_bytes + max_expansion * unzipped_bytes;
  for (std::size_t index = first; index < catalog.records.size(); ++index) {
    const Record& record = catalog.records[index];
    if (record.bytes > allowed) {
      fail(source.label(),
           "with tensor {}, its tensors are over the limit of 1 GiB plus {} times their storages",
           quote(record.name), max_expansion);
    }
    allowed -= record.bytes;
  }
}

}  // namespace tenon::io
