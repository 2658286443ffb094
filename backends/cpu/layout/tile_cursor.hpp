// Steps through the tiles of a plan, and lists their offsets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "layout/plan.hpp"

namespace tenon::cpu {

/// The offsets of one block of an axis group. An item lies at the base plus its entry. Along a
/// single axis, all blocks share one list.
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

/// Tiles go along the columns first, then down the rows, and then through the outer axes.
class TileCursor {
 public:
  TileCursor(const Plan& plan, std::int64_t tile)
      : plan_(plan),
        outer_(plan.outer),
        rows_(plan.rows, plan.row_blocks, true, plan.rows_ahead),
        columns_(plan.columns, plan.column_blocks, false, 0),
        offsets_{0, 0, rows_.in, columns_.in, rows_.out, plan.rows_ahead, plan.bytes_ahead} {
    if (tile != 0) {
      column_block_ = tile % plan.column_blocks.count;
      row_block_ = tile / plan.column_blocks.count % plan.row_blocks.count;
      outer_.seek(tile / plan.column_blocks.count / plan.row_blocks.count);
    }
    select();
  }
  TileCursor(const TileCursor&) = delete;
  TileCursor& operator=(const TileCursor&) = delete;

  const TileOffsets& offsets() const { return offsets_; }

  /// What the offsets are added to.
  std::int64_t in() const { return outer_.in + rows_.in_base + columns_.in_base; }
  std::int64_t out() const { return outer_.out + rows_.out_base; }

  std::int64_t first_column() const { return column_block_ * plan_.column_blocks.size; }
  bool ends_rows() const { return column_block_ + 1 == plan_.column_blocks.count; }

  /// There must be another tile. True if its rows' offsets differ.
  bool next() {
    if (plan_.column_blocks.count * plan_.row_blocks.count == 1) return outer_.advance(0), false;
    if (++column_block_ == plan_.column_blocks.count) {
      column_block_ = 0;
      if (++row_block_ == plan_.row_blocks.count) {
        row_block_ = 0;
        outer_.advance(0);
      }
    }
    return select();
  }

 private:
  bool select() {
    offsets_.columns = plan_.column_blocks.length(column_block_);
    if (plan_.lists_columns()) {
      columns_.select(column_block_);
    } else {
      columns_.in_base = first_column() * plan_.columns.first().in;
    }
    const bool has_new_lists = rows_.select(row_block_);
    offsets_.listed_rows = rows_.listed;
    return std::exchange(offsets_.rows, rows_.length) != rows_.length || has_new_lists;
  }

  const Plan& plan_;
  AxisPosition outer_;
  OffsetTable rows_;
  OffsetTable columns_;
  TileOffsets offsets_;
  std::int64_t column_block_ = 0;
  std::int64_t row_block_ = 0;
};

}  // namespace tenon::cpu
