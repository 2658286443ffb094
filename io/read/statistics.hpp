#pragma once

#include <optional>
#include <vector>

#include "formats/catalog.hpp"
#include "tenon/io/checkpoint.hpp"

namespace tenon::io {

/// As `Checkpoint::statistics`.
std::vector<std::optional<TensorStatistics>> compute_statistics(const Catalog& catalog,
                                                                const ProgressCallback& progress);

}  // namespace tenon::io
