#include "formats/safetensors.hpp"

#include "errors.hpp"
#include "formats/json.hpp"
#include "formats/safetensors_json.hpp"

namespace tenon::io {
namespace {

std::uint64_t read_header_length(const Source& source) {
  if (source.size() < length_field_bytes) {
    fail(source.label(), "has {} bytes, too few for a checkpoint (cut short?)", source.size());
  }
  std::uint64_t length = 0;
  source.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > max_json_bytes) {
    fail(source.label(),
         "declares a header of {} bytes, over the limit of 100 MB (not a safetensors file?)",
         length);
  }
  if (length > source.size() - length_field_bytes) {
    fail(source.label(), "the header ends at byte {}, but the file has {} (cut short?)",
         length_field_bytes + length, source.size());
  }
  return length;
}

void check_size(const std::string& label, const Record& record) {
  const std::optional<std::uint64_t> needed = bytes_needed(label, record);
  if (needed && *needed != record.bytes) {
    fail(label, "tensor {} is {}, which takes {} bytes, but its offsets span {}",
         quote(record.name), describe(record.storage_dtype(), record.shape), *needed, record.bytes);
  }
  // The only dtypes of the format that Tenon lacks: four values in three bytes.
  if (record.encoding->spelling == "F6_E2M3" || record.encoding->spelling == "F6_E3M2") {
    const std::uint64_t count = Shape(record.shape).numel();
    if (count % 4 != 0 || count / 4 * 3 != record.bytes) {
      fail(label, "tensor {} has {} six-bit values, but its offsets span {} bytes",
           quote(record.name), count, record.bytes);
    }
  }
}

/// The tensors must tile the rest of the file, so that they cannot claim more memory than it has
/// bytes, and so that nothing can hide between them.
void check_tiling(const Source& source, std::size_t first, const std::deque<Record>& records,
                  std::uint64_t data_start) {
  const std::string& label = source.label();
  std::uint64_t end = data_start;
  for (std::size_t index = first; index < records.size(); ++index) {
    const Record& record = records[index];
    refuse_past_end(source, record);
    if (record.offset < end) fail_overlap(source, records[index - 1], record);
    if (record.offset > end) {
      fail(label, "the {} bytes before tensor {} belong to no tensor", record.offset - end,
           quote(record.name));
    }
    end += record.bytes;
  }
  if (end < source.size()) {
    fail(label, "the last {} bytes belong to no tensor", source.size() - end);
  }
}

}  // namespace

void list_safetensors(Catalog& catalog) {
  const Source& source = catalog.files.back();
  const std::uint64_t length = read_header_length(source);
  const std::uint64_t data_start = length_field_bytes + length;
  const std::size_t first = catalog.records.size();
  parse_header_json(source, length_field_bytes, length, catalog);

  for (std::size_t index = first; index < catalog.records.size(); ++index) {
    check_size(source.label(), catalog.records[index]);
    catalog.records[index].offset += data_start;
  }
  catalog.finish_file(first);
  check_tiling(source, first, catalog.records, data_start);
}

}  // namespace tenon::io
