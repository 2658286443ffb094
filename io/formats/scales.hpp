// Which tensors are the scales of an 8- or 4-bit weight. No format says so: the names do.
#pragma once

#include <map>
#include <set>

namespace tenon::io {

class Catalog;
struct Record;

struct ScaleLinks {
  /// Whether it is a weight that has scales, or one of those.
  bool involves(const Record& record) const {
    return by_weight.contains(&record) || scales.contains(&record) || likely.contains(&record);
  }

  std::multimap<const Record*, const Record*> by_weight;
  std::set<const Record*> scales;  ///< Zero points and code books count too.
  /// Weights and scales whose names are only alike: enough to leave them alone, not to multiply.
  std::set<const Record*> likely;
};

ScaleLinks find_scales(const Catalog& catalog);

}  // namespace tenon::io
