#include "team.hpp"

#include <vector>

namespace llama {

using tenon::Tensor;

Tensor Team::join(const Tensor& own, std::int64_t count, std::int64_t unit) const {
  if (size == 1) return own;
  // The parts must have one shape, and no share is larger than the last.
  const Tensor padded = tenon::empty({1, own.size(0), share_of(size - 1, count, unit).size()},
                                     own.dtype(), own.device());
  copy(own, padded.select(0, 0).slice(1, 0, own.size(1)));
  const Tensor all = all_gather(padded);
  std::vector<Tensor> parts;
  parts.reserve(size);
  for (int process = 0; process < size; ++process) {
    parts.push_back(all.select(0, process).slice(1, 0, share_of(process, count, unit).size()));
  }
  return cat(parts, 1);
}

Tensor Team::rows(const Tensor& ids, std::int64_t count,
                  const std::function<Tensor(const Tensor&)>& look_up) const {
  if (size == 1) return look_up(ids);
  const Range own = share(count);
  const Tensor is_own = logical_and(ids >= own.begin, ids < own.end);
  const Tensor found = where(is_own.unsqueeze(1), look_up(where(is_own, ids - own.begin, 0)), 0);
  return sum(all_gather(found.unsqueeze(0)), 0);
}

}  // namespace llama
