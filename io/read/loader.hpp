// From files into tensors.
#pragma once

#include <span>

#include "formats/catalog.hpp"
#include "tenon/io/progress.hpp"

namespace tenon::io {

/// Stored elements, and the tensor that they go to.
struct TensorRead {
  /// `chosen` is a view of the record's layout view with the shape of `to`, or undefined for all of
  /// it.
  TensorRead(const Record& from, Tensor to, Tensor chosen = {});

  const Record* record;
  // Both are turned so that row-major order moves forward in the file.
  Tensor destination;
  Tensor selection;
};

/// Reads, converts and uploads on the cpu's threads. Uploads go to the caller's stream of `device`.
void read_tensors(const Catalog& catalog, std::span<const TensorRead> reads, Device device,
                  const ProgressCallback& progress);

}  // namespace tenon::io
