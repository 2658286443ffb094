// What every op takes last. Options with more fields have these two at their end.
//
// An op also has a form with no options, so that discarding its result can be a warning.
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
