// The part of the input that one block of outputs reads: channels-last, converted, with its
// padding.
#pragma once

#include <cstdint>

#include "convolution/blocks.hpp"

namespace tenon::cpu {

/// Along an axis, a band is one stretch of the input, so that windows overlap as they do there. If
/// a large stride or dilation leaves most of that unread, it is a piece for each tap instead.
struct BandAxis {
  /// For up to `outputs`.
  BandAxis(const ConvolutionAxis& geometry, std::int64_t outputs);

  std::int64_t length_for(std::int64_t outputs) const {
    return is_per_tap ? outputs : (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  }
  std::int64_t pieces() const { return is_per_tap ? axis.taps : 1; }

  // In positions of the band.
  std::int64_t extent() const { return pieces() * length; }
  std::int64_t output_step() const { return is_per_tap ? 1 : axis.stride; }
  std::int64_t tap_step() const { return is_per_tap ? length : axis.dilation; }

  ConvolutionAxis axis;
  bool is_per_tap = false;
  std::int64_t length;  ///< Of a piece.
};

/// How far apart the values of a block's patches are, in bytes.
struct PatchStrides {
  /// From the block's first pixel to each, in row-major order.
  void list_pixels(const OutputBlock& block, std::int64_t* offsets) const;

  /// From a pixel's first tap to each of these.
  void list_taps(Range rows, Range columns, std::int64_t* offsets) const;

  std::int64_t image;
  std::int64_t row;
  std::int64_t column;
  std::int64_t tap_row;
  std::int64_t tap_column;
};

class Band {
 public:
  /// For blocks up to `largest`. A pixel has room for `pitch` channels.
  Band(const ConvolutionJob& job, const OutputBlock& largest, DType dtype, std::int64_t pitch);

  std::int64_t bytes() const { return images_ * image_bytes_; }
  PatchStrides strides() const;

  /// `channels` count across the groups. Any room that they leave is zeroed.
  void fill(const ComputeContext& context, const OutputBlock& block, Range channels,
            Byte* band) const;

  /// A band for one image whose pixels are not copies, but addresses.
  static Band of_pointers(const ConvolutionJob& job, const OutputBlock& largest) {
    return {job, largest, DType::u8, sizeof(const Byte*)};
  }

  /// Fills such a band with the addresses of `channel` in the input, and its padding with `zeros`.
  void point(const OutputBlock& block, std::int64_t channel, const Byte* zeros, Byte* band) const;

 private:
  /// Calls `visit(rows, columns, piece)` for each piece.
  void for_each_piece(const OutputBlock& block, Byte* band, const auto& visit) const;

  const ConvolutionJob& job_;
  DType dtype_;
  std::int64_t images_;
  BandAxis down_;
  BandAxis across_;
  std::int64_t pixel_bytes_;
  std::int64_t row_bytes_;
  std::int64_t image_bytes_;
};

}  // namespace tenon::cpu
