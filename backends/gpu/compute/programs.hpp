// The text of the ops' kernels.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "gpu/driver.hpp"

namespace tenon::gpu {

/// The files of kernels/ops that have an entry.
enum class Source {
  interpret,
  map,
  reduce,
  scan,
  merge,
  filter,
  normalize,
  generate,
  index,
  tiles,
  few_rows,
};

/// What a kernel knows as TENON_`name`.
struct Constant {
  template <class Value>
  Constant(const char* constant_name, Value number)
      : name(constant_name), value(static_cast<std::int32_t>(number)) {}

  const char* name;
  std::int32_t value;
};

/// One way to compile a source. Those of one source and kind list the same names, in one order.
struct Build {
  enum Kind { generic, specialised };

  Source source;
  Kind kind;
  std::vector<Constant> constants;

  /// The specialised build that knows `more` too.
  Build specialised_for(std::initializer_list<Constant> more) const;

  /// Tells it from every other build.
  std::vector<std::int32_t> key() const;
};

/// `definitions` come before all the files.
Program program_of(const Build& build, const std::string& definitions = {});

}  // namespace tenon::gpu
