// The form in which a transport gets a piece of a tensor.
#pragma once

#include <optional>

#include "transport.hpp"

namespace tenon::detail {

/// Data that only moves keeps its dtype, unless that has four bits. For a reduction:
/// - Narrow dtypes are widened. MPI has no narrow floats, and Open MPI 4 saturates some
///   narrow sums.
/// - The least and the greatest of floats are taken on integers of the same order, since
///   neither MPI nor NCCL keeps a NaN.
class Wire {
 public:
  Wire(const Transport& transport, DType stored, std::optional<ReduceOp> op);

  std::int64_t element_bytes() const { return bits_of(dtype_) / 8; }

  /// `piece` itself if it has that form, and else a copy.
  Tensor encode(const Tensor& piece) const;

  /// Where the transport writes what is to end up in `piece`.
  Tensor room_for(const Tensor& piece) const;

  /// `message` is what one of the two above gave for `piece`.
  void decode(const Tensor& message, const Tensor& piece) const;

 private:
  bool takes_as_it_is(const Tensor& piece) const;
  Tensor ordered(const Tensor& bits) const;

  const Transport& transport_;
  DType dtype_;
  std::optional<DType> keyed_float_;  ///< Whose values the integers stand for.
  bool nan_is_least_ = false;
};

}  // namespace tenon::detail
