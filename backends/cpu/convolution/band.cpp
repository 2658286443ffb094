#include "convolution/band.hpp"

#include <algorithm>
#include <cstring>

namespace tenon::cpu {
namespace {

/// Position `i` of a piece is input `first + i * step`.
struct BandPiece {
  BandPiece(const BandAxis& band, Range outputs, std::int64_t piece)
      : first(outputs.begin * band.axis.stride + piece * band.axis.dilation - band.axis.padding),
        step(band.is_per_tap && outputs.size() > 1 ? band.axis.stride : 1),
        length(band.length_for(outputs.size())),
        inside{positions_before(0), positions_before(band.axis.inputs)} {}

  std::int64_t positions_before(std::int64_t input) const {
    return input <= first ? 0 : std::min(divide_up(input - first, step), length);
  }
  std::int64_t first_inside() const { return first + inside.begin * step; }

  std::int64_t first;
  std::int64_t step;
  std::int64_t length;
  Range inside;  ///< The others are padding.
};

}  // namespace

BandAxis::BandAxis(const ConvolutionAxis& geometry, std::int64_t outputs)
    : axis(geometry), length(length_for(outputs)) {
  is_per_tap = length / axis.taps > outputs;
  length = length_for(outputs);
}

void PatchStrides::list_pixels(const OutputBlock& block, std::int64_t* offsets) const {
  const std::int64_t columns = block.columns.size();
  const std::int64_t step = column;
  for (std::int64_t n = 0; n < block.images.size(); ++n) {
    for (std::int64_t y = 0; y < block.rows.size(); ++y) {
      const std::int64_t start = n * image + y * row;
      for (std::int64_t x = 0; x < columns; ++x) *offsets++ = start + x * step;
    }
  }
}

void PatchStrides::list_taps(Range rows, Range columns, std::int64_t* offsets) const {
  for (std::int64_t y = rows.begin; y < rows.end; ++y) {
    for (std::int64_t x = columns.begin; x < columns.end; ++x) {
      *offsets++ = y * tap_row + x * tap_column;
    }
  }
}

Band::Band(const ConvolutionJob& job, const OutputBlock& largest, DType dtype, std::int64_t pitch)
    : job_(job),
      dtype_(dtype),
      images_(largest.images.size()),
      down_(job.height, largest.rows.size()),
      across_(job.width, largest.columns.size()),
      pixel_bytes_(pitch * size_of(dtype)),
      row_bytes_(across_.extent() * pixel_bytes_),
      image_bytes_(down_.extent() * row_bytes_) {}

PatchStrides Band::strides() const {
  return {image_bytes_, down_.output_step() * row_bytes_, across_.output_step() * pixel_bytes_,
          down_.tap_step() * row_bytes_, across_.tap_step() * pixel_bytes_};
}

void Band::for_each_piece(const OutputBlock& block, Byte* band, const auto& visit) const {
  for (std::int64_t y = 0; y < down_.pieces(); ++y) {
    for (std::int64_t x = 0; x < across_.pieces(); ++x) {
      visit(BandPiece(down_, block.rows, y), BandPiece(across_, block.columns, x),
            band + y * down_.length * row_bytes_ + x * across_.length * pixel_bytes_);
    }
  }
}

void Band::point(const OutputBlock& block, std::int64_t channel, const Byte* zeros,
                 Byte* band) const {
  const std::int64_t* const strides = job_.input.strides;
  for_each_piece(block, band, [&](const BandPiece& rows, const BandPiece& columns, Byte* piece) {
    for (std::int64_t y = 0; y < rows.length; ++y) {
      auto* const row = reinterpret_cast<const Byte**>(piece + y * row_bytes_);
      std::fill_n(row, columns.length, zeros);
      if (y < rows.inside.begin || y >= rows.inside.end || columns.inside.size() == 0) continue;
      const Byte* const first =
          address_of(job_.input, block.images.begin * strides[0] + channel * strides[1] +
                                     (rows.first + y * rows.step) * strides[2] +
                                     columns.first_inside() * strides[3]);
      const std::int64_t step = columns.step * strides[3] * size_of(job_.input.dtype);
      const Range inside = columns.inside;
      for (std::int64_t x = 0; x < inside.size(); ++x) row[inside.begin + x] = first + x * step;
    }
  });
}

void Band::fill(const ComputeContext& context, const OutputBlock& block, Range channels,
                Byte* band) const {
  const std::int64_t size = size_of(dtype_);
  const std::int64_t* const strides = job_.input.strides;
  const bool has_room = channels.size() * size != pixel_bytes_;
  for_each_piece(block, band, [&](const BandPiece& rows, const BandPiece& columns, Byte* piece) {
    const auto clear = [&](Byte* row, std::int64_t begin, std::int64_t end) {
      if (begin < end) std::memset(row + begin * pixel_bytes_, 0, (end - begin) * pixel_bytes_);
    };
    for (std::int64_t n = 0; n < block.images.size(); ++n) {
      for (std::int64_t y = 0; y < rows.length; ++y) {
        Byte* const row = piece + n * image_bytes_ + y * row_bytes_;
        const bool is_padding = has_room || y < rows.inside.begin || y >= rows.inside.end;
        clear(row, 0, is_padding ? columns.inside.end : columns.inside.begin);
        clear(row, columns.inside.end, columns.length);
      }
    }
    if (rows.inside.size() == 0 || columns.inside.size() == 0) return;
    const std::int64_t first = block.images.begin * strides[0] + channels.begin * strides[1] +
                               rows.first_inside() * strides[2] +
                               columns.first_inside() * strides[3];
    context.copy(
        {{block.images.size(), image_bytes_ / size, strides[0]},
         {rows.inside.size(), row_bytes_ / size, rows.step * strides[2]},
         {columns.inside.size(), pixel_bytes_ / size, columns.step * strides[3]},
         {channels.size(), 1, strides[1]}},
        {dtype_, piece + rows.inside.begin * row_bytes_ + columns.inside.begin * pixel_bytes_},
        {job_.input.dtype, address_of(job_.input, first)});
  });
}

}  // namespace tenon::cpu
