// What every op takes last. Options with more fields have these two at their end.
//
// An op also has a form with no options, so that discarding its result can be a warning.
//
// An op that is one job allocates no tensor if `out` is row-major, has the result's dtype and
// overlaps no input. Elementwise ops and `rope` also work in place. They, reductions and products
// write any layout and dtype directly, and attention any layout.
//
// The softmaxes, `cumsum`, `topk` and `sort` go through a transposed copy for any axis but the
// last. They and the norms also copy an input whose rows have gaps, or whose dtype is not f16, bf16
// or one that arithmetic happens in. `argmin` and `argmax` copy an input whose reduced axes are not
// evenly spaced. `var`, `std`, `logsumexp`, `cumprod`, `nonzero`, `multinomial`, and `any` and
// `all` of other dtypes than bool, are several jobs, with temporaries of their input's size.
#pragma once

#include "tenon/stream.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

struct OpOptions {
  /// Gets the result, and is returned. It has the result's shape and device, any layout, and may
  /// overlap the inputs. Its dtype may differ, but not from float to integer or from either to
  /// bool.
  Tensor out{};
  Stream stream{};
};

}  // namespace tenon
