#include "read/statistics.hpp"

#include <array>
#include <cmath>
#include <mutex>

#include "read/derived.hpp"
#include "read/reader.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

/// One of the few dtypes that are scanned, which holds all the values of `dtype`.
DType scanned_as(DType dtype) {
  if (is_complex(dtype)) return DType::c128;
  if (bits_of(dtype) <= 16 || dtype == DType::f32) return DType::f32;
  return dtype == DType::i64 || dtype == DType::u64 ? dtype : DType::f64;
}

/// In lanes that do not depend on each other, so that the compiler can use vectors.
template <class T>
TensorStatistics scan(std::span<const T> values) {
  using Limits = std::numeric_limits<T>;
  constexpr std::size_t lanes = 32;
  std::array<T, lanes> low{};
  std::array<T, lanes> high{};
  std::array<T, lanes> nans{};  // Exact, since a chunk has under 2^24 values.
  low.fill(Limits::has_infinity ? Limits::infinity() : Limits::max());
  high.fill(Limits::has_infinity ? -Limits::infinity() : Limits::min());
  const auto take = [&](const T* first, std::size_t count) {
    for (std::size_t lane = 0; lane < count; ++lane) {
      const T value = first[lane];
      low[lane] = value < low[lane] ? value : low[lane];
      high[lane] = value > high[lane] ? value : high[lane];
      nans[lane] += std::isnan(value) ? T{1} : T{0};
    }
  };
  for (std::size_t at = 0; at < values.size(); at += lanes) {
    take(values.data() + at, std::min(lanes, values.size() - at));
  }

  TensorStatistics result;
  for (const T count : nans) result.nan_count += static_cast<std::uint64_t>(count);
  if (result.nan_count == values.size()) return result;
  result.min = static_cast<long double>(*std::min_element(low.begin(), low.end()));
  result.max = static_cast<long double>(*std::max_element(high.begin(), high.end()));
  return result;
}

TensorStatistics scan(const Tensor& values) {
  switch (values.dtype()) {
    case DType::f32: return scan(values.span<const float>());
    case DType::f64: return scan(values.span<const double>());
    case DType::i64: return scan(values.span<const std::int64_t>());
    case DType::u64: return scan(values.span<const std::uint64_t>());
    default: break;
  }
  TensorStatistics result;
  for (const std::complex<double> value : values.span<const std::complex<double>>()) {
    if (std::isnan(value.real()) || std::isnan(value.imag())) ++result.nan_count;
  }
  return result;
}

void merge(TensorStatistics& whole, const TensorStatistics& part) {
  whole.min = std::fmin(whole.min, part.min);
  whole.max = std::fmax(whole.max, part.max);
  whole.nan_count += part.nan_count;
}

}  // namespace

std::vector<std::optional<TensorStatistics>> compute_statistics(const Catalog& catalog,
                                                                const ProgressCallback& progress) {
  std::vector<std::optional<TensorStatistics>> results(catalog.records.size());
  DerivedRecords derived;
  std::vector<const Record*> records;
  std::uint64_t total_bytes = 0;
  for (const Record& stored : catalog.records) {
    const Record& record = stored.encoding->format ? derived.dequantized({&stored}) : stored;
    if (record.encoding->dtype) {
      results[records.size()].emplace();
      total_bytes += record.bytes;
    }
    records.push_back(&record);
  }
  const auto transfer_at = [&](std::size_t index) {
    const Record& record = *records[index];
    return Transfer{index, record.encoding->dtype ? record.count() : 0, record.storage_dtype(),
                    scanned_as(record.storage_dtype()), record.is_zipped()};
  };

  std::mutex mutex;
  const auto work = [&](IBatches& batches) {
    Reader reader(catalog);
    Scratch stored;
    Scratch widened;
    while (const Batch* batch = batches.next()) {
      reader.read_ahead(*records[batch->chunks.front().index],
                        *records[batch->chunks.back().index]);
      for (const Chunk& chunk : batch->chunks) {
        const Record& record = *records[chunk.index];
        const std::span<std::byte> buffer = stored.get(chunk.bytes(record.storage_dtype()));
        if (record.is_strided()) {
          const Tensor view = layout_view_of(record);
          reader.read(record, view.permute(file_order_of(view)), chunk, buffer);
        } else {
          reader.read(record, chunk, buffer);
        }
        const DType wide = scanned_as(record.storage_dtype());
        const Tensor values = wrap(widened.get(chunk.bytes(wide)).data(), {chunk.count}, wide);
        copy(wrap(buffer.data(), {chunk.count}, record.storage_dtype()), values);
        const TensorStatistics part = scan(values);
        const std::scoped_lock lock(mutex);
        merge(*results[chunk.index], part);
      }
    }
  };
  ProgressReporter reporter(catalog.label, progress, total_bytes);
  run_batches(results.size(), transfer_at, chunk_policy_for(catalog, host_chunk_bytes), reporter,
              work);
  reporter.finish();
  return results;
}

}  // namespace tenon::io
