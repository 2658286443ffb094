#include "formats/detect.hpp"

#include <algorithm>
#include <cstring>

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/numpy.hpp"
#include "formats/safetensors.hpp"

namespace tenon::io {
namespace {

constexpr std::string_view pickle = "a Python pickle, which Tenon never runs";
constexpr std::string_view web_page = "a web page (a failed download?)";
constexpr std::string_view utf16 = "UTF-16 text; a shard index must be UTF-8";

constexpr std::pair<std::string_view, std::string_view> other_formats[] = {
    {"version https://git-lfs", "a Git LFS pointer (run `git lfs pull` to fetch the weights)"},
    {"\x80\x02", pickle},
    {"\x80\x03", pickle},
    {"\x80\x04", pickle},
    {"\x80\x05", pickle},
    {"GGUF", "a GGUF file, which Tenon does not read"},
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

}  // namespace

std::optional<FileFormat> detect_format(const Source& source) {
  std::string start(std::min<std::uint64_t>(source.size(), 256), '\0');
  source.read(0, std::as_writable_bytes(std::span(start)));
  if (start.starts_with(npy_magic)) return FileFormat::npy;
  if (start.size() < length_field_bytes) return FileFormat::safetensors;

  // Signatures come second, since a valid length can start like one: 640 starts like a pickle.
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length <= max_json_bytes) return FileFormat::safetensors;
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) return FileFormat::npz;
  if (starts_json(start)) return std::nullopt;
  for (const auto& [signature, kind] : other_formats) {
    if (start.starts_with(signature)) fail(source.label(), "is {}", kind);
  }
  // It is no checkpoint. Its name says which parser can best explain why.
  if (source.path().ends_with(".json")) return std::nullopt;
  return FileFormat::safetensors;
}

void list_file(Catalog& catalog, Source source, FileFormat format, std::string_view stem) {
  catalog.label = source.label();
  catalog.format = format;
  catalog.files.push_back(std::move(source));
  switch (format) {
    case FileFormat::safetensors: list_safetensors(catalog); break;
    case FileFormat::npy: list_npy(catalog, stem); break;
    case FileFormat::npz: list_npz(catalog); break;
  }
  catalog.sort_names();
  catalog.refuse_duplicates();
}

}  // namespace tenon::io
