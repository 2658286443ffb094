// Values to convert, with what the reference makes of them.
#pragma once

#include <cstddef>
#include <vector>

#include "conformance/reference.hpp"
#include "support/random.hpp"

namespace tenon::test {

struct Samples {
  Samples(Conversion how, std::vector<Code> codes);

  Conversion conversion;
  std::vector<Code> inputs;
  std::vector<Code> expected;
};

/// Every pair of dtypes but complex to real, without clamping. Under `--quick`, those from f32, and
/// a few for each other dtype.
std::vector<Conversion> all_conversions();

/// Any format, or for `to` any that `from` converts to.
const Format& draw_format(Random& random);
const Format& draw_target(Random& random, const Format& from);

/// Every code of a source of 16 bits or fewer. Of a wider one: the values, ties and limits of `to`
/// with their neighbours, its own special values, and random codes.
std::vector<Code> thorough_inputs(const Format& from, const Format& to, Random& random);

/// Small numbers, which stay distinct in most dtypes and so show a misplaced element, among special
/// values, near-ties and random codes. A prime `count` falls in step with no vector or tile.
Samples mixed_samples(Conversion conversion, std::size_t count, Random& random);

}  // namespace tenon::test
