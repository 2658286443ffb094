// libFuzzer's entry. Any bytes are refused with an error that names the file, or else they give a
// catalog that is safe to act on.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "formats/detect.hpp"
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
  const std::uint64_t size = catalog.files.front().size();
  if (!record.is_zipped()) {
    return require(record.offset <= size && record.bytes <= size - record.offset,
                   "data lies within the file");
  }
  require(record.bytes <= size * 1033, "a zip entry claims no more than deflate can give");
  std::vector<std::byte> data(record.bytes);
  const std::shared_ptr<ZipReader> zip = catalog.archive->borrow();
  zip->read(record.member, record.offset, data);
  zip->verify(record.member);
}

void parse(std::span<const std::byte> bytes) {
  Source source(bytes, "input");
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
