// Decoding follows quant_rules.h, on a matrix of bytes with one block in each row.
#include "quantized/decomposition.hpp"

#include <algorithm>

#include "tenon/create.hpp"
#include "tenon/ops.hpp"
#include "tenon/plugin/program.hpp"

namespace tenon::detail {
namespace {

using rules::BitField;
using rules::PackedIntegers;
using rules::QuantLayout;

/// 16 MiB of f32: enough to fill a GPU, and to make the dozen launches of a slab cheap.
constexpr std::int64_t slab_elements = 4 << 20;

/// Calls `body(first, end)` for the rows of each slab.
template <class Body>
void for_each_slab(std::int64_t rows, std::int64_t columns, const Body& body) {
  const std::int64_t step =
      std::max<std::int64_t>(slab_elements / std::max<std::int64_t>(columns, 1), 1);
  for (std::int64_t first = 0; first < rows; first += step) {
    body(first, std::min(first + step, rows));
  }
}

/// Each result has a row for each block.
class BlockDecoder {
 public:
  BlockDecoder(const QuantLayout& layout, const Tensor& bytes)
      : layout_(layout),
        blocks_(bytes.reshape({-1, layout.block_bytes})),
        count_(blocks_.size(0)),
        sub_blocks_(layout.block_elements / layout.sub_block_elements) {}

  void decode(const Tensor& output) const {
    const Shape shape{count_, sub_blocks_, layout_.sub_block_elements};
    const Tensor codes = read_codes(layout_.values, layout_.block_elements).view(shape);
    const SubBlocks sub = decode_sub_blocks();
    const auto value = [&](const Value& code, const Value& scale) {
      const Value product = scale * level_of(code.to(DType::f32));
      return sub.mins.defined() ? product - sub.mins.unsqueeze(-1) : product;
    };
    fuse({.out = output.view(shape)}, value, codes, sub.scales.unsqueeze(-1));
  }

 private:
  struct SubBlocks {
    Tensor scales;
    Tensor mins;  ///< Undefined if the format has none.
  };

  Tensor bytes(std::int64_t offset, std::int64_t count) const {
    return blocks_.slice(1, offset, offset + count);
  }

  Tensor read_field(BitField field, std::int64_t items) const {
    Tensor packed = bytes(field.offset, items * field.bits / 8);
    if (field.bits == 8) return packed;
    const auto extract = [&](const Value& byte, const Value& part) {
      return floor_divide(byte.to(DType::i32), pow(1 << field.bits, part)) % (1 << field.bits);
    };
    const Tensor parts = arange(8 / field.bits, DType::i32, blocks_.device()).unsqueeze(-1);
    const Tensor runs = packed.view({count_, -1, 1, field.run});
    const Shape shape{count_, runs.size(1), parts.size(0), field.run};
    return fuse({.out = empty(shape, DType::u8, blocks_.device())}, extract, runs, parts)
        .view({count_, items});
  }

  /// As u8, with a zero point that is still to be subtracted.
  Tensor read_codes(PackedIntegers integers, std::int64_t items) const {
    Tensor low = read_field(integers.low, items);
    if (integers.zero_point == 128) return low + 128;  // It wraps, and so flips the top bit.
    if (integers.high.bits == 0) return low;
    const auto join = [&](const Value& l, const Value& h) {
      return l + h * (1 << integers.low.bits);
    };
    return fuse(join, low, read_field(integers.high, items));
  }

  Tensor read_six_bit_scales() const {
    const std::int32_t offset = layout_.scales.low.offset;
    const Tensor first = bytes(offset, 8).view({count_, 2, 4});
    const Tensor nibbles = read_field({offset + 8, 4, 4}, 8).view({count_, 2, 4});
    const Tensor items = empty({count_, 2, 2, 4}, DType::u8, blocks_.device());
    remainder(first, 64, {.out = items.select(2, 0)});
    const auto join = [](const Value& l, const Value& h) { return l + floor_divide(h, 64) * 16; };
    fuse({.out = items.select(2, 1)}, join, nibbles, first);
    return items.view({count_, 16});
  }

  /// Byte by byte, since a block may start at an odd address.
  Tensor read_f16(std::int64_t offset) const {
    const auto join = [](const Value& l, const Value& h) { return l + h.to(DType::i32) * 256; };
    const Tensor codes = empty({count_, 1}, DType::u16, blocks_.device());
    return fuse({.out = codes}, join, bytes(offset, 1), bytes(offset + 1, 1)).bitcast(DType::f16);
  }

  Tensor read_power_of_two() const {
    const auto bits = [](const Value& byte) {
      const Value code = byte.to(DType::i32);
      return where(code < 2, (code + 1) * (1 << 21), (code - 1) * (1 << 23));
    };
    return fuse(bits, bytes(layout_.d_offset, 1)).bitcast(DType::f32);
  }

  SubBlocks decode_sub_blocks() const {
    if (layout_.scaling == rules::scaling_power_of_two) return {read_power_of_two(), {}};
    const bool has_min = rules::has_min(layout_);
    const Tensor d = read_f16(layout_.d_offset);
    const Tensor m = has_min ? read_f16(layout_.d_offset + 2) : Tensor();
    if (layout_.scales.low.bits == 0) return {d, has_min ? -m : m};
    const Tensor codes = layout_.scaling == rules::scaling_six_bit_with_min
                             ? read_six_bit_scales()
                             : read_codes(layout_.scales, sub_blocks_ * (has_min ? 2 : 1));
    const auto scaled = [&](const Tensor& factor, std::int64_t first) {
      const auto product = [&](const Value& by, const Value& code) {
        return by * (code.to(DType::f32) - layout_.scales.zero_point);
      };
      return fuse(product, factor, codes.slice(1, first, first + sub_blocks_));
    };
    return {scaled(d, 0), has_min ? scaled(m, sub_blocks_) : m};
  }

  /// A chain of selects, which needs no table on the device.
  Value level_of(const Value& code) const {
    if (layout_.levels == rules::levels_linear) return code - layout_.values.zero_point;
    Value level = code;
    for (int each = 0; each < 16; ++each) {
      level = where(code == each, rules::level_of(layout_, each), level);
    }
    return level;
  }

  const QuantLayout& layout_;
  Tensor blocks_;
  std::int64_t count_;
  std::int64_t sub_blocks_;
};

}  // namespace

void dequantize_by_slabs(const QuantizedTensor& input, const Tensor& indices,
                         const Tensor& output) {
  const QuantLayout& layout = layout_of(input.format());
  Tensor bytes = input.bytes();
  Tensor values = output.view({-1, input.size(1)});
  if (!indices.defined() && bytes.is_contiguous()) {  // Then a slab may end within a row.
    bytes = bytes.view({-1, layout.block_bytes});
    values = values.view({-1, layout.block_elements});
  }
  for_each_slab(values.size(0), values.size(1), [&](std::int64_t first, std::int64_t end) {
    const Tensor slab = indices.defined()
                            ? index_select(bytes, 0, indices.view({-1}).slice(0, first, end))
                            : bytes.slice(0, first, end);
    BlockDecoder(layout, slab).decode(values.slice(0, first, end));
  });
}

void linear_by_slabs(const Tensor& input, const QuantizedTensor& weight, const Tensor& bias,
                     const Tensor& output) {
  if (weight.rank() == 3) {
    const auto part = [](const Tensor& tensor, int rank, std::int64_t expert) {
      if (!tensor.defined() || tensor.rank() < rank) return tensor;
      return tensor.select(0, tensor.size(0) == 1 ? 0 : expert);
    };
    for (std::int64_t expert = 0; expert < weight.size(0); ++expert) {
      linear_by_slabs(part(input, 3, expert), weight.select(0, expert), part(bias, 2, expert),
                      output.select(0, expert));
    }
    return;
  }
  // A dense product takes no weight that is wider than its input.
  const Tensor wide = input.to(compute_type_of(input.dtype()));
  for_each_slab(weight.size(0), weight.size(1), [&](std::int64_t first, std::int64_t end) {
    linear(wide, weight.slice(0, first, end).dequantize(),
           bias.defined() ? bias.slice(0, first, end) : bias,
           {.out = output.slice(-1, first, end)});
  });
}

}  // namespace tenon::detail
