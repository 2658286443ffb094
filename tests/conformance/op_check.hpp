// Tensors with known values, and the comparison of an op's result with a reference. A difference
// ends the test case.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "conformance/device_under_test.hpp"
#include "conformance/image.hpp"
#include "support/random.hpp"

namespace tenon::test::op {

inline constexpr Real inf = std::numeric_limits<Real>::infinity();
inline constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();

using Reals = std::vector<Real>;

// Of the float that ops on `dtype` compute in: f64 for f64, and else f32.
Real epsilon(DType dtype);
Real smallest_normal(DType dtype);
Real in_compute_type(DType dtype, Real value);

/// Whether the device's arithmetic takes `value` as 0, which it may do with subnormals.
bool is_flushed(DType dtype, Real value);

/// As by a copy from a float.
Real rounded(DType dtype, Real value);

/// The low bits, as an integer of `dtype`.
Real wrapped(DType dtype, std::uint64_t bits);
inline std::uint64_t bits_of_integer(Real value) { return static_cast<std::int64_t>(value); }

/// A result is right if it is the rounding of a number within `slack` of `value`.
struct Bounded {
  Real value;
  Real slack = 0;
};

struct Expected {
  DType dtype;
  Dims shape;
  std::vector<Bounded> elements{};     ///< Row-major.
  bool has_signed_zeros = false;       ///< Where there is no slack.
  bool may_be_unwritten = false;       ///< An element may instead keep its value.
  std::vector<std::string> row_ops{};  ///< If each row of the result shows another op, their names.
  bool keeps_subnormals = false;       ///< Even on a device whose arithmetic flushes them.
};

/// Gives the value for a row-major position.
using Values = std::function<Real(std::int64_t)>;

/// Repeats the list.
Values listed(Reals values);
Values uniform(Random& random, Real low, Real high);

/// Small sums and products of these are exact in any order, so one missing term shows.
Values whole(Random& random, std::int64_t low, std::int64_t high);

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit);

/// Row-major, offset, permuted, with gaps or reversed. With `may_repeat`, also broadcast.
Layout draw_layout(const Dims& shape, Random& random, bool may_repeat = false);

/// A tensor on the device under test, and a model of its memory.
class Operand {
 public:
  /// Its gaps hold NaN or a large integer, which spoil any result that reads them. Values that the
  /// device would flush become zeros.
  Operand(DType dtype, const Layout& layout, const Values& values,
          Image::Guards guards = Image::Guards::none);

  /// Poison, between guard bytes.
  Operand(DType dtype, const Layout& layout);

  const Tensor& tensor() const { return tensor_; }
  DType dtype() const { return format_.dtype; }
  const Dims& shape() const { return layout_.shape; }
  std::string text() const;

  /// What it held at first, row-major.
  const Reals& values() const { return values_; }

  /// Broadcasts: it takes the last axes of `index`, and ignores those on which its extent is 1.
  Real at(const Dims& index) const;

  /// Its elements must now be as expected, and no other byte of its memory may have changed.
  void require(const Expected& expected, const std::string& occasion,
               std::initializer_list<const Operand*> inputs = {}) const;

 private:
  const Format& format_;
  Layout layout_;
  Image image_;
  Reals values_;
  Resident memory_;
  Tensor tensor_;
};

/// Each family is a row of the report.
struct OpCall {
  const char* family;
  std::string name;
  std::function<Tensor(const Tensor& out)> run;
};

/// Runs the call, and counts it as native or as having fallen back, unless `shape` is empty.
void count_as(const char* family, const Dims& shape, const std::function<void()>& call);

/// With `.out` in a drawn layout, or now and then with none.
void check_op(const OpCall& call, std::initializer_list<const Operand*> inputs,
              const Expected& expected, Random& random);

/// With this `.out`.
void check_op(const OpCall& call, std::initializer_list<const Operand*> inputs,
              const Expected& expected, const Operand& out);

/// The call, or the next wait, must throw `std::invalid_argument`, and the device then work again.
void require_refusal(const std::function<void()>& call);

/// `all`, or under `--quick` the first `quick` of them: each may cost a GPU a kernel.
std::vector<DType> dtypes_to_check(std::vector<DType> all, std::size_t quick);

}  // namespace tenon::test::op
