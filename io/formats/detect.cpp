#include "formats/detect.hpp"

#include <algorithm>
#include <cstring>

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/numpy.hpp"
#include "formats/pickle.hpp"
#include "formats/pytorch.hpp"
#include "formats/safetensors.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view old_ggml = "a GGML file from before GGUF, which Tenon does not read";
constexpr std::string_view web_page = "a web page (a failed download?)";
constexpr std::string_view utf16 = "UTF-16 text; a shard index must be UTF-8";

constexpr std::pair<std::string_view, std::string_view> other_formats[] = {
    {"version https://git-lfs", "a Git LFS pointer (run `git lfs pull` to fetch the weights)"},
    {"lmgg", old_ggml},
    {"fmgg", old_ggml},
    {"tjgg", old_ggml},
    {"\x89HDF", "an HDF5 file, which Tenon does not read"},
    {"<!", web_page},
    {"<html", web_page},
    {"\xFF\xFE", utf16},
    {"\xFE\xFF", utf16},
};

bool starts_json(std::string_view text) {
  if (text.substr(0, length_field_bytes).find('\0') != std::string_view::npos) return false;
  const std::size_t first = text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first != std::string_view::npos && text[first] == '{';
}

/// Each entry's stored bytes are its own, so that a small archive cannot claim much memory.
void check_directory(const Source& source, const ZipReader& zip) {
  std::uint64_t unclaimed = source.size();
  for (std::size_t index = 0; index < zip.size(); ++index) {
    const ZipMember member = zip.member(index);
    if (member.stored_size > unclaimed) {
      fail(source.label(), "zip entry {} overlaps another, or ends past the file's {} bytes",
           quote(member.name), source.size());
    }
    unclaimed -= member.stored_size;
  }
}

void list_zip(Catalog& catalog, std::string_view stem) {
  const auto file = static_cast<std::uint32_t>(catalog.files.size() - 1);
  const std::shared_ptr<ZipReader> zip =
      catalog.archives.try_emplace(file, catalog.files.back()).first->second.borrow();
  check_directory(catalog.files.back(), *zip);
  const std::optional<std::size_t> pickle = find_pytorch_pickle(*zip);
  catalog.format = pickle ? FileFormat::pytorch : FileFormat::npz;
  pickle ? list_pytorch(catalog, *zip, *pickle, stem) : list_npz(catalog, *zip);
}

}  // namespace

std::optional<FileFormat> detect_format(const Source& source) {
  std::string start(std::min<std::uint64_t>(source.size(), 256), '\0');
  source.read(0, std::as_writable_bytes(std::span(start)));
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  if (start.starts_with(gguf_magic)) return FileFormat::gguf;
  if (start.size() < length_field_bytes) return FileFormat::safetensors;

  // Signatures come second, since a valid length can start like one: 640 starts like a pickle.
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length <= max_json_bytes) return FileFormat::safetensors;
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) return FileFormat::npz;
  if (starts_json(start)) return std::nullopt;
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    fail_unsupported_pickle(source.label(), "is a Python pickle, as PyTorch wrote before 1.6");
  }
  for (const auto& [signature, kind] : other_formats) {
    if (start.starts_with(signature)) fail(source.label(), "is {}", kind);
  }
  // It is no checkpoint. Its name says which parser can best explain why.
  if (path_text(source.path()).ends_with(".json")) return std::nullopt;
  return FileFormat::safetensors;
}

GgufPart add_listing(Catalog& catalog, Source source, FileFormat format, std::string_view stem) {
  catalog.format = format;
  catalog.add_file(std::move(source));
  switch (format) {
    case FileFormat::safetensors: list_safetensors(catalog); break;
    case FileFormat::npy: list_npy(catalog, stem); break;
    case FileFormat::npz:
    case FileFormat::pytorch: list_zip(catalog, stem); break;
    case FileFormat::gguf: return list_gguf(catalog);
  }
  return {};
}

GgufPart list_file(Catalog& catalog, Source source, FileFormat format, std::string_view stem) {
  catalog.label = source.label();
  const GgufPart part = add_listing(catalog, std::move(source), format, stem);
  catalog.sort_names();
  catalog.refuse_duplicates();
  return part;
}

}  // namespace tenon::io
