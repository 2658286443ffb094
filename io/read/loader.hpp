// From files into tensors.
#pragma once

#include <span>

#include "formats/catalog.hpp"
#include "tenon/io/progress.hpp"
#include "transfer/range_check.hpp"

namespace tenon::io {

/// Stored elements, and the tensor that they go to.
struct TensorRead {
  /// `chosen` is a slice of `layout_view_of(from)` with the shape of `to`, or undefined for all.
  TensorRead(const Record& from, Tensor to, Tensor chosen = {});

  const Record* record;
  // Both are flipped and permuted so that row-major order moves forward in the file.
  Tensor destination;
  Tensor selection;
};

/// A caller's tensor may wrap memory of another library, whose pages are not ours to advise on.
enum class Destinations { newly_allocated, from_caller };

/// Reads, converts and uploads on the cpu's threads. Uploads go to the caller's stream of `device`.
/// Values that change their dtype pass `range`, unless that is null.
void read_tensors(const Catalog& catalog, std::span<const TensorRead> reads,
                  Destinations destinations, Device device, const RangeCheck* range,
                  const ProgressCallback& progress);

}  // namespace tenon::io
