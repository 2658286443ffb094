#include "convolution/blocks.hpp"

#include <optional>

namespace tenon::cpu {

void BlockGrid::limit_pixels(std::int64_t max) {
  limit(columns, max / units_[rows]);
  limit(rows, max / size_along(columns));
  limit(images, max / (size_along(rows) * size_along(columns)));
}

void BlockGrid::balance(std::int64_t tasks, std::int64_t weight_cost, std::int64_t input_cost) {
  const auto work = [&](const BlockGrid& grid) {
    const OutputBlock block = grid.largest();
    return grid.count() * (block.pixels() + weight_cost) * (block.channels.size() + input_cost);
  };
  while (count() % tasks != 0 && count() < 8 * tasks) {
    std::optional<BlockGrid> best;
    for (const Axis axis : {images, rows, columns, channels}) {
      BlockGrid finer = *this;
      if (++finer.parts_[axis] > units_along(axis)) continue;
      if (!best || work(finer) < work(*best)) best = finer;
    }
    if (!best) return;
    *this = *best;
  }
}

std::int64_t BlockGrid::count() const {
  std::int64_t count = 1;
  for (const std::int64_t each : parts_) count *= each;
  return count;
}

OutputBlock BlockGrid::operator[](std::int64_t number) const {
  std::array<Range, 5> ranges{};
  for (int axis = channels; axis >= group; number /= parts_[axis--]) {
    const Schedule even{.count = units_along(axis), .threads = parts_[axis]};
    const Range units = even.chunks(number % parts_[axis], number % parts_[axis] + 1);
    ranges[axis] = {units.begin * units_[axis], std::min(units.end * units_[axis], extents_[axis])};
  }
  return {ranges[group].begin, ranges[images], ranges[rows], ranges[columns], ranges[channels]};
}

}  // namespace tenon::cpu
