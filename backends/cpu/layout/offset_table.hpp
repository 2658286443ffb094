// The offsets of one block of an axis group at a time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "layout/plan.hpp"

namespace tenon::cpu {

/// An item lies at the base plus its entry. Along a single axis, all blocks share one list.
class OffsetTable {
 public:
  /// `extra` more items than a block has are listed, where there are that many.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `select` writes the lists.
  OffsetTable(const AxisGroup& group, const Blocks& blocks, bool lists_out, std::int64_t extra)
      : group_(group), blocks_(blocks), lists_out_(lists_out), extra_(extra) {}

  /// True if the lists have changed.
  bool select(std::int64_t block) {
    if (block == block_) return false;
    const bool is_first = block_ < 0;
    block_ = block;
    length = blocks_.length(block);
    const std::int64_t begin = block * blocks_.size;
    if (group_.rank() > 1) {
      listed = std::min(length + extra_, blocks_.total - begin);
      group_.offsets(begin, listed, in, lists_out_ ? out : nullptr);
      return true;
    }
    const Axis axis = group_.rank() == 1 ? group_.first() : Axis{1, 0, 0};
    in_base = begin * axis.in;
    out_base = begin * axis.out;
    if (!is_first) return false;
    listed = std::min(blocks_.max_length() + extra_, blocks_.total);
    list_steps(in, 0, axis.in, listed);
    if (lists_out_) list_steps(out, 0, axis.out, listed);
    return true;
  }

  std::int64_t length = 0;
  std::int64_t listed = 0;
  std::int64_t in_base = 0;
  std::int64_t out_base = 0;
  OffsetList in;
  OffsetList out;

 private:
  const AxisGroup& group_;
  const Blocks& blocks_;
  bool lists_out_;
  std::int64_t extra_;
  std::int64_t block_ = -1;
};

}  // namespace tenon::cpu
