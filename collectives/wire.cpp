#include "wire.hpp"

#include <limits>

#include "tenon/copy.hpp"
#include "tenon/ops.hpp"

namespace tenon::detail {
namespace {

std::int64_t least_of(DType integer) {
  return integer == DType::i32 ? std::numeric_limits<std::int32_t>::min()
                               : std::numeric_limits<std::int64_t>::min();
}

}  // namespace

Wire::Wire(const Transport& transport, DType stored, std::optional<ReduceOp> op)
    : transport_(transport), dtype_(stored) {
  if (!op) {
    if (is_packed(stored)) dtype_ = is_floating(stored) ? DType::f16 : DType::i8;
  } else if (is_floating(stored) && op != ReduceOp::sum) {
    keyed_float_ = compute_type_of(stored);
    dtype_ = stored == DType::f64 ? DType::i64 : DType::i32;
    nan_is_least_ = op == ReduceOp::min;
  } else if (bits_of(stored) < 32 && !transport.sums_natively(stored)) {
    dtype_ = compute_type_of(stored);
  }
}

bool Wire::takes_as_it_is(const Tensor& piece) const {
  return piece.dtype() == dtype_ && piece.is_contiguous() && transport_.can_reach(piece);
}

Tensor Wire::room_for(const Tensor& piece) const {
  return takes_as_it_is(piece) ? piece : transport_.make_buffer(piece.shape(), dtype_);
}

/// Reverses the order of the negative numbers, which a float stores as a sign and a magnitude. It
/// is its own inverse, and the two extreme integers stand for NaNs.
Tensor Wire::ordered(const Tensor& bits) const {
  const std::int64_t least = least_of(dtype_);
  return fuse([&](const Value& each) { return where(each < 0, -1 - (each - least), each); }, bits);
}

Tensor Wire::encode(const Tensor& piece) const {
  if (takes_as_it_is(piece)) return piece;
  Tensor message = room_for(piece);
  if (!keyed_float_) return copy(piece, message), message;
  const Tensor floats = piece.to(*keyed_float_);
  const std::int64_t nan = nan_is_least_ ? least_of(dtype_) : ~least_of(dtype_);
  copy(where(floats != floats, nan, ordered(floats.bitcast(dtype_))), message);
  return message;
}

void Wire::decode(const Tensor& message, const Tensor& piece) const {
  if (message.id() == piece.id()) return;
  copy_async(keyed_float_ ? ordered(message).bitcast(*keyed_float_) : message, piece);
}

}  // namespace tenon::detail
