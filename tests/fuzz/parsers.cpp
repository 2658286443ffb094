// libFuzzer's entry. Any bytes are refused with an error that names the file, or else they give a
// catalog that is safe to act on.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "formats/detect.hpp"
#include "formats/pytorch.hpp"
#include "formats/shard_index.hpp"

namespace tenon::io {
namespace {

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

void check_record(const Catalog& catalog, const Record& record) {
  require(catalog.find(record.name).size() == 1, "a name finds one tensor");
  if (record.encoding->dtype) {
    require(Shape(record.shape).numel() == record.count(), "a shape fits its bytes");
  }
  if (record.encoding->format) {
    require(record.storage_shape().numel() == record.count(), "a shape fits its blocks");
  }
  const std::uint64_t span = record.span_bytes();
  const std::uint64_t size = catalog.files.front().size();
  if (!record.is_zipped()) {
    return require(record.offset <= size && span <= size - record.offset,
                   "data lies within the file");
  }
  require(span <= size * 1033, "a zip entry claims no more than deflate can give");
  std::vector<std::byte> data(span);
  const std::shared_ptr<ZipReader> zip = catalog.archives.at(0).borrow();
  zip->read(record.member, record.offset, data);
  zip->verify(record.member);
}

/// In an archive, the checksum would stop nearly every changed pickle before its parser.
void parse_bare_pickle(Source source, std::string_view pickle) {
  Catalog catalog;
  catalog.add_file(std::move(source));
  list_state_dict(catalog, pickle, "tensor", [&](std::string_view) {
    return PyTorchStorage{0, pickle.size()};
  });
  catalog.sort_names();
  catalog.refuse_duplicates();
  for (const Record& record : catalog.records) check_record(catalog, record);
}

void parse(std::span<const std::byte> bytes) {
  Source source(bytes, "input");
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("\x80\2")) return parse_bare_pickle(std::move(source), text);
  if (const std::optional<FileFormat> format = detect_format(source)) {
    Catalog catalog;
    list_file(catalog, std::move(source), *format, "array");
    for (const Record& record : catalog.records) check_record(catalog, record);
    return;
  }
  for (const std::string& shard : shards_of(source)) {
    const std::string path = '/' + shard + '/';
    require(!path.starts_with("//") && path.find("/../") == std::string::npos,
            "a shard is inside the folder");
  }
}

}  // namespace
}  // namespace tenon::io

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    tenon::io::parse(std::as_bytes(std::span(data, size)));
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    tenon::io::require(message.starts_with("input"), "an error names the file");
    tenon::io::require(message.find('\x1b') == std::string::npos,
                       "an error escapes the file's text");
  }
  return 0;
}
