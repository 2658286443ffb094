// The text that a GPU compiler is given.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gpu/driver.hpp"
#include "tenon/plugin/dtype.hpp"

namespace tenon::gpu {

/// What a kernel knows as TENON_`name`.
struct Constant {
  template <class Value>
  Constant(const char* constant_name, Value number)
      : name(constant_name),
        value(static_cast<std::int32_t>(number)),
        is_dtype(std::is_same_v<Value, DType>) {}

  const char* name;
  std::int32_t value;
  bool is_dtype;
};

/// One way to compile kernels/`name`.c, whose entry is tenon_`name`. A generic kernel reads from
/// its arguments what a specialised one has as constants. Specs of one name and kind list the same
/// constants, in one order.
struct KernelSpec {
  enum Kind { generic, specialised };

  std::string_view name;
  Kind kind;
  std::vector<Constant> constants;
  std::uint32_t group_size = 256;
  /// Optional text that comes before the file. `definitions_key` holds all that it depends on,
  /// other than the constants.
  std::function<std::string()> definitions{};
  std::vector<std::int32_t> definitions_key{};
  /// The text of a backend's own kernel, which has no file in kernels/ but may include those.
  std::string_view text{};

  /// The specialised spec that has `more` constants too.
  KernelSpec specialised_for(std::initializer_list<Constant> more) const;

  /// Tells it from every other spec of one device.
  std::string key() const;
};

/// With `#include "FILE"` replaced by that file of kernels/, or by a C header of tenon/plugin/.
Program program_of(const KernelSpec& spec);

/// `program`, complete.
Program with_prelude(const Program& program, std::uint32_t group_size, std::string_view prelude);

}  // namespace tenon::gpu
