#include "gpu/piece.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace tenon::gpu {
namespace {

constexpr int access_bits_for(bool is_aligned) { return is_aligned ? 128 : 8; }

DType unit_of(int bits) {
  switch (bits) {
    case 4: return DType::u4;
    case 8: return DType::u8;
    case 16: return DType::u16;
    case 32: return DType::u32;
    case 64: return DType::u64;
    default: return DType::c128;
  }
}

}  // namespace

Piece::Piece(const CopyJob& job, bool is_aligned)
    : from(job.source.dtype),
      to(job.destination.dtype),
      clamp(job.clamp),
      access_bits(access_bits_for(is_aligned)),
      offsets{job.source.offset, job.destination.offset} {
  for (int axis = job.shape.rank; axis-- > 0;) {
    axes.push_back(
        {job.shape.extents[axis], {job.source.strides[axis], job.destination.strides[axis]}});
  }
  if (moves_bits()) widen_unit();
}

// Planned as a copy onto itself, whose source then limits nothing.
Piece::Piece(const FillJob& job, bool is_aligned)
    : Piece(CopyJob{.shape = job.shape, .source = job.destination, .destination = job.destination},
            is_aligned) {
  fills = true;
  const std::size_t bytes = std::max(bits_of(job.destination.dtype) / 8, 1);
  unsigned char repeated[sizeof pattern];
  for (std::size_t i = 0; i < sizeof repeated; ++i) repeated[i] = job.value[i % bytes];
  std::memcpy(pattern.data(), repeated, sizeof repeated);
}

void Piece::widen_unit() {
  const int most = std::max(access_bits / bits_of(from), 1);
  const int factor = std::min(lanes(source, 0, most), lanes(destination, 0, most));
  from = to = unit_of(bits_of(from) * factor);
  for (const Side side : {source, destination}) {
    offsets[side] /= factor;
    for (std::size_t axis = 1; axis < axes.size(); ++axis) axes[axis].strides[side] /= factor;
  }
  *this = slice(0, 0, axes[0].extent / factor);
}

std::int64_t Piece::count() const {
  std::int64_t product = 1;
  for (const Dimension& axis : axes) product *= axis.extent;
  return product;
}

std::int64_t Piece::span(std::size_t axis) const {
  const auto& [extent, strides] = axes[axis];
  return (extent - 1) * std::max(std::abs(strides[source]), strides[destination]);
}

Piece Piece::slice(std::size_t axis, std::int64_t start, std::int64_t extent) const {
  Piece part = *this;
  for (const Side side : {source, destination}) {
    part.offsets[side] += start * axes[axis].strides[side];
  }
  part.axes[axis].extent = extent;
  if (extent == 1 && axes.size() > 1) part.axes.erase(part.axes.begin() + axis);
  return part;
}

int Piece::pitch(Side side, std::size_t axis, int most) const {
  if (axes[axis].strides[side] != 1) return 1;
  std::int64_t divisor = most;
  for (std::size_t other = 0; other < axes.size(); ++other) {
    if (other != axis) divisor = std::gcd(divisor, axes[other].strides[side]);
  }
  return static_cast<int>(divisor);
}

int Piece::lanes(Side side, std::size_t axis, int most) const {
  return static_cast<int>(
      std::gcd(pitch(side, axis, most), std::gcd(offsets[side], axes[axis].extent)));
}

}  // namespace tenon::gpu
