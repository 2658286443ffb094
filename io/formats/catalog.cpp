#include "formats/catalog.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "errors.hpp"

namespace tenon::io {
namespace {

template <class T>
std::span<const T> copy_to(std::pmr::memory_resource& memory, std::span<const T> values) {
  if (values.empty()) return {};
  T* const first = static_cast<T*>(memory.allocate(values.size_bytes(), alignof(T)));
  std::copy(values.begin(), values.end(), first);
  return {first, values.size()};
}

constexpr std::size_t max_open_files = 32;

struct NameOf {
  const std::deque<Record>& records;
  std::string_view operator()(std::uint32_t index) const { return records[index].name; }
};

}  // namespace

Shape Record::storage_shape() const {
  if (encoding->is_opaque()) return {count()};
  Shape result(shape);
  if (encoding->format) result[shape.size() - 1] = row_bytes_of(*encoding->format, shape.back());
  return result;
}

std::uint64_t Record::span_bytes() const {
  if (!is_strided()) return bytes;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    last += (shape[axis] - 1) * encoding->strides[axis];
  }
  return storage_bytes(storage_dtype(), last + 1);
}

std::string_view Catalog::intern_name(std::string_view name) {
  return {copy_to<char>(memory_, name).data(), name.size()};
}

std::span<const std::int64_t> Catalog::intern_shape(std::span<const std::int64_t> shape) {
  if (!records.empty() && std::ranges::equal(records.back().shape, shape)) {
    return records.back().shape;
  }
  return copy_to(memory_, shape);
}

void Catalog::add_file(Source source) {
  if (files.size() > max_open_files) files.back().close_descriptor();
  files.push_back(std::move(source));
}

void Catalog::finish_file(std::size_t first) {
  const auto begin = records.begin() + static_cast<std::ptrdiff_t>(first);
  for (auto at = begin; at != records.end(); ++at)
    at->file = static_cast<std::uint32_t>(files.size() - 1);
  const auto place = [](const Record& record) {
    return std::tie(record.member, record.offset, record.bytes, record.name);
  };
  if (!std::ranges::is_sorted(begin, records.end(), {}, place))
    std::ranges::sort(begin, records.end(), {}, place);
}

void Catalog::sort_names() {
  by_name.resize(records.size());
  std::iota(by_name.begin(), by_name.end(), 0);
  if (!std::ranges::is_sorted(by_name, {}, NameOf{records})) {
    std::ranges::sort(by_name, {}, NameOf{records});
  }
}

void Catalog::refuse_duplicates() const {
  const auto twice = std::ranges::adjacent_find(by_name, {}, NameOf{records});
  if (twice == by_name.end()) return;
  const Record& first = records[twice[0]];
  const Record& second = records[twice[1]];
  if (first.file == second.file) {
    fail(files[first.file].label(), "tensor {} is listed twice", quote(first.name));
  }
  fail(label, "tensor {} is in both {} and {}", quote(first.name), files[first.file].label(),
       files[second.file].label());
}

std::span<const std::uint32_t> Catalog::find(std::string_view name) const {
  const auto first = std::ranges::lower_bound(by_name, name, {}, NameOf{records});
  auto last = first;
  while (last != by_name.end() && records[*last].name == name) ++last;
  return {first, last};
}

const Record* Catalog::find_record(std::string_view name) const {
  const std::span<const std::uint32_t> found = find(name);
  return found.empty() ? nullptr : &records[found.front()];
}

void refuse_past_end(const Source& source, const Record& record) {
  if (record.offset + record.bytes <= source.size()) return;
  fail(source.label(), "tensor {} ends at byte {}, but the file has {} (cut short?)",
       quote(record.name), record.offset + record.bytes, source.size());
}

void fail_overlap(const Source& source, const Record& first, const Record& second) {
  fail(source.label(), "tensors {} and {} overlap at byte {}", quote(first.name),
       quote(second.name), second.offset);
}

std::optional<std::uint64_t> bytes_needed(std::string_view label, const Record& record) try {
  const std::int64_t count = Shape(record.shape).numel();
  const std::optional<DType> dtype = record.encoding->dtype;
  if (!dtype) return std::nullopt;
  if (is_packed(*dtype) && count % 2 != 0) {
    fail(label, "tensor {} is {}, which does not fill whole bytes", quote(record.name),
         describe(*dtype, record.shape));
  }
  return storage_bytes(*dtype, count);
} catch (const std::overflow_error& error) {
  fail(label, "tensor {}: {}", quote(record.name), error.what());
}

}  // namespace tenon::io
