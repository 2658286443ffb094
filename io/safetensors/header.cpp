#include "safetensors/header.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

#include "errors.hpp"
#include "safetensors/header_json.hpp"

namespace tenon::io {
namespace {

/// Files that get mistaken for a checkpoint, by their first bytes.
constexpr std::pair<std::string_view, std::string_view> lookalikes[] = {
    {"version https://git-lfs", "a Git LFS pointer (run `git lfs pull` to fetch the weights)"},
    {"PK\x03\x04", "a zip archive (a PyTorch .pt or .bin, or an .npz)"},
    {"\x80\x02", "a Python pickle (Tenon never runs one)"},
    {"\x80\x03", "a Python pickle (Tenon never runs one)"},
    {"\x80\x04", "a Python pickle (Tenon never runs one)"},
    {"\x80\x05", "a Python pickle (Tenon never runs one)"},
    {"\x93NUMPY", "a NumPy .npy file"},
    {"GGUF", "a GGUF file"},
    {"{\n", "JSON text"},
    {"{\r", "JSON text"},
    {"{\"", "JSON text"},
    {"<!", "a web page (a failed download?)"},
    {"<html", "a web page (a failed download?)"},
};

std::uint64_t read_header_length(const Source& source) {
  std::array<char, 32> buffer{};
  const std::span start(buffer.data(), std::min<std::uint64_t>(buffer.size(), source.size()));
  source.read(0, std::as_writable_bytes(start));
  std::uint64_t length = 0;
  std::memcpy(&length, buffer.data(), length_field_bytes);

  if (source.size() < length_field_bytes) {
    fail(source.label(), "has {} bytes, too few for a safetensors file (cut short?)",
         source.size());
  }
  // Signatures come second, since a valid length can start like one: 640 starts like a pickle.
  if (length > max_header_bytes) {
    for (const auto& [signature, kind] : lookalikes) {
      if (std::string_view(start.data(), start.size()).starts_with(signature)) {
        fail(source.label(), "is {}, not a safetensors file", kind);
      }
    }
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

void check_size(const std::string& label, const TensorEntry& entry) {
  std::int64_t count = 0;
  std::uint64_t needed = 0;
  try {
    count = entry.shape.numel();
    if (!entry.dtype) return;
    needed = storage_bytes(*entry.dtype, count);
  } catch (const std::overflow_error& error) {
    fail(label, "tensor {}: {}", quote(entry.name), error.what());
  }
  if (is_packed(*entry.dtype) && count % 2 != 0) {
    fail(label, "tensor {} is {}, which does not fill whole bytes", quote(entry.name),
         describe(*entry.dtype, entry.shape));
  }
  if (needed != entry.bytes) {
    fail(label, "tensor {} is {}, which takes {} bytes, but its offsets span {}", quote(entry.name),
         describe(*entry.dtype, entry.shape), needed, entry.bytes);
  }
}

std::vector<std::size_t> index_by_name(const std::string& label,
                                       const std::vector<TensorEntry>& entries) {
  const auto name = [&](std::size_t index) -> const std::string& { return entries[index].name; };
  std::vector<std::size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, name);
  const auto twice = std::ranges::adjacent_find(order, {}, name);
  if (twice != order.end()) fail(label, "tensor {} is listed twice", quote(name(*twice)));
  return order;
}

/// The tensors must tile the rest of the file, so that they cannot claim more memory than it has
/// bytes, and so that nothing can hide between them.
void check_tiling(const Source& source, const std::vector<TensorEntry>& entries,
                  std::uint64_t data_start) {
  const std::string& label = source.label();
  std::uint64_t end = data_start;
  std::string_view previous;
  for (const TensorEntry& entry : entries) {
    if (entry.offset + entry.bytes > source.size()) {
      fail(label, "tensor {} ends at byte {}, but the file has {} (cut short?)", quote(entry.name),
           entry.offset + entry.bytes, source.size());
    }
    if (entry.offset < end) {
      fail(label, "tensors {} and {} overlap at byte {}", quote(previous), quote(entry.name),
           entry.offset);
    }
    if (entry.offset > end) {
      fail(label, "the {} bytes before tensor {} belong to no tensor", entry.offset - end,
           quote(entry.name));
    }
    end += entry.bytes;
    previous = entry.name;
  }
  if (end < source.size()) {
    fail(label, "the last {} bytes belong to no tensor", source.size() - end);
  }
}

}  // namespace

Header read_header(const Source& source) {
  std::string text(read_header_length(source), '\0');
  source.read(length_field_bytes, std::as_writable_bytes(std::span(text)));
  const std::uint64_t data_start = length_field_bytes + text.size();

  Header header = parse_header_json(source.label(), text);
  for (TensorEntry& entry : header.entries) {
    check_size(source.label(), entry);
    entry.offset += data_start;
  }
  const auto place = [](const TensorEntry& entry) { return std::pair(entry.offset, entry.bytes); };
  if (!std::ranges::is_sorted(header.entries, {}, place)) {
    std::ranges::stable_sort(header.entries, {}, place);
  }
  header.by_name = index_by_name(source.label(), header.entries);
  check_tiling(source, header.entries, data_start);
  return header;
}

}  // namespace tenon::io
