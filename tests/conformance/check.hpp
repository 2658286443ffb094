// Runs a copy on the device and compares it with a naive loop. A difference ends the test case.
#pragma once

#include <functional>

#include "conformance/device_under_test.hpp"
#include "conformance/image.hpp"
#include "conformance/samples.hpp"
#include "tenon/copy.hpp"

namespace tenon::test {

using CopyFunction = std::function<void(const Tensor&, const Tensor&, CopyOptions)>;

struct Route {
  Device from = device_under_test();
  Device to = device_under_test();
  CopyFunction run = [](const Tensor& source, const Tensor& destination, CopyOptions options) {
    copy(source, destination, options);
  };
  bool fills = false;
};

/// The source's memory holds the samples, repeated. Every byte of the destination's memory that is
/// not an element must stay as it was.
void check_copy(const Samples& samples, const Layout& source, const Layout& destination,
                const Route& route = {});

/// As `check_copy`, to a row-major destination, at the speed of `memcmp`: the result must repeat
/// along its longest axis as the samples do, so only the first period is compared by element.
void check_large_copy(Samples samples, const Layout& source, std::int64_t destination_offset = 0,
                      const Route& route = {});

/// Between two views of the same memory, which holds the samples.
void check_overlapping_copy(const Samples& samples, const Layout& source,
                            const Layout& destination);

/// A route on which the first sample is given to `fill`. Use it with a source of one element.
Route fill_route(const Samples& samples);

/// Every index names the same element.
Layout constant(const Dims& shape);

}  // namespace tenon::test
