// The processes that share one model. Each holds some rows of every matrix, and so computes some
// columns of every product. No sum is split, so their results are those of one process.
#pragma once

#include <cstdint>
#include <functional>
#include <tenon/tenon.hpp>

namespace llama {

struct Range {
  std::int64_t size() const { return end - begin; }

  std::int64_t begin;
  std::int64_t end;
};

/// By default, one process.
struct Team {
  /// A process's share of `count` items, in whole `unit`s. It may be empty.
  Range share(std::int64_t count, std::int64_t unit = 1) const {
    return share_of(rank, count, unit);
  }

  /// From every process's share of the `count` columns of a matrix, the whole.
  tenon::Tensor join(const tenon::Tensor& own, std::int64_t count, std::int64_t unit = 1) const;

  /// The rows `ids` of a table of `count` rows. `look_up` gives rows of this process's share.
  tenon::Tensor rows(const tenon::Tensor& ids, std::int64_t count,
                     const std::function<tenon::Tensor(const tenon::Tensor&)>& look_up) const;

  Range share_of(int process, std::int64_t count, std::int64_t unit) const {
    const std::int64_t units = count / unit;
    return {units * process / size * unit, units * (process + 1) / size * unit};
  }

  int rank = 0;
  int size = 1;
  /// Joins every process's tensor along axis 0.
  std::function<tenon::Tensor(const tenon::Tensor&)> all_gather{};
};

}  // namespace llama
